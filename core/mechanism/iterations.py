"""How many steps of gradient descent, or of Newton's method, have the filter nearest to a J."""

import math
from dataclasses import dataclass

import numpy as np

from ..diagnostics.algorithms import Reading
from ..diagnostics.kernel import NEGLIGIBLE
from ..inputs import Array
from ..learners.classical.iterative import Iteration

STEPS = {
    "gradient-descent": np.r_[1:64, np.geomspace(64, 2000, 60).round().astype(int)],
    "newton": np.arange(1, 31),
}
TIE = 0.1  # of the share that is unexplained: two fits that differ by less are equally near
UNRELATED = 0.9  # if more of J is unexplained, the nearest count means nothing


@dataclass(frozen=True)
class NearestCount:
    """J ≈ gain·S. The gain is free because a fitted read-out may rescale what it reads."""

    steps: float  # infinite if the converged fit is as near; NaN if counts cannot be told apart
    gain: float
    unexplained: float  # ‖J − gain·S‖²/‖J‖²


def factors_after(algorithm: Iteration, steps: float, eigenvalues: Array) -> Array:
    if math.isinf(steps):
        return eigenvalues / (eigenvalues + algorithm.penalty)
    with np.errstate(over="ignore"):  # a rate that diverges
        return algorithm.having(steps=int(steps)).factors(eigenvalues)


def nearest_counts(algorithm: Iteration, readings: list[Reading]) -> list[NearestCount]:
    """For several J on one context. The algorithm keeps its rate and penalty."""
    counts = np.append(STEPS[algorithm.name], math.inf)
    filters = np.array([factors_after(algorithm, k, readings[0].eigenvalues) for k in counts])
    usable = (np.abs(filters) < 1e100).all(1)
    return [_nearest(one, counts[usable], filters[usable]) for one in readings]


def _nearest(one: Reading, counts: Array, filters: Array) -> NearestCount:
    if one.size < NEGLIGIBLE**2:
        return NearestCount(math.nan, 0.0, math.nan)
    gains = (filters @ one.factors / np.sum(filters**2, 1).clip(1e-300)).clip(0)
    misses = np.sum((one.factors - gains[:, None] * filters) ** 2, 1) / one.size
    best = int(misses.argmin())
    steps, unexplained = counts[best], one.off_diagonal + misses[best]
    if len(one.factors) == 1 or unexplained > UNRELATED:
        steps = math.nan
    elif misses[-1] - misses[best] < TIE * min(unexplained, 0.05) + 1e-18:
        steps = math.inf
    return NearestCount(float(steps), float(gains[best]), float(unexplained))
