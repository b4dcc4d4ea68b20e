"""The stationary kernels whose Bayes rules have the J nearest to a learner's.

A basis cannot hold a rough kernel, and near interpolation one row fixes K/σ² badly. A kernel of
two or three parameters has neither trouble, and it has a name.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import optimize

from ...formatting import number
from ...inputs import Array
from ...learners.classical.distances import spread
from ...learners.classical.gp import KERNEL_NAMES, Kernel, correlation
from ...progress import track
from .processes import GaussianPrior, smoother_of
from .responses import Responses, unexplained

RATIOS = (1e-6, 1e11)  # the least and greatest Var f/σ² that are tried
LONGEST = 12.0  # length, in spreads of x; beyond it a kernel is a polynomial
CYCLES = np.arange(1.0, 20.0, 0.1)  # over the range of x, at which a period is looked for


def _gaps(a: Array, b: Array) -> Array:
    squares = (np.square(a[..., :, None, j] - b[..., None, :, j]) for j in range(a.shape[-1]))
    return np.sqrt(sum(squares))


@dataclass(frozen=True)
class Stationary(GaussianPrior):
    """A kernel of the `gp` learner, or the periodic exp(−2·sin²(π·gap/period)/length²)."""

    family: Kernel | Literal["periodic"]
    length: float
    ratio: float  # Var f/σ²
    period: float = np.inf

    def __str__(self) -> str:
        length, period = (
            f"{value:#.2g}" if value < 9.95 else number(value)
            for value in (self.length, self.period)
        )
        if self.family == "periodic":
            return f"periodic, period {period}, length {length}"
        return f"{KERNEL_NAMES[self.family]}, length {length}"

    def kernel(self, a: Array, b: Array) -> Array:
        return self.at(_gaps(a, b))

    def at(self, gaps: Array) -> Array:
        if self.family == "periodic":
            chords = 2 * np.abs(np.sin(np.pi * gaps / self.period))
            return self.ratio * correlation("gaussian", chords, self.length)
        return self.ratio * correlation(self.family, gaps, self.length)


class _Objective:
    """The entries of J − S, weighted so that their squares add up to the share unexplained."""

    def __init__(self, groups: Sequence[Responses]) -> None:
        total = sum(len(group.y) for group in groups)
        self.parts = [
            (_gaps(g.points, g.x), g.jacobian, np.sqrt(g.weights / total)) for g in groups
        ]

    def __call__(self, process: Stationary) -> Array:
        misses = (
            (weights * (smoother_of(process.at(gaps)) - jacobian)).ravel()
            for gaps, jacobian, weights in self.parts
        )
        return np.concatenate(list(misses))

    def share(self, process: Stationary) -> float:
        return float(np.square(self(process)).sum())


def nearest_kernels(groups: Sequence[Responses], inputs: Array) -> list[Stationary]:
    """The best of each family, nearest first. Short prompts, which are cheap, give the starts."""
    short, shortest, unit = _Objective(groups[:4]), _Objective(groups[:2]), spread(inputs)
    grid = list(itertools.product(unit * np.geomspace(0.03, 6, 6), (0.1, 10, 1000)))
    starts = [
        min((Stationary(family, *point) for point in grid), key=short.share)
        for family in KERNEL_NAMES
    ]
    if inputs.shape[1] == 1 and (width := float(np.ptp(inputs))):
        waves = [Stationary("periodic", 1.0, starts[0].ratio, width / k) for k in CYCLES]
        wave = min(waves, key=shortest.share)
        if shortest.share(wave) < 2 * min(map(shortest.share, starts)) + 0.1:
            starts.append(refined(wave, groups[:2], inputs))
    found = [refined(start, groups, inputs) for start in track(starts)]
    return sorted(found, key=lambda each: unexplained(each, groups))


def refined(
    start: Stationary, groups: Sequence[Responses], inputs: Array, hold_ratio: bool = False
) -> Stationary:
    """By least squares, over the logarithms of its parameters."""
    unit, objective = spread(inputs), _Objective(groups)
    limits = {"length": (1e-3 * unit, LONGEST * unit), "ratio": RATIOS}
    if start.family == "periodic":
        limits |= {"length": (0.02, LONGEST), "period": (unit / 50, 1.001 * float(np.ptp(inputs)))}
    if hold_ratio:
        del limits["ratio"]

    def process(logs: Array) -> Stationary:
        return replace(start, **dict(zip(limits, np.exp(logs).tolist(), strict=True)))

    low, high = np.log(list(limits.values())).T
    first = np.log([getattr(start, name) for name in limits]).clip(low, high)
    found = optimize.least_squares(
        lambda logs: objective(process(logs)),
        first,
        bounds=(low, high),
        ftol=1e-3,
        gtol=None,
        max_nfev=30,
    )
    return process(found.x)
