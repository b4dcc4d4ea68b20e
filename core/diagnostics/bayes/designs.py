"""The prompts on which a prior can be read: real labels, with Gaussian noise of a stated size."""

import math
from dataclasses import replace

import numpy as np

from ...catalog import reference_of
from ...learners.base import Learner
from ...learners.bayes_rules import GaussianBayes
from ...settings import require
from ...tasks import Prompt
from ..prompts import Design

STREAM = 5  # of random numbers; training draws from other streams


def for_regression(learner: Learner, design: Design) -> Design:
    """With a level of noise, and of a mixture that includes classes, its first other part."""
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
    if noise is None:
        noise = task.known_noise or math.sqrt(math.prod(task.noise_range))
    require(
        noise > 0,
        "J shows the prior only relative to the noise, which is 0 here. Give a noise above 0.",
    )
    return replace(design, task=task, noise=noise)


def bayes_rule(design: Design) -> GaussianBayes | None:
    """The task's exact Bayes rule. Other tasks have a baseline as their reference, or none."""
    rule = reference_of(design.task, design.noise)
    return rule if isinstance(rule, GaussianBayes) else None


def with_new_rows(design: Design, count: int, new: int) -> list[Prompt]:
    """Prompts of n rows in the task's own order, each followed by `new` rows to predict.

    Those are chosen at random, since the last rows of a sorted prompt lie beyond the others.
    """
    for_task, for_rows = np.random.default_rng([design.seed, STREAM, 1]).spawn(2)
    drawn, prompts = design.task.draw(for_task, count, design.n + new, design.noise), []
    for index in range(count):
        p, rows = drawn[index], for_rows.permutation(design.n + new)
        rows[: design.n].sort()
        prompts.append(Prompt(p.x[rows], p.y[rows], p.f[rows], p.noise))
    return prompts
