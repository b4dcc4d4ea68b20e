"""What does a layer of a construction hold, and what are its weights?"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...constructions.unrolled import Unrolled, unroll
from ...formatting import counted, number
from ...inputs import Array
from ...settings import require, whole
from ..plots import theme
from ..plots.panels import axis_suffix, panel_title
from ..setting import Setting
from ..view import View

OPTIONS = {"layer": None, "conditioning": 1.0}  # None is the last layer
MATRICES = {"query": "Q", "key": "K", "value": "V", "mlp_in": "W₁", "mlp_out": "W₂ᵀ"}


def conditioned(x: Array, condition: float) -> Array:
    """Later columns shrink, so that the covariance of a standard x has this condition number."""
    require(condition >= 1, f"conditioning must be 1 or more, not {condition}.")
    return x * condition ** -np.linspace(0, 0.5, x.shape[-1])


def rows_of(setting: Setting) -> tuple[Array, Array]:
    return conditioned(setting.prompt.x, setting["conditioning"]), setting.prompt.y


def run_of(setting: Setting) -> Unrolled:
    x, y = rows_of(setting)
    return work.run(unroll, setting.learner, x, y, x[:1])


def layer_of(setting: Setting, last: int, least: int = 0) -> int:
    return last if setting["layer"] is None else whole(setting["layer"], "layer", least, last)


def panel_height(coordinates: int) -> int:
    return min(max(340, 90 + 20 * coordinates), 600)


def _slot_ticks(names: Sequence[str], slots: Mapping[str, slice], most: int) -> dict[str, Any]:
    """Every coordinate's name, or each slot's where more than `most` would crowd."""
    places: list[float] = list(range(len(names)))
    if len(names) > most:
        names, places = list(slots), [(at.start + at.stop - 1) / 2 for at in slots.values()]
    return {"tickvals": places, "ticktext": list(names), "showgrid": False, "zeroline": False}


def _stream(setting: Setting) -> pd.DataFrame:
    run = run_of(setting)
    layer = layer_of(setting, len(run.weights.layers))
    data = pd.DataFrame(run.residual[layer], columns=run.slots)
    data.attrs = {
        "slots": run.weights.slots,
        "held_out": run.weights.held_out,
        "limit": float(np.abs(run.residual[0]).max()),  # one colour scale for all layers
        "role": _role(run, layer),
    }
    return data


def _role(run: Unrolled, layer: int) -> str:
    size, zeros, step = "", "", run.steps_after(layer)
    if layer:
        chosen = run.weights.layers[layer - 1]
        mlp = "" if chosen.mlp_in is None else f" and an MLP of width {len(chosen.mlp_in)}"
        size = f", with {counted(len(chosen.query), 'head')}{mlp}"
    if (descent := run.algorithm.as_least_squares()) and descent.lasso:
        w = run.iterates[step]
        zeros = f" Coordinates of w at 0: {np.sum(np.abs(w) < 1e-12)} of {len(w)}."
    return (
        f"**Layer {layer} of {len(run.roles) - 1}: {run.roles[layer]}**{size}. "
        f"Steps done: {step} of {run.weights.steps}.{zeros}"
    )


def _stream_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    n, slots, held_out = len(data) - 1, data.attrs["slots"], data.attrs["held_out"]
    heatmap = {
        "type": "heatmap",
        "z": data.to_numpy(np.float32).T,
        "coloraxis": "coloraxis",
        "hovertemplate": "token %{x}, %{y}: %{z:.4g}<extra></extra>",
    }
    thick, thin = {"color": theme.BLACK, "width": 2.5}, {"color": theme.GREY, "width": 1}
    rules = [theme.rule("x", edge - 0.5) | {"line": thick} for edge in sorted({n - held_out, n})]
    rules += [theme.rule("y", at.start - 0.5) | {"line": thin} for at in list(slots.values())[1:]]
    marks = sorted({0, n // 2})
    return theme.figure(
        [heatmap],
        panel_height(data.shape[1]),
        coloraxis=theme.signed_scale(data.attrs["limit"], "value"),
        xaxis=theme.axis(
            "token (held-out rows before the query)" if held_out else "token",
            tickvals=[*marks, n],
            ticktext=[*(str(mark + 1) for mark in marks), "query"],
            showgrid=False,
            zeroline=False,
        ),
        yaxis=theme.axis("slot", autorange="reversed", **_slot_ticks(data.columns, slots, 25)),
        shapes=rules,
    )


def _weights(setting: Setting) -> pd.DataFrame:
    """Q, K and V of one head, and the MLP. Columns are always slots, so W₂ is transposed."""
    run = run_of(setting)
    layer = layer_of(setting, len(run.weights.layers), least=1)
    matrices = run.matrices(layer)
    heads = len(matrices["query"])
    head = whole(setting["head"], "head", most=heads)
    matrices |= {name: matrices[name][head - 1] for name in ("query", "key", "value")}
    if "mlp_out" in matrices:
        matrices["mlp_out"] = matrices["mlp_out"].T
    data = pd.DataFrame(np.vstack(list(matrices.values())), columns=run.slots)
    data["matrix"] = np.repeat(list(matrices), [len(matrix) for matrix in matrices.values()])
    data.attrs = {"slots": run.weights.slots, "layer": layer, "heads": heads}
    return data


def _weights_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """Each matrix is scaled by its largest entry outside the mask."""
    names, slots = data.columns[:-1], data.attrs["slots"]
    shown = {str(name): rows[names].to_numpy() for name, rows in data.groupby("matrix", sort=False)}
    filled, rows = shown["query"].nonzero()[0].max() + 1, 1 if len(shown) == 3 else 2
    frame = {"showline": True, "mirror": True, "showgrid": False, "zeroline": False}
    layout: dict[str, Any] = {"annotations": []}
    traces = []
    for index, (name, matrix) in enumerate(shown.items()):
        suffix, (row, column) = axis_suffix(index), divmod(index, 3)
        x, y, top = f"x{suffix}", f"y{suffix}", 1 - row * 0.62
        matrix = matrix[:filled] if name in ("query", "key") else matrix
        largest = np.abs(matrix[:-1] if name == "query" else matrix).max() or 1.0
        traces.append(
            {"type": "heatmap", "z": matrix / largest, "customdata": matrix, "xaxis": x, "yaxis": y}
            | {"coloraxis": "coloraxis", "hovertemplate": "%{customdata:.4g}<extra></extra>"}
        )
        layout[f"xaxis{suffix}"] = frame | theme.axis(
            "slot written" if name == "mlp_out" else "slot read",
            domain=[(0, 0.32, 0.72)[column], (0.28, 0.6, 1)[column]],
            anchor=y,
            tickangle=-90,
            **_slot_ticks(names, slots, 14),
        )
        side = _slot_ticks(names, slots, 12) if name == "value" else {"showticklabels": False}
        place = {"anchor": x, "domain": [0, 1] if rows == 1 else [top - 0.38, top]}
        layout[f"yaxis{suffix}"] = frame | side | place | {"autorange": "reversed"}
        title = f"{MATRICES[name]}, up to ±{number(largest, 2)}"
        layout["annotations"].append(panel_title(title, index))
    height = min(max(320, 150 + 15 * len(names)), 520) * rows
    return theme.figure(traces, height, coloraxis=theme.signed_scale(1.0, "share"), **layout)


def _weights_caption(data: pd.DataFrame, setting: Setting) -> str:
    return (
        f"Layer {data.attrs['layer']}, head {setting['head']} of {data.attrs['heads']}. A row of Q "
        "times that row of K is one term of the score. The last row is the mask, which silences "
        "the query; its colour is clipped. The rows of V are the slots written, and those of an "
        "MLP its hidden units."
    )


STREAM = View(
    "stream",
    _stream,
    _stream_figure,
    lambda data, _: data.attrs["role"],
    lambda data, _: f"The query is the first x. Colours clip at ±{number(data.attrs['limit'], 2)}.",
    OPTIONS,
    ahead=("layer",),
    takes_rows=True,
)
WEIGHTS = View(
    "weights",
    _weights,
    _weights_figure,
    caption=_weights_caption,
    options=OPTIONS | {"head": 1},
    sliders=("head",),
    takes_rows=True,
)
