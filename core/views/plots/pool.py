"""A sweep's table as a figure: any score against any setting, and the gap against pool size."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...statistics import mean_and_error
from . import theme
from .panels import Styles, guide, side_by_side


def by_pool(table: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds by pool size, and the standard error `gap_se` of the mean gap."""
    columns = ["gap", "test_loss", "train_loss", "test_floor"]
    pools = table.dropna(subset="gap").astype({"pool": float}).groupby("pool")
    return pools[columns].mean().assign(gap_se=pools.gap.agg(_standard_error))


def bound_shape(gaps: pd.Series) -> pd.Series:
    """c/√m. The bound's c is unknown, so this is the least c that covers every mean gap."""
    root = np.sqrt(gaps.index.to_numpy(dtype=float))
    return pd.Series((gaps * root).max() / root, gaps.index)


def gap_against_pool(table: pd.DataFrame) -> go.Figure:
    means, runs = by_pool(table), table.dropna(subset="gap")
    sizes, marked = means.index.to_numpy(), {"mode": "lines+markers"}
    pools = theme.axis("prompts in the pool, m", type="log", tickvals=sizes, tickformat="d")
    gaps = [
        theme.line(sizes, bound_shape(means.gap).to_numpy(), "shape of the bound, c/√m"),
        theme.points(runs.pool.to_numpy(float), runs.gap.to_numpy(), "one run", theme.SKY, 10),
        theme.line(sizes, means.gap.to_numpy(), "mean gap", theme.BLUE) | _bars(means.gap_se),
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
        seeds = part.groupby(along, sort=False)
        means, errors = seeds[score].mean(), seeds[score].agg(_standard_error)
        if f"{score}_se" in part:  # with one seed, the error over prompts
            errors = errors.fillna(seeds[f"{score}_se"].first())
        at = [theme.plain(value) for value in part[along]]
        traces.append(
            styles.points(at, part[score].to_numpy(), name, opacity=0.5, showlegend=False)
        )
        at = [theme.plain(value) for value in means.index]
        traces.append(styles.line(at, means.to_numpy(), name, mode="lines+markers") | _bars(errors))
    axes = theme.axis(theme.plain(along), type="category"), theme.axis(score.replace("_", " "))
    return side_by_side([(traces, *axes)], height=380)


def _standard_error(values: pd.Series) -> float:
    return mean_and_error(values).standard_error


def _bars(errors: pd.Series) -> dict[str, Any]:
    return {"error_y": {"array": errors.to_numpy(), "thickness": 2}}
