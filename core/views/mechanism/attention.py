"""Does a head look at the labels that move the prediction?"""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...formatting import counted, fixed
from ...inputs import Array
from ...mechanism.attention import Attention, attention
from ...mechanism.interventions import head_name
from ...settings import whole
from ..kernels import query_of
from ..plots import theme
from ..plots.panels import Panel, guide, side_by_side
from ..setting import Setting
from ..view import View
from .marks import TITLED

ALIKE = 0.8  # the correlation from which a head is said to look like J
MOST_HEADS = 8  # panels for one layer
QUERY = {"query": None, "row": 0}  # with several columns, the query is the x of that row


def _attention(setting: Setting) -> Attention:
    x, y = setting.prompt.x, setting.prompt.y
    row = whole(setting["row"], "row", 0, len(y) - 1)
    query = x[[row]] if x.shape[1] > 1 else np.array([[query_of(setting)]])
    return work.run(attention, setting.learner, x, y, query)


def _one_layer(setting: Setting) -> pd.DataFrame:
    """The row of J, and the attention of the layer's heads, or of those most like it."""
    found = _attention(setting)
    layers = found.table.layer.to_numpy()
    layer = whole(setting["layer"], "layer", most=layers[-1])
    heads, r = np.flatnonzero(layers == layer), found.correlation[:, 0]
    shown = np.sort(heads[np.argsort(-np.abs(r[heads]), kind="stable")[:MOST_HEADS]])
    names = {head_name(layer, index - heads[0] + 1): index for index in shown}
    weights = {name: found.weights[index, 0] for name, index in names.items()}
    data = pd.DataFrame({"x": found.x[:, 0], "J": found.jacobian[0]} | weights)
    data.attrs = {"r": {name: r[index] for name, index in names.items()}, "heads": len(heads)}
    return data


def _scaled(row: Array) -> Array:
    return row / (np.abs(row).max() or 1.0)


def _panels(data: pd.DataFrame, setting: Setting) -> go.Figure:
    x, influence, *heads = data.to_numpy()[np.argsort(data.x.to_numpy(), kind="stable")].T
    columns, panels = min(len(heads), 4), list[Panel]()
    for place, weights in enumerate(heads):
        if setting.prompt.x.shape[1] == 1:
            traces = [
                theme.line(x, _scaled(influence), "row of J", theme.BLUE),
                theme.points(x, _scaled(weights), "attention", theme.ORANGE),
                guide([query_of(setting)] * 2, [0, 1], "query"),
            ]
            x_title, y_title = "label's x", "share of its largest"
        else:
            traces = [theme.points(_scaled(influence), _scaled(weights), "a label", theme.ORANGE)]
            x_title, y_title = "row of J", "attention"
        leftmost, lowest = place % columns == 0, place >= len(heads) - columns
        y_axis = theme.axis(y_title if leftmost else "", showticklabels=leftmost)
        x_axis = theme.axis(x_title if lowest else "", nticks=4, tickangle=0)
        panels.append((traces, x_axis, y_axis | ({"matches": "y"} if place else {})))
    titles = [
        f"{name}: constant" if np.isnan(r) else f"{name}: r = {fixed(r, 2)}"
        for name, r in data.attrs["r"].items()
    ]
    height = 330 if len(heads) <= columns else 560
    return side_by_side(panels, height, 0.03, titles, columns, margin=TITLED)


def _panels_caption(data: pd.DataFrame, setting: Setting) -> str:
    return (
        "Attention says where a head looks; J says which labels move the prediction. Each is "
        "divided by its largest entry, and any start token is left out."
    ) + (data.attrs["heads"] > MOST_HEADS) * f" These are the {MOST_HEADS} heads most like J."


def _correlations(table: pd.DataFrame, setting: Setting) -> go.Figure:
    """Every head's correlation with J: heads down, layers across."""
    grid = table.pivot(index="head", columns="layer", values="correlation")
    small = grid.shape[0] <= 12 and grid.shape[1] <= 16
    heatmap = {
        "type": "heatmap",
        "x": grid.columns.to_numpy(),
        "y": grid.index.to_numpy(),
        "z": grid.to_numpy(),
        "colorscale": theme.SIGNED,
        "zmin": -1,
        "zmax": 1,
        "colorbar": {"title": {"text": "r"}, "thickness": 14},
        "hoverongaps": False,
        "hovertemplate": "L%{x}H%{y}: r = %{z:.2f}<extra></extra>",
    }
    if small:
        text = [["" if np.isnan(r) else fixed(r, 2) for r in row] for row in grid.to_numpy()]
        heatmap |= {"text": text, "texttemplate": "%{text}", "textfont": {"size": theme.FONT_SIZE}}
    ticks = {"showgrid": False, "zeroline": False} | ({"dtick": 1} if small else {})
    return theme.figure(
        [heatmap],
        min(130 + 34 * max(len(grid), 2), 480),
        xaxis=theme.axis("layer", **ticks),
        yaxis=theme.axis("head", autorange="reversed", **ticks),
        margin={"t": 30},
    )


def _likest(table: pd.DataFrame, setting: Setting) -> str:
    known = table.dropna(subset="correlation")
    if known.empty:
        return "No correlation is defined: J, or every head's attention, is the same at all rows."
    best = known.loc[known.correlation.abs().idxmax()]
    alike = (known.correlation.abs() >= ALIKE).sum()
    verdict = f"{alike} of {counted(len(table), 'head')} {'looks' if alike == 1 else 'look'} like J"
    return (
        f"**{verdict}** here, with |r| of {ALIKE} or more. The most alike is "
        f"{head_name(int(best.layer), int(best['head']))}, with r = {fixed(best.correlation, 2)}."
    )


ATTENTION = View(
    "attention",
    _one_layer,
    _panels,
    caption=_panels_caption,
    options=QUERY | {"layer": 1},
    sliders=tuple(QUERY),
    ahead=("layer",),
    takes_rows=True,
)
CORRELATIONS = View(
    "attention-correlations",
    lambda setting: _attention(setting).table,
    _correlations,
    _likest,
    "A head is blank if it attends to all rows alike, or if J is constant.",
    QUERY,
    sliders=tuple(QUERY),
    takes_rows=True,
)
