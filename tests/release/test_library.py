"""Programs written against release 0c525d0 keep working, and get the same numbers."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import release_support

import smootherlab as sl
from smootherlab.assets import CHECKPOINTS
from smootherlab.diagnostics import basic
from smootherlab.learners.base import Learner
from smootherlab.tasks import Task

DATA = Path(__file__).parents[1] / "data"
RELEASE = json.loads((DATA / "release.json").read_text())


@pytest.mark.parametrize("name", RELEASE["arguments"])
def test_a_function_takes_the_arguments_that_it_took(name):
    assert name in sl.__all__
    before, now = RELEASE["arguments"][name], release_support.arguments(name)
    by_position = [argument[:2] for argument in before if "POSITIONAL" in argument[1]]
    assert [argument[:2] for argument in now[: len(by_position)]] == by_position
    defaults = {argument: default for argument, _, default in now}
    for argument, _, default in before:
        # None stands for a default that now depends on the learner.
        assert default is None or defaults[argument] in (default, "None")
        assert argument in defaults
    added = defaults.keys() - {argument[0] for argument in before}
    assert all(defaults[argument] is not None for argument in added)


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_a_command_takes_the_flags_that_it_took(command):
    assert set(RELEASE["flags"][command]) <= set(release_support.flags(command))


@pytest.mark.parametrize("name", RELEASE["fields"])
def test_a_result_keeps_its_fields(name):
    now = release_support.fields(release_support.RESULTS[name]())
    assert set(RELEASE["fields"][name]) <= set(now)


@pytest.mark.parametrize("task", RELEASE["prompts"])
def test_a_seed_draws_the_same_prompt(task):
    np.testing.assert_allclose(release_support.prompt(task), RELEASE["prompts"][task], atol=1e-5)


@pytest.mark.parametrize("name", RELEASE["numbers"])
def test_a_named_learner_gives_the_same_fit_and_jacobian(name):
    np.testing.assert_allclose(release_support.numbers(name), RELEASE["numbers"][name], atol=2e-4)


def test_shipped_models_keep_their_weights():
    for line in (DATA / "release.sha256").read_text().splitlines():
        checksum, file = line.split()
        assert hashlib.sha256((CHECKPOINTS / file).read_bytes()).hexdigest() == checksum


@dataclass(frozen=True)
class ShrunkMean(Learner):
    penalty: float = 1.0
    name = "shrunk-mean"

    def __call__(self, x, y, x_query):
        return (y.sum() / (len(y) + self.penalty)).expand(len(x_query))


@dataclass(frozen=True)
class Levels(Task):
    name = "levels"
    d = 1
    noise_range = (0.1, 0.1)

    def functions(self, rng, count, n):
        for_x, for_f = rng.spawn(2)
        x = for_x.uniform(-1, 1, (n, count, 1)).swapaxes(0, 1)
        return x, self.values_at(for_f, x)

    def values_at(self, rng, x):
        return rng.standard_normal((len(x), 1)) * np.ones(x.shape[:2])

    def reference(self, noise=None):
        return ShrunkMean((0.1 if noise is None else noise) ** 2)


def test_the_manuals_learner_task_and_diagnostic():
    assert sl.degrees_of_freedom(ShrunkMean(), [0, 1, 2], [5, 3, 4]) == 0.75
    risk = sl.evaluate(Levels().reference(), task=Levels(), prompts=400, n=10).risk.mean()
    assert risk == pytest.approx(0.1**2 / 10, rel=0.2)
    jacobian = basic.jacobian(ShrunkMean(2.0), np.zeros((2, 1)), np.ones(2))
    np.testing.assert_allclose(jacobian, np.full((2, 2), 0.25))
