"""One learner's diagnostics as a table, as JSON, and as HTML for a file or a notebook."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..atomic import write_atomically
from ..diagnostics.inspection import PRODUCTS, Inspection
from ..diagnostics.summary import Summary
from ..plots import kernels, match, sensitivity, spectrum, summary
from . import html, json, text
from .blocks import Block, Heading, Notes, cell, plus_minus, sentence

_NOT_IN_JSON = {
    *("label", "x", "y", "used", "jacobian", "curve", "study_x", "study_jacobian"),
    *("spectrum", "reference_jacobian", "reference_spectrum", "locality", "order", "match"),
    *("source", "dates", "lines", "table_fitted"),
}


@dataclass(frozen=True, repr=False)
class Report(Inspection):
    """Every result is an attribute. `print` shows the tables, and a notebook the figures too."""

    source: str = "your data"
    x_names: tuple[str, ...] = ("x",)
    y_name: str = "y"
    dates: bool = False  # whether a one-dimensional x counts days
    lines: NDArray[np.int64] | None = None  # of each of the table's rows, in its file

    def __repr__(self) -> str:
        return text.document(self._title, self._tables())

    def _repr_html_(self) -> str:
        return html.fragment(self._title, [*self._tables(), *self._figures()])

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page that opens offline. With a path, it is written there too."""
        page = html.document(self._title, [*self._tables(), *self._figures()])
        if path is not None:
            write_atomically(Path(path).expanduser(), page.encode(errors="replace"))
        return page

    def to_json(self) -> str:
        """One strict object. Its lists of n numbers are in the table's order; J is left out."""
        rows = np.arange(self.table_rows) if self.lines is None else self.lines
        entries: dict[str, Any] = {"learner": self.label, "n": self.n, "rows": rows[self.used]}
        entries |= {
            f.name: getattr(self, f.name) for f in fields(self) if f.name not in _NOT_IN_JSON
        }
        if self.n < self.table_rows and self.table_fitted is not None:
            entries["every_row"] = {"rows": rows, "fitted": self.table_fitted}
        entries["spectrum"] = {
            "eigenvalues_real": self.spectrum.eigenvalues.real,
            "eigenvalues_imaginary": self.spectrum.eigenvalues.imag,
            "singular_values": self.spectrum.singular_values,
            "asymmetry": self.spectrum.asymmetry,
        }
        entries["locality"] = self.locality.near
        entries["order"] = self.order and {
            name: getattr(self.order, name)
            for name in ("shuffles", "fit_spread", "df", "df_spread")
        }
        entries["match"] = self.match and {"verdict": self.match.verdict, "table": self.match.table}
        return json.to_json(entries)

    @property
    def _title(self) -> str:
        return f"{self.label} on {self.source}"

    def _tables(self) -> list[Block]:
        columns = ["quantity", "value", "meaning"]
        blocks: list[Block] = [
            Notes(self.notes),
            Heading("Fit and risk"),
            pd.DataFrame(_risk_rows(self), columns=columns),
            Heading("The smoother matrix J"),
            pd.DataFrame(_matrix_rows(self), columns=columns),
        ]
        if self.covariance_df is not None and self.covariance_df.hides_df:
            hidden = self.covariance_df.hidden
            blocks.append(
                f"tr J misses {plus_minus(hidden.value, hidden.standard_error)} degrees of "
                "freedom, as it does when a fit jumps. SURE and GCV are then too hopeful."
            )
        if self.checks:
            blocks += [Heading("Checks of the model"), Notes(self.checks)]
        if self.match is not None:
            prompts = len(self.match.shares)
            over = f" The spread is over the data and {prompts - 1} redraws of its labels."
            blocks += [
                Heading("Which classical estimator is it?"),
                sentence(self.match.verdict) + over * (prompts > 1),
                _ranked(self.match.table),
            ]
        return blocks

    def _figures(self) -> list[Block]:
        name, other = self.label, f"reference ({self.reference_label})"
        matrices, spectra = {name: self.study_jacobian}, {name: self.spectrum}
        if self.reference_jacobian is not None and self.reference_spectrum is not None:
            matrices[other], spectra[other] = self.reference_jacobian, self.reference_spectrum
        blocks: list[Block] = [
            Heading("The fit"),
            summary.fits({name: self}, None, self.x_names[0], self.y_name, self.dates),
            f"Bands and bars are ±{summary.BAND} standard errors. They leave out the fit's bias.",
            Heading("The kernel"),
            kernels.heatmaps(self.study_x, matrices),
            f"Each row is one prediction. The largest {kernels.CLIPPED_SHARE:.1%} of entries "
            "are clipped.",
            Heading("Spectrum"),
            spectrum.values(spectra, other),
            spectrum.vectors(self.study_x, spectra, other),
            "Eigenvectors whose eigenvalues are nearly equal can be any mixture of each other.",
            Heading("Locality"),
            sensitivity.locality({name: self.locality}, {name: self.locality_by_length}),
        ]
        if np.isfinite(self.loo + self.loo_shortcut).any():
            blocks += [Heading("Leave-one-out"), summary.leave_one_out({name: self})]
        if self.order is not None and len(self.order.df):
            blocks += [Heading("Leverage by position"), sensitivity.order({name: self.order})]
        if self.match is not None:
            blocks += [Heading("The ranked match"), match.ranking(self.match)]
        return blocks


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    shown = table.drop(columns="learner").dropna(axis="columns", how="all")
    shares = [column for column in ("unexplained", "spread") if column in shown]
    return shown.assign(**{column: shown[column].map("{:.1%}".format) for column in shares})


def _risk_rows(s: Summary) -> list[tuple[str, Any, str]]:
    source = "σ, estimated from the data" if s.noise_estimated else "σ, as given"
    return [
        ("n", s.n, "rows" if s.n == s.table_rows else f"rows, of {s.table_rows:,}"),
        (
            "df",
            plus_minus(s.df, s.df_error),
            "tr J" + (", estimated" if s.jacobian is None else ""),
        ),
        ("variance df", s.df_variance, "tr JJ′"),
        ("residual df", s.df_residual, "n − tr(2J − JJ′)"),
        ("noise", s.noise, "none: the labels are binary" if s.binary else source),
        ("SURE", plus_minus(s.sure, s.sure_error), "mean squared error against the noiseless f"),
        ("training error", s.training_error, "RSS/n"),
        ("GCV", s.gcv, "(RSS/n)/(1 − df/n)²"),
        ("leave-one-out", s.loo_error, "mean squared error of real refits"),
        ("its shortcut", s.loo_shortcut_error, "the same from (y − ŷ)/(1 − leverage)"),
    ]


def _matrix_rows(r: Inspection) -> list[tuple[str, Any, str]]:
    rows: list[tuple[str, Any, str]] = []
    if (covariance := r.covariance_df) is not None:
        value = plus_minus(covariance.value, covariance.standard_error)
        meaning = f"from {covariance.draws} refits, beside tr J = {cell(covariance.trace)}"
        rows.append(("covariance df", value, meaning))
    rows += [
        (f"tr J by {name}", plus_minus(e.value, e.standard_error), f"from {PRODUCTS} products")
        for name, e in r.trace_estimates.items()
    ]
    spectra = {"": r.spectrum, "reference's ": r.reference_spectrum}
    rows += [
        (f"{whose}eigenvalues", " ".join(f"{v:z.2f}" for v in s.eigenvalues[:7].real), meaning)
        for (whose, s), meaning in zip(
            spectra.items(), ("the largest; real parts", str(r.reference_label)), strict=True
        )
        if s is not None
    ]
    rows += [
        ("top singular value", r.spectrum.singular_values[0], "above 1, it amplifies noise"),
        ("asymmetry", round(r.spectrum.asymmetry, 6), "‖J − J′‖/‖J‖"),
        ("locality", r.locality.near, "share of |J| on the nearest tenth of the rows"),
    ]
    if r.order is not None:
        spread = r.order.fit_spread if r.order.matters else 0
        rows.append(
            ("order: fit", spread, f"its spread over {r.order.shuffles} shuffles of the rows")
        )
        if len(r.order.df) > 1:
            rows.append(
                ("order: df", r.order.df_spread, f"its spread over {len(r.order.df)} shuffles")
            )
    return rows
