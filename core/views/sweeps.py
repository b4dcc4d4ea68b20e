"""A sweep's table: any score against any setting, and the gap against the size of the pool."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..assets import POOL_STUDY
from ..formatting import counted, fixed, number, plus_minus
from ..settings import require, unknown
from ..statistics import log_log_slope
from ..training.sweep import grid_columns, read_results, scores_in
from .plots import theme
from .plots.panels import Styles, guide, side_by_side
from .setting import Setting
from .view import View


def results(setting: Setting) -> pd.DataFrame:
    """Read anew each time, since the sweep may be running."""
    return read_results(Path(setting["folder"] or POOL_STUDY))


def varied_in(table: pd.DataFrame) -> list[str]:
    return [key for key in grid_columns(table) if key != "seed" and table[key].nunique() > 1]


def _score_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """A line of means for each combination of the other settings, and a point for each run."""
    scores, settings = scores_in(data), grid_columns(data)
    require(scores, "No job of this sweep has finished. Run `smootherlab sweep` again.")
    score, along = (
        setting["score"] or scores[0],
        setting["against"] or [*varied_in(data), *settings][0],
    )
    for kind, value, known in [("score", score, scores), ("setting of the grid", along, settings)]:
        if value not in known:
            raise unknown(kind, value, known)
    runs, groups = data.dropna(subset=score), [key for key in varied_in(data) if key != along]
    names = pd.Series("mean", runs.index)
    if groups:
        names = runs[groups].apply(lambda row: ", ".join(f"{k} {row[k]}" for k in groups), axis=1)
    styles, traces = Styles(names.unique()), []
    for name, part in runs.groupby(names, sort=False):
        seeds = part.groupby(along, sort=False)
        means, errors = seeds[score].mean(), seeds[score].sem()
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


def _finished(data: pd.DataFrame, setting: Setting) -> str:
    return f"{data.error.isna().sum()} of its {counted(len(data), 'job')} are finished."


def by_pool(table: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds by pool size, and the standard error `gap_se` of the mean gap."""
    require(
        "pool" in table and table.gap.notna().any(),
        "This sweep has no finished job on a pool. Add pool = [16, 256] to its grid.",
    )
    pools = table.dropna(subset="gap").astype({"pool": float}).groupby("pool")
    means = pools[["gap", "test_loss", "train_loss", "test_floor"]].mean()
    return means.assign(gap_se=pools.gap.sem())


def bound_shape(gaps: pd.Series) -> pd.Series:
    """c/√m. The bound's c is unknown, so this is the least c that covers every mean gap."""
    root = np.sqrt(gaps.index.to_numpy(dtype=float))
    return pd.Series((gaps * root).max() / root, gaps.index)


def _gap_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    means, runs = by_pool(data), data.dropna(subset="gap")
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


def _gap_finding(data: pd.DataFrame, setting: Setting) -> str:
    means = by_pool(data)
    gaps = means.gap
    slope, error = log_log_slope(gaps.index, gaps, means.gap_se)
    words = (
        f"The mean gap between the losses on fresh prompts and on the pool goes from "
        f"**{number(gaps.iloc[0], 2)}** with {gaps.index[0]:,.0f} prompts to "
        f"**{number(gaps.iloc[-1], 2)}** with {gaps.index[-1]:,.0f}."
    )
    if math.isnan(slope):
        return words
    shown = fixed(slope, 2) if math.isnan(error) else plus_minus(slope, error)
    return f"{words} Its slope on these axes is **{shown}**; that of the worst-case bound is −0.5."


def _gap_caption(data: pd.DataFrame, setting: Setting) -> str:
    words = (
        "The bound's constant is unknown, so only its slope means anything: it is drawn as low as "
        "the mean gaps allow. A bar is one standard error over the seeds."
    )
    if by_pool(data).test_floor.notna().all():
        words += " In the gap, each loss is taken less the Bayes floor on its own prompts."
    if unseen := (data.gap <= 0).sum():
        words += f" A log axis cannot show the {counted(unseen, 'run')} with a gap of 0 or less."
    return words


def _bars(errors: pd.Series) -> dict[str, Any]:
    return {"error_y": {"array": errors.to_numpy(), "thickness": 2}}


SWEEP = View(
    "sweep",
    results,
    _score_figure,
    _finished,
    "Faint points are single runs, and lines join their means. A bar is one standard error: over "
    "the seeds, or with one seed over the prompts.",
    options={"folder": None, "score": "", "against": ""},
    learners=(),
)
POOL_GAP = View(
    "pool-gap", results, _gap_figure, _gap_finding, _gap_caption, {"folder": None}, learners=()
)
