"""A sweep's table as a figure: any score against any setting, and the gap against pool size."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from . import theme
from .panels import Styles, guide, side_by_side


def by_pool(table: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds, by pool size."""
    columns = ["gap", "test_loss", "train_loss", "test_floor"]
    return table.dropna(subset="gap").astype({"pool": float}).groupby("pool")[columns].mean()


def bound_shape(gaps: pd.Series) -> pd.Series:
    """c/√m. The bound's c is unknown, so this is the least c that covers every mean gap."""
    root = np.sqrt(gaps.index.to_numpy(dtype=float))
    return pd.Series((gaps * root).max() / root, gaps.index)


def slope(gaps: pd.Series) -> float:
    """Of log gap against log pool size, over the gaps above 0; NaN without two."""
    kept = gaps[gaps > 0]
    return float(np.polyfit(np.log(kept.index), np.log(kept), 1)[0]) if len(kept) > 1 else np.nan


def gap_against_pool(table: pd.DataFrame) -> go.Figure:
    means, runs = by_pool(table), table.dropna(subset="gap")
    sizes, marked = means.index.to_numpy(), {"mode": "lines+markers"}
    pools = theme.axis("prompts in the pool, m", type="log", tickvals=sizes, tickformat="d")
    gaps = [
        theme.line(sizes, bound_shape(means.gap).to_numpy(), "shape of the bound, c/√m"),
        theme.points(runs.pool.to_numpy(float), runs.gap.to_numpy(), "one run", theme.SKY, 10),
        theme.line(sizes, means.gap.to_numpy(), "mean gap", theme.BLUE),
    ]
    losses = [
        theme.line(sizes, means.test_loss.to_numpy(), "test", theme.VERMILION, **marked),
        theme.line(sizes, means.train_loss.to_numpy(), "training", theme.GREEN, **marked)
        | {"marker": {"symbol": "square", "size": 8}},
    ]
    if means.test_floor.notna().all():
        losses.append(guide(sizes, means.test_floor.to_numpy(), "Bayes floor"))
    return side_by_side(
        [
            (gaps, pools, theme.axis("test − training loss", type="log", dtick=1)),
            (losses, pools, theme.axis("loss", rangemode="tozero")),
        ],
        height=380,
        gap=0.1,
    )


def score_against(table: pd.DataFrame, score: str, along: str, groups: list[str]) -> go.Figure:
    """A line of means for each combination of `groups`, and a point for each run."""
    runs = table.dropna(subset=score)
    names = pd.Series("mean", runs.index)
    if groups:
        names = runs[groups].apply(lambda row: ", ".join(f"{k} {row[k]}" for k in groups), axis=1)
    styles = Styles(names.unique())
    traces: list[dict[str, Any]] = []
    for name, part in runs.groupby(names, sort=False):
        means = part.groupby(along, sort=False)[score].mean()
        at = [theme.plain(value) for value in part[along]]
        traces.append(
            styles.points(at, part[score].to_numpy(), name, opacity=0.5, showlegend=False)
        )
        at = [theme.plain(value) for value in means.index]
        traces.append(styles.line(at, means.to_numpy(), name, mode="lines+markers"))
    axes = theme.axis(theme.plain(along), type="category"), theme.axis(score.replace("_", " "))
    return side_by_side([(traces, *axes)], height=380)
