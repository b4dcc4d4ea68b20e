"""Read-outs by layer, attention beside influence, and probes."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..formatting import fixed
from ..inputs import Array
from ..views.plots import kernels, theme
from ..views.plots.panels import Panel, Trace, guide, side_by_side
from .attention import Attention
from .interventions import head_name
from .readouts import Kind, Readouts

KIND_COLOURS = {"linear": theme.SKY, "bilinear": theme.VERMILION}
KIND_MARKERS = {"linear": "square", "bilinear": "circle"}
MOST_HEADS, MOST_RANKED = 8, 32
_TITLED = {"t": 72}  # room for the legend above the panels' titles


def _layer_axis(layers: pd.Series) -> dict[str, Any]:
    return theme.axis("layer", tickvals=layers.unique(), tickangle=0, zeroline=False)


def _marked(x: Any, y: Any, name: str, colour: str, symbol: str = "circle") -> Trace:
    marker = {"symbol": symbol, "size": 9, "color": colour}
    return theme.line(
        np.asarray(x), np.asarray(y), name, colour, mode="lines+markers", marker=marker
    )


def _with_errors(trace: Trace, errors: pd.Series) -> Trace:
    bars = {"array": 2 * errors.to_numpy(), "thickness": 2.5, "color": trace["line"]["color"]}
    return trace | {"error_y": bars}


def _by_kind(table: pd.DataFrame, column: str, errors: str | None = None) -> list[Trace]:
    traces = []
    for kind, rows in table.groupby("kind", sort=False):
        values = rows[column].replace(np.inf, np.nan)
        trace = _marked(rows.layer, values, kind, KIND_COLOURS[kind], KIND_MARKERS[kind])
        traces.append(trace if errors is None else _with_errors(trace, rows[errors]))
    return traces


def layer_kernels(found: Readouts, layers: list[int], kind: Kind) -> go.Figure:
    matrices = found.beside_model(layers, kind)
    return kernels.heatmaps(found.prompt.x, matrices, limits_of=found.model_kernel)


def layer_curves(found: Readouts) -> go.Figure:
    """Each read-out's df and risk, beside the whole model's and the control's."""
    table, layers = found.table, _layer_axis(found.table.layer)
    ends = [table.layer.min() - 0.3, table.layer.max() + 0.3]
    control = table.groupby("layer").shuffled_risk.min()
    df = [*_by_kind(table, "df"), theme.line(ends, [found.model_kernel.trace()] * 2, "whole model")]
    shuffled = theme.line(control.index, control.to_numpy(), "fitted to shuffled answers")
    risk = [
        shuffled | {"line": {"color": theme.translucent(theme.GREY, 0.5), "width": 8}},
        *_by_kind(table, "risk", "risk_se"),
        theme.line(ends, [found.model_risk] * 2, "whole model"),
    ]
    spread = np.log10(control.max() / max(table.risk.min(), 1e-300))
    ticks = {"dtick": "D2"} if spread < 1.5 else {"dtick": math.ceil(spread / 5)}
    panels: list[Panel] = [
        (df, layers, theme.axis("tr J", rangemode="tozero")),
        (risk, layers, theme.axis("mean (ŷ − f)²", type="log", **ticks)),
    ]
    return side_by_side(panels, 340, 0.1, ["Degrees of freedom", "Held-out risk"], margin=_TITLED)


def nearest_algorithms(table: pd.DataFrame) -> go.Figure:
    """The nearest count of each algorithm by layer, and how much of J it leaves unexplained."""
    layers, every = _layer_axis(table.layer), table.layer.unique()
    panels: list[Panel] = []
    for column in ("gradient_steps", "newton_iterations"):
        finite = table[column][np.isfinite(table[column])]
        top = 1.15 * max(finite.max() if len(finite) else 0, every.max()) + 1
        traces = [*_by_kind(table, column), theme.line(every, every, "one a layer")]
        for kind, rows in table[np.isinf(table[column])].groupby("kind"):
            height = np.full(len(rows), top * (1.08 if kind == "linear" else 1))
            mark = theme.points(rows.layer.to_numpy(), height, "converged", KIND_COLOURS[kind], 13)
            mark["marker"]["symbol"] = "triangle-up"
            traces.append(mark | {"hoverinfo": "x+name"})
        panels.append((traces, layers, theme.axis(column.split("_")[1], rangemode="tozero")))
    newton = [
        trace | {"line": trace["line"] | {"dash": "dot"}, "mode": "lines", "showlegend": False}
        for trace in _by_kind(table, "newton_unexplained")
    ]
    share = theme.axis("share of ‖J‖²", tickformat="~%", range=[-0.03, 1.03])
    left = [*_by_kind(table, "gradient_unexplained"), *newton]
    titles = ["Nearest gradient descent", "Nearest Newton iteration", "Unexplained (Newton dotted)"]
    return side_by_side([*panels, (left, layers, share)], 340, 0.11, titles, margin=_TITLED)


def _scaled(row: Array) -> Array:
    return row / (np.abs(row).max() or 1.0)


def heads_beside_influence(found: Attention, layer: int) -> go.Figure:
    """A panel for each head of one layer, or for those most like J, at the first query."""
    rows = found.table[found.table.layer == layer]
    rows = rows.loc[rows.correlation.abs().fillna(-1).nlargest(MOST_HEADS).index].sort_index()
    influence, columns = found.jacobian[0], min(len(rows), 4)
    order = np.argsort(found.x[:, 0], kind="stable")
    panels: list[Panel] = []
    titles = []
    for place, (index, head) in enumerate(rows.iterrows()):
        weights = found.weights[index, 0]
        if found.x.shape[1] == 1:
            x, query = found.x[order, 0], [found.x_query[0, 0]] * 2
            traces = [
                theme.line(x, _scaled(influence[order]), "row of J", theme.BLUE),
                theme.points(x, _scaled(weights[order]), "attention", theme.ORANGE),
                guide(query, [0, 1], "query"),
            ]
            x_title, y_title = "label's x", "share of its largest"
        else:
            traces = [theme.points(influence, _scaled(weights), "a label", theme.ORANGE)]
            x_title, y_title = "entry of J", "scaled attention"
        r = "constant" if np.isnan(head.correlation) else f"r = {fixed(head.correlation, 2)}"
        leftmost, lowest = place % columns == 0, place >= len(rows) - columns
        y_axis = theme.axis(y_title if leftmost else "", showticklabels=leftmost)
        x_axis = theme.axis(x_title if lowest else "", nticks=4, tickangle=0)
        panels.append((traces, x_axis, y_axis | ({"matches": "y"} if place else {})))
        titles.append(f"{head_name(layer, int(head['head']))}: {r}")
    height = 330 if len(rows) <= columns else 560
    return side_by_side(panels, height, 0.03, titles, columns, margin=_TITLED)


def correlations(table: pd.DataFrame) -> go.Figure:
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


def ranking(table: pd.DataFrame, chosen: Collection[str] = ()) -> go.Figure:
    """The costliest heads of `rank_heads`, with the `chosen` names highlighted."""
    rows = table.head(MOST_RANKED)
    names = [head_name(*head) for head in zip(rows.layer, rows["head"], strict=True)]
    bars = {
        "type": "bar",
        "x": names,
        "y": rows.cost.to_numpy(),
        "marker": {"color": [theme.VERMILION if name in chosen else theme.SKY for name in names]},
        "error_y": {"array": 2 * rows.cost_se.to_numpy(), "thickness": 2, "color": theme.BLACK},
        "hovertemplate": "%{x}: %{y:.3g}<extra></extra>",
    }
    return theme.figure(
        [bars],
        300,
        xaxis=theme.axis("head switched off", tickangle=-90 if len(rows) > 12 else 0),
        yaxis=theme.axis("rise in risk"),
        margin={"t": 10},
    )


def probe_scores(table: pd.DataFrame, measure: str) -> go.Figure:
    ours = _marked(table.layer, table.score, "probe", theme.VERMILION)
    control = _marked(table.layer, table.shuffled, "shuffled labels", theme.GREY, "x")
    return theme.figure(
        [_with_errors(ours, table.score_se), _with_errors(control, table.shuffled_se)],
        320,
        xaxis=_layer_axis(table.layer),
        yaxis=theme.axis(f"held-out {measure}"),
    )


def pushes(table: pd.DataFrame) -> go.Figure:
    traces = []
    for index, (name, rows) in enumerate(table.groupby("direction", sort=False)):
        if name == "probe":
            trace = _marked(rows.amount, rows.df, "probe's direction", theme.VERMILION)
        else:
            trace = _marked(rows.amount, rows.df, "random directions", theme.GREY, "x")
        traces.append(_with_errors(trace, rows.change_se) | {"showlegend": index < 2})
    return theme.figure(
        traces[::-1],
        320,
        xaxis=theme.axis("push, in standard deviations of the reading", dtick=1),
        yaxis=theme.axis("mean df"),
        legend={"traceorder": "reversed"},
    )
