"""A quantity against n or the noise, for several learners, with its spread over prompts."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from . import theme
from .panels import SYMBOLS


def banded_lines(
    table: pd.DataFrame, along: str, chosen: str, reference: str
) -> list[dict[str, Any]]:
    """Each learner's mean df, in a band of one standard deviation over the prompts."""
    colours = theme.colours([name for name in table.learner.unique() if name != reference])
    bands, lines = [], []
    for index, (name, rows) in enumerate(table.groupby("learner", sort=False)):
        summary = rows.groupby(along).df.agg(["mean", "std"])
        x, mean, spread = (
            summary.index.to_numpy(),
            summary["mean"].to_numpy(),
            summary["std"].to_numpy(),
        )
        bands.append(theme.band(x, mean - spread, mean + spread, colours.get(name, theme.GREY)))
        line = theme.line(x, mean, name, colours.get(name))
        if name != reference or len(x) == 1:
            line |= {
                "mode": "lines+markers",
                "marker": {"symbol": SYMBOLS[index % len(SYMBOLS)], "size": 8},
            }
        if name == chosen and len(colours) > 1:
            line["line"]["width"] = 6
        lines.append(line)
    return [*bands, *lines]


def by_length(
    table: pd.DataFrame,
    chosen: str,
    reference: str,
    ceiling: tuple[int, str] | None,
    trained_n: int | None,
) -> go.Figure:
    n = int(table.n.max())
    shapes = (
        []
        if ceiling is None
        else [theme.rule("y", ceiling[0], f"{ceiling[1]} = {ceiling[0]}", "middle")]
    )
    for shape in shapes:
        shape["label"]["yanchor"] = "top"
    if trained_n is not None and trained_n <= max(n, 64):
        shapes.append(theme.rule("x", trained_n, "training length", "start"))
        shapes[-1]["label"] |= {"textangle": 0, "xanchor": "right", "yanchor": "bottom"}
        n = max(n, trained_n)
    return theme.figure(
        banded_lines(table, "n", chosen, reference),
        height=400,
        xaxis=theme.axis("context length n", range=[0, 1.03 * n + 0.2]),
        yaxis=theme.axis("df = tr J", rangemode="tozero"),
        shapes=shapes,
    )


def by_noise(table: pd.DataFrame, reference: str) -> go.Figure:
    levels = sorted(table.noise.unique())
    return theme.figure(
        banded_lines(table, "noise", "", reference),
        height=400,
        xaxis=theme.axis("true noise σ", type="log", tickvals=levels),
        yaxis=theme.axis("df = tr J"),
    )
