"""What J foretells against what the learner does."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from ..diagnostics.linearity import r_squared
from ..inputs import Array
from . import theme

AXES = {
    "same labels": ("Jy + b", "fit ŷ"),
    "new noise": ("J(y′ − y)", "change in the fit"),
    "new function": ("ŷ + J(y′ − y)", "refit on y′"),
}


def linearity(pairs: dict[str, tuple[Array, Array]], learner: str) -> go.Figure:
    colour = theme.colours([learner])[learner]
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"annotations": []}
    for index, (test, (foretold, actual)) in enumerate(pairs.items()):
        suffix = str(index + 1) if index else ""
        on = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "showlegend": False}
        ends = [float(actual.min()), float(actual.max())]
        cloud = (values.astype(np.float32) for values in (foretold, actual))
        traces.append(theme.points(*cloud, test, colour, 5, opacity=0.5) | on)
        traces.append(theme.line(ends, ends, "equal") | on)
        domain = [(index + 0.13) / len(pairs), (index + 0.92) / len(pairs)]
        layout[f"xaxis{suffix}"] = theme.axis(AXES[test][0], domain=domain, anchor=on["yaxis"])
        layout[f"yaxis{suffix}"] = theme.axis(AXES[test][1], anchor=on["xaxis"])
        title = f"{test.capitalize()}<br><b>R² = {r_squared(foretold, actual):.4f}</b>"
        layout["annotations"].append(theme.panel_title(title, suffix))
    return theme.figure(traces, height=380, margin={"t": 60}, **layout)
