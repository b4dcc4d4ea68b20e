"""Which labels does one prediction listen to? A row of J, drawn on the labels themselves."""

from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics import basic
from ...formatting import fixed
from ..kernels import ON_ONE_PROMPT, queries_of, query_of
from ..plots import theme
from ..plots.panels import padded
from ..setting import Setting
from ..view import View
from ..words import plain
from .label import grid

_STAR = {"color": "white", "size": 20, "symbol": "star", "line": {"color": theme.BLACK, "width": 2}}


def data(setting: Setting) -> pd.DataFrame:
    """A row for each query and label. The fit on a grid is in `attrs`."""
    prompt, queries = setting.prompt, queries_of(setting)
    asked = (basic.jacobian, queries), (basic.predict, queries), (basic.predict, grid(setting))
    weights, predictions, fit = work.run_all(
        partial(function, setting.learner, prompt.x, prompt.y, at.reshape(-1, 1))
        for function, at in asked
    )
    columns = {"query": queries, "prediction": predictions[:, None], "x": prompt.x[:, 0]}
    columns |= {"y": prompt.y, "weight": weights}
    table = pd.DataFrame({k: np.broadcast_to(v, weights.shape).ravel() for k, v in columns.items()})
    table.attrs["fit"] = fit.tolist()
    return table


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """Above, the labels sized by their weight in the prediction; below, the weights."""
    query, name, at = query_of(setting), setting.name, grid(setting)
    x, y, fit = setting.prompt.x[:, 0], setting.prompt.y, np.array(data.attrs["fit"])
    weights, predicted = (
        data[column].to_numpy(np.float32).reshape(*np.shape(query), -1)
        for column in ("weight", "prediction")
    )
    largest = np.abs(weights).max(-1, keepdims=True) + 1e-30
    by_sign = {"color": np.sign(weights), "colorscale": theme.SIGNED, "cmin": -1, "cmax": 1}
    sized = by_sign | {"size": 6 + 22 * np.sqrt(np.abs(weights) / largest), "opacity": 0.7}
    sized["line"] = {"color": theme.GREY, "width": 1}  # a label of no weight is white
    bars = {"type": "bar", "x": x, "y": weights, "width": np.ptp(at) / 150, "yaxis": "y2"}
    star = np.asarray(query)[..., None], predicted[..., :1]
    traces = [
        theme.line(at, fit, f"fit by {name}", theme.colours([name])[name], hoverinfo="skip"),
        theme.points(x, y, "labels", hoverinfo="skip", showlegend=False) | {"marker": sized},
        theme.points(*star, "the prediction", hoverinfo="skip") | {"marker": _STAR},
        bars | {"marker": by_sign, "hoverinfo": "skip", "showlegend": False},
    ]
    return theme.figure(
        traces,
        380,
        margin={"l": 70, "t": 34, "b": 50},
        xaxis=theme.axis("x", anchor="y2", range=padded(np.append(x, at), 0.02)),
        yaxis=theme.axis("y", domain=[0.44, 1], range=padded(np.append(y, fit), 0.15)),
        yaxis2=theme.axis("weight", domain=[0, 0.36], nticks=4),
        shapes=[theme.rule("x", query)],
    )


def finding(data: pd.DataFrame, setting: Setting) -> str | list[str]:
    """A sentence for each query, where the figure is stacked."""
    by_query = data.assign(term=data.weight * data.y).groupby("query", sort=False)
    sentences = [
        _compared(weighted, real, setting)
        for weighted, real in zip(by_query.term.sum(), by_query.prediction.first(), strict=True)
    ]
    return sentences if np.ndim(query_of(setting)) else sentences[0]


def _compared(weighted: float, real: float, setting: Setting) -> str:
    close = abs(weighted - real) <= 0.1 * np.abs(setting.prompt.y).max()
    return (
        f"Multiply each label by its weight, and add them up: **{fixed(weighted, 2)}**.\n\n"
        f"What {plain(setting.name)} really predicts there: **{fixed(real, 2)}**.\n\n"
    ) + (
        "So here it acts much like a weighted sum of the labels: a **linear smoother**."
        if close
        else "So here it is more than a weighted sum, and its weights hold only for small moves."
    )


ROW = View(
    "row",
    data,
    figure,
    finding,
    "Raising a blue label raises the prediction; raising an orange one lowers it.",
    options={"query": None},
    **ON_ONE_PROMPT,
)
