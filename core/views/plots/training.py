"""The loss and the kernel over the steps of training."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...inputs import Array
from ...training.history import TrainingLog
from . import theme
from .panels import padded, side_by_side


def loss_curves(curves: dict[str, pd.DataFrame], chosen: str = "", height: int = 380) -> go.Figure:
    """Each table has step, loss and floor. The learners saw the same batches, and one floor."""
    colours = theme.colours(list(curves))
    traces = [
        theme.line(c.step.to_numpy(), c.loss.to_numpy(), name, colours[name])
        for name, c in curves.items()
    ]
    for trace, name in zip(traces, curves, strict=True):
        trace["line"]["width"] = 5 if name == chosen and len(curves) > 1 else 2.5
    first = next(iter(curves.values()))
    if first.floor.notna().any():
        traces.append(theme.line(first.step.to_numpy(), first.floor.to_numpy(), "Bayes floor"))
    # The first steps are ten times the rest, and would flatten everything that matters.
    settled = pd.concat([c[c.step >= 0.04 * c.step.max()] for c in curves.values()])[
        ["loss", "floor"]
    ]
    low, high = settled.min().min(), settled.max().max()
    scale = (
        {"type": "log", "range": np.log10([0.95 * low, 1.1 * high]).tolist(), "tickformat": ".2~r"}
        if low > 0
        else {"range": padded(np.array([low, high]), 0.05)}
    )
    return theme.figure(traces, height, xaxis=theme.axis("step"), yaxis=theme.axis("loss", **scale))


def kernel_forming(
    log: TrainingLog, name: str, reference: tuple[Array, float] | None, step: int
) -> go.Figure:
    """One row of J after `step` steps; beside it, df over the steps.

    `reference` is the same row and the df of the learner's reference.
    """
    snapshots, colour = log.snapshots, theme.colours([name])[name]
    steps, now = snapshots.step.to_numpy(), int(np.flatnonzero(snapshots.step == step)[0])
    one_column = log.x.shape[1] == 1
    order = np.argsort(log.x[:, 0]) if one_column else np.arange(len(log.x))
    at = log.x[order, 0] if one_column else order + 1
    marks = {"mode": "lines+markers" if one_column else "markers", "marker": {"color": colour}}
    weights = [theme.line(at, log.slices[now, order], name, colour, **marks)]
    dfs = [
        theme.line(steps, snapshots.df.to_numpy(), name, colour),
        theme.points([step], [snapshots.df.iloc[now]], name, colour, 16, showlegend=False),
    ]
    if snapshots.mean_df.notna().all():
        mean, error = snapshots.mean_df.to_numpy(), snapshots.mean_df_se.to_numpy()
        dfs.insert(0, theme.band(steps, mean - error, mean + error, theme.GREY))
        dfs.insert(1, theme.line(steps, mean, "mean over prompts", theme.GREY))
    late = log.slices[len(steps) // 2 :].ravel()  # an early spike would flatten the rest
    if reference is not None:
        weights.append(theme.line(at, reference[0][order], "reference"))
        dfs.append(theme.line(steps[[0, -1]], [reference[1]] * 2, "reference"))
        late = np.append(late, reference[0])
    across = theme.axis("label's x" if one_column else "label's row", zeroline=False)
    return side_by_side(
        [
            (weights, across, theme.axis("weight", range=padded(late, 0.1))),
            (dfs, theme.axis("step", type="log", dtick=1), theme.axis("df = tr J")),
        ],
        gap=0.11,
    )
