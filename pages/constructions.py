"""Transformers built by hand: step through one, or measure its guarantee."""

from dataclasses import fields, replace
from typing import Any

import streamlit as st

from smootherlab import catalog
from smootherlab.constructions.base import Construction
from smootherlab.constructions.squared_loss import ConstructedRidge
from smootherlab.formatting import number
from smootherlab.tasks import Task
from smootherlab.tasks.linear import Classification, Linear, Sparse
from smootherlab.ui import picker, sidebar, text, url
from smootherlab.ui.service.limits import require_affordable, require_within_limits
from smootherlab.ui.show import exports, play, show
from smootherlab.views.constructions.candidates import CANDIDATES
from smootherlab.views.constructions.descent import DESCENT, DF_BY_STEP, STEP_KERNEL
from smootherlab.views.constructions.guarantees import GUARANTEE, STUDIES
from smootherlab.views.constructions.layers import STREAM, WEIGHTS, run_of
from smootherlab.views.setting import Setting

TITLES = {
    "ridge": "Least squares and ridge",
    "logistic": "Logistic regression and GLMs",
    "lasso": "Lasso",
    "network": "Two-layer network",
    "validation": "Selection by validation",
    "label-test": "The label test",
}
STUDY_OF = {"ridge": "risk", "logistic": "heads", "network": "compounding", "label-test": "gate"}
PARTS = {"layers": "Step through the layers", "guarantees": "Measure the guarantees"}
RATES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.8, 1.0, 1.2, 1.5, 1.8, 2.0, 2.5, 3.0, 5.0, 8.0, 12.0)
CONDITIONS = (1, 2, 5, 10, 30, 100, 1000)
CHOICES: dict[str, tuple[tuple[float, ...], str | None]] = {  # of a setting, and its help
    "penalty": ((0.0, 0.001, 0.003, 0.01, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0), None),
    "heads": ((2, 4, 6, 8, 12, 16, 24, 32, 48, 64), None),
    "bound": (
        (4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 1024.0),
        "The range on which the MLP can multiply. A wider one needs more knots.",
    ),
    "knots": ((16, 32, 64, 128, 256), "ReLUs in each of the MLP's squares."),
}
LIMITS_OF_THEORY: dict[str, dict[str, object]] = {
    "A rate above 2/L": {"rate": 2.0, "steps": 12, "layer": 12},
    "An ill-conditioned prompt": {"conditioning": 100, "penalty": 0, "steps": 60, "layer": 60},
    "n < d": {"d": 24, "n": 12, "penalty": 0, "steps": 100},
    "No convexity": {"construction": "network", "view": "guarantees"},
}
MAX_STEPS, MAX_D, MAX_N = 200, 24, 128
MOST_AHEAD = 500_000  # numbers in all layers' figures; past it, the browser asks for one at a time


def linked_construction() -> Construction:
    """The learner that was chosen on another page, with its settings, if it is a construction."""
    name = url.get("learner") or ""
    if name in picker.names() or name.startswith("constructed-"):
        with text.section():
            if found := picker.learner(name).capability(Construction):
                return found
    return ConstructedRidge()


def construction_controls(usual: Any) -> Construction:
    """A control for each setting that this construction has."""
    steps = url.slider("Steps", "steps", 1, MAX_STEPS, usual.steps, 1, resets=["layer"])
    rates = ["auto", *sorted({*RATES, usual.rate} - {None})]
    rate = url.select_slider(
        "Rate",
        "rate",
        rates,
        usual.rate or "auto",
        help="auto suits a standard Gaussian x of this shape.",
    )
    settings: dict[str, Any] = {"steps": steps, "rate": None if rate == "auto" else rate}
    has = {field.name for field in fields(usual)}
    for name, (choices, about) in CHOICES.items():
        if name in has and (name != "bound" or "knots" in has):  # elsewhere it costs no accuracy
            settings[name] = url.select_slider(
                name.title(),
                name,
                sorted({*choices, getattr(usual, name)}),
                getattr(usual, name),
                format_func=number,
                help=about,
                resets=["head"],
            )
    if "link" in has:
        settings["link"] = url.tabs("Link", "link", ("logistic", "probit"), usual.link)
    learner: Construction = replace(usual, d=None, n=None, **settings)
    return learner


def prompt_controls(kind: str, learner: Construction, usual: Any) -> Setting:
    usual_d = 10 if kind == "lasso" else 2  # two columns are too few to show the lasso selecting
    d = url.slider("Columns", "d", 1, MAX_D, usual.d or usual_d, 1)
    conditioning = url.select_slider(
        "Conditioning", "conditioning", CONDITIONS, 1, help="The condition number of Cov(x)."
    )
    task: Task = Sparse(d, active=min(2, max(1, d - 1))) if kind == "lasso" else Linear(d)
    if learner.traits.binary or (
        kind == "label-test"
        and url.tabs("Labels", "labels", ("0/1", "Gaussian"), "0/1", label_visibility="visible")
        == "0/1"
    ):
        task = Classification(d)
    noise, n, seed = sidebar.prompt_controls(task, usual.n or 32, MAX_N)
    return Setting({learner.name: learner}, task, n, noise, seed).at(conditioning=conditioning)


def step_through(learner: Construction, setting: Setting) -> None:
    n, d, code = setting.n, setting.task.d, exports.python(DF_BY_STEP, setting)
    require_affordable(learner, n, d, code)
    run, agreement = run_of(setting), st.container()
    last = len(run.weights.layers)
    with st.container(horizontal=True, vertical_alignment="center"):
        layer = url.slider("Layer", "layer", 0, last, int(run.step_layers[:4][-1]), 1)
        play("layer")
    setting, views = setting.at(layer=layer), [STREAM, DESCENT, DF_BY_STEP, STEP_KERNEL]
    if run.residual.size + last * (n**2 + 2000) > MOST_AHEAD:
        views = [replace(view, sliders=view.ahead, ahead=()) for view in views]
    stream, descent, df_by_step, step_kernel = views
    role, (left, right) = st.container(), st.columns([3, 2])
    with left:
        show(stream, setting, finding=role)
    with right:
        paths = show(descent, setting, finding=agreement)
    with st.container():
        for limit in paths.attrs["limits"]:
            st.info(limit, icon=":material/explore:")
    with st.container(), text.section():
        seconds, size = learner.sizes(d).df_by_step_cost(n)
        require_within_limits((seconds / n, size), code, times=n)
        st.subheader("Its degrees of freedom, step by step", anchor=False)
        words, (left, right) = st.container(), st.columns([2, 1])
        with left:
            show(df_by_step, setting, finding=words)
        with right:
            show(step_kernel, setting)
    if run.selection:
        with st.container(), text.section():
            st.subheader("Which algorithm answers?", anchor=False)
            show(CANDIDATES, setting)
    with st.expander("The weight matrices of this layer", expanded=bool(url.get("head"))):
        st.latex(
            r"h_i \leftarrow h_i + \tfrac1T \textstyle\sum_{m,j} "
            r"\sigma(\langle Q_m h_i, K_m h_j\rangle)\, V_m h_j, \qquad "
            r"h_i \leftarrow h_i + W_2\, \sigma(W_1 h_i)"
        )
        layer = max(layer, 1)
        head = url.slider("Head", "head", 1, len(run.weights.layers[layer - 1].query), 1, 1)
        show(WEIGHTS, setting.at(layer=layer, head=head), wide=True)


text.introduce(
    "Can a transformer run gradient descent?",
    "These weights are written by formula, never trained. Play the layers, then raise the rate.",
)
linked = linked_construction()
with st.sidebar:
    kind = url.select(
        "Construction",
        "construction",
        TITLES,
        linked.name.removeprefix("constructed-"),
        resets=["steps", "rate", "layer", "head", *CHOICES],
    )
    usual = linked if linked.name == f"constructed-{kind}" else catalog.named(f"constructed-{kind}")
    learner = construction_controls(usual)
    setting = prompt_controls(kind, learner, usual)
for name, most in {"steps": MAX_STEPS, "d": MAX_D, "n": MAX_N}.items():
    if (asked := getattr(usual, name) or 0) > most and not url.get(name):
        st.info(f"This page goes up to {name} = {most}, so it shows that in place of {asked:,}.")

if url.tabs("View", "view", PARTS, "layers") == "guarantees":
    titles = {name: study.title for name, study in STUDIES.items()}
    study = url.tabs("Study", "study", titles, STUDY_OF.get(kind, kind))
    show(GUARANTEE, replace(setting, learners={}).at(study=study))
    text.prose("Of the sidebar's settings, only New prompt changes a study.")
else:
    with st.container(), text.section():
        step_through(learner, setting)
    st.subheader("Where the theory stops", anchor=False)
    with st.container(horizontal=True):
        for label, values in LIMITS_OF_THEORY.items():
            url.link("constructions.py", label, **{"construction": "ridge", **values})
