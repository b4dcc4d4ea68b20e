"""What these diagnostics need of a task: real labels, a noise level, prompts, a Bayes rule."""

import math

import numpy as np

from ...catalog import reference_of
from ...learners.base import Learner
from ...learners.bayes_rules import GaussianBayes
from ...settings import require
from ...tasks import Prompt, Task

STREAM = 5  # of random numbers; not one that training draws from


def regression_part(learner: Learner, task: Task) -> Task:
    """The task, or a mixture's first part with real labels if another part has classes."""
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
    if not task.has_binary_part:
        return task
    return next(part for part in task.components if not part.binary)


def noise_level(task: Task, given: float | None) -> float:
    """σ: as given, else the task's, else the geometric middle of the task's range."""
    level = (task.known_noise or math.sqrt(math.prod(task.noise_range))) if given is None else given
    require(
        level > 0,
        "J shows the prior only relative to the noise, which is 0 here. Give a noise above 0.",
    )
    return level


def bayes_rule(task: Task, noise: float | None) -> GaussianBayes | None:
    """The task's exact Bayes rule. Other tasks have a baseline as their reference, or none."""
    rule = reference_of(task, noise)
    return rule if isinstance(rule, GaussianBayes) else None


def held_out_prompts(
    task: Task, count: int, n: int, new: int, noise: float | None, seed: int
) -> list[Prompt]:
    """Prompts of n rows in the task's own order, each followed by `new` rows to predict.

    Those are chosen at random, since the last rows of a sorted prompt lie beyond the others.
    """
    for_task, for_rows = np.random.default_rng([seed, STREAM, 1]).spawn(2)
    drawn, prompts = task.draw(for_task, count, n + new, noise_level(task, noise)), []
    for index in range(count):
        p, rows = drawn[index], for_rows.permutation(n + new)
        rows[:n].sort()
        prompts.append(Prompt(p.x[rows], p.y[rows], p.f[rows], p.noise))
    return prompts
