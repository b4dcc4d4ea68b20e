"""The figures that only the tour draws: a column of J, a row of J, and optimism."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..inputs import Array
from ..tasks import Prompt
from . import theme


def column(grid: Array, slopes: Array, x: float, name: str, height: int) -> go.Figure:
    """How far the fit moves, all along x, for each unit that the label at `x` does."""
    colour = theme.colours([name])[name]
    filled = {"fill": "tozeroy", "fillcolor": theme.translucent(colour)}
    return theme.figure(
        [theme.line(grid, slopes, "that label's column of J", colour, **filled)],
        height,
        xaxis=theme.axis("x", fixedrange=True),
        yaxis=theme.axis("fit's move per unit", fixedrange=True),
        shapes=[theme.rule("x", x)],
        showlegend=True,
    )


def row(
    prompt: Prompt, grid: Array, fit: Array, weights: Array, query: float, name: str, height: int
) -> go.Figure:
    """Above, the labels sized by their weight in the prediction at `query`; below, the weights."""
    x, largest = prompt.x[:, 0], np.abs(weights).max() or 1.0
    signs = [theme.SIGNED[-1 if weight >= 0 else 0][1] for weight in weights]
    marker = {"color": signs, "size": 6 + 22 * np.sqrt(np.abs(weights) / largest), "opacity": 0.7}
    star = {
        "color": "white",
        "size": 20,
        "symbol": "star",
        "line": {"color": theme.BLACK, "width": 2},
    }
    clickable = {
        "customdata": x.round(2).tolist(),
        "hovertemplate": "Click to predict at x = %{customdata}<extra></extra>",
        "unselected": {"marker": {"opacity": 0.7}},
    }
    bars = {"type": "bar", "x": x, "y": weights, "width": np.ptp(grid) / 150, "yaxis": "y2"}
    traces = [
        theme.line(grid, fit, f"fit by {name}", theme.colours([name])[name], hoverinfo="skip"),
        theme.points(x, prompt.y, "labels", showlegend=False) | {"marker": marker} | clickable,
        theme.points([query], [np.interp(query, grid, fit)], "the prediction", hoverinfo="skip")
        | {"marker": star},
        bars | {"marker": {"color": signs}, "hoverinfo": "skip", "showlegend": False},
    ]
    return theme.figure(
        traces,
        height,
        xaxis=theme.axis("x", anchor="y2", fixedrange=True),
        yaxis=theme.axis("y", domain=[0.44, 1], fixedrange=True),
        yaxis2=theme.axis("weight", domain=[0, 0.36], fixedrange=True, nticks=4),
        shapes=[theme.rule("x", query)],
        hoverdistance=-1,
    )


def optimism(errors: pd.DataFrame, chosen: int, noise: float, height: int) -> go.Figure:
    """Training error, true error and SURE against df. Very stiff fits run off the top."""
    df = errors["df"].to_numpy()
    sure = theme.points(df, errors["sure"].to_numpy(), "SURE", theme.BLUE, 11)
    top = 1.25 * max(noise**2, errors["loss"].min()) or None
    return theme.figure(
        [
            theme.line(df, errors["training"].to_numpy(), "training error", theme.ORANGE),
            theme.line(df, errors["loss"].to_numpy(), "true error"),
            sure,
        ],
        height,
        xaxis=theme.axis("coefficients = df"),
        yaxis=theme.axis("mean squared error", range=[0, top]),
        shapes=[theme.rule("x", chosen)],
    )
