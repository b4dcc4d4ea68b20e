"""Which prior did it learn? The Gaussian prior that best explains a learner's J, and how well."""

import math
from collections.abc import Sized
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...formatting import number, percent, plus_minus
from ...learners.base import Learner
from ...progress import track
from ...settings import require
from ...statistics import mean_and_error
from ...tasks import Task
from ..prompts import Design, usual_n
from . import fitting
from .bases import MOST_TERMS
from .designs import STREAM, for_regression
from .fitting import EXACT, POOR, Responses
from .prior import Prior, nodes_of
from .processes import BayesRule, Expansion
from .truth import task_prior

DRAWS, ROWS = 512, 128  # of the task, which show the law of x and supply every prompt
# Prompts at each length: up to LONG rows, and beyond, where J is costlier and varies less.
LONG = 24
CHOOSING, FITTED, SCORED = (3, 2), (12, 5), (8, 6)


@dataclass(frozen=True, eq=False, repr=False)
class ImpliedPrior(Prior):
    """For a learner that adapts to y this is only the nearest Gaussian prior: see `unexplained`."""

    label: str  # of the learner
    task: Task  # which supplied the prompts
    method: str  # the basis that was chosen
    by_length: pd.DataFrame  # n, unexplained, standard_error: ‖J − S‖²/‖J‖² on fresh prompts
    bounded: bool  # False if a prior of far greater variance fits as well, as for least squares
    learner: Learner  # its Bayes rule
    truth: Prior  # the task's own mean and covariance
    truth_is_exact: bool  # otherwise they are estimated from the task's draws

    def __repr__(self) -> str:
        return f"{self.label} on {self.task}: {self.verdict}"

    @property
    def unexplained(self) -> float:
        """The share of J that its Bayes rule misses, on fresh prompts of the greatest length."""
        return float(self.by_length["unexplained"].iloc[-1])

    @property
    def standard_error(self) -> float:
        """Of `unexplained`."""
        return float(self.by_length["standard_error"].iloc[-1])

    @property
    def explains(self) -> bool:
        """Whether it leaves little unexplained, both at the greatest length and at most others."""
        return max(self.unexplained, float(self.by_length["unexplained"].median())) <= POOR

    @property
    def covariance_error(self) -> float:
        """‖K − K_task‖/‖K_task‖, in the Frobenius norm under the law of x."""
        size = float(np.linalg.norm(self.truth.on_nodes))
        return (
            float(np.linalg.norm(self.on_nodes - self.truth.on_nodes)) / size if size else math.nan
        )

    @property
    def overlap(self) -> float:
        """The share of the task's leading eigenspace that as many of its eigenfunctions span."""
        return self.overlap_of(max(self.truth.rank, 1))

    def overlap_of(self, count: int) -> float:
        """The mean squared cosine between the two spans of `count` leading eigenfunctions."""
        ours = self.directions(count)[:, self.eigenvalues[:count] > 0]
        return float(np.square(ours.T @ self.truth.directions(count)).sum() / count)

    @property
    def verdict(self) -> str:
        longest, worst = self.by_length.iloc[[-1, self.by_length["unexplained"].argmax()]].iloc
        if not self.explains:
            row = longest if self.unexplained > POOR else worst
            return f"No Gaussian prior explains it: under the nearest, {_share_left(row)}."
        prior = f"Gaussian prior of effective rank {self.rank}"
        if worst.unexplained < EXACT:
            found = f"It is the Bayes rule of a {prior}, to rounding."
        else:
            found = f"A {prior} explains most of its J: {_share_left(longest)}"
            poor = f", but {percent(worst.unexplained)} at n = {number(worst.n)}"
            found += f"{poor if worst.unexplained > POOR else ''}."
        flat = " Its variance is not identified, since a far wider prior fits as well."
        return found if self.bounded else found + flat


def _share_left(row: pd.Series) -> str:
    share = f"{plus_minus(100 * row.unexplained, 100 * row.standard_error)}%"
    share = percent(row.unexplained) if row.unexplained < 0.001 else share
    return f"{share} is unexplained on fresh prompts of n = {number(row.n)}"


def usual_length(learner: Learner) -> int:
    """The longest prompts to read a prior on."""
    return usual_n(learner, max(64, learner.traits.shortest_trained_n))


def implied_prior(learner: Learner, design: Design) -> ImpliedPrior:
    """Read on prompts of 1, 2, 4, …, `design.n` rows."""
    design = for_regression(learner, design)
    task, noise, seed = design.task, design.noise or 0.0, design.seed
    require(
        task.d < MOST_TERMS,
        f"The implied prior takes fewer than {MOST_TERMS} columns, and {task} has {task.d}. "
        "Choose a task with a smaller d.",
    )
    for_task, for_rows = np.random.default_rng([seed, STREAM]).spawn(2)
    draws = min(DRAWS, len(task)) if isinstance(task, Sized) else DRAWS  # a bank has only so many
    drawn = task.draw(for_task, max(draws, 3), min(ROWS, task.max_n or ROWS), noise)
    inputs, lengths = (
        drawn.x.reshape(-1, task.d),
        _lengths(learner, min(design.n, drawn.y.shape[1])),
    )

    def responses(third: int, counts: tuple[int, int], least_lengths: int) -> list[Responses]:
        """From one third of the draws, so that the three sets share no function."""
        times = math.ceil(least_lengths / len(lengths))  # more of each, if they are few
        wanted = {n: times * counts[n > LONG] for n in lengths}
        prompts = drawn.take(np.arange(third, len(drawn), 3))
        return fitting.responses(learner, prompts, wanted, for_rows)

    stages = track(range(4))
    next(stages)
    choosing = responses(0, CHOOSING, 4)
    process, share = fitting.read_directly(learner, choosing, task.label_scale)
    next(stages)
    if not share < EXACT:
        seen = responses(1, FITTED, 7)
        next(stages)
        fitted = fitting.nearest_prior(seen, choosing, inputs, noise)
        process = process if share < fitting.unexplained(fitted, choosing) else fitted
    method, bounded = "J on one-row prompts, which needs no basis", True
    if isinstance(process, Expansion):
        bounded = fitting.is_bounded(process, seen)
        method = f"a fit in {process.basis.name}"
    next(stages)
    scores = [
        (group.n, *mean_and_error(group.unexplained(process))) for group in responses(2, SCORED, 3)
    ]
    next(stages, None)
    nodes, (truth, exact) = nodes_of(inputs), task_prior(design, drawn)
    key = f"implied {learner.key} {task.key} {noise} {seed}"
    return ImpliedPrior(
        process,
        noise,
        nodes,
        label=learner.label,
        task=task,
        method=method,
        by_length=pd.DataFrame(scores, columns=["n", "unexplained", "standard_error"]),
        bounded=bounded,
        learner=BayesRule(process, noise, task, f"implied prior of {learner.label}", key),
        truth=Prior(truth, noise, nodes),
        truth_is_exact=exact,
    )


def _lengths(learner: Learner, longest: int) -> list[int]:
    """1, 2, 4, …, within those it was trained on. Short ones fix the scale, long ones the span."""
    powers = (2**power for power in range(longest.bit_length()))
    return sorted({n for n in powers if n >= learner.traits.shortest_trained_n} | {longest})
