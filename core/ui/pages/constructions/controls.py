"""The sidebar of the constructions page: which construction, its settings, and the prompt."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import streamlit as st

import smootherlab as sl

from .... import catalog
from ....constructions.base import Construction
from ....constructions.unrolled import Unrolled
from ....formatting import number
from ....tasks import Prompt, Task
from ....tasks.linear import Classification, Linear, Sparse
from ... import sidebar, url
from ...calls import Call

TITLES = {
    "ridge": "Least squares and ridge",
    "logistic": "Logistic regression and GLMs",
    "lasso": "Lasso",
    "network": "Two-layer network",
    "validation": "Selection by validation",
    "label-test": "The label test",
}
RATES = ("auto", 0.05, 0.1, 0.2, 0.3, 0.5, 0.8, 1.0, 1.2, 1.5, 1.8, 2.0, 2.5, 3.0, 5.0, 8.0, 12.0)
PENALTIES = (0.0, 0.001, 0.003, 0.01, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
HEADS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64)
BOUNDS = (4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 1024.0)
KNOTS = (16, 32, 64, 128, 256)
CONDITIONS = (1, 2, 5, 10, 30, 100, 1000)
LABELS = ("0/1", "Gaussian")
MAX_STEPS, MAX_D, MAX_N = 200, 24, 128
USUAL_D, USUAL_N = 2, 32
SPARSE_D = 10  # two columns are too few to show the lasso selecting
OWN_SETTINGS = ("steps", "rate", "layer", "head", "heads", "penalty", "bound", "knots")


def conditioned(task: Task, n: int, noise: float, seed: int, conditioning: int) -> Prompt:
    """Later columns shrink, so that the covariance of x has this condition number."""
    drawn = sl.sample(task, n=n, noise=noise, seed=seed)
    return replace(drawn, x=drawn.x * conditioning ** -np.linspace(0, 0.5, drawn.x.shape[1]))


def unrolled_on(learner: Construction, prompt: Prompt) -> Unrolled:
    return sl.unroll(learner, prompt.x, prompt.y, prompt.x[:1])


@dataclass(frozen=True)
class Choice:
    kind: str
    learner: Construction
    task: Task
    noise: float
    n: int
    seed: int
    conditioning: int

    @cached_property
    def prompt(self) -> Call[Prompt]:
        return Call(conditioned, self.task, self.n, self.noise, self.seed, self.conditioning)

    @cached_property
    def run(self) -> Call[Unrolled]:
        return Call(unrolled_on, self.learner, self.prompt)


def choose() -> Choice:
    elsewhere = (url.get("learner") or "").partition(":")[0].removeprefix("constructed-")
    with st.sidebar:
        kind = url.select(
            "Construction",
            "construction",
            list(TITLES),
            elsewhere if elsewhere in TITLES else "ridge",
            format_func=TITLES.get,
            then=lambda new: url.choose(construction=new, **dict.fromkeys(OWN_SETTINGS)),
        )
        learner = _settings(catalog.named(f"constructed-{kind}"))
        d = url.slider("Columns", "d", 1, MAX_D, SPARSE_D if kind == "lasso" else USUAL_D, 1)
        conditioning = url.select_slider(
            "Conditioning", "conditioning", CONDITIONS, 1, help="The condition number of Cov(x)."
        )
        task: Task = Sparse(d, active=min(2, max(1, d - 1))) if kind == "lasso" else Linear(d)
        tested = kind == "label-test" and _labels() == "0/1"
        if learner.traits.binary or tested:
            task = Classification(d)
        return Choice(
            kind, learner, task, *sidebar.prompt_controls(task, USUAL_N, MAX_N), conditioning
        )


def _labels() -> str:
    return url.tabs("Labels", "labels", LABELS, LABELS[0], label_visibility="visible")


def _settings(usual: Any) -> Construction:
    """A control for each setting that this construction has."""
    steps = url.slider(
        "Steps",
        "steps",
        1,
        MAX_STEPS,
        usual.steps,
        1,
        then=lambda new: url.choose(steps=new, layer=None),
    )
    rate = url.select_slider(
        "Rate", "rate", RATES, "auto", help="auto suits a standard Gaussian x of this shape."
    )
    settings: dict[str, Any] = {"steps": steps, "rate": None if rate == "auto" else rate}
    has = {field.name for field in fields(usual)}
    if "penalty" in has:
        settings["penalty"] = url.select_slider("Penalty", "penalty", PENALTIES, usual.penalty)
    if "heads" in has:
        settings["heads"] = url.select_slider(
            "Heads", "heads", HEADS, usual.heads, then=lambda new: url.choose(heads=new, head=None)
        )
    if "link" in has:
        settings["link"] = url.tabs("Link", "link", ("logistic", "probit"), usual.link)
    if "knots" in has:
        settings["bound"] = url.select_slider(
            "Bound",
            "bound",
            BOUNDS,
            usual.bound,
            format_func=number,
            help="The range on which the MLP can multiply. A wider one needs more knots.",
        )
        settings["knots"] = url.select_slider(
            "Knots", "knots", KNOTS, usual.knots, help="ReLUs in each of the MLP's squares."
        )
    learner: Construction = replace(usual, **settings)
    return learner
