"""The figures that only the tour draws: a column of J, a row of J, and optimism."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...inputs import Array
from ...tasks import Prompt
from . import theme
from .panels import padded


def column(grid: Array, slopes: Array, x: float, name: str, height: int) -> go.Figure:
    """How far the fit moves, all along x, for each unit that the label at `x` does."""
    colour = theme.colours([name])[name]
    filled = {"fill": "tozeroy", "fillcolor": theme.translucent(colour)}
    return theme.figure(
        [theme.line(grid, slopes, "that label's column of J", colour, **filled)],
        height,
        xaxis=theme.axis("x"),
        yaxis=theme.axis("fit's move per unit"),
        shapes=[theme.rule("x", x)],
        showlegend=True,
    )


def dragged(x: Array, y: Array, curves: pd.DataFrame, name: str) -> go.Figure:
    """What the points to drag show, for a notebook. `curves` has x, and a column for each."""
    colours = theme.colours([name, "predicted"]) | {"before": theme.GREY}
    colours["fit"] = colours[name]
    lines = [theme.line(curves.x, curves[k], k, colours[k]) for k in curves.columns.drop("x")]
    data = theme.points(x[:, 0], y, "data")
    return theme.figure([*lines, data], xaxis=theme.axis("x"), yaxis=theme.axis("y"))


def row(
    prompt: Prompt, grid: Array, fit: Array, weights: Array, query: Any, name: str, height: int
) -> go.Figure:
    """Above, the labels sized by their weight in the prediction at `query`; below, the weights.

    For an array of queries, `weights` has a row for each.
    """
    x, weights = prompt.x[:, 0], weights.astype(np.float32)
    largest = np.abs(weights).max(-1, keepdims=True) + 1e-30
    by_sign = {"color": np.sign(weights), "colorscale": theme.SIGNED, "cmin": -1, "cmax": 1}
    sized = by_sign | {"size": 6 + 22 * np.sqrt(np.abs(weights) / largest), "opacity": 0.7}
    sized["line"] = {"color": theme.GREY, "width": 1}  # a label of no weight is white
    star = {
        "color": "white",
        "size": 20,
        "symbol": "star",
        "line": {"color": theme.BLACK, "width": 2},
    }
    at = np.asarray(query)[..., None]
    bars = {"type": "bar", "x": x, "y": weights, "width": np.ptp(grid) / 150, "yaxis": "y2"}
    traces = [
        theme.line(grid, fit, f"fit by {name}", theme.colours([name])[name], hoverinfo="skip"),
        theme.points(x, prompt.y, "labels", hoverinfo="skip", showlegend=False) | {"marker": sized},
        theme.points(at, np.interp(at, grid, fit), "the prediction", hoverinfo="skip")
        | {"marker": star},
        bars | {"marker": by_sign, "hoverinfo": "skip", "showlegend": False},
    ]
    return theme.figure(
        traces,
        height,
        margin={"l": 70, "t": 34, "b": 50},
        xaxis=theme.axis("x", anchor="y2", range=padded(np.append(x, grid), 0.02)),
        yaxis=theme.axis("y", domain=[0.44, 1], range=padded(np.append(prompt.y, fit), 0.15)),
        yaxis2=theme.axis("weight", domain=[0, 0.36], nticks=4),
        shapes=[theme.rule("x", query)],
    )


def optimism(errors: pd.DataFrame, chosen: int, noise: float, height: int) -> go.Figure:
    """The errors on old and on new labels against df. Very stiff fits run off the top."""
    df, variance = errors["df"].to_numpy(), noise**2
    new = errors["new_labels"].to_numpy()
    corrected = errors["sure"].to_numpy() + variance
    top = 2 * max(variance, new.min()) or None
    floor = theme.rule("y", variance, "σ²", "start")
    floor["label"] |= {"yanchor": "top"}
    return theme.figure(
        [
            theme.line(df, new, "error on new labels"),
            theme.line(df, errors["training"].to_numpy(), "training error", theme.ORANGE),
            theme.points(df, corrected, "SURE + σ²", theme.BLUE, 11),
        ],
        height,
        xaxis=theme.axis("coefficients = df"),
        yaxis=theme.axis("mean squared error", range=[0, top]),
        shapes=[theme.rule("x", chosen), floor],
    )
