"""Degrees of freedom over the snapshots of a run."""

import pandas as pd
import plotly.graph_objects as go

from . import theme


def df_over_steps(table: pd.DataFrame, name: str, reference: str, df: float | None) -> go.Figure:
    """`table` has step and df. `df` is the reference's, on the same prompt."""
    steps, colour = table.step.to_numpy(), theme.colours([name])[name]
    marks = {"mode": "lines+markers", "marker": {"size": 11, "color": colour}}
    traces = [theme.line(steps, table.df.to_numpy(), name, colour, **marks)]
    if df is not None:
        traces.append(theme.line(steps[[0, -1]], [df, df], reference))
    return theme.figure(
        traces,
        height=320,
        xaxis=theme.axis("training step"),
        yaxis=theme.axis("df = tr J", rangemode="tozero"),
        showlegend=True,
    )
