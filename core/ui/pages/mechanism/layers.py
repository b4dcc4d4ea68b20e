"""The estimator after each layer, and the algorithm that it resembles."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

import smootherlab as sl

from ....diagnostics.kernel import entries
from ....formatting import fixed, number
from ....mechanism import figures as plots
from ....mechanism import findings
from ....mechanism.activations import anatomy, spread
from ....mechanism.readouts import KINDS, PROMPTS, Kind, Readouts
from ... import drafts, figures, live, text, url
from ...calls import Call, script
from ...service.compute import compute
from ...service.limits import require_within_limits
from ...view import View

MOST_KERNELS = 4
CLASSIFIER = " These smoothers are for the squared loss, so expect a classifier to match neither."


def table_of(found: Readouts) -> pd.DataFrame:
    return found.table


def kernel_entries(found: Readouts, layers: list[int], kind: Kind) -> pd.DataFrame:
    return entries(found.beside_model(layers, kind))


def show(view: View) -> None:
    parts = compute(anatomy, view.learner, view.task.d)
    last = parts.depth
    if parts.quick_depth < parts.depth:
        with st.sidebar:
            last = url.slider("Read as far as layer", "last", 1, parts.depth, parts.quick_depth, 1)
    layers = spread(last)
    found = Call(sl.readouts, view.learner, view.n, view.noise, view.seed, view.task, layers=layers)
    cost = replace(parts, heads=parts.heads[:last]).pass_cost(view.n, 1)
    require_within_limits(cost, script(found=found), times=PROMPTS + view.n * len(layers))
    drafts.show_kernel_meanwhile(view.name, view.prompt, [found], "Reading its layers")
    answer, result = st.container(), found.result
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = url.tabs("Read-out", "readout", KINDS, "bilinear")
        layer = url.select_slider("Layer", "layer", layers, layers[len(layers) // 3])
        live.play("layer")
    rows = result.table[result.table.kind == kind]
    with answer:
        text.finding(findings.progress(rows, result.model_risk))
    live.plot(
        "layer-kernel",
        lambda layer: Call(plots.layer_kernels, found, [layer], kind),
        Call(kernel_entries, found, [layer], kind),
        "Stop after a layer, and read a prediction from the query's hidden state. This is that "
        "read-out's J. Colours suit the whole model, and clip beyond.",
        ahead={"layer": layer},
    )
    live.finding("layer", lambda layer: _at_layer(rows, layer), ahead={"layer": layer})
    table = Call(table_of, found)
    figures.plot(
        "readouts",
        Call(plots.layer_curves, found),
        table,
        f"Fitted to the model's own final answers on {result.fitted_on} prompts. Risk is on "
        f"{result.scored_on} others, with bars of two standard errors; df is on this prompt.",
        wide=True,
    )
    st.subheader("Is each layer a step of an algorithm?", anchor=False)
    text.finding(findings.resemblance(rows))
    with st.expander("The nearest number of steps, by layer"):
        figures.plot(
            "algorithms",
            Call(plots.nearest_algorithms, table),
            table,
            f"Both algorithms solve ridge regression on φ(x), which here is {result.basis}. "
            f"Gradient descent has rate {number(result.rate)}. A read-out may rescale what it "
            "reads, so each smoother is matched to J up to one gain. A triangle marks a layer "
            "that is nearest to the converged fit." + CLASSIFIER * view.task.binary,
            wide=True,
        )
    with st.expander("Several layers side by side", expanded=url.get("layers") is not None):
        _show_side_by_side(found, layers, kind)
    if not view.name.startswith("constructed-ridge"):
        url.link(
            "mechanism.py",
            "Check this on the constructed ridge, where layer ℓ is ℓ gradient steps",
            learner="constructed-ridge",
        )


def _at_layer(rows: pd.DataFrame, layer: int) -> str:
    row = rows[rows.layer == layer].iloc[0]
    return f"After layer {layer}, df is **{fixed(row.df)}** and the risk **{number(row.risk)}**."


def _show_side_by_side(found: Call[Readouts], every: list[int], kind: Kind) -> None:
    st.latex(
        r"\text{linear: } \hat y = a^\top h_\ell + c \qquad "
        r"\text{bilinear: } \hat y = h_\ell^\top A\,\varphi(x) + a^\top\varphi(x)"
    )
    places = np.geomspace(1, len(every), MOST_KERNELS).round().astype(int)
    usual = every if len(every) <= MOST_KERNELS else [every[i - 1] for i in dict.fromkeys(places)]
    chosen = url.multiselect(
        "Layers", "layers", every, usual, max_selections=MOST_KERNELS, format_func="layer {}".format
    )
    figures.plot(
        "layer-kernels",
        Call(plots.layer_kernels, found, sorted(chosen), kind),
        Call(kernel_entries, found, sorted(chosen), kind),
        f"J of the {kind} read-outs, with h the query's hidden state and φ the features of its x.",
        wide=True,
    )
