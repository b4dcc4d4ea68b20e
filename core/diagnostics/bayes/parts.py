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
from ..prompts import Design
from . import conditions, implied
from .conditions import BayesTests
from .implied import ImpliedPrior


def _unscaled(learner: Learner) -> Learner:
    return learner.inner if isinstance(learner, Rescaled) else learner


def _key(learner: Learner, task: Task) -> tuple[str, str]:
    return _unscaled(learner).key, task.key


@cachetools.cached(cachetools.LRUCache(16), _key, threading.Lock())
def prior_on(learner: Learner, task: Task) -> ImpliedPrior:
    return implied.implied_prior(
        _unscaled(learner), Design(task, implied.usual_length(learner), None, 0)
    )


@cachetools.cached(cachetools.LRUCache(16), _key, threading.Lock())
def tests_on(learner: Learner, task: Task) -> BayesTests:
    return conditions.bayes_tests(
        _unscaled(learner), Design(task, conditions.usual_length(learner), None, 0)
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
