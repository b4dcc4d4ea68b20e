"""The figures, scores and downloads of the data page."""

import math
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from numpy.typing import NDArray

from ....diagnostics import basic, kernel
from ....diagnostics.summary import Summary
from ....inputs import Array
from ....plots import summary as summary_plots
from ....plots import table_fits as plots
from ....plots.kernels import HOW_TO_READ
from ....reports.csv import to_csv
from ....tables.dates import as_timestamps
from ... import exports, figures, text
from ...service.compute import compute
from .fits import Fits

MOST_DRAWN = 512  # rows in a heatmap
CLOSE = 0.05  # leave-one-out errors within this share are called alike
_REPORTS = "reports = {name: sl.inspect(m, x, y, noise) for name, m in learners.items()}\n"
_SCORES = {
    "df": "df",
    "SURE": "sure",
    "± SURE": "sure_error",
    "GCV": "gcv",
    "leave-one-out": "loo_error",
    "training error": "training_error",
}


def _stacked_code(fits: Fits, columns: str) -> str:
    return fits.code() + _REPORTS + exports.stacked_code(columns)


def show_fits(fits: Fits) -> None:
    data, summaries = fits.chosen.data, fits.summaries
    curves = {name: s.curve for name, s in summaries.items() if s.curve is not None}
    if curves:
        parts = {k: {"x": c.x, "fit": c.fit, "se": c.standard_errors} for k, c in curves.items()}
        columns = "'x': r.curve.x, 'fit': r.curve.fit, 'se': r.curve.standard_errors"
    else:
        parts = {
            k: {"y": s.y, "fit": s.fitted, "se": s.standard_errors} for k, s in summaries.items()
        }
        columns = "'y': r.y, 'fit': r.fitted, 'se': r.standard_errors"
    figures.show(
        summary_plots.fits(summaries, None, data.x_names[0], data.y_name, data.x_dates[0]),
        "fits",
        lambda: exports.stacked(parts),
        _stacked_code(fits, columns),
        f"{'Bands' if curves else 'Bars'} are ±{summary_plots.BAND} standard errors. They leave "
        "out the fit's bias"
        + ("." if fits.first.binary else ", and take the noise to be the same everywhere."),
    )


def state_methods(fits: Fits) -> None:
    first, lines = fits.first, []
    if first.n < first.table_rows:
        lines.append(
            f"The table has {first.table_rows:,} rows, so each learner is fitted to the same "
            f"subsample of {first.n:,}, spread evenly over x. df and the errors describe that fit."
        )
    if fits.rescaled:
        lines.append(
            f"Rescaled: {text.plain(', '.join(fits.rescaled))}. A trained model sees the data in "
            "the range that it was made for, in a fixed shuffled order. Results are in your units."
        )
    if lines:
        text.finding(" ".join(lines))


def show_scores(fits: Fits) -> None:
    table = pd.DataFrame(
        {"learner": name} | {title: getattr(s, field) for title, field in _SCORES.items()}
        for name, s in fits.summaries.items()
    )
    shown = table.dropna(axis=1, how="all").set_index("learner").rename(index=text.plain)
    st.table(shown.map(lambda value: "–" if math.isnan(value) else text.plain(f"{value:.4g}")))
    text.finding(_verdict(fits))
    notes: dict[str, list[str]] = {}
    for name, s in fits.summaries.items():
        for note in (*s.checks, *s.notes[s.n < s.table_rows :]):  # the subsample is stated above
            notes.setdefault(note, []).append(name)
    for note, names in notes.items():
        general = len(names) == len(fits.summaries) or any(name in note for name in names)
        st.caption(text.plain(note if general else f"{', '.join(names)}: {note}"))


def _verdict(fits: Fits) -> str:
    words = "Errors are mean squares, in the units of y squared."
    if not math.isnan(fits.first.noise):
        source = "estimated from the data" if fits.given_noise is None else "as given"
        words += f" Every SURE uses σ = **{fits.first.noise:.4g}**, {source}."
    errors = {k: s.loo_error for k, s in fits.summaries.items() if not math.isnan(s.loo_error)}
    if len(errors) < 2 or min(errors.values()) <= 0:
        return words
    best, second = sorted(errors, key=errors.__getitem__)[:2]
    lead = errors[second] / errors[best] - 1
    return words + (
        f" **{text.plain(best)}** has the least leave-one-out error; that of {text.plain(second)} "
        + (f"is within {CLOSE:.0%} of it." if lead < CLOSE else f"is {lead:.0%} higher.")
    )


def _kernels(fits: Fits) -> tuple[int, dict[str, Array]]:
    """J as it is drawn: whole, or refitted to one row in `step`."""
    first = fits.first
    step = math.ceil(first.n / MOST_DRAWN)
    return step, {
        name: s.jacobian
        if step == 1 and s.jacobian is not None
        else compute(basic.jacobian, fits.learners[name], first.x[::step], first.y[::step])
        for name, s in fits.summaries.items()
    }


def show_kernels(fits: Fits) -> None:
    data, (step, matrices) = fits.chosen.data, _kernels(fits)
    x, along, dates = fits.first.x[::step, 0], data.x_names[0], data.x_dates[0]
    if len(data.x_names) > 1:  # there is no one x to sort by
        x, along, dates = fits.first.fitted[::step], "fit", False
    figures.show(
        plots.kernels(x, matrices, along, dates),
        "kernels",
        lambda: kernel.entries(matrices),
        fits.code()
        + ("" if step == 1 else f"x, y = x.iloc[::{step}], y.iloc[::{step}]\n")
        + exports.kernels_code(len(x)),
        ("" if step == 1 else f"These are refits to {len(x)} rows, one in {step}. ") + HOW_TO_READ,
        wide=len(matrices) > 1,
    )


def show_rows(fits: Fits) -> None:
    data = fits.chosen.data
    parts = {
        name: {"line": data.rows[s.used], "leverage": s.leverage, "residual": s.y - s.loo}
        for name, s in fits.summaries.items()
    }
    figures.show(
        plots.rows(fits.summaries, data.x_names[0], data.x_dates[0]),
        "rows",
        lambda: exports.stacked(parts),
        _stacked_code(fits, "'line': data.index, 'leverage': r.leverage, 'residual': r.y - r.loo"),
        "A row of high leverage sets its own fit. Each residual is from a real refit without it.",
        wide=True,
    )


def fitted_table(fits: Fits) -> pd.DataFrame:
    """A row for each complete row of the file. Outside a subsample there is only the fit."""
    data = fits.chosen.data
    columns: list[tuple[str, Any]] = [("line", data.rows)]
    for name, values, dated in zip(data.x_names, data.x.T, data.x_dates, strict=True):
        columns.append((name, as_timestamps(values) if dated else values))
    columns.append((data.y_name, data.y))
    for name, s in fits.summaries.items():
        fitted = _in_place(s, s.fitted) if s.table_fitted is None else s.table_fitted
        columns += [
            (f"{name} fitted", fitted),
            (f"{name} standard error", _in_place(s, s.standard_errors)),
            (f"{name} leverage", _in_place(s, s.leverage)),
            (f"{name} leave-one-out", _in_place(s, s.loo)),
        ]
    return pd.concat([pd.Series(values, name=name) for name, values in columns], axis=1)


def _in_place(summary: Summary, values: Array) -> Array:
    whole = np.full(summary.table_rows, np.nan)
    whole[summary.used] = values
    return whole


def matrix_table(lines: NDArray[np.int64], jacobian: Array) -> pd.DataFrame:
    """Queries down and labels across, each named by its line in the file."""
    return pd.DataFrame(jacobian, pd.Index(lines, name="line"), lines).reset_index()


def show_downloads(fits: Fits) -> None:
    lines, (step, drawn) = fits.chosen.data.rows[fits.first.used], _kernels(fits)
    with st.container(horizontal=True):
        _download("Fitted values", "fitted", lambda: fitted_table(fits))
        for place, (name, s) in enumerate(fits.summaries.items(), 1):
            part = (lines[::step], drawn[name]) if s.jacobian is None else (lines, s.jacobian)
            refit = f", refitted to {len(part[0])} rows" if s.jacobian is None else ""
            label = text.plain(f"J of {name}{refit}")
            _download(label, f"jacobian-{place}", lambda part=part: matrix_table(*part))


def _download(label: str, name: str, table: Any) -> None:
    st.download_button(
        label,
        lambda: to_csv(table()),
        file_name=f"{name}.csv",
        mime="text/csv",
        key=f"download_{name}",
        icon=":material/download:",
        on_click="ignore",
    )
