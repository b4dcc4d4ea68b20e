"""What J foretells against what the learner does."""

import plotly.graph_objects as go

from ..diagnostics.linearity import r_squared
from ..inputs import Array
from . import theme
from .panels import side_by_side

AXES = {
    "same labels": ("Jy + b", "fit ŷ"),
    "new noise": ("J(y′ − y)", "change in the fit"),
    "new function": ("ŷ + J(y′ − y)", "refit on y′"),
}


def linearity(pairs: dict[str, tuple[Array, Array]], learner: str) -> go.Figure:
    colour = theme.colours([learner])[learner]
    panels, titles = [], []
    for test, (foretold, actual) in pairs.items():
        ends = [float(actual.min()), float(actual.max())]
        cloud = theme.points(foretold, actual, test, colour, 5, opacity=0.5, showlegend=False)
        traces = [cloud, theme.line(ends, ends, "equal", showlegend=False)]
        panels.append((traces, theme.axis(AXES[test][0]), theme.axis(AXES[test][1])))
        titles.append(f"{test.capitalize()}<br><b>R² = {r_squared(foretold, actual):.4f}</b>")
    return side_by_side(panels, 380, 0.09, titles, margin={"t": 60})
