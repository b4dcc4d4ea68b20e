"""The figures and findings of one construction on one prompt."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from ..constructions.base import Construction
from ..diagnostics import basic, unrolled
from ..diagnostics.unrolled import Landscape, Unrolled
from ..inputs import Array
from ..plots import constructions as plots
from ..plots import kernels
from . import figures, text, url
from .cached import compute
from .construction_controls import Choice

RUN = "run = sl.unroll(learner, x, y, x[:1])\n"
NOISES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


def unroll(choice: Choice) -> tuple[Unrolled, Landscape]:
    return compute(_unroll, choice.learner, choice.prompt.x, choice.prompt.y)


def _unroll(learner: Construction, x: Array, y: Array) -> tuple[Unrolled, Landscape]:
    run = unrolled.unroll(learner, x, y, x[:1])
    return run, unrolled.landscape(run)


def chosen_layer(run: Unrolled) -> tuple[int, int]:
    """The slider's layer, and the number of steps that are complete after it."""
    last = len(run.roles) - 1
    layer = url.slider("Layer", "layer", 0, last, int(run.step_layers[:4][-1]), 1)
    step = max(0, int(np.searchsorted(run.step_layers, layer, "right")) - 1)
    size = ""
    if layer:
        chosen = run.weights.layers[layer - 1]
        mlp = "" if chosen.mlp_in is None else f" and an MLP of width {len(chosen.mlp_in)}"
        size = f", with {len(chosen.query)} head(s){mlp}"
    text.finding(
        f"**Layer {layer} of {last}: {run.roles[layer]}**{size}. "
        f"Steps done: {step} of {run.weights.steps}."
    )
    return layer, step


def show_stream(choice: Choice, run: Unrolled, layer: int) -> None:
    figures.show(
        plots.stream(run, layer),
        "stream",
        lambda: pd.DataFrame(run.residual[layer], columns=run.slots),
        choice.code + RUN + f"table = pd.DataFrame(run.residual[{layer}], columns=run.slots)",
        f"The query repeats the first x. Colours clip at ±{plots.stream_limit(run):.2g}.",
    )


def show_path(choice: Choice, run: Unrolled, surface: Landscape, step: int) -> None:
    flat = surface.loss is not None
    whose = "" if run.selection is None else f" of {text.plain(surface.name)}"
    held = ", for the first unit with the rest at their last values" * (choice.kind == "network")
    figures.show(
        (plots.contours if flat else plots.coordinates)(run, surface, step),
        "iterates",
        lambda: pd.DataFrame(run.iterates).add_prefix("w "),
        choice.code + RUN + "table = pd.DataFrame(run.iterates).add_prefix('w ')",
        f"Contours of the loss{whose}{held}." if flat else "Two columns give loss contours.",
    )


def state_limits(choice: Choice, run: Unrolled, surface: Landscape) -> None:
    """Whether this prompt is one that the theory covers."""
    for warning in _limits(choice, run, surface):
        st.info(warning, icon=":material/explore:")


def _limits(choice: Choice, run: Unrolled, surface: Landscape) -> list[str]:
    if surface.stable_rate is None or surface.condition is None:
        return []
    found, rows, steps = [], choice.n - run.weights.held_out, run.weights.steps
    if surface.rate > surface.stable_rate:
        found.append(
            f"The rate {surface.rate:.3g} is above 2/L = {surface.stable_rate:.3g}. A step can "
            "now move points apart, so descent need not converge and no error bound holds."
        )
    if rows < choice.task.d:
        found.append(
            f"There are {rows} training rows for {choice.task.d} columns, so the data leave w "
            "undetermined. Only a penalty or sparsity gives a guarantee here."
        )
    elif not choice.task.binary and surface.condition > max(steps / 2, 5):
        size = "infinite" if math.isinf(surface.condition) else f"{surface.condition:.0f}"
        found.append(
            f"The condition number κ is {size}. The guarantee takes 2κ steps for each factor e "
            f"of accuracy, and there are {steps}. The weights still equal the plain loop."
        )
    return found


def show_error_and_df(choice: Choice, run: Unrolled, step: int) -> None:
    x, y = choice.prompt.x, choice.prompt.y
    table, at = compute(unrolled.by_step, choice.learner, x, y), max(step, 1)
    left, right = st.columns([2, 1])
    with left:
        figures.show(
            plots.error_and_df(table, run.df_theory_name, step),
            "error_and_df",
            table,
            choice.code + RUN + "table = run.table()",
            f"Errors below {plots.SMALLEST:g} are drawn there.",
        )
    shorter = replace(choice.learner, steps=at)
    matrix = compute(basic.jacobian, shorter, x, y)
    with right:
        figures.show(
            kernels.heatmaps(x, {f"J after step {at}": matrix}).update_layout(height=340),
            "jacobian",
            lambda: pd.DataFrame(matrix).add_prefix("label "),
            choice.code + f"matrix = sl.jacobian(sl.load({shorter.label!r}), x, y)\n"
            "table = pd.DataFrame(matrix).add_prefix('label ')",
            f"The largest {kernels.CLIPPED_SHARE:.1%} are clipped.",
        )
    last = table.iloc[-1]
    if math.isnan(last["bound"]):
        verdict = "no bound applies, because a step can amplify the errors before it"
    else:
        side = "under" if (table["error"] <= table["bound"]).all() else "**above**"
        verdict = f"the error stays {side} its bound, which ends at {last['bound']:.1e}"
    text.finding(
        f"After {run.weights.steps} steps w is **{last['error']:.1e}** from the plain loop's; "
        f"{verdict}. df is **{last['df']:.3f}**, against {last['df_theory']:.3f} for the "
        f"{run.df_theory_name}."
    )


def show_selection(choice: Choice, run: Unrolled) -> None:
    """How the weights of the candidates respond as the labels change."""
    if run.selection is None:
        return
    x, y, n = choice.prompt.x, choice.prompt.y, choice.n
    shares = ", ".join(f"{text.plain(name)}: **{w:.2f}**" for name, w in run.selection.items())
    if run.validation_losses is not None:
        at, name, now = np.array(NOISES), "noise", choice.noise
        labels = np.stack([choice.labels_at(noise) for noise in NOISES])
        code = f"at = {list(NOISES)}\nlabels = [{choice.sample_code('level')}.y for level in at]\n"
        losses = " and ".join(f"{loss:.4f}" for loss in run.validation_losses)
        why = f"The losses on the {run.weights.held_out} held-out rows are {losses}."
        caption = "The same prompt with its noise scaled. Near-ties share the weight."
    else:
        at, name = np.unique(np.linspace(0, n, 17).round()), "labels that are 0 or 1"
        now = float(np.isin(y, (0, 1)).sum())
        values = np.random.default_rng(choice.seed).standard_normal(n) if choice.task.binary else y
        labels = np.stack([np.where(np.arange(n) < k, y > 0, values) for k in at])
        drawn = f"np.random.default_rng({choice.seed}).standard_normal({n})"
        code = (
            f"at, values = {at.tolist()}, {drawn if choice.task.binary else 'y'}\n"
            f"labels = [np.where(np.arange({n}) < k, y > 0, values) for k in at]\n"
        )
        why = f"The label statistic is Ψ = {run.statistic:.2f}, so the gate is {run.gate:g}."
        caption = "The gate opens between Ψ = ½ and ¾, as Gaussian labels turn into 0 and 1."
    st.subheader("Which algorithm answers?", anchor=False)
    text.finding(f"{why} Weights here: {shares}.")
    weights = compute(unrolled.responses, choice.learner, x, labels)
    figures.show(
        plots.responses(at, name, weights, now),
        "selection",
        lambda: weights.assign(**{name: at}),
        choice.code + code + "rows = [sl.unroll(learner, x, v, x[:1]).selection for v in labels]\n"
        f"table = pd.DataFrame(rows).assign(**{{{name!r}: at}})",
        caption,
    )


def show_matrices(choice: Choice, run: Unrolled, layer: int) -> None:
    layer = max(layer, 1)
    st.subheader(f"The weights of layer {layer}", anchor=False)
    count = len(run.weights.layers[layer - 1].query)
    most = max(len(each.query) for each in run.weights.layers)  # one range for all layers
    head = min(url.slider("Head", "head", 1, most, 1, 1), count) - 1
    shown = plots.shown_matrices(run, layer, head)
    figures.show(
        plots.matrices(run, shown),
        "weights",
        lambda: pd.concat(
            pd.DataFrame(matrix, columns=run.slots).assign(matrix=name)
            for name, matrix in shown.items()
        ),
        choice.code + RUN + "parts = []\n"
        f"for name, m in run.matrices({layer}).items():\n"
        f"    m = m[{head}] if m.ndim == 3 else m.T if name == 'mlp_out' else m\n"
        "    parts.append(pd.DataFrame(m, columns=run.slots).assign(matrix=name))\n"
        "table = pd.concat(parts)",
        f"Head {head + 1} of {count}. The last filled row of Q and K is the mask that silences "
        f"the query. Colours clip at ±{plots.WEIGHT_LIMIT:g}.",
        wide=True,
    )


def link_to_limits() -> None:
    st.subheader("Where the theory stops", anchor=False)
    views = {
        "A rate above 2/L": {"construction": "ridge", "rate": 2.0, "steps": 12, "layer": 12},
        "An ill-conditioned prompt": {
            "construction": "ridge", "conditioning": 100, "penalty": 0, "steps": 60, "layer": 60
        },
        "n < d": {"construction": "ridge", "d": 24, "n": 12, "penalty": 0, "steps": 100},
        "No convexity": {"construction": "network", "rate": 1.8, "steps": 40, "layer": 81},
    }  # fmt: skip
    with st.container(horizontal=True):
        for label, values in views.items():
            url.link("constructions.py", label, **values)
