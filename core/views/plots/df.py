"""Degrees of freedom against n or the noise, for several learners, with the spread over prompts."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ...formatting import counted
from . import theme
from .panels import SYMBOLS, guide


def by_length(
    table: pd.DataFrame,
    chosen: str = "",
    reference: str = "",
    ceiling: tuple[int, str] | None = None,
    trained_n: int | None = None,
) -> go.Figure:
    """`ceiling` is a task's `df_ceiling`. Lengths past `trained_n` are shaded."""
    n, shapes = int(table.n.max()), []
    spread = table.groupby(["learner", "n"]).df.agg(["mean", "std"])
    top = 1.08 * max(spread.sum(axis=1).max(), 1.0, 1.1 * ceiling[0] if ceiling else 0.0)
    bottom = min(0.0, (spread["mean"] - spread["std"].fillna(0)).min())
    guides = [guide([0, n], [0, n], "df = n")]
    if ceiling is not None:
        name = f"the true function's {counted(ceiling[0], 'coefficient')}"
        guides.append(guide([0, 1.02 * n], [ceiling[0]] * 2, name))
        guides[-1]["line"] |= {"dash": "solid", "width": 1.5}
    if trained_n is not None and trained_n < n:
        place = {"x0": trained_n, "x1": 1.02 * n, "yref": "paper", "y0": 0, "y1": 1}
        label = {"text": "not trained here", "textposition": "bottom right"}
        style = {"fillcolor": "#F0F0F0", "line": {"width": 0}, "layer": "below"}
        shapes.append({"type": "rect", "label": label} | place | style)
    return theme.figure(
        [*_banded_lines(table, "n", chosen, reference), *guides],
        height=400,
        xaxis=theme.axis("context length n", range=[0, 1.02 * n + 0.1]),
        yaxis=theme.axis("df = tr J", range=[float(bottom), float(top)]),
        shapes=shapes,
    )


def by_noise(
    table: pd.DataFrame, reference: str = "", height: int = 400, marked: float | None = None
) -> go.Figure:
    """`marked` is a noise level to draw a line at."""
    levels = sorted(table.noise.unique())
    return theme.figure(
        _banded_lines(table, "noise", "", reference),
        height=height,
        xaxis=theme.axis("true noise σ", type="log", tickvals=levels),
        yaxis=theme.axis("df = tr J"),
        shapes=[] if marked is None else [theme.rule("x", marked)],
    )


def _banded_lines(
    table: pd.DataFrame, along: str, chosen: str, reference: str
) -> list[dict[str, Any]]:
    """Each learner's mean df, in a band of one standard deviation over the prompts."""
    colours = theme.colours([name for name in table.learner.unique() if name != reference])
    bands, lines = [], []
    for index, (name, rows) in enumerate(table.groupby("learner", sort=False)):
        by_x = rows.groupby(along).df
        x, mean, spread = (
            by_x.mean().index.to_numpy(),
            by_x.mean().to_numpy(),
            by_x.std().to_numpy(),
        )
        bands.append(theme.band(x, mean - spread, mean + spread, colours.get(name, theme.GREY)))
        line = theme.line(x, mean, name, colours.get(name))
        if name != reference or len(x) == 1:
            marker = {"symbol": SYMBOLS[index % len(SYMBOLS)], "size": 8}
            line |= {"mode": "lines+markers", "marker": marker}
        if name == chosen and len(colours) > 1:
            line["line"]["width"] = 6
        lines.append(line)
    return [*bands, *lines]
