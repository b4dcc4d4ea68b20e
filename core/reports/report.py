"""One learner's diagnostics as a table, as JSON, and as HTML for a file or a notebook."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..atomic import write_atomically
from ..diagnostics import arguments
from ..diagnostics.inspection import PARTS, PRODUCTS, Inspection, inspection
from ..diagnostics.order import OrderSensitivity
from ..diagnostics.summary import Summary
from ..formatting import fixed, number, percent, plus_minus, short_label
from ..inputs import as_context, as_noise, columns_of
from ..loading import as_learner
from ..settings import require, unknown
from ..views.plots import kernels, match, sensitivity, spectrum, summary
from . import bayes, html, json, text
from .blocks import Block, Heading, Notes, sentence

Row = tuple[str, Any, str]  # quantity, value, meaning

_NOT_IN_JSON = {
    *("label", "x", "y", "used", "jacobian", "curve", "study_x", "study_jacobian"),
    *("spectrum", "reference_jacobian", "reference_spectrum", "locality", "order", "match"),
    *("source", "dates", "lines", "table_fitted", "implied_prior", "bayes_tests"),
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
            for name in ("shuffles", "fit_spread", "df", "df_spread", "fixed_order")
        }
        entries["match"] = self.match and {"verdict": self.match.verdict, "table": self.match.table}
        return json.to_json(entries | bayes.as_json(self.implied_prior, self.bayes_tests))

    @property
    def _title(self) -> str:
        return f"{short_label(self.label)} on {self.source}"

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
            counted = "GCV is" if self.tuning_df is not None else "SURE and GCV are"
            blocks.append(
                f"On the redrawn labels, tr J misses {plus_minus(*self.covariance_df.hidden)} "
                f"degrees of freedom, as it does when a fit jumps or is tuned. {counted} then "
                "too optimistic."
            )
        if self.order is not None and self.order.fixed_order and self.order.matters:
            blocks.append(
                "Rescaling always feeds the rows in one order, so reordering your table changes "
                "nothing, except among rows with equal x. That order is arbitrary, and the rows "
                "on order show how the fit would differ under another."
            )
        if self.checks:
            blocks += [Heading("Checks of the model"), Notes(self.checks)]
        if self.match is not None:
            blocks += [
                Heading("Which classical estimator is it?"),
                sentence(self.match.verdict),
                self.match.readable(),
            ]
        return blocks + bayes.tables(self.implied_prior, self.bayes_tests)

    def _figures(self) -> list[Block]:
        name, other = self.label, f"reference ({self.reference_label})"
        matrices, spectra = {name: self.study_jacobian}, {name: self.spectrum}
        if self.reference_jacobian is not None and self.reference_spectrum is not None:
            matrices[other], spectra[other] = self.reference_jacobian, self.reference_spectrum
        blocks: list[Block] = [
            Heading("The fit"),
            summary.fits({name: self}, None, self.x_names[0], self.y_name, self.dates),
            summary.about_bands(self),
            Heading("The kernel"),
            kernels.heatmaps(self.study_x, matrices),
            kernels.HOW_TO_READ,
            Heading("Spectrum"),
            spectrum.values(spectra, other),
            spectrum.vectors(self.study_x, spectra, other),
            "Eigenvectors whose eigenvalues are nearly equal can be any mixture of each other.",
            Heading("Locality"),
            sensitivity.locality({name: self.locality}, {name: self.locality_by_length or {}}),
        ]
        if np.isfinite(self.loo + self.loo_shortcut).any():
            blocks += [Heading("Leave-one-out"), summary.leave_one_out({name: self})]
        if self.order is not None and len(self.order.df):
            blocks += [Heading("Leverage by position"), sensitivity.order({name: self.order})]
        if self.match is not None:
            blocks += [Heading("The ranked match"), match.ranking(self.match)]
        return blocks + bayes.figures(self.implied_prior)


def inspect(
    learner: Any,
    x: Any,
    y: Any,
    noise: float | None = None,
    seed: int = 0,
    parts: Iterable[str] | None = None,
) -> Report:
    """Every diagnostic, as a report that a notebook displays and `print` lays out as tables.

    `noise` defaults to an estimate. The learner is taken as given: for real data, pass
    `rescaled(learner)`. A long table gets an estimate or a subsample, and `.notes` say so.
    `parts` names the costly attributes to find, such as ["order", "match"]; by default all.
    """
    model, (inputs, labels) = as_learner(learner, x), as_context(x, y)
    level = None if noise is None else as_noise(noise)
    require(parts is None or np.iterable(parts), "parts must be a list, such as ['order'].")
    wanted = None if parts is None else [parts] if isinstance(parts, str) else list(parts)
    for name in wanted or ():
        if name not in PARTS:
            raise unknown("part", name, PARTS)
    found = inspection(model, inputs, labels, level, arguments.seed(seed), parts=wanted)
    return Report(**vars(found), x_names=_names(x, "x"), y_name=_names(y, "y")[0])


def _names(values: Any, otherwise: str) -> tuple[str, ...]:
    """Of a data frame's columns, or of a series."""
    columns = columns_of(values)
    names = [getattr(values, "name", None)] if columns is None else columns.names
    return tuple(otherwise if name in (None, "") else str(name) for name in names)


def _risk_rows(s: Summary) -> list[Row]:
    source = "σ, estimated from the data" if s.noise_estimated else "σ, as given"
    error = "Brier score" if s.binary else "mean squared error"
    known = "; ± treats σ as known" if s.noise_estimated and not s.binary else ""
    df = "tr J" + (", estimated" if s.jacobian is None else "")
    rows: list[Row] = [
        ("n", s.n, "rows" if s.n == s.table_rows else f"rows, of {s.table_rows:,}"),
        ("df", plus_minus(s.df, s.df_error), df),
        ("variance df", s.df_variance, "tr JJ′"),
        ("residual df", round(s.df_residual, 6), "n − tr(2J − JJ′)"),
    ]
    if s.tuning_df is not None:
        rows.append(("tuning df", plus_minus(*s.tuning_df), "what choosing adds to df in SURE"))
    return [
        *rows,
        ("noise", s.noise, "none: the labels are binary" if s.binary else source),
        ("SURE", plus_minus(s.sure, s.sure_error), f"estimates the mean of (ŷ − f)²{known}"),
        ("training error", s.training_error, "RSS/n"),
        ("GCV", s.gcv, "(RSS/n)/(1 − df/n)²"),
        ("leave-one-out", s.loo_error, f"{error} of real refits"),
        ("its shortcut", s.loo_shortcut_error, "the same from (y − ŷ)/(1 − leverage)"),
    ]


def _matrix_rows(r: Inspection) -> list[Row]:
    rows: list[Row] = []
    df, its_name = float(np.trace(r.study_jacobian)), "df"
    if len(r.study_x) < r.n:
        its_name = "subsample df"
        rows.append((its_name, df, f"of the refit to {len(r.study_x)} rows, as is all below"))
    if (covariance := r.covariance_df) is not None:
        meaning = f"Σ Cov(ŷ, y)/Var(y), over {covariance.draws} redraws of the labels"
        rows.append(("covariance df", plus_minus(*covariance), meaning))
        if number(covariance.trace, 4) != number(df, 4):
            rows.append(("redrawn df", covariance.trace, f"the mean {its_name} over those redraws"))
    rows += [
        (name, plus_minus(*estimate), f"estimates {its_name} from {PRODUCTS} products with J")
        for name, estimate in r.trace_estimates.items()
    ]
    rows.append(("eigenvalues", _leading(r.spectrum.eigenvalues), "the largest; real parts"))
    if r.reference_spectrum is not None:
        label = short_label(str(r.reference_label))
        rows.append(("reference's eigenvalues", _leading(r.reference_spectrum.eigenvalues), label))
    rows += [
        ("top singular value", r.spectrum.singular_values[0], "above 1, it amplifies some noise"),
        ("asymmetry", round(r.spectrum.asymmetry, 6), "‖J − J′‖/‖J‖"),
        ("locality", percent(r.locality.near), "share of |J| on the nearest tenth of the rows"),
    ]
    return rows + ([] if r.order is None else _order_rows(r.order))


def _leading(eigenvalues: NDArray[np.complex128]) -> str:
    return " ".join(fixed(value, 2) for value in eigenvalues[:7].real)


def _order_rows(order: OrderSensitivity) -> list[Row]:
    meaning = f"standard deviation of a fitted value over {order.shuffles} row orders"
    rows: list[Row] = [("order: fit", order.fit_spread if order.matters else 0, meaning)]
    if len(order.df) > 1:
        span = f"from {number(order.df.min())} to {number(order.df.max())}"
        meaning = f"standard deviation over {len(order.df)} row orders: {span}"
        rows.append(("order: df", order.df_spread, meaning))
    return rows
