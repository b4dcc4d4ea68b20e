"""The costly diagnostics, one at a time: df and SURE with the kernels, leverage, and one row."""

import math
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

import smootherlab as sl

from ....diagnostics.budget import exact_rows
from ....diagnostics.summary import Summary
from ....errors import InputError
from ....formatting import cell, counted, listed, number, plus_minus
from ....settings import require
from ....tables.api import as_frame
from ....views.plots import table_fits as plots
from ....views.plots.kernels import HOW_TO_READ
from ... import figures, text, url
from ...calls import Call
from ...service.compute import compute
from . import download, results
from .fits import Fits

TITLES = {"scores": "df, SURE and kernels", "leverage": "Leverage", "row": "What moves a row"}
MOST_DRAWN = 512  # rows in a heatmap
MOST_INFLUENTIAL = 10
QUICK_SECONDS = 5  # for n fits; a slower learner's J waits to be asked for
_ON_REFITS = ("The leave-one-out error is an estimate", "There is no leave-one-out")  # not shown


def show(fits: Fits) -> dict[str, Summary]:
    """Returns the summaries, if the part on show needed them."""
    st.subheader("How does it fit?", anchor=False)
    usual = "scores" if not fits.several and _is_quick(fits) else "row"
    part = url.tabs("Detail", "detail", list(TITLES), usual, format_func=TITLES.get)
    reports: dict[str, Call[Any]] = {}
    with text.section():
        if part == "row":
            _show_influence(fits)
        elif reports := fits.each(results.summary, _noise(fits), of="df"):
            (_show_scores if part == "scores" else _show_leverage)(fits, reports)
    if rescaled := [name for name in fits.rescaled if name in fits.learners]:
        st.caption(
            f"Rescaled: {text.plain(', '.join(rescaled))}. A trained model sees the data in the "
            "range that it was made for. Results are in your units."
        )
    return {name: report.result for name, report in reports.items()}


def _is_quick(fits: Fits) -> bool:
    n = len(fits.data.result)
    networks = (learner for learner in fits.learners.values() if learner.traits.trained_n)
    return all(n * network.cost(n, 1).fit <= QUICK_SECONDS for network in networks)


def _noise(fits: Fits) -> float | None:
    """One σ for every learner, from the whole table."""
    if fits.noise is None and not fits.binary:
        with suppress(InputError):  # each summary then says why there is no SURE
            estimate: float = compute(sl.estimate_noise, fits.chosen.data.x, fits.chosen.data.y)
            return estimate
    return fits.noise


def _show_scores(fits: Fits, reports: dict[str, Call[Any]]) -> None:
    summaries: dict[str, Summary] = {name: report.result for name, report in reports.items()}
    rows = {
        name: {
            "df": plus_minus(s.df, s.df_error) if s.df_error else cell(s.df, 3),
            **({} if math.isnan(s.sure) else {"SURE": plus_minus(s.sure, s.sure_error)}),
            "GCV": cell(s.gcv),
            "leave-one-out": cell(s.loo_shortcut_error),
            "training error": cell(s.training_error),
        }
        for name, s in summaries.items()
    }
    st.table(pd.DataFrame(rows).T.fillna(cell(None)).map(text.plain).rename(index=text.plain))
    words = (
        "df is tr J. Errors are mean squares, and leave-one-out is by the shortcut "
        "(y − ŷ)/(1 − Jᵢᵢ)."
    )
    if not math.isnan(noise := next(iter(summaries.values())).noise):
        source = "estimated from the data" if fits.noise is None else "as given"
        words += (
            " SURE estimates the distance from the true curve, so it is about σ² below GCV, and "
            f"can be negative. Every SURE uses σ = **{number(noise, 4)}**, {source}."
        )
    if tuned := [name for name, s in summaries.items() if s.tuning_df is not None]:
        words += (
            f" SURE counts the tuning of {text.plain(listed(tuned))}; the other columns do not."
        )
    text.finding(words)
    notes: dict[str, list[str]] = {}
    for name, s in summaries.items():
        for check in s.checks:  # on a user's model, whose J may be wrong
            st.warning(text.plain(f"{name}: {check}"))
        for note in s.notes:
            if not note.startswith(_ON_REFITS):
                notes.setdefault(note, []).append(name)
    with st.expander(f"Read with care: {counted(len(notes), 'note')}") if notes else nullcontext():
        for note, names in notes.items():
            general = len(names) == len(summaries) or any(name in note for name in names)
            st.markdown(text.plain(note if general else f"{', '.join(names)}: {note}"))
    _show_kernels(fits, reports)


def _show_kernels(fits: Fits, reports: dict[str, Call[Any]]) -> None:
    table, data, said = fits.chosen.data, fits.data, ""
    learners = {name: fits.learners[name] for name in reports}
    if len(data.result) <= MOST_DRAWN and all(
        report.result.jacobian is not None for report in reports.values()
    ):
        kernels: dict[str, Call[Any]] = {
            name: Call(results.kernel_of, report) for name, report in reports.items()
        }
    else:
        limits = (exact_rows(model, MOST_DRAWN, len(table.x_names)) for model in learners.values())
        data = Call(results.context, data, min(limits))
        kernels = {name: Call(results.kernel, model, data) for name, model in learners.items()}
        said = f"These are refits to {len(data.result):,} rows, spread evenly over x. "
    dated = table.x_dates[0] and not fits.several
    said += "Rows are in the order of y. " if fits.several else ""
    figures.plot(
        "kernels",
        Call(plots.kernels, kernels, data, dated),
        Call(results.entries, kernels, data),
        said + HOW_TO_READ,
        wide=len(kernels) > 1,
    )
    whole = {name: report.result.jacobian for name, report in reports.items()}
    download.offer_jacobians(
        {
            name: (data.result.index, call.result)
            if whole[name] is None
            else (fits.data.result.index, whole[name])
            for name, call in kernels.items()
        },
        len(fits.data.result),
    )


def _show_leverage(fits: Fits, reports: dict[str, Call[Any]]) -> None:
    table = fits.chosen.data
    parts = {name: Call(results.leverages, report, fits.data) for name, report in reports.items()}
    rows = Call(results.stacked, parts)
    along = ("fit", False) if fits.several else (table.x_names[0], table.x_dates[0])
    estimated = [name for name, report in reports.items() if report.result.jacobian is None]
    figures.plot(
        "rows",
        Call(plots.leverages, rows, *along),
        rows,
        "A row of high leverage sets its own fit. A residual is (y − ŷ)/(1 − Jᵢᵢ)."
        + (
            text.plain(f" For {', '.join(estimated)}, leverages are rough estimates.")
            * bool(estimated)
        ),
        wide=True,
    )


def _show_influence(fits: Fits) -> None:
    table = fits.chosen.data
    first, last = int(table.rows[0]), int(table.rows[-1])
    line = url.number("row", first, last, int(table.rows[len(table.rows) // 2]))
    url.mirror(
        st.number_input,
        "The row's line in the file",
        "row",
        line,
        lambda new: url.choose(row=new),
        min_value=first,
        max_value=last,
        step=1,
        width=240,
    )
    require(line in table.rows, f"Line {line} is not a row that was read. Choose another.")
    row = table.x[np.searchsorted(table.rows, line)].tolist()
    learner = fits.learners[fits.lead]
    weights = Call(results.influence, learner, fits.data, row, MOST_INFLUENTIAL)
    others = weights.result[weights.result["line"] != line]
    if len(others):
        top, weight = others.iloc[0]
        text.finding(
            f"Of the other rows, **line {top:.0f}** moves the prediction for line {line} most: "
            f"{text.plain(fits.lead)} changes it by {number(weight, 2)} for each unit of that y."
        )
    figures.plot(
        "influence",
        Call(plots.influence, weights, line),
        weights,
        "The largest entries of one row of J. Raising the y of a blue row raises the prediction.",
    )
    with st.expander("The chosen row, then these rows"):
        st.dataframe(as_frame(table).loc[list(dict.fromkeys([line, *weights.result["line"]]))])
