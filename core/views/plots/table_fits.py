"""Figures with the axes of a real table: its names, units and dates.

`data` is a frame of numbers with y last, in which dates are days since 1970. Other tables
have a column `learner`; the first learner in it is the one that is shown in detail.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...inputs import Array
from . import theme
from .kernels import heatmaps
from .panels import DAY, Panel, Styles, Trace, guide, side_by_side

MOST_ACROSS = 4  # panels in a row
_JITTER = 0.02  # of 0/1 labels, so that rows at one x can be told apart


def _along(name: str, dated: bool, **settings: Any) -> dict[str, Any]:
    return theme.axis(theme.plain(name), type="date" if dated else "linear", **settings)


def _dot_size(count: int) -> int:
    return 8 if count <= 300 else 5


def effects(
    curves: pd.DataFrame,
    data: pd.DataFrame,
    residuals: Array | None = None,
    dates: Sequence[str] = (),
) -> go.Figure:
    """A panel for each column of x. With several, the points are partial residuals."""
    styles, (*names, y_name) = Styles(curves["learner"].unique()), data.columns
    labels, several = data[y_name].to_numpy(), len(names) > 1
    binary = set(labels) == {0, 1}
    across = math.ceil(len(names) / math.ceil(len(names) / MOST_ACROSS))
    panels: list[Panel] = []
    for place, name in enumerate(names):
        unit, x = DAY if name in dates else 1, data[name].to_numpy()
        lead, *rivals = (
            c for _, c in curves[curves["column"] == name].groupby("learner", sort=False)
        )
        traces = _band(lead, unit, styles)
        if not several:
            jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(x)) * binary
            traces.append(theme.points(unit * x, labels + jitter, "data", size=_dot_size(len(x))))
        elif residuals is not None:
            partial = np.interp(x, lead["x"], lead["fit"]) + residuals
            traces.append(theme.points(unit * x, partial, "rows", size=4, opacity=0.45))
        for rank, curve in reversed([*enumerate([lead, *rivals])]):  # the first is drawn on top
            at, learner = unit * curve["x"].to_numpy(), curve["learner"].iloc[0]
            traces.append(styles.line(at, curve["fit"].to_numpy(), learner, legendrank=rank))
            traces[-1]["line"]["width"] = 2.5 if rank else 4
        title = f"P({y_name} = 1)" if binary else y_name
        y_axis = theme.axis("" if place % across else theme.plain(title))
        y_axis |= {"matches": "y", "showticklabels": place % across == 0} if place else {}
        y_axis |= {"range": [-0.05, 1.05]} if binary else {}
        panels.append((traces, _along(name, name in dates, zeroline=False), y_axis))
    rows = math.ceil(len(names) / across)
    figure = side_by_side(panels, 400 if rows == 1 else 60 + 220 * rows, 0.03, columns=across)
    for place in range(len(names) if rows > 1 else 0):  # `side_by_side` spaces at most two rows
        top = 1 - place // across / (rows - 0.3)
        figure.layout[f"yaxis{place + 1}"]["domain"] = [max(top - 0.7 / (rows - 0.3), 0), top]
    return figure


def _band(curve: pd.DataFrame, unit: int, styles: Styles) -> list[Trace]:
    if "lower" not in curve:
        return []
    name = curve["learner"].iloc[0]
    band = theme.band(unit * curve["x"], curve["lower"], curve["upper"], styles.colour(name))
    return [band | {"name": theme.plain(name)}]


def _square(traces: list[Trace], x_title: str, y_title: str, ends: Sequence[float]) -> go.Figure:
    pad = 0.04 * (ends[1] - ends[0]) or 1.0
    scale = {"range": [ends[0] - pad, ends[1] + pad], "constrain": "domain", "zeroline": False}
    return theme.figure(
        [*traces, guide(ends, ends, "equal", showlegend=False)],
        xaxis=theme.axis(x_title, constraintoward="left", **scale),
        yaxis=theme.axis(y_title, scaleanchor="x", **scale),
        showlegend=True,
    )


def held_out(rows: pd.DataFrame, y_name: str) -> go.Figure:
    """Each label against its held-out prediction, over that prediction's interval."""
    fit, y = rows["fit"].to_numpy(), rows["y"].to_numpy()
    traces, inside = [], np.ones(len(y), bool)
    if "lower" in rows:
        inside = rows["y"].between(rows["lower"], rows["upper"]).to_numpy()
        bars = np.c_[fit, fit, np.nan * fit], np.c_[rows["lower"], rows["upper"], np.nan * fit]
        traces.append(theme.line(bars[0].ravel(), bars[1].ravel(), "interval", theme.LIGHT_GREY))
    for name, chosen, colour in (
        ("inside", inside, theme.BLUE),
        ("outside", ~inside, theme.VERMILION),
    ):
        lines = {
            "text": rows["line"][chosen].tolist(),
            "hovertemplate": "line %{text}<extra></extra>",
        }
        traces.append(
            theme.points(fit[chosen], y[chosen], name, colour, _dot_size(len(y)), **lines)
        )
    ends = [min(fit.min(), y.min()), max(fit.max(), y.max())]
    return _square(traces, "held-out prediction", theme.plain(y_name), ends)


def calibration(groups: pd.DataFrame) -> go.Figure:
    """The share of ones in each group of rows, against the mean probability predicted for it."""
    styles, traces = Styles(groups["learner"].unique()), []
    for name, part in groups.groupby("learner", sort=False):
        x, y, se = (part[column].to_numpy() for column in ("predicted", "observed", "se"))
        bars = {"array": se, "width": 0, "color": theme.translucent(styles.colour(name), 0.6)}
        traces.append(styles.line(x, y, name, mode="lines+markers", error_y=bars))
    return _square(traces, "predicted probability", "observed share of ones", [0, 1])


def influence(weights: pd.DataFrame, line: int) -> go.Figure:
    """A bar for each row, the largest first."""
    names = [f"line {each}{' (itself)' * (each == line)}" for each in weights["line"]]
    colours = np.where(weights["weight"] > 0, theme.BLUE, theme.ORANGE).tolist()
    bars = {"type": "bar", "orientation": "h", "x": weights["weight"].to_numpy(), "y": names}
    return theme.figure(
        [bars | {"marker": {"color": colours}, "hovertemplate": "%{x:.3g}<extra></extra>"}],
        80 + 26 * len(names),
        xaxis=theme.axis(f"weight in the prediction for line {line}"),
        yaxis={"autorange": "reversed", "dtick": 1},
        margin={"t": 10},
    )


def kernels(matrices: dict[str, Array], data: pd.DataFrame, dated: bool = False) -> go.Figure:
    """Heatmaps along x if it has one column, and else in the order of y."""
    if data.shape[1] > 2:
        ranks = data.iloc[:, -1].rank(method="first").to_numpy()
        return heatmaps(ranks[:, None], matrices, x_name="rank in y")
    return heatmaps(data.to_numpy()[:, :1], matrices, x_name=data.columns[0][:30], dates=dated)


def leverages(rows: pd.DataFrame, x_name: str, dated: bool = False) -> go.Figure:
    """Each row's leverage, and its leave-one-out residual."""
    styles, panels = Styles(rows["learner"].unique()), []
    titles = {"leverage": "leverage Jᵢᵢ", "residual": "residual without the row"}
    for column, title in titles.items():
        traces = []
        for name, part in rows.groupby("learner", sort=False):
            at = part["along"].to_numpy() * (DAY if dated else 1)
            size = _dot_size(len(part))
            traces.append(styles.points(at, part[column].to_numpy(), name, size, opacity=0.75))
        panels.append((traces, _along(x_name, dated), theme.axis(title, rangemode="tozero")))
    return side_by_side(panels, gap=0.1)
