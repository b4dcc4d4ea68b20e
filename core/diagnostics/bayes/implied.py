"""Which prior did it learn? The Gaussian prior that best explains a learner's J, and how well."""

import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from ...formatting import listed, number, plus_minus, share
from ...inputs import Array
from ...learners.base import Learner
from ...learners.bayes_rules import GaussianBayes
from ...progress import track
from ...settings import require
from ...statistics import mean_and_error
from ...tasks import Task
from .. import basic
from ..prompts import Design, usual_n
from . import designs, fitting, next_label, search, truth
from .bases import MOST_TERMS, bases
from .prior import Prior, correlation_of, nodes_of
from .processes import BayesRule
from .responses import EXACT, POOR, Responses, misfit, responses, shares, unexplained
from .stationary import Stationary

DRAWS, ROWS = 512, 128  # of the task, which show the law of x and supply every prompt
# Prompts at each length: up to LONG rows, and beyond, where J is costlier and varies less.
LONG = 24
CHOOSING, FITTED, SCORED = (3, 2), (12, 5), (8, 3)
ROUGH_SPLINES = 8  # few prompts cannot fix more
LARGEST_RATIO = 1e7  # of Var f to σ²; beyond it, σ is a guard against rounding and no noise


@dataclass(frozen=True)
class Truth:
    """What an implied prior is compared with: the task's prior, as well as it is known.

    A Bayes rule that is not linear has only a nearest Gaussian prior, which then stands in.
    """

    prior: Prior
    source: Literal["exact", "rule", "draws"]
    error: float = 0.0  # relative, of a covariance that is estimated from draws


@dataclass(frozen=True, eq=False, repr=False)
class ImpliedPrior(Prior):
    """For a learner that adapts to y this is only the nearest Gaussian prior: see `unexplained`."""

    label: str  # of the learner
    design: Design  # which supplied the prompts
    method: str
    kernels: Sequence[Stationary]  # the one that describes it, if any, then any almost as near
    unexplained: float  # the mean of ‖J − S‖²/‖J‖² over fresh prompts of all the lengths
    standard_error: float
    by_length: pd.DataFrame  # n, unexplained, standard_error
    exact: bool  # whether its Bayes rule gives the learner's J and fits, to rounding
    bounded: bool  # whether its scale is identified; not for least squares, or without noise
    looks_gaussian: bool  # J is symmetric and does not depend on y, whatever was found
    learner: Learner  # its Bayes rule
    rough: bool = False  # a first look, from a few short prompts

    def __repr__(self) -> str:
        return f"{self.label} on {self.task}: {self.verdict}"

    @property
    def task(self) -> Task:
        return self.design.task

    @property
    def kernel(self) -> str:
        """Such as "Matérn-3/2, length 0.30". Empty if no stationary kernel describes it."""
        return str(self.kernels[0]) if self.kernels and self.explains else ""

    @property
    def explains(self) -> bool:
        return self.unexplained <= POOR

    @cached_property
    def against(self) -> Truth:
        rule, seed = designs.bayes_rule(self.design), self.design.seed
        if rule is not None and not rule.traits.linear:
            return Truth(implied_prior(rule, self.design, self.rough), "rule")
        if isinstance(rule, GaussianBayes):
            return Truth(Prior(truth.Features(rule, self.noise), self.noise, self.nodes), "exact")
        draws = DRAWS if self.rough else truth.DRAWS
        process, error = truth.from_draws(self.task, self.noise, seed, draws)
        return Truth(Prior(process, self.noise, self.nodes), "draws", error)

    @property
    def truth(self) -> Prior:
        return self.against.prior

    @property
    def covariance_error(self) -> float:
        """‖K − K_task‖/‖K_task‖ under the law of x, less the part that `sampling_error` makes."""
        return self._error(self.noise**2 * self.on_nodes, self.truth.noise**2 * self.truth.on_nodes)

    @property
    def correlation_error(self) -> float:
        """The same for the correlations: the error of the shape, whatever the scale."""
        return self._error(correlation_of(self.on_nodes), correlation_of(self.truth.on_nodes))

    @property
    def sampling_error(self) -> float:
        """Of those two errors. It is 0 unless the task's prior is known only by its draws."""
        return self.against.error

    def _error(self, ours: Array, theirs: Array) -> float:
        size = float(np.square(theirs).sum()) or math.nan
        return float(
            np.sqrt(np.maximum(np.square(ours - theirs).sum() / size - self.sampling_error**2, 0))
        )

    @property
    def overlap(self) -> float:
        """The share of the task's leading eigenspace that as many of its eigenfunctions span."""
        return self.overlap_of(max(self.truth.rank, 1))

    def overlap_of(self, count: int) -> float:
        """The mean squared cosine between the two spans of `count` leading eigenfunctions."""
        ours = self.directions(count)[:, self.eigenvalues[:count] > 1e-6 * self.eigenvalues[0]]
        return float(np.square(ours.T @ self.truth.directions(count)).sum() / count)

    @property
    def verdict(self) -> str:
        return " ".join([self.headline, *self.qualifications])

    @property
    def headline(self) -> str:
        left = share(self.unexplained)
        if 0.001 <= self.unexplained < 0.995:
            left = f"{plus_minus(100 * self.unexplained, 100 * self.standard_error)}%"
        if not self.explains:
            none = (
                "None of the Gaussian priors tried" if self.looks_gaussian else "No Gaussian prior"
            )
            return f"{none} explains it: the nearest leaves {left} of J unexplained."
        shape = f"({self.kernel})" if self.kernel else f"of effective rank {self.rank}"
        if self.exact:
            return f"It is the Bayes rule of a Gaussian prior {shape}, to rounding."
        return (
            f"A Gaussian prior {shape} explains most of its J, and leaves {left} unexplained. It "
            "is not exactly that prior's Bayes rule."
        )

    @property
    def qualifications(self) -> list[str]:
        if not self.explains:
            return self.looks_gaussian * [
                "Its J is symmetric and does not depend on y, so these fits cannot tell whether "
                "another would. The Bayes tests can say whether it is Bayesian at all."
            ]
        notes, worst = [], self.by_length.iloc[self.by_length["unexplained"].argmax()]
        if worst.unexplained > POOR:
            notes.append(f"At n = {number(worst.n)} it leaves {share(worst.unexplained)}.")
        if self.kernels[1:]:
            rivals = listed((f"({each})" for each in self.kernels[1:]), "or")
            notes.append(f"These prompts cannot tell that kernel from {rivals}.")
        if not self.bounded:
            notes.append("Its scale is not identified: J shows only that it expects little noise.")
        return notes


def usual_length(learner: Learner) -> int:
    """The longest prompts to read a prior on."""
    return usual_n(learner, max(64, learner.traits.shortest_trained_n))


def implied_prior(learner: Learner, design: Design, rough: bool = False) -> ImpliedPrior:
    """Read on prompts of 1, 2, 4, …, `design.n` rows. A `rough` reading takes a tenth as long."""
    design = designs.for_regression(learner, design)
    task, noise = design.task, designs.noise_level(design)
    require(
        task.d < MOST_TERMS,
        f"The implied prior takes fewer than {MOST_TERMS} columns, and {task} has {task.d}. "
        "Choose a task with a smaller d.",
    )
    for_task, for_rows = np.random.default_rng([design.seed, designs.STREAM]).spawn(2)
    draws = min(DRAWS, len(task)) if isinstance(task, Sized) else DRAWS  # a bank has only so many
    drawn = task.draw(for_task, max(draws, 3), min(ROWS, task.max_n or ROWS), noise)
    inputs = drawn.x.reshape(-1, task.d)
    lengths = _lengths(learner, min(design.n, drawn.y.shape[1]))[: 5 if rough else None]
    stages = track(range(3))

    def asked(third: int, counts: tuple[int, int], least: int) -> tuple[list[Responses], list[int]]:
        """From one third of the draws, so that the three sets share no function."""
        next(stages)
        times = math.ceil(least / len(lengths))  # more of each length, if they are few
        wanted = {n: times * counts[n > LONG] for n in lengths}
        return responses(learner, drawn.take(np.arange(third, len(drawn), 3)), wanted, for_rows)

    scored, flat = asked(0, CHOOSING, 4)
    if rough:
        found = search.Choice(
            fitting.first_fit(next(bases(inputs, [ROUGH_SPLINES])), scored), "a rough fit"
        )
    else:
        found = search.nearest_prior(
            learner, scored, lambda: asked(1, FITTED, 7)[0], inputs, task.label_scale
        )
        exact = unexplained(found.process, scored) < EXACT
        scored, flat = asked(2, CHOOSING if exact else SCORED, 3)
    process, nodes = found.process, nodes_of(inputs)
    scores = dict(zip((group.n for group in scored), shares(process, scored), strict=True))
    scores |= {n: np.ones(SCORED[n > LONG]) for n in flat}  # no Gaussian prior's J is 0 at some n
    rows = [(n, *mean_and_error(scores[n])) for n in sorted(scores)]
    mean, error = mean_and_error(np.concatenate(list(scores.values())))
    ratio = float(process.kernel(nodes[::8], nodes[::8]).diagonal().mean())
    own_noise = learner.traits.task and learner.traits.task.known_noise
    bounded = found.bounded and noise > 0 and own_noise != 0 and ratio < LARGEST_RATIO
    # Without noise, σ is only a unit: the one that gives the prior the task's variance.
    noise = noise or math.sqrt((drawn.f.var() or 1.0) / ratio)
    last = scored[-1]
    blur = next_label.rounding_of(learner, last.x[0], last.y[0], noise) / noise
    rounding = min(EXACT, 1e-10 + (100 * blur) ** 2)
    key = f"implied {learner.key} {task.key} {design.n} {design.noise} {design.seed} {rough}"
    return ImpliedPrior(
        process,
        noise,
        nodes,
        label=learner.label,
        design=design,
        method=found.method,
        kernels=found.kernels,
        unexplained=mean,
        standard_error=error,
        by_length=pd.DataFrame(rows, columns=["n", "unexplained", "standard_error"]),
        exact=mean < rounding and misfit(process, scored) < rounding,
        bounded=bounded,
        looks_gaussian=not flat and _looks_gaussian(learner, scored[len(scored) // 2]),
        learner=BayesRule(process, noise, task, f"implied prior of {learner.label}", key),
        rough=rough,
    )


def _lengths(learner: Learner, longest: int) -> list[int]:
    """1, 2, 4, …, within those it was trained on. Short ones fix the scale, long ones the span."""
    powers = (2**power for power in range(longest.bit_length()))
    return sorted({n for n in powers if learner.traits.shortest_trained_n <= n} | {longest})


def _looks_gaussian(learner: Learner, group: Responses) -> bool:
    """Whether J on one prompt is within about 5% of its transpose, and of J on other labels."""
    ours, *others = (basic.jacobian(learner, group.x[0], y) for y in group.y[:3])
    room = 0.05 * np.linalg.norm(ours)
    return all(np.linalg.norm(ours - other) < room for other in [ours.T, *others])
