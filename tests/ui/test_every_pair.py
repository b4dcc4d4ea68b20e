"""Every kind of learner on every page: it draws that learner's numbers, or says why not."""

import functools
from pathlib import Path

import numpy as np
import pytest
import torch
from modules_support import Causal, waves
from pages_support import open_page
from sklearn.tree import DecisionTreeRegressor
from views_support import undefined_in

import smootherlab as sl
from smootherlab.diagnostics.prompts import task_of
from smootherlab.serving import OPTIONS, Offered
from smootherlab.training.recipe import recipe_from
from smootherlab.training.trainer import Trainer
from smootherlab.ui.service import Runner
from smootherlab.ui.workers.pickling import pack, pack_result, unpack
from smootherlab.views.sure import SURE

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

N, NOISE = 8, 0.1
TINY = {"n": N, "steps": 4, "precision": "float32", "model": {"depth": 1, "width": 4, "heads": 2}}


def average(x, y, x_query):
    return torch.softmax(-torch.cdist(x_query, x), 1) @ y


def trained_on_a_bank():
    trainer = Trainer(recipe_from(TINY | {"task": sl.prior(waves).to_settings()}))
    while not trainer.finished:
        trainer.advance()
    return trainer.learner()


OURS = {
    "smoother": lambda: sl.load("smoother"),
    "classifier": lambda: sl.load("encoder-classification"),
    "mixed-tasks": lambda: sl.load("decoder-task-mixed"),
    "bayes-rule": lambda: sl.load("bayes-mixture"),
    "tuned": lambda: sl.load("spline:df=gcv"),
    "construction": lambda: sl.load("constructed-ridge:steps=3"),
    "wrapped": lambda: sl.rescaled("depth-1"),
    "trained-on-a-bank": trained_on_a_bank,
}
USERS = {
    "function-with-a-prior": lambda: sl.load(average, task=sl.prior(waves)),
    "tree": lambda: sl.load(DecisionTreeRegressor(max_leaf_nodes=2)),
    "sequence-module": lambda: sl.load(Causal()),
    "forecaster": lambda: sl.load(average, forecasts=True),
    "onnx": lambda: sl.load(Path(__file__).parents[1] / "data" / "formats" / "kernel-1.onnx"),
}
KINDS = OURS | USERS
NETWORKS = {"smoother", "classifier", "mixed-tasks", "wrapped", "trained-on-a-bank"}
PAGES = [
    *("kernels.py", "linearity.py", "degrees_of_freedom.py", "risk.py", "compare.py", "prior.py"),
    *("training.py", "mechanism.py", "your_checkpoint.py", "stress.py"),
]


def reasons(file, kind):
    """A phrase of each warning that this page must give for this kind, in order."""
    if file == "mechanism.py":
        return [] if kind in {*NETWORKS, "construction"} - {"wrapped"} else ["no layers"]
    if file == "training.py":
        return [] if kind in NETWORKS else ["no training log"]
    if kind == "forecaster" and file not in ("kernels.py", "your_checkpoint.py"):
        return ["forecast"] * (2 if file == "stress.py" else 1)
    of_classes = {"risk.py": ["binary labels"], "prior.py": ["needs real labels"]}
    of_classes["stress.py"] = ["cannot move"]
    return of_classes.get(file, []) if kind == "classifier" else []


@functools.cache
def made(kind):
    return KINDS[kind]()


@pytest.fixture
def jobs(monkeypatch):
    """Each request that the page makes, with its result."""
    real, seen = Runner.__call__, []

    def call(runner, jobs, draft):
        results = real(runner, jobs, draft=draft)
        seen.extend(zip(jobs, results, strict=False))
        return results

    monkeypatch.setattr(Runner, "__call__", call)
    return seen


def shown_and_expected(file, page, learner):
    """Numbers of the page, and the same from the library."""
    task = task_of(learner).components[0]
    p = sl.sample(task, n=N, noise=NOISE)
    if file == "kernels.py":
        return page.table("kernels").query("learner == 'mine'").weight, sl.jacobian(
            learner, p.x, p.y
        ).ravel()
    if file == "linearity.py":
        return page.table("linearity").fit[:N], sl.predict(learner, p.x, p.y)
    if file == "degrees_of_freedom.py":
        row = page.table("df").query(f"learner == 'mine' and prompt == 0 and n == {N}")
        return row.df, [sl.degrees_of_freedom(learner, p.x, p.y)]
    study = sl.sure_study(learner, 1, 3, n=N, noise=NOISE, task=task)
    return page.table("sure").loss[:3], study.loss


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("file", PAGES)
def test_a_page_draws_or_gives_its_reason(file, kind, jobs, few_bayes_prompts, monkeypatch):
    learner = made(kind)
    monkeypatch.setattr(OPTIONS, "learners", {"mine": Offered(learner, "mine")})
    monkeypatch.setitem(SURE.options, "draws", 4)
    page = open_page(file, n=N, noise=NOISE, prompts=2, problems=2, beside="")
    warnings, expected = (
        [note.value.replace("\\", "") for note in page.app.warning],
        reasons(file, kind),
    )
    assert len(warnings) == len(expected), warnings
    assert all(phrase in warning for phrase, warning in zip(expected, warnings, strict=True)), (
        warnings
    )
    if expected:
        return
    assert page.charts and all(chart["data"] for chart in page.charts)
    assert not undefined_in(page.text)
    if file in PAGES[:4] and kind != "forecaster":
        np.testing.assert_allclose(*shown_and_expected(file, page, learner), rtol=1e-3, atol=1e-4)
    if kind in OURS:  # or a server would run them in its own process, with no limit of memory
        for request, result in jobs:
            assert pack(request, {}).portable, request.func
            assert type(unpack(pack_result(result))) is type(result)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "forecaster"])
def test_the_report_takes_every_kind(kind):
    model = made(kind)
    p = sl.sample(task_of(model), n=9)
    report = sl.inspect(model, p.x, p.y, parts=[])
    assert report.df == pytest.approx(sl.df_curve(model, p.x, p.y, [9])[0], rel=1e-3)
    np.testing.assert_allclose(report.fitted, sl.predict(model, p.x, p.y), atol=1e-5)
