"""Inside a transformer: read-outs, attention, heads and probes. Only one part runs at a time."""

from dataclasses import replace

import streamlit as st

from smootherlab import work
from smootherlab.mechanism import ablation, probes, readouts
from smootherlab.mechanism.activations import Anatomy, activations_of, anatomy
from smootherlab.mechanism.interventions import head_name
from smootherlab.ui import controls, picker, sidebar, text, url
from smootherlab.ui.service.limits import require_within_limits
from smootherlab.ui.show import exports, play, show
from smootherlab.views.mechanism.algorithms import LAYER_ALGORITHMS, LAYER_FILTERS
from smootherlab.views.mechanism.attention import ATTENTION, CORRELATIONS
from smootherlab.views.mechanism.heads import HEAD_RANKING, HEADS_OFF, heads_off
from smootherlab.views.mechanism.layers import (
    LAYER_KERNELS,
    MOST_KERNELS,
    READOUTS,
    a_few_of,
    layers_read,
)
from smootherlab.views.mechanism.probes import PROBE, PUSH, first_good_layer, probed_task
from smootherlab.views.setting import Setting

MOST_AHEAD = 64  # layers; past it, the browser asks for one at a time
WITH_VARYING_PROMPTS = ("adaptive", "encoder-noise-mixed", "encoder-task-mixed")


def layers_part(setting: Setting, parts: Anatomy) -> None:
    last = None
    if parts.quick_depth < parts.depth:
        with st.sidebar:
            last = url.slider("Read as far as layer", "last", 1, parts.depth, parts.quick_depth, 1)
    setting = setting.at(last=last)
    layers = layers_read(setting)
    cost = replace(parts, heads=parts.heads[:last]).pass_cost(setting.n, 1)
    passes = readouts.PROMPTS + setting.n * len(layers)
    require_within_limits(cost, exports.python(READOUTS, setting), passes)
    progress = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        setting = setting.at(readout=url.tabs("Read-out", "readout", readouts.KINDS, "bilinear"))
        layer = url.select_slider("Layer", "layer", layers, layers[len(layers) // 3])
        play("layer")
    with st.container():  # with several columns a heatmap looks like noise, so the filter leads
        for view in [LAYER_KERNELS, LAYER_FILTERS][:: 1 if setting.task.d == 1 else -1]:
            show(view, setting.at(layer=layer), name=f"one-{view.kind}")
    show(READOUTS, setting, finding=progress, wide=True)
    st.subheader("Is each layer a step of an algorithm?", anchor=False)
    words = st.container()
    with st.expander("The nearest number of steps, by layer"):
        show(LAYER_ALGORITHMS, setting, finding=words, wide=True)
    with st.expander("Several layers side by side", expanded=url.get("layers") is not None):
        st.latex(
            r"\text{linear: } \hat y = a^\top h_\ell + c \qquad "
            r"\text{bilinear: } \hat y = h_\ell^\top A\,\varphi(x) + a^\top\varphi(x)"
        )
        text.prose("Here h is the query's hidden state, and φ gives the features of its x.")
        style = {"max_selections": MOST_KERNELS, "format_func": "layer {}".format}
        chosen = url.multiselect("Layers", "layers", layers, a_few_of(layers), **style)
        show(LAYER_KERNELS, setting.at(layers=sorted(chosen)), finding=False, wide=True)
    if not setting.name.startswith("constructed-ridge"):
        url.link("mechanism.py", "See a model whose layers are steps", learner="constructed-ridge")


def attention_part(setting: Setting, parts: Anatomy) -> None:
    answer = st.container()
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        if setting.task.d > 1:
            setting = setting.at(
                row=url.slider("Query at the x of row", "row", 0, setting.n - 1, 0, 1)
            )
        else:
            setting = setting.at(query=controls.query_slider(setting))
        layer = url.select_slider("Layer", "layer", range(1, parts.depth + 1), 1)
        play("layer")
    asked = replace(ATTENTION, sliders=(*ATTENTION.sliders, "layer"), ahead=())
    show(ATTENTION if parts.depth <= MOST_AHEAD else asked, setting.at(layer=layer), wide=True)
    text.prose(
        "Attention ignores what a head copies, and what later layers do with that. So a head can "
        "matter without looking like J."
    )
    with st.expander("Every head's correlation with J"):
        st.latex(r"r = \operatorname{corr}_j\,(\text{attention to row } j,\; J_{qj})")
        show(CORRELATIONS, setting, finding=answer, wide=True)


def heads_part(setting: Setting, parts: Anatomy) -> None:
    named = {head_name(*head): head for head in parts.every_head}
    top, costliest = st.container(), []
    with top, text.section():
        seconds, code = (
            parts.pass_cost(setting.n, ablation.QUERIES)[0],
            exports.python(HEAD_RANKING, setting),
        )
        require_within_limits((seconds, 0), code, ablation.PROMPTS * len(named))
        costliest = [head_name(*head) for head in heads_off(setting.at(heads=None))]
    usual = costliest or list(named)[:1]
    chosen = url.multiselect("Heads to switch off together", "heads", list(named), usual)
    setting = setting.at(heads=sorted(named[name] for name in chosen))
    if costliest:
        with top:
            show(HEAD_RANKING, setting, wide=True)
    passes = 3 * setting.n + 2 * ablation.PROMPTS
    require_within_limits(parts.pass_cost(setting.n, 1), exports.python(HEADS_OFF, setting), passes)
    show(HEADS_OFF, setting, wide=True)
    text.prose(
        "A head that is switched off writes nothing. The model never trained without it, so harm "
        "shows that the head is used, not what it computes."
    )


def probes_part(setting: Setting, parts: Anatomy) -> None:
    task = probed_task(setting)
    if task.binary and not probes.varies(task):
        st.info(
            "Every prompt of this task has 0/1 labels and no noise level, so a probe has nothing "
            "to find. These models were trained on prompts that vary:"
        )
        for name in WITH_VARYING_PROMPTS:
            if name in picker.names():
                url.link("mechanism.py", f"Probe {name}", learner=name, part="Probes")
        return
    code = exports.python(PROBE, setting)
    require_within_limits(parts.pass_cost(setting.n, 1), code, 2 * probes.PROMPTS)
    answers, choices, figures = st.columns(2), st.columns(2), st.columns(2)
    with choices[0]:
        label, tokens = "Tokens to read and push", ("queries", "context")
        setting = setting.at(
            tokens=url.tabs(label, "tokens", tokens, tokens[0], label_visibility="visible")
        )
    with figures[0]:
        scores = show(PROBE, setting, finding=answers[0])
    with choices[1]:
        layers = scores.layer.tolist()
        layer = url.select_slider("Push after layer", "layer", layers, first_good_layer(scores))
    with figures[1]:
        show(PUSH, setting.at(layer=layer), finding=answers[1])
    with st.expander("How a probe and a push work"):
        st.markdown(
            "A probe reads the noise level or the task, s, from the mean hidden state. A push "
            "tests whether the model uses it: a model that adapts loses df when the state is "
            "moved towards more noise."
        )
        st.latex(
            r"s = a^\top \bar h_\ell + c, \qquad h_\ell \leftarrow h_\ell + \text{push} \cdot "
            r"\operatorname{Cov}(\bar h_\ell, s) / \operatorname{sd}(s)"
        )


PARTS = {
    "Layers": layers_part,
    "Attention": attention_part,
    "Heads": heads_part,
    "Probes": probes_part,
}

st.title("How do the weights do it?", anchor=False)
setting = sidebar.setting()
if caveat := activations_of(setting.learner).caveat:  # raises for a learner without layers
    st.caption(caveat)
# The instruments offer different layers, so each starts from its own.
part = url.tabs("Instrument", "part", list(PARTS), "Layers", resets=["layer"])
PARTS[part](setting, work.run(anatomy, setting.learner, setting.task.d))
