"""The mechanism page's last part: probe for the noise level or the task, then push on it."""

import streamlit as st

from ....diagnostics.prompts import task_of
from ....mechanism import figures as plots
from ....mechanism import findings
from ....mechanism.activations import Tokens
from ....mechanism.probes import Probe, probe, why_no_probe
from ....mechanism.pushing import push_study
from ... import figures, picker, text, url
from ...service.compute import compute
from ...view import View

TOKENS: tuple[Tokens, ...] = ("queries", "context")
SUGGESTED = ("adaptive", "encoder-noise-mixed", "encoder-task-mixed")


def show(view: View) -> None:
    text.prose(
        "A probe reads the noise level or the task, s, from the mean hidden state. A push asks "
        "whether the model acts on it: told of more noise, it should shrink more and lose df."
    )
    st.latex(
        r"s = a^\top \bar h_\ell + c, \qquad h_\ell \leftarrow h_\ell + \text{push} \cdot "
        r"\operatorname{Cov}(\bar h_\ell, s) / \operatorname{sd}(s)"
    )
    own = task_of(view.learner)
    task = own if view.task in own.components else view.task  # a probe needs every part
    if reason := why_no_probe(task):
        st.info(text.plain(reason))
        for name in SUGGESTED:
            if name in picker.names():
                url.link("mechanism.py", f"Probe {name}", learner=name, part="Probes")
        return
    left, right = st.columns(2)
    with left:
        tokens = url.tabs(
            "Tokens to read and push",
            "tokens",
            TOKENS,
            TOKENS[0],
            label_visibility="visible",
        )
    found = compute(probe, view.learner, task, view.n, view.seed, tokens)
    with right:
        layers = found.table.layer.tolist()
        layer = url.select_slider("Push after layer", "layer", layers, _first_good_layer(found))
    code = (
        f"probe = sl.probe({picker.code(view.name)}, n={view.n}, seed={view.seed}, "
        f"task={str(task)!r}, tokens={tokens!r})\n"
    )
    left, right = st.columns(2)
    with left:
        figures.show(
            plots.probe_scores(found.table, found.measure),
            "probe",
            found.table,
            code + "table = probe.table",
            f"Fitted on {found.fitted_on} prompts and scored on {found.scored_on} others, which "
            "draw their own noise whatever the slider says. Bars are two standard errors.",
        )
        text.finding(findings.probe(found.table, found.target, found.measure))
    direction = found.direction(layer)
    pushes = compute(push_study, view.learner, layer, direction, tokens, task, view.n, view.seed)
    with right:
        figures.show(
            plots.pushes(pushes),
            "push",
            pushes,
            code + f"table = probe.push({layer})",
            f"Positive is towards {text.plain(found.towards)}. Means of {pushes.prompts[0]} "
            "prompts; bars are two standard errors of the change.",
        )
        text.finding(findings.push(pushes))


def _first_good_layer(found: Probe) -> int:
    """Where the probe first has most of its best lead, so later layers can still act on a push."""
    rows = found.table.iloc[:-1]
    lead = rows.score - rows.shuffled
    return int(rows.layer[(lead >= 0.8 * lead.max()).idxmax()])
