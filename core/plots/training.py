"""The loss and the kernel over the steps of training."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..inputs import Array
from ..training.history import TrainingLog
from . import theme
from .kernels import colour_limit, sorted_ticks


def loss_curves(curves: dict[str, pd.DataFrame], chosen: str = "") -> go.Figure:
    """Each table has step, loss and floor. The learners saw the same batches, so share a floor."""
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
    low, high = max(settled.min().min(), 1e-12), max(settled.max().max(), 1e-12)
    return theme.figure(
        traces,
        height=380,
        xaxis=theme.axis("step"),
        yaxis=theme.axis(
            "loss", type="log", range=np.log10([0.95 * low, 1.1 * high]).tolist(), tickformat=".2~r"
        ),
    )


def kernel_forming(
    log: TrainingLog, name: str, reference_slice: Array | None, reference_df: float | None
) -> go.Figure:
    """The origin's row of J at each snapshot, over the reference's; beside it, df."""
    order, ticks = sorted_ticks(log.x)
    rows, labels = log.slices[:, order], [f"{step:,}" for step in log.snapshots.step]
    shown = list(range(len(rows) - 1, -1, -4))
    if reference_slice is not None:
        rows = np.vstack([rows, np.full(len(order), np.nan), *[reference_slice[order]] * 2])
        labels, shown = [*labels, "", "", "reference"], [len(rows) - 1, *shown]
    limit = colour_limit([rows[np.isfinite(rows)]])
    bar = {"title": {"text": "∂ŷ/∂y"}, "thickness": 14, "x": 0.5}
    steps, on = log.snapshots.step.to_numpy(), {"xaxis": "x2", "yaxis": "y2"}
    traces = [
        {
            "type": "heatmap",
            "z": rows,
            "colorscale": theme.SIGNED,
            "zmin": -limit,
            "zmax": limit,
            "colorbar": bar,
        },
        theme.line(
            steps,
            log.snapshots.df.to_numpy(),
            name,
            theme.colours([name])[name],
            mode="lines+markers",
        )
        | on,
    ]
    if reference_df is not None:
        traces.append(theme.line(steps[[0, -1]], [reference_df] * 2, "reference") | on)
    return theme.figure(
        traces,
        height=420,
        xaxis=theme.axis(
            "label's x" if log.x.shape[1] == 1 else "label's row", domain=[0, 0.5], **ticks
        ),
        yaxis=theme.axis(
            "step",
            tickvals=shown,
            ticktext=[labels[i] for i in shown],
            autorange="reversed",
            showgrid=False,
            zeroline=False,
        ),
        xaxis2=theme.axis("step", domain=[0.69, 1], type="log", anchor="y2", dtick=1),
        yaxis2=theme.axis("df = tr J", anchor="x2"),
        legend={"x": 0.69},
    )
