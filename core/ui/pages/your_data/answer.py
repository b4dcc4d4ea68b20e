"""What the page leads with: the fit and its intervals, then how well it predicts new rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from ....errors import InputError
from ....formatting import listed, number, percent
from ....learners.capabilities import Predictive
from ....settings import require
from ....statistics import ratio_and_error
from ....views.plots import table_fits as plots
from ... import figures, text
from ...calls import Call
from . import results
from .fits import NONE_FITS, Fits

LEAST_ROWS = 10  # for cross-validation


def show_fit(fits: Fits) -> Fits:
    """Returns `fits` without the learners that refused the table."""
    parts, table = fits.each(results.effects), fits.chosen.data
    require(parts, NONE_FITS)
    fits = replace(fits, learners={name: fits.learners[name] for name in parts})
    lead = fits.learners[fits.lead]
    dates = [name for name, dated in zip(table.x_names, table.x_dates, strict=True) if dated]
    misses = Call(results.residuals, lead, fits.data) if fits.several and not fits.binary else None

    def calls() -> tuple[Call[go.Figure], Call[pd.DataFrame]]:
        curves = Call(results.stacked, dict(parts))
        return Call(plots.effects, curves, fits.data, misses, dates), curves

    canvas = figures.Canvas("fits", wide=len(table.x_names) > 2)
    caption = _EFFECTS[fits.binary] if fits.several else ""
    if not (fits.binary and fits.several):
        if fits.binary or lead.capability(Predictive) is None:  # the band takes refits
            canvas.draw(calls()[0].run_here())
        banded = Call(results.effects, lead, fits.data, fits.band)
        try:
            caption += _about_band(fits, banded.result)
            parts[fits.lead] = banded
        except InputError as error:
            caption += text.plain(f"{fits.lead} has no interval here. {error}")
    canvas.finish(*calls(), caption)
    if (used := len(fits.data.result)) < len(table.y):
        text.finding(
            f"The table has {len(table.y):,} rows. Each learner is fitted to the same subsample "
            f"of {used:,}, spread evenly over x, and all figures on this page describe that fit."
        )
    return fits


_EFFECTS = {
    False: "Each line is the fit along one column, with the others at their medians. A point is "
    "a row's residual added to the thick line. ",
    True: "Each line is the probability along one column, with the others at their medians.",
}


def _about_band(fits: Fits, found: pd.DataFrame) -> str:
    what = "the probability" if fits.binary else "a new y"
    return text.plain(
        f"The band is the {fits.level:.0%} interval of {fits.lead} for {what}. Method: "
        f"{found.attrs['method']}."
    )


def show_held_out(fits: Fits) -> None:
    if len(fits.data.result) < LEAST_ROWS:
        st.caption(f"With {LEAST_ROWS} rows or more, the learners are compared on held-out rows.")
        return
    st.subheader("How well does it predict new rows?", anchor=False)
    held = _held_out(fits)
    if not held:
        return
    squares = {name: (c.result["y"] - c.result["fit"]).to_numpy() ** 2 for name, c in held.items()}
    text.finding(_verdict(fits, squares) + _coverage(fits, held))
    if fits.binary:
        groups = {name: Call(results.calibration, call) for name, call in held.items()}
        table = Call(results.stacked, groups)
        figures.plot(
            "calibration",
            Call(plots.calibration, table),
            table,
            "Calibration: held-out rows are grouped by their predicted probability. "
            "Honest probabilities lie on the diagonal. Bars are ±1 standard error.",
        )
    elif fits.several and fits.lead in held:
        figures.plot(
            "held-out",
            Call(plots.held_out, held[fits.lead], fits.chosen.data.y_name),
            held[fits.lead],
            f"Each row is predicted by {text.plain(fits.lead)} without its fold. A grey bar is its "
            f"{fits.level:.0%} interval.",
        )


def _held_out(fits: Fits) -> dict[str, Call[pd.DataFrame]]:
    """With intervals for the lead, if it has any."""
    if not fits.binary:
        lead = Call(results.held_out, fits.learners[fits.lead], fits.data, fits.band)
        try:
            _ = lead.result
        except InputError:
            pass
        else:
            rest = replace(fits, learners=dict(list(fits.learners.items())[1:]))
            return {fits.lead: lead} | rest.each(results.held_out, of="held-out error")
    return fits.each(results.held_out, of="held-out error")


def _verdict(fits: Fits, squares: dict[str, np.ndarray]) -> str:
    """Errors are compared row by row, so a difference has a standard error."""
    root = 1.0 if fits.binary else 0.5
    best, *rest = sorted(squares, key=lambda name: squares[name].mean())
    y = fits.data.result.iloc[:, -1]
    least, guess = squares[best].mean() ** root, y.var() ** root
    measure = "Brier score" if fits.binary else "root mean squared error"
    words = (
        f"In {results.FOLDS}-fold cross-validation, **{text.plain(best)}** has "
        f"{'the least' if rest else 'a'} {measure}{',' if rest else ' of'} **{number(least)}**. "
        f"Always answering the mean of y gives {number(guess)}."
    )
    groups: dict[str, list[str]] = {"Within chance of the best": [], "Clearly worse": []}
    floor = 1e-12 * y.var() or 1.0  # smaller errors are rounding
    for name in rest:
        ratio, error = ratio_and_error(squares[name] + floor, squares[best] + floor)
        group = "Clearly worse" if ratio - 1 > max(2 * error, 0.01) else "Within chance of the best"
        groups[group].append(f"{text.plain(name)} ({number(squares[name].mean() ** root)})")
    return words + "".join(
        f" {group}: {listed(names)}." for group, names in groups.items() if names
    )


def _coverage(fits: Fits, held: dict[str, Call[pd.DataFrame]]) -> str:
    if fits.lead not in held or "lower" not in (rows := held[fits.lead].result):
        return ""
    inside = rows["y"].between(rows["lower"], rows["upper"]).mean()
    return (
        f"\n\nThe {fits.level:.0%} intervals of {text.plain(fits.lead)} hold "
        f"**{percent(inside)}** of the held-out rows."
    )
