"""One construction on one prompt, layer by layer."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from ....constructions import figures as plots
from ....constructions.figures import shown_matrices
from ....constructions.landscape import Landscape, landscape
from ....constructions.unrolled import Unrolled, jacobians_by_step
from ....formatting import counted, fixed, number
from ....inputs import Array
from ... import figures, live, text, url
from ...calls import Call, script
from ...service.limits import require_affordable, require_within_limits
from . import selection
from .controls import Choice

MOST_AHEAD = 500_000  # numbers in all frames; past it, the browser asks for one frame at a time


def stream_table(run: Unrolled, layer: int) -> pd.DataFrame:
    return pd.DataFrame(run.residual[layer], columns=run.slots)


def iterates_table(run: Unrolled) -> pd.DataFrame:
    return pd.DataFrame(run.iterates).add_prefix("w ")


def steps_table(run: Unrolled, jacobians: Array) -> pd.DataFrame:
    table = pd.DataFrame({"step": range(len(jacobians)), "layer": run.step_layers})
    df = np.trace(jacobians, axis1=1, axis2=2)
    return table.assign(error=run.error, bound=run.bound, df=df, df_theory=run.df_theory)


def kernel_table(jacobians: Array, step: int) -> pd.DataFrame:
    return pd.DataFrame(jacobians[step]).add_prefix("label ")


def weights_table(run: Unrolled, layer: int, head: int) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(matrix, columns=run.slots).assign(matrix=name)
        for name, matrix in shown_matrices(run, layer, head).items()
    )


def show(choice: Choice) -> None:
    require_affordable(choice.learner, choice.n, choice.task.d, script(run=choice.run))
    run, surface = choice.run.result, Call(landscape, choice.run)
    text.finding(_agreement(run))
    last = len(run.roles) - 1
    with st.container(horizontal=True, vertical_alignment="center"):
        layer = url.slider("Layer", "layer", 0, last, int(run.step_layers[:4][-1]), 1)
        live.play("layer")
    numbers = run.residual.size + last * (choice.n**2 + 2000)
    follows: dict[str, Any] = {"ahead" if numbers <= MOST_AHEAD else "asked": {"layer": layer}}
    live.finding("layer", lambda layer: _role(run, layer), **follows)
    _show_stream_and_path(choice, surface, layer, follows)
    with st.container():
        for limit in _limits(choice, run, surface.result):
            st.info(limit, icon=":material/explore:")
    with st.container(), text.section():
        _show_error_and_df(choice, layer, follows)
    with st.container(), text.section():
        selection.show(choice)
    with st.expander("The weight matrices of this layer", expanded=bool(url.get("head"))):
        _show_weights(choice, max(layer, 1))


def _agreement(run: Unrolled) -> str:
    error, bound, steps = run.error[-1], run.bound, counted(run.weights.steps, "step")
    if error == 0:
        distance = f"**After {steps}, the slot w equals the plain algorithm's exactly.**"
    else:
        distance = (
            f"**After {steps}, the slot w is within {number(error, 2)} of the plain algorithm's.**"
        )
    if math.isnan(bound[-1]):
        return f"{distance} Here no bound applies, because a step can amplify earlier errors."
    side = "stays under" if (run.error <= bound).all() else "**exceeds**"
    return f"{distance} The error {side} its bound, which ends at {number(bound[-1], 2)}."


def _role(run: Unrolled, layer: int) -> str:
    size, step = "", run.steps_after(layer)
    if layer:
        chosen = run.weights.layers[layer - 1]
        mlp = "" if chosen.mlp_in is None else f" and an MLP of width {len(chosen.mlp_in)}"
        size = f", with {counted(len(chosen.query), 'head')}{mlp}"
    w, zeros = run.iterates[step], ""
    if (descent := run.algorithm.as_least_squares()) and descent.lasso:
        zeros = f" Coordinates of w at 0: {np.sum(np.abs(w) < 1e-12)} of {len(w)}."
    return (
        f"**Layer {layer} of {len(run.roles) - 1}: {run.roles[layer]}**{size}. "
        f"Steps done: {step} of {run.weights.steps}.{zeros}"
    )


def _show_stream_and_path(
    choice: Choice, surface: Call[Landscape], layer: int, follows: dict[str, Any]
) -> None:
    run, (left, right) = choice.run.result, st.columns([3, 2])
    with left:
        live.plot(
            "stream",
            lambda layer: Call(plots.stream, choice.run, layer),
            Call(stream_table, choice.run, layer),
            f"The query is the first x. Colours clip at ±{number(plots.stream_limit(run), 2)}.",
            **follows,
        )
    whose = "" if run.selection is None else f" of {surface.result.name.partition(',')[0]}"
    held = " of unit 1, with the rest at their last values" * (choice.kind == "network")
    draw, caption = plots.contours, f"Loss contours{whose}{held}."
    if surface.result.loss is None:
        draw, caption = plots.coordinates, "Set Columns to 2 to see the loss contours."
    with right:
        live.plot(
            "iterates",
            lambda layer: Call(draw, choice.run, surface, run.steps_after(layer)),
            Call(iterates_table, choice.run),
            caption,
            **follows,
        )


def _limits(choice: Choice, run: Unrolled, surface: Landscape) -> Iterator[str]:
    """Where this prompt leaves what the theory covers, or gives descent nothing to do."""
    rows, steps, d = choice.n - run.weights.held_out, run.weights.steps, choice.task.d
    descent = run.algorithm.as_least_squares()
    if descent and descent.lasso and not run.plain_iterates.any():
        strongest = np.abs(run.x.T @ run.y).max() / choice.n
        yield (
            f"w stays 0, and that is the lasso's solution: the largest |xᵀy|/n of any column is "
            f"{number(strongest, 2)}, under the penalty of {number(descent.lasso)}. Lower the "
            "Penalty, or draw a New prompt."
        )
        return
    if surface.stable_rate is None or surface.condition is None:
        return
    if surface.rate > surface.stable_rate:
        yield (
            f"The rate {number(surface.rate)} is above 2/L = {number(surface.stable_rate)}. A step "
            "can now move points apart, so descent need not converge and no error bound holds."
        )
    if rows < d:
        yield (
            f"With {counted(rows, 'training row')} for {d} columns, the data leave w "
            "undetermined. Only a penalty or sparsity gives a guarantee here."
        )
    elif not choice.task.binary and surface.condition > max(steps / 2, 5):
        yield (
            f"The condition number κ is {number(surface.condition, 2)}. The guarantee takes 2κ "
            f"steps for each factor e of accuracy, so after {counted(steps, 'step')} w may be far "
            "from the minimum."
        )


def _show_error_and_df(choice: Choice, layer: int, follows: dict[str, Any]) -> None:
    run, jacobians = choice.run.result, Call(jacobians_by_step, choice.run)
    table = Call(steps_table, choice.run, jacobians)
    seconds, size = choice.learner.sizes(choice.task.d).df_by_step_cost(choice.n)
    require_within_limits((seconds / choice.n, size), script(table=table), times=choice.n)
    last, theory = table.result.iloc[-1], run.df_theory_name
    st.subheader("Its degrees of freedom, step by step", anchor=False)
    text.finding(
        f"After {counted(run.weights.steps, 'step')} df is **{fixed(last.df, 3)}**. "
        f"The {theory} gives {fixed(last.df_theory, 3)}."
    )
    left, right = st.columns([2, 1])
    with left:
        live.plot(
            "error_and_df",
            lambda layer: Call(plots.error_and_df, table, theory, run.steps_after(layer)),
            table,
            f"An error of 0 is drawn at {number(plots.SMALLEST)}.",
            **follows,
        )
    with right:
        live.plot(
            "jacobian",
            lambda layer: Call(plots.kernel, choice.run, jacobians, run.steps_after(layer)),
            Call(kernel_table, jacobians, run.steps_after(layer)),
            "Colours suit the last step, and clip beyond.",
            **follows,
        )


def _show_weights(choice: Choice, layer: int) -> None:
    st.latex(
        r"h_i \leftarrow h_i + \tfrac1T \textstyle\sum_{m,j} "
        r"\sigma(\langle Q_m h_i, K_m h_j\rangle)\, V_m h_j, \qquad "
        r"h_i \leftarrow h_i + W_2\, \sigma(W_1 h_i)"
    )
    count = len(choice.run.result.weights.layers[layer - 1].query)
    head = url.slider("Head", "head", 1, count, 1, 1)
    figures.plot(
        "weights",
        Call(plots.matrices, choice.run, layer, head),
        Call(weights_table, choice.run, layer, head),
        f"Layer {layer}, head {head} of {count}. A row of Q times that row of K is one term of "
        "the score. The last row is the mask, which silences the query; its colour is clipped. "
        "The rows of V are the slots written, and those of an MLP its hidden units.",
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
