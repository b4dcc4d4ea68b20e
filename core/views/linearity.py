"""Is it a linear smoother? What J predicts, against what the learner does."""

import math
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..diagnostics.linearity import comparisons, offset_share, one_prompt, r_squared
from ..formatting import fixed, listed, percent
from ..inputs import Array
from .plots import theme
from .plots.panels import padded, side_by_side, square_axes
from .setting import Setting
from .view import View, gather, tables_of
from .words import plain

AXES = {
    "same labels": ("Jy + b", "fit ŷ"),
    "new noise": ("J(y′ − y)", "change in the fit"),
    "new function": ("ŷ + J(y′ − y)", "refit on y′"),
}
CELLS = 120  # along each axis, so that a cell is smaller than a marker
CLOSE, ROUGHLY = 0.99, 0.95  # the R² from which a test is passed, or nearly


def data(setting: Setting) -> pd.DataFrame:
    return gather(
        (name, partial(one_prompt, learner, setting.design, index))
        for index in range(setting["prompts"])
        for name, learner in setting.learners.items()
    )


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """A row of square panels for each learner, with a panel for each test."""
    tables = tables_of(data)
    colours, panels, titles = theme.colours(list(tables)), [], []
    pairs = {name: comparisons(table) for name, table in tables.items()}
    tests = [test for test in AXES if all(test in each for each in pairs.values())]
    for name, test in ((name, test) for name in tables for test in tests):
        predicted, actual = pairs[name][test]
        ends = padded(np.append(predicted, actual), 0.05)
        shown = _distinct(predicted, actual, ends)
        cloud = theme.points(*shown, name, colours[name], 5, opacity=0.6, showlegend=False)
        traces = [cloud, theme.line(ends, ends, "equal", showlegend=False)]
        panels.append((traces, *square_axes(*AXES[test], ends)))
        title = test.capitalize() if len(tables) == 1 else f"{theme.plain(name)}, {test}"
        titles.append(f"{title}<br><b>R² = {fixed(r_squared(predicted, actual), 4)}</b>")
    return side_by_side(
        panels, 360 * len(tables), 0.09, titles, len(tests), margin={"t": 56}, width=1050
    )


def _distinct(x: Array, y: Array, ends: list[float]) -> tuple[Array, Array]:
    """One of the points in each cell. Thousands that cover each other are slow to draw."""
    cells = np.round((np.stack([x, y], 1) - ends[0]) / (ends[1] - ends[0]) * CELLS)
    kept = np.sort(np.unique(cells, axis=0, return_index=True)[1])
    return x[kept], y[kept]


def finding(data: pd.DataFrame, setting: Setting) -> str:
    table, name = data[data.learner == setting.name], plain(setting.name)
    scores = {test: r_squared(*pair) for test, pair in comparisons(table).items()}
    scores = {test: score for test, score in scores.items() if not math.isnan(score)}
    if not scores:
        return f"The fit of {name} is the same on all these prompts, so R² is undefined."
    missed = [f"{test} (R² = {fixed(r2, 3)})" for test, r2 in scores.items() if r2 < CLOSE]
    if missed:
        kind = "roughly a" if min(scores.values()) >= ROUGHLY else "not one"
        verdict = f"is **{kind} linear smoother**: R² is under {CLOSE} for {listed(missed)}"
    elif "new function" in scores:
        verdict = f"is **close to a linear smoother** here: R² is at least {CLOSE} in every test"
    else:
        verdict = f"is **close to linear near these labels**: R² is at least {CLOSE}"
    return f"{name} {verdict}. The offset b is {percent(offset_share(table))} of the fit's size."


def caption(data: pd.DataFrame, setting: Setting) -> str:
    tests = comparisons(data)
    words = (
        f"The rows of {setting['prompts']} prompts. R² is about the dashed line; no line is fitted."
    )
    if "new noise" not in tests and not setting.noise:
        words += " These labels have no noise to draw again."
    if "new function" not in tests:
        words += " This prior cannot draw a new function at the same x."
    return words


LINEARITY = View(
    "linearity",
    data,
    figure,
    finding,
    caption,
    options={"prompts": 32},
    jacobians=lambda setting: setting["prompts"],
)
