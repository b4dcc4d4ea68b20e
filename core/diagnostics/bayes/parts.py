"""The implied prior and the tests as parts of a match or a report, each found once a process.

A prior is in the units of its task, so a rescaled learner is read without its rescaling.
"""

import threading
from contextlib import suppress

import cachetools

from ...errors import InputError
from ...learners.base import Learner
from ...learners.rescaled import Rescaled
from ...tasks import Task
from .. import basic
from ..prompts import Design
from . import conditions, implied
from .designs import for_regression
from .implied import ImpliedPrior
from .results import BayesTests


def unscaled(learner: Learner) -> Learner:
    return learner.inner if isinstance(learner, Rescaled) else learner


def _key(learner: Learner, design: Design, *more: int) -> tuple[object, ...]:
    """A user's model may be trained further under one key, so its fit to a prompt is part of it."""
    p = design.prompt()
    fit = b"" if learner.traits.portable else basic.predict(learner, p.x, p.y).tobytes()
    return learner.key, fit, design.task.key, design.n, design.noise, design.seed, *more


@cachetools.cached(cachetools.LRUCache(16), _key, threading.Lock())
def prior_of(learner: Learner, design: Design) -> ImpliedPrior:
    return implied.implied_prior(learner, design)


@cachetools.cached(cachetools.LRUCache(16), _key, threading.Lock())
def tests_of(learner: Learner, design: Design, prompts: int, also_short: bool) -> BayesTests:
    return conditions.bayes_tests(learner, design, prompts, also_short)


def prior_on(learner: Learner, task: Task) -> ImpliedPrior:
    model = unscaled(learner)
    return prior_of(
        model, for_regression(model, Design(task, implied.usual_length(model), None, 0))
    )


def implied_rule(learner: Learner, d: int) -> Learner | None:
    """The Bayes rule of a trained model's implied prior, for data of d columns.

    It is rescaled if the model takes data in any units. Finite differences would take too long.
    """
    task = learner.traits.task
    trained = learner.traits.trained_n is not None and not learner.traits.by_differences
    if task is not None and task.d == d and trained:
        with suppress(InputError):  # it has no noisy, real labels
            rule = prior_on(learner, task).learner
            return rule if learner.traits.wants_rescaling else Rescaled(rule)
    return None
