"""Errors on the two parts of a mixture, and the estimator that a learner acts as if it chose."""

from collections.abc import Collection
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...diagnostics.selection import BAYES_MIXTURE, CLASSES, REAL, bayes_penalty, part_name
from ...tasks import Task
from . import theme
from .panels import Panel, side_by_side

_BASELINE_SYMBOLS = (
    "square",
    "triangle-up",
    "triangle-down",
    "diamond",
    "pentagon",
    "hexagram",
    "hourglass",
    "bowtie",
)
_SIDE_LEGEND = {"orientation": "v", "x": 1.01, "y": 1, "yref": "paper"}
REACH = 12  # the axes end at this many times the least error


def _colours(names: Collection[str]) -> dict[str, str]:
    return theme.colours([name for name in names if name != BAYES_MIXTURE]) | {
        BAYES_MIXTURE: theme.BLACK
    }


def beyond_axes(scores: pd.DataFrame) -> list[str]:
    least = scores.groupby("part").error.transform("min").clip(lower=1e-3)
    return list(scores.learner[scores.error > REACH * least].unique())


def error_against_error(scores: pd.DataFrame, task: Task, models: Collection[str]) -> go.Figure:
    colours, symbols = _colours(models), cycle(_BASELINE_SYMBOLS)
    shown = scores[~scores.learner.isin(beyond_axes(scores))]
    traces: list[dict[str, Any]] = []
    for name, rows in shown.groupby("learner", sort=False):
        colour = colours.get(name, theme.GREY)
        (x, y), (x_se, y_se) = rows.error, rows.se
        bar = {"type": "data", "color": colour, "thickness": 2.5, "width": 0}
        trace = theme.points(
            [x],
            [y],
            name,
            colour,
            15,
            error_x=bar | {"array": [x_se]},
            error_y=bar | {"array": [y_se]},
        )
        if name not in models:
            symbol = "star" if name == BAYES_MIXTURE else next(symbols)
            trace["marker"] |= {"symbol": f"{symbol}-open", "line": {"width": 2.5}}
        traces.append(trace)
    titles = [
        "share misclassified" if part.binary else f"squared error, {part_name(part)}"
        for part in task.components
    ]
    x_axis, y_axis = (theme.axis(title, type="log", tickformat=".2~r") for title in titles)
    return theme.figure(traces, 400, xaxis=x_axis, yaxis=y_axis, legend=_SIDE_LEGEND)


def prediction_against_f(table: pd.DataFrame, models: Collection[str]) -> go.Figure:
    """A panel for each kind of label. A learner that is not among `models` is the reference."""
    colours, panels = _colours(models), list[Panel]()
    for kind in (REAL, CLASSES):
        bands, lines = [], []
        for name, rows in table[table.labels == kind].groupby("learner", sort=False):
            f, mean, se = rows[["f", "prediction", "se"]].to_numpy().T
            lines.append(theme.line(f, mean, name, colours.get(name)))
            bands.append(theme.band(f, mean - se, mean + se, colours.get(name, theme.GREY)))
        axes = theme.axis("true f at the query"), theme.axis("mean prediction")
        panels.append(([*bands, *lines], *axes))
    titles = ["Real labels", "The same prompts with 0/1 labels"]
    return side_by_side(panels, 400, titles=titles, legend=_SIDE_LEGEND)


def penalty_against_noise(
    table: pd.DataFrame, part: Task, n: int, noise: float, models: Collection[str] = ()
) -> go.Figure:
    """Medians over the prompts, in bands between the quartiles. `models` fixes the colours."""
    colours = _colours(models or table.learner.unique()) | {BAYES_MIXTURE: theme.GREY}
    levels = np.sort(table.noise.unique())
    bands, lines = [], []
    for name, rows in table.groupby("learner", sort=False):
        low, middle, high = (
            rows.groupby("noise").penalty.quantile([0.25, 0.5, 0.75]).unstack().to_numpy().T
        )
        bands.append(theme.band(levels, low, high, colours[name]))
        sizes = np.where(levels == noise, 16, 7)
        lines.append(
            theme.line(
                levels, middle, name, colours[name], mode="lines+markers", marker={"size": sizes}
            )
        )
    ticks = [0.02, 0.05, 0.1, 0.2, 0.5, 1]
    return theme.figure(
        [
            *bands,
            *lines,
            theme.line(levels, bayes_penalty(part, n, levels), "Bayes penalty, σ known"),
        ],
        400,
        xaxis=theme.axis("true noise σ", type="log", tickvals=ticks),
        yaxis=theme.axis("nearest ridge penalty λ", type="log", dtick=1, tickformat="~g"),
        shapes=[theme.rule("x", noise)],
        legend=_SIDE_LEGEND,
    )
