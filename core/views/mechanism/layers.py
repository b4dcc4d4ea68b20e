"""What estimator has each layer reached?"""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics import basic
from ...formatting import fixed, number
from ...mechanism.activations import anatomy, spread
from ...mechanism.readouts import Kind, Readouts, readouts
from ...settings import checked, require, whole
from ..plots import kernels, theme
from ..plots.panels import Panel, Trace, side_by_side
from ..setting import Setting
from ..view import View, arrays_of, tidy
from .marks import TITLED, layer_axis, marked

OPTIONS = {"readout": "bilinear", "last": None}  # the last layer to read
STYLES = {"linear": (theme.SKY, "square"), "bilinear": (theme.VERMILION, "circle")}
WHOLE, MOST_KERNELS = "whole model", 4


def layers_read(setting: Setting) -> list[int]:
    parts = work.run(anatomy, setting.learner, setting.task.d)
    last = parts.quick_depth if setting["last"] is None else setting["last"]
    return spread(whole(last, "last", most=parts.depth))


def a_few_of(layers: list[int]) -> list[int]:
    """Mostly early ones, where the kernel changes fastest."""
    places = np.geomspace(1, len(layers), MOST_KERNELS).round().astype(int)
    return layers if len(layers) <= MOST_KERNELS else [layers[i - 1] for i in np.unique(places)]


def chosen_layers(setting: Setting, one: Any, several: Any = None) -> tuple[int, ...] | None:
    if one is None and several is None:
        return None
    every = layers_read(setting)
    layers: tuple[int, ...] = checked(several if one is None else [one], tuple[int], "layers")
    for layer in layers:
        require(layer in every, f"Layer {layer} was not read. Choose from {every}, or set last.")
    return layers


def reading_of(setting: Setting) -> partial[Readouts]:
    checked(setting["readout"], Kind, "readout")
    prompts = setting.n, setting.noise, setting.seed, setting.task
    return partial(readouts, setting.learner, *prompts, layers=layers_read(setting))


def table_of(setting: Setting) -> pd.DataFrame:
    (found,) = work.run_all([reading_of(setting)])
    data = found.table.copy()
    names = ("model_risk", "rate", "fitted_on", "scored_on", "depth")
    data.attrs = {name: getattr(found, name) for name in names}
    data.attrs |= {"model_df": found.model_kernel.trace(), "basis": str(found.basis)}
    return data


def _kernels(setting: Setting) -> pd.DataFrame:
    """The whole model's J comes first, so that a page has it to draw while the layers are read."""
    own = partial(basic.jacobian, setting.learner, setting.prompt.x, setting.prompt.y)
    jobs: list[partial[Any]] = [own, reading_of(setting)]
    model, *read = work.run_pieces(jobs)
    matrices, risks = {}, {}
    for found in read:
        kind, asked = (
            setting["readout"],
            chosen_layers(setting, setting["layer"], setting["layers"]),
        )
        for layer in a_few_of(layers_read(setting)) if asked is None else asked:
            matrices[f"layer {layer}"] = found.kernels[layer, kind]
            risks[layer] = found.table.set_index(["layer", "kind"]).risk[layer, kind]
    query, label = np.indices(model.shape)
    data = tidy("weight", matrices | {WHOLE: model}, query=query, label=label)
    data.attrs["risks"] = risks
    return data


def _kernels_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    matrices = arrays_of(data, "weight", -1, setting.n)
    return kernels.heatmaps(setting.prompt.x, matrices, limits_of=matrices[WHOLE])


def _at_layer(data: pd.DataFrame, setting: Setting) -> str:
    matrices = arrays_of(data, "weight", -1, setting.n)
    return " ".join(
        f"After layer {layer}, df is **{fixed(matrices[f'layer {layer}'].trace())}** and the risk "
        f"**{number(risk)}**."
        for layer, risk in data.attrs["risks"].items()
    )


def _kernels_caption(data: pd.DataFrame, setting: Setting) -> str:
    return (
        "Stop after a layer, and read a prediction from the query's hidden state. This is J of "
        f"the {setting['readout']} read-out. Colours suit the whole model, and clip beyond."
    )


def by_kind(table: pd.DataFrame, column: str, errors: str = "") -> list[Trace]:
    return [
        marked(
            rows.layer, rows[column].replace(np.inf, np.nan), kind, *STYLES[kind], rows.get(errors)
        )
        for kind, rows in table.groupby("kind", sort=False)
    ]


def _curves(table: pd.DataFrame, setting: Setting) -> go.Figure:
    """Each read-out's df and risk, beside the whole model's and the control's."""
    layers, ends = layer_axis(table.layer), [table.layer.min() - 0.3, table.layer.max() + 0.3]
    control = table.groupby("layer").shuffled_risk.min()
    df = [*by_kind(table, "df"), theme.line(ends, [table.attrs["model_df"]] * 2, WHOLE)]
    shuffled = theme.line(control.index, control.to_numpy(), "fitted to shuffled answers")
    risk = [
        shuffled | {"line": {"color": theme.translucent(theme.GREY, 0.5), "width": 8}},
        *by_kind(table, "risk", "risk_se"),
        theme.line(ends, [table.attrs["model_risk"]] * 2, WHOLE),
    ]
    decades = np.log10(control.max() / max(table.risk.min(), 1e-300))
    ticks = (
        {"dtick": "D2", "tickformat": "~g"} if decades < 1.5 else {"dtick": math.ceil(decades / 5)}
    )
    panels: list[Panel] = [
        (df, layers, theme.axis("tr J", rangemode="tozero")),
        (risk, layers, theme.axis("mean (ŷ − f)²", type="log", **ticks)),
    ]
    return side_by_side(panels, 340, 0.1, ["Degrees of freedom", "Held-out risk"], margin=TITLED)


def _progress(table: pd.DataFrame, setting: Setting) -> str:
    rows, model_risk = table[table.kind == setting["readout"]], table.attrs["model_risk"]
    first, last, close = rows.iloc[0], rows.iloc[-1], rows.layer[rows.risk <= 2 * model_risk]
    whole_model = f"twice the whole model's risk of {number(model_risk)}"
    if len(close):
        verdict = f"**Layer {close.iloc[0]} is the first within {whole_model}.**"
    else:
        reason = (
            f"Only the first {last.layer} of its {table.attrs['depth']} layers were read."
            if last.layer < table.attrs["depth"]
            else f"Its answer is not a {first.kind} function of the last hidden state."
        )
        verdict = f"**No layer is within {whole_model}.** {reason}"
    course = (
        f"From layer {first.layer} to {last.layer}, the {first.kind} read-out's risk goes from "
        f"{number(first.risk)} to {number(last.risk)}, and its df from {fixed(first.df)} to "
        f"{fixed(last.df)}."
        if len(rows) > 1
        else f"The {first.kind} read-out has risk {number(first.risk)} and df {fixed(first.df)}."
    )
    control = number(table.shuffled_risk.min())
    return f"{verdict} {course} Fitted to shuffled answers, the least risk is {control}."


def _curves_caption(table: pd.DataFrame, setting: Setting) -> str:
    return (
        f"Fitted to the model's own final answers on {table.attrs['fitted_on']} prompts. Risk is "
        f"on {table.attrs['scored_on']} others, with bars of two standard errors; df is on this "
        "prompt."
    )


LAYER_KERNELS = View(
    "layer-kernels",
    _kernels,
    _kernels_figure,
    _at_layer,
    _kernels_caption,
    OPTIONS | {"layer": None, "layers": None},
    ahead=("layer",),
)
READOUTS = View("readouts", table_of, _curves, _progress, _curves_caption, OPTIONS)
