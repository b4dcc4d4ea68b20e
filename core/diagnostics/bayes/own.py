"""A learner's implied prior and tests on its own task, for the match and the report."""

import threading
from contextlib import suppress

import cachetools

from ...errors import InputError
from ...learners.base import Learner
from ...learners.rescaled import Rescaled
from .conditions import PROMPTS, BayesTests, bayes_tests
from .implied import ImpliedPrior, implied_prior


def _unscaled(learner: Learner) -> Learner:
    """Its prior is in the units of its task, so rescaling is left out."""
    return learner.inner if isinstance(learner, Rescaled) else learner


def _key(learner: Learner) -> str:
    return _unscaled(learner).key


@cachetools.cached(cachetools.LRUCache(16), _key, threading.Lock())
def own_prior(learner: Learner) -> ImpliedPrior | None:
    """None if it has no task with real, noisy labels."""
    if learner.traits.task is not None:
        with suppress(InputError):
            return implied_prior(_unscaled(learner), learner.traits.task, None, 0)
    return None


@cachetools.cached(cachetools.LRUCache(16), _key, threading.Lock())
def own_tests(learner: Learner) -> BayesTests | None:
    if learner.traits.task is not None:
        with suppress(InputError):
            return bayes_tests(_unscaled(learner), learner.traits.task, None, None, PROMPTS, 0)
    return None


def implied_rule(learner: Learner) -> Learner | None:
    """The Bayes rule of its implied prior, rescaled if the learner is."""
    found = own_prior(learner)
    if found is None:
        return None
    return found.learner if _unscaled(learner) is learner else Rescaled(found.learner)
