"""The prompts on which a prior can be read: real labels, with Gaussian noise of a stated size."""

import math
from dataclasses import replace

import numpy as np

from ...catalog import reference_of
from ...learners.base import Learner
from ...settings import require
from ...tasks import Prompt
from ..prompts import Design, own_reference

STREAM = 5  # of random numbers; training draws from other streams


def for_regression(learner: Learner, design: Design) -> Design:
    """Of a mixture that includes classes, its first other part. A known σ is written out."""
    task, noise = design.task, design.noise
    require(
        not learner.traits.binary and not task.binary,
        "Reading a prior from J needs real labels with Gaussian noise, and these are 0 or 1. "
        "Choose a learner and a task for regression.",
    )
    require(
        not learner.traits.forecasts,
        f"{learner.label} forecasts, so it does not answer at its own rows, where J shows a "
        "prior. Choose a learner that fits its rows.",
    )
    if task.has_binary_part:
        task = next(part for part in task.components if not part.binary)
    return replace(design, task=task, noise=task.known_noise if noise is None else noise)


def noise_level(design: Design) -> float:
    """σ, or else the geometric middle of the task's range."""
    return math.sqrt(math.prod(design.task.noise_range)) if design.noise is None else design.noise


def require_noise(design: Design) -> None:
    require(
        noise_level(design) > 0,
        "σ²J is a posterior covariance only if the labels have noise, which is 0 here. "
        "Give a noise above 0.",
    )


def bayes_rule(design: Design) -> Learner | None:
    """The task's exact Bayes rule. Other tasks have a baseline as their reference, or none."""
    rule = reference_of(design.task, design.noise)
    return rule if rule is not None and rule.label.startswith("bayes") else None


def rule_beside(learner: Learner, design: Design) -> Learner | None:
    """The task's Bayes rule, or else a reference that the user gave with the learner or task."""
    given = design.task.reference(design.noise)
    own = own_reference(learner) if learner.traits.task in (None, design.task) else None
    return bayes_rule(design) or own or (given if isinstance(given, Learner) else None)


def with_new_rows(design: Design, count: int, new: int) -> list[Prompt]:
    """Prompts of n rows in the task's own order, each followed by `new` rows to predict.

    Those are chosen at random, since the last rows of a sorted prompt lie beyond the others.
    """
    require_noise(design)
    for_task, for_rows = np.random.default_rng([design.seed, STREAM, 1]).spawn(2)
    drawn, prompts = design.task.draw(for_task, count, design.n + new, design.noise), []
    for index in range(count):
        p, rows = drawn[index], for_rows.permutation(design.n + new)
        rows[: design.n].sort()
        prompts.append(Prompt(p.x[rows], p.y[rows], p.f[rows], p.noise))
    return prompts
