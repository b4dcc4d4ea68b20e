"""What estimator has each layer reached, and which algorithm does it resemble?"""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics import basic
from ...formatting import fixed, number, percent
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
NEAR = 0.25  # the share of J that a smoother may leave unexplained and still resemble it
EXACT = 0.05  # the share that may be unexplained where a layer is said to be its steps
STEADY = 0.8  # R² of a straight line through the counts by layer
ALGORITHMS = {
    "gradient descent": ("gradient_steps", "gradient_unexplained"),
    "Newton's iteration": ("newton_iterations", "newton_unexplained"),
}


def layers_read(setting: Setting) -> list[int]:
    parts = work.run(anatomy, setting.learner, setting.task.d)
    last = parts.quick_depth if setting["last"] is None else setting["last"]
    return spread(whole(last, "last", most=parts.depth))


def a_few_of(layers: list[int]) -> list[int]:
    """Mostly early ones, where the kernel changes fastest."""
    places = np.geomspace(1, len(layers), MOST_KERNELS).round().astype(int)
    return layers if len(layers) <= MOST_KERNELS else [layers[i - 1] for i in np.unique(places)]


def _reading(setting: Setting) -> partial[Readouts]:
    checked(setting["readout"], Kind, "readout")
    prompts = setting.n, setting.noise, setting.seed, setting.task
    return partial(readouts, setting.learner, *prompts, layers=layers_read(setting))


def _table(setting: Setting) -> pd.DataFrame:
    (found,) = work.run_all([_reading(setting)])
    data = found.table.copy()
    names = ("model_risk", "rate", "fitted_on", "scored_on")
    data.attrs = {name: getattr(found, name) for name in names}
    data.attrs |= {"model_df": found.model_kernel.trace(), "basis": str(found.basis)}
    return data


def _kernels(setting: Setting) -> pd.DataFrame:
    """The whole model's J comes first, so that a page has it to draw while the layers are read."""
    own = partial(basic.jacobian, setting.learner, setting.prompt.x, setting.prompt.y)
    jobs: list[partial[Any]] = [own, _reading(setting)]
    model, *read = work.run_pieces(jobs)
    matrices, risks = {}, {}
    for found in read:
        every, kind = layers_read(setting), setting["readout"]
        chosen = setting["layers"] if setting["layer"] is None else [setting["layer"]]
        for layer in a_few_of(every) if chosen is None else checked(chosen, tuple[int], "layers"):
            require(
                layer in every, f"Layer {layer} was not read. Choose from {every}, or set last."
            )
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


def _by_kind(table: pd.DataFrame, column: str, errors: str = "") -> list[Trace]:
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
    df = [*_by_kind(table, "df"), theme.line(ends, [table.attrs["model_df"]] * 2, WHOLE)]
    shuffled = theme.line(control.index, control.to_numpy(), "fitted to shuffled answers")
    risk = [
        shuffled | {"line": {"color": theme.translucent(theme.GREY, 0.5), "width": 8}},
        *_by_kind(table, "risk", "risk_se"),
        theme.line(ends, [table.attrs["model_risk"]] * 2, WHOLE),
    ]
    decades = np.log10(control.max() / max(table.risk.min(), 1e-300))
    ticks = {"dtick": "D2"} if decades < 1.5 else {"dtick": math.ceil(decades / 5)}
    panels: list[Panel] = [
        (df, layers, theme.axis("tr J", rangemode="tozero")),
        (risk, layers, theme.axis("mean (ŷ − f)²", type="log", **ticks)),
    ]
    return side_by_side(panels, 340, 0.1, ["Degrees of freedom", "Held-out risk"], margin=TITLED)


def _progress(table: pd.DataFrame, setting: Setting) -> str:
    rows, model_risk = table[table.kind == setting["readout"]], table.attrs["model_risk"]
    first, last = rows.iloc[0], rows.iloc[-1]
    close = rows.layer[rows.risk <= 2 * model_risk]
    reached = f"Layer **{close.iloc[0]}** is the first" if len(close) else "No layer shown is"
    course = (
        f"From layer {first.layer} to {last.layer}, risk goes from **{number(first.risk)}** to "
        f"**{number(last.risk)}**, and df from **{fixed(first.df)}** to **{fixed(last.df)}**."
        if len(rows) > 1
        else f"Its risk is **{number(first.risk)}**, and its df **{fixed(first.df)}**."
    )
    return (
        f"{reached} within twice the whole model's risk of {number(model_risk)}, by the "
        f"{first.kind} read-out. {course} Fitted to shuffled answers, the best layer has risk "
        f"{number(rows.shuffled_risk.min())}."
    )


def _curves_caption(table: pd.DataFrame, setting: Setting) -> str:
    return (
        f"Fitted to the model's own final answers on {table.attrs['fitted_on']} prompts. Risk is "
        f"on {table.attrs['scored_on']} others, with bars of two standard errors; df is on this "
        "prompt."
    )


def _algorithms(table: pd.DataFrame, setting: Setting) -> go.Figure:
    """The nearest count of each algorithm by layer, and how much of J it leaves unexplained."""
    layers, every = layer_axis(table.layer), table.layer.unique()
    panels: list[Panel] = []
    for column in ("gradient_steps", "newton_iterations"):
        finite = table[column][np.isfinite(table[column])]
        top = 1.15 * max(finite.max() if len(finite) else 0, every.max()) + 1
        traces = [*_by_kind(table, column), theme.line(every, every, "one a layer")]
        for kind, rows in table[np.isinf(table[column])].groupby("kind"):
            height = np.full(len(rows), top * (1.08 if kind == "linear" else 1))
            mark = theme.points(rows.layer.to_numpy(), height, "converged", STYLES[kind][0], 13)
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
    return side_by_side([*panels, (left, layers, share)], 340, 0.11, titles, margin=TITLED)


def resemblance(rows: pd.DataFrame) -> str:
    """Which algorithm the depth resembles, for the rows of one kind of read-out."""
    rows = rows.dropna(subset="gradient_steps")
    if rows.empty:
        return (
            "**No count can be read here.** Either the kernels hold no part of these smoothers, "
            "or there is one feature, and all counts then give one kernel up to the gain."
        )
    exact = rows[rows.gradient_steps == rows.layer]
    if len(exact) >= max(2, len(rows) / 2) and exact.gradient_unexplained.max() < EXACT:
        others = "".join(
            f" Layer {row.layer} is nearest to "
            + (f"{row.gradient_steps:.0f}." if row.gradient_steps < np.inf else "the limit.")
            for row in rows.drop(exact.index).itertuples()
        )
        return (
            f"**Layer ℓ is ℓ gradient steps** at {len(exact)} of {len(rows)} layers. The largest "
            f"share of J left unexplained is {percent(exact.gradient_unexplained.max())}.{others}"
        )
    if len(rows) < 3:
        return "**Too few layers have a count** to say which algorithm the depth resembles."
    details, alike = [], []
    for name, (count, unexplained) in ALGORITHMS.items():
        # A trained model may spend its first layer on making features.
        left, slope = rows[unexplained].iloc[1:], _steady_rise(rows.layer, rows[count])
        course = (
            "does not rise steadily" if slope is None else f"rises by {number(slope, 2)} a layer"
        )
        alike += [name] if left.max() < NEAR and slope is not None else []
        details.append(
            f"{name} leaves {percent(left.min())} to {percent(left.max())} of J unexplained, "
            f"and its count {course}"
        )
    verdict = {
        0: "The depth resembles neither algorithm",
        1: f"The depth resembles {''.join(alike)}",
        2: "The depth resembles both algorithms, so this does not tell them apart",
    }[len(alike)]
    return (
        f"**{verdict}** on this prompt. After layer {rows.layer.iloc[0]}, {'; '.join(details)}. "
        f"Resemblance means under {percent(NEAR)} unexplained, and a count that never falls and is "
        f"nearly linear in the layer (R² of {STEADY} or more)."
    )


def _steady_rise(layers: pd.Series, counts: pd.Series) -> float | None:
    """The slope of the counts against the layer, until they converge, if the rise is steady."""
    finite = np.isfinite(counts)
    if not counts.is_monotonic_increasing or counts[finite].nunique() < 3:
        return None
    layers, counts = layers[finite], counts[finite]
    return np.polyfit(layers, counts, 1)[0] if layers.corr(counts) ** 2 >= STEADY else None


def _algorithms_caption(table: pd.DataFrame, setting: Setting) -> str:
    return (
        f"Both algorithms solve ridge regression on φ(x), which here is {table.attrs['basis']}. "
        f"Gradient descent has rate {number(table.attrs['rate'])}. A read-out may rescale what it "
        "reads, so each smoother is matched to J up to one gain. A triangle marks a layer that is "
        "nearest to the converged fit."
    ) + setting.task.binary * (
        " These smoothers are for the squared loss, so expect a classifier to match neither."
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
READOUTS = View("readouts", _table, _curves, _progress, _curves_caption, OPTIONS)
LAYER_ALGORITHMS = View(
    "layer-algorithms",
    _table,
    _algorithms,
    lambda table, setting: resemblance(table[table.kind == setting["readout"]]),
    _algorithms_caption,
    OPTIONS,
)
