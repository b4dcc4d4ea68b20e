"""A study of a construction's guarantee: the measured means against what theory allows."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..plots import theme
from ..plots.panels import axis_suffix
from .figures import EXPONENTS, SMALLEST

# study: the titles of its axes, and the name of its theory
_TITLES = {
    "risk": ("n", "excess risk", "classical rate"),
    "steps": ("condition number κ", "error of the fit", "ε"),
    "lasso": ("step", "objective above its minimum", "bound without strong convexity"),
    "heads": ("heads for the link", "|w − w of the plain loop|", "bound: steps·ε"),
    "compounding": ("step", "|w − w of the plain loop|", "bound for logistic"),
    "validation": ("n", "excess risk over the Bayes mixture", "(log K / n)^(1/3)"),
    "gate": ("n", "mean gate", "a perfect test"),
}

_SCALES: dict[str, dict[str, Any]] = {
    "gate": {},
    "risk": {"type": "log", "dtick": "D2", "tickformat": "~g"},
}


def study(name: str, table: pd.DataFrame) -> go.Figure:
    """The risks overlap, so each has a panel. The series of any other study share one."""
    x_title, y_title, theory = _TITLES[name]
    across, measured = table.columns[1:3]
    groups = {str(series): rows for series, rows in table.groupby("series", sort=False)}
    colours, panels = theme.colours(list(groups)), len(groups) if name == "risk" else 1
    floor = -np.inf if name == "gate" else SMALLEST
    traces, theory_named = [], False
    for index, (series, rows) in enumerate(groups.items()):
        on = {"xaxis": f"x{axis_suffix(index)}"} if panels > 1 else {}
        x, mean = rows[across].to_numpy(), np.maximum(rows[measured].to_numpy(), floor)
        spread = rows["standard_error"].to_numpy()
        below = spread if name == "gate" else np.minimum(spread, 0.9 * mean)  # on a log axis
        traces.append(
            theme.line(x, mean, series, colours[series], mode="lines+markers", **on)
            | {"marker": {"size": 9, "symbol": index}}
            | {"error_y": {"array": spread, "arrayminus": below, "width": 0, "thickness": 2}}
        )
        if name == "compounding":
            faint = {"line": {"color": colours[series], "width": 2.5, "dash": "dot"}}
            traces.append(
                theme.line(x, rows["worst"].to_numpy(), "worst", showlegend=False) | faint
            )
        if rows["theory"].notna().all():
            shown: dict[str, Any] = {"showlegend": not theory_named, "legendrank": 2000}
            traces.append(theme.line(x, rows["theory"].to_numpy(), theory, **shown, **on))
            theory_named = True
    ticks = {} if across == "step" else {"type": "log", "tickvals": table[across].unique()}
    axes = {
        f"xaxis{axis_suffix(index)}": theme.axis(
            x_title, domain=[(index + 0.04) / panels, (index + 0.96) / panels], anchor="y", **ticks
        )
        for index in range(panels)
    }
    scale = _SCALES.get(name, EXPONENTS)
    return theme.figure(traces, 420, yaxis=theme.axis(y_title, **scale), **axes)
