"""What J predicts against what the learner does."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...diagnostics.linearity import comparisons, r_squared
from ...formatting import fixed
from ...inputs import Array
from . import theme
from .panels import padded, side_by_side, square_axes

AXES = {
    "same labels": ("Jy + b", "fit ŷ"),
    "new noise": ("J(y′ − y)", "change in the fit"),
    "new function": ("ŷ + J(y′ − y)", "refit on y′"),
}
CELLS = 120  # along each axis, so that a cell is smaller than a marker


def linearity(tables: Mapping[str, pd.DataFrame]) -> go.Figure:
    """A row of square panels for each learner's table, with a panel for each test."""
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
    return side_by_side(panels, 360 * len(tables), 0.09, titles, len(tests), margin={"t": 56})


def _distinct(x: Array, y: Array, ends: list[float]) -> tuple[Array, Array]:
    """One of the points in each cell. Thousands that cover each other are slow to draw."""
    cells = np.round((np.stack([x, y], 1) - ends[0]) / (ends[1] - ends[0]) * CELLS)
    kept = np.sort(np.unique(cells, axis=0, return_index=True)[1])
    return x[kept], y[kept]
