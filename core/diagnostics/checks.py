"""Whether the J of a user's model can be trusted."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..formatting import number, plus_minus
from ..inputs import Array, as_context
from ..learners.base import Learner
from ..learners.capabilities import Checkable
from ..learners.external.checks import Checks
from ..learners.external.learner import CHECKED_ROWS, OutsideLearner
from ..loading import as_learner
from ..subsample import subsample
from . import basic, prompts
from .covariance import by_refits
from .noise import estimate_noise

REFITS = 40


def check(learner: Any, x: Any = None, y: Any = None) -> Checks:
    """Is a model repeatable and causal, are its gradients right, and what does its J cost?

    Without x and y, a prompt is drawn from the learner's task. Print the result to read it.
    """
    model = as_learner(learner, x, measured=x is None)
    if x is None and y is None:
        prompt = prompts.sample(prompts.task_of(model), prompts.usual_n(model, most=32))
        x, y = prompt.x, prompt.y
    if not model.capability(Checkable):
        model = OutsideLearner(model, model.label, {"batched": False})
    return _examine(model, *as_context(x, y), with_covariance=True)


def findings(learner: Learner, x: Array, y: Array, with_covariance: bool = True) -> tuple[str, ...]:
    """The checks of a user's model, as sentences. Our own learners need none."""
    if not learner.capability(Checkable):
        return ()
    try:
        return _examine(learner, x, y, with_covariance).findings
    except InputError as error:
        return (str(error),)


def jumps(learner: Learner, x: Array, y: Array) -> bool:
    """Whether the fit of a user's model jumps as the labels move."""
    checkable = learner.capability(Checkable)
    return checkable is not None and checkable.jumps(*basic.tensors(x, y))


def _examine(learner: Learner, x: Array, y: Array, with_covariance: bool) -> Checks:
    checkable = learner.capability(Checkable)
    assert checkable is not None
    found = checkable.checks(*basic.tensors(x, y))
    if found.jumps and with_covariance:
        rows = subsample(x, CHECKED_ROWS)
        with suppress(InputError):  # too few rows to estimate the noise
            return _with_covariance_df(found, learner, x[rows], y[rows])
    return found


def _with_covariance_df(found: Checks, learner: Learner, x: Array, y: Array) -> Checks:
    noise, no_guide = estimate_noise(x, y) or 0.1, np.zeros((len(y), len(y)))
    fitted, rng = basic.predict(learner, x, y), np.random.default_rng(0)
    df = by_refits(learner, x, fitted, noise, REFITS, rng, no_guide, differentiate=False)
    sentence = (
        f"Its covariance df, from {REFITS} refits with noise of size {number(noise, 2)}, "
        f"is {plus_minus(df.value, df.standard_error)}."
    )
    return replace(found, covariance_df=df.value, findings=(*found.findings, sentence))
