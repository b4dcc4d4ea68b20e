"""The figures and findings of one construction on one prompt."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from ....constructions import figures as plots
from ....constructions import unrolled
from ....constructions.base import Construction
from ....constructions.landscape import Landscape, landscape
from ....constructions.unrolled import Unrolled
from ....diagnostics import basic
from ....inputs import Array
from ....plots import kernels
from ... import figures, text, url
from ...service.compute import compute
from .controls import Choice

RUN = "run = sl.unroll(learner, x, y, x[:1])\n"


def unroll(choice: Choice) -> tuple[Unrolled, Landscape]:
    return compute(_unroll, choice.learner, choice.prompt.x, choice.prompt.y)


def _unroll(learner: Construction, x: Array, y: Array) -> tuple[Unrolled, Landscape]:
    run = unrolled.unroll(learner, x, y, x[:1])
    return run, landscape(run)


def chosen_layer(run: Unrolled) -> tuple[int, int]:
    """The slider's layer, and the number of steps that are complete after it."""
    last = len(run.roles) - 1
    layer = url.slider("Layer", "layer", 0, last, int(run.step_layers[:4][-1]), 1)
    step = max(0, int(np.searchsorted(run.step_layers, layer, "right")) - 1)
    size = ""
    if layer:
        chosen = run.weights.layers[layer - 1]
        mlp = "" if chosen.mlp_in is None else f" and an MLP of width {len(chosen.mlp_in)}"
        size = f", with {len(chosen.query)} head{'s' * (len(chosen.query) > 1)}{mlp}"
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
    whose = "" if run.selection is None else f" of {text.plain(surface.name.partition(',')[0])}"
    held = " of unit 1, with the rest at their last values" * (choice.kind == "network")
    figures.show(
        (plots.contours if flat else plots.coordinates)(run, surface, step),
        "iterates",
        lambda: pd.DataFrame(run.iterates).add_prefix("w "),
        choice.code + RUN + "table = pd.DataFrame(run.iterates).add_prefix('w ')",
        f"Loss contours{whose}{held}." if flat else "Two columns give loss contours.",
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
            f"{kernels.CLIPPED_SHARE:.1%} clipped.",
        )
    last = table.iloc[-1]
    if math.isnan(last["bound"]):
        verdict = "no bound applies, because a step can amplify the errors before it"
    else:
        side = "under" if (table["error"] <= table["bound"]).all() else "**above**"
        verdict = f"the error stays {side} its bound, which ends at {last['bound']:.2g}"
    text.finding(
        f"After {run.weights.steps} steps w is **{last['error']:.2g}** from the plain loop's; "
        f"{verdict}. df is **{last['df']:.3f}**, against {last['df_theory']:.3f} for the "
        f"{run.df_theory_name}."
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
        f"Head {head + 1} of {count}. A row of Q times that row of K is one term of the score; "
        "the last is the mask, which silences the query and is clipped. V's rows are the slots "
        "written, and an MLP's are its hidden units.",
        wide=True,
    )


def link_to_limits() -> None:
    st.subheader("Where the theory stops", anchor=False)
    views: dict[str, dict[str, object]] = {
        "A rate above 2/L": {"construction": "ridge", "rate": 2.0, "steps": 12, "layer": 12},
        "An ill-conditioned prompt": {
            "construction": "ridge", "conditioning": 100, "penalty": 0, "steps": 60, "layer": 60
        },
        "n < d": {"construction": "ridge", "d": 24, "n": 12, "penalty": 0, "steps": 100},
        "No convexity": {"construction": "network", "view": "guarantees"},
    }  # fmt: skip
    with st.container(horizontal=True):
        for label, values in views.items():
            url.link("constructions.py", label, **values)
