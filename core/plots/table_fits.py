"""Kernels and leverages with the axes of a real table: its names, units and dates."""

import numpy as np
import plotly.graph_objects as go

from ..diagnostics.summary import Summary
from ..inputs import Array
from ..tables.dates import as_timestamps
from . import theme
from .kernels import heatmaps
from .panels import DAY, Styles, side_by_side


def kernels(x: Array, matrices: dict[str, Array], x_name: str, dates: bool) -> go.Figure:
    """Heatmaps with their rows and columns in the order of x (n,)."""
    shares = np.array([0.2, 0.8] if dates else [0.15, 0.5, 0.85])
    places = np.unique(np.round(shares * (len(x) - 1)).astype(int))
    ticks = {"tickvals": places, "ticktext": _tick_labels(np.sort(x)[places], np.ptp(x), dates)}
    return heatmaps(x[:, None], matrices, x_name=x_name[:30], own_ticks=ticks)


def _tick_labels(values: Array, span: float, dates: bool) -> list[str]:
    if dates:
        texts = np.datetime_as_string(as_timestamps(values), unit="D" if span > 3 else "m")
        return [text if span > 3 else text.replace("T", "<br>") for text in texts]
    # Enough digits to tell the ticks apart, however far from 0 they lie.
    digits = 3 + int(np.log10(max(1.0, np.abs(values).max() / (span or np.inf))))
    return [f"{value:.{max(digits, 4 if abs(value) >= 1000 else 0)}g}" for value in values]


def rows(summaries: dict[str, Summary], x_name: str, dates: bool) -> go.Figure:
    """Each row's leverage and leave-one-out residual: along x, or along the fit for several."""
    styles, first = Styles(summaries), next(iter(summaries.values()))
    size, one = 8 if first.n <= 300 else 4, first.x.shape[1] == 1
    along = theme.axis("fit")
    if one:
        along = theme.axis(theme.plain(x_name), type="date" if dates else "linear")
    leverages, residuals = [], []
    for name, s in summaries.items():
        at = s.x[:, 0] * (DAY if dates else 1) if one else s.fitted
        leverages.append(styles.points(at, s.leverage, name, size, opacity=0.75))
        residuals.append(styles.points(at, s.y - s.loo, name, size, opacity=0.75))
    return side_by_side(
        [
            (leverages, along, theme.axis("leverage Jᵢᵢ", rangemode="tozero")),
            (residuals, along, theme.axis("leave-one-out residual")),
        ],
        gap=0.1,
    )
