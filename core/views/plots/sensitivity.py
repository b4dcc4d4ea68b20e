"""Locality, the effect of the rows' order, and df measured in several ways."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...diagnostics.kernel import Locality
from ...diagnostics.order import OrderSensitivity
from . import theme
from .panels import Styles, guide, side_by_side


def locality(
    curves: dict[str, Locality],
    by_length: dict[str, dict[int, float]],
    reference: str | None = None,
) -> go.Figure:
    styles = Styles(curves, reference)
    shares = [styles.line(c.fractions, c.shares, name) for name, c in curves.items()]
    growth = [
        styles.line(list(near), list(near.values()), name, mode="lines+markers")
        for name, near in by_length.items()
    ]
    percent = {"tickformat": ".0%", "range": [0, 1.03]}
    return side_by_side(
        [
            (
                [*shares, guide([0, 1], [0, 1], "a plain average")],
                theme.axis("nearest rows, as a share of all", **percent),
                theme.axis("share of |J| on them", **percent),
            ),
            (
                growth,
                theme.axis("context length n", tickvals=sorted(set().union(*by_length.values()))),
                theme.axis("share on the nearest tenth", **percent),
            ),
        ],
        gap=0.12,
    )


def order(results: dict[str, OrderSensitivity], reference: str | None = None) -> go.Figure:
    """Jᵢᵢ against position, for the learners whose shuffles were differentiated."""
    styles, means, effects = Styles(results, reference), [], []
    for name, result in results.items():
        if len(result.df):
            positions = np.arange(1, result.leverage.shape[1] + 1)
            means.append(styles.points(positions, result.leverage.mean(0), name))
            effects.append(styles.points(positions, result.position_effect, name))
    position = theme.axis("position in the context")
    return side_by_side(
        [
            (means, position, theme.axis("Jᵢᵢ", rangemode="tozero")),
            (effects, position, theme.axis("Jᵢᵢ less its row's mean")),
        ],
        gap=0.13,
    )


def df_estimates(table: pd.DataFrame, reference: str | None = None) -> go.Figure:
    """From the columns learner, method, df and standard_error. Bars are two standard errors."""
    styles = Styles(table["learner"].unique(), reference)
    traces = [
        styles.points(list(rows["method"]), rows["df"].to_numpy(), str(name), size=13)
        | {"error_y": {"array": 2 * rows["standard_error"].to_numpy(), "thickness": 2.5}}
        for name, rows in table.groupby("learner", sort=False)
    ]
    panel = traces, theme.axis("measured by"), theme.axis("degrees of freedom")
    return side_by_side([panel], scattermode="group", scattergap=0.6)
