"""Probe for the noise level or the task, then push on it."""

import pandas as pd
import streamlit as st

import smootherlab as sl

from ....diagnostics.prompts import task_of
from ....formatting import number
from ....mechanism import figures as plots
from ....mechanism import findings
from ....mechanism.activations import Tokens, anatomy
from ....mechanism.probes import PROMPTS, Probe, varies
from ... import figures, picker, text, url
from ...calls import Call, script
from ...service.compute import compute
from ...service.limits import require_within_limits
from ...view import View

TOKENS: tuple[Tokens, ...] = ("queries", "context")
NOISES = (0.05, 1.0)  # for a task of one noise level, relative to the size of its labels
SUGGESTED = ("adaptive", "encoder-noise-mixed", "encoder-task-mixed")


def table_of(probe: Probe) -> pd.DataFrame:
    return probe.table


def push(probe: Probe, layer: int) -> pd.DataFrame:
    return probe.push(layer)


def show(view: View) -> None:
    own = task_of(view.learner)
    task = own if view.task in own.components else view.task  # a probe needs every part
    if task.binary and not varies(task):
        st.info(
            "Every prompt of this task has 0/1 labels and no noise level, so a probe has nothing "
            "to find. These models were trained on prompts that vary:"
        )
        for name in SUGGESTED:
            if name in picker.names():
                url.link("mechanism.py", f"Probe {name}", learner=name, part="Probes")
        return
    noise = None if varies(task) else tuple(float(f"{v * task.label_scale:.2g}") for v in NOISES)
    answers, (left, right) = st.columns(2), st.columns(2)
    with left:
        tokens = url.tabs(
            "Tokens to read and push", "tokens", TOKENS, TOKENS[0], label_visibility="visible"
        )
    probe = Call(sl.probe, view.learner, view.n, view.seed, task, tokens=tokens, noise=noise)
    cost = compute(anatomy, view.learner, task.d).pass_cost(view.n, 1)
    require_within_limits(cost, script(probe=probe), times=2 * PROMPTS)
    found, table = probe.result, Call(table_of, probe)
    with answers[0]:
        text.finding(findings.probe(found.table, found.target, found.measure))
    with right:
        layers = found.table.layer.tolist()
        layer = url.select_slider("Push after layer", "layer", layers, _first_good_layer(found))
    levels = (
        "They draw their own noise, whatever the slider says."
        if noise is None
        else f"This task has one noise level, so here the noise varies from {number(noise[0])} "
        f"to {number(noise[1])} instead."
    )
    left, right = st.columns(2)
    with left:
        figures.plot(
            "probe",
            Call(plots.probe_scores, table, found.measure),
            table,
            f"Fitted on {found.fitted_on} prompts and scored on {found.scored_on} others. "
            f"{levels} Bars are two standard errors.",
        )
    pushes = Call(push, probe, layer)
    with right:
        figures.plot(
            "push",
            Call(plots.pushes, pushes),
            pushes,
            f"Positive is towards {text.plain(found.towards)}. Means of "
            f"{pushes.result.prompts[0]} prompts; bars are two standard errors of the change.",
        )
    with answers[1]:
        text.finding(findings.push(pushes.result))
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


def _first_good_layer(found: Probe) -> int:
    """The first layer with most of the best score, so that later ones can act on a push."""
    rows = found.table.iloc[:-1]
    lead = rows.score - rows.shuffled
    return int(rows.layer[(lead >= 0.8 * lead.max()).idxmax()])
