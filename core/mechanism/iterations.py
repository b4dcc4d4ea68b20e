"""Which number of gradient steps, or of Newton iterations, has the smoother nearest to a J.

Both solve ridge regression on features Φ, with A = ΦᵀΦ/n + λI. Along an eigenvector of A
with eigenvalue a, each has reached this share of the ridge fit after k rounds:

    gradient descent from 0, at rate η:                     1 − (1 − ηa)^k
    Newton–Schulz, M ← 2M − MAM from M = A/a_max²:          1 − (1 − a²/a_max²)^(2^k)
"""

import math
from dataclasses import dataclass

import numpy as np

from ..inputs import Array

MOST_STEPS, MOST_ITERATIONS = 2000, 30
UNRELATED = 0.9  # if more of J is unexplained, the nearest count means nothing


@dataclass(frozen=True)
class NearestIteration:
    """J ≈ gain·S. The gain is free because a fitted read-out may rescale what it reads."""

    rounds: float  # infinite if the converged fit is as near; NaN if counts cannot be told apart
    gain: float
    unexplained: float  # ‖J − gain·S‖²/‖J‖²


class Iterations:
    """The smoothers of both algorithms on one context. The rate defaults to 1/a_max."""

    def __init__(self, features: Array, penalty: float, rate: float | None = None) -> None:
        left, singular, _ = np.linalg.svd(features / np.sqrt(len(features)), full_matrices=False)
        kept = singular > 1e-10 * singular[0]
        self._vectors, values = left[:, kept], singular[kept] ** 2 + penalty
        self._converged = 1 - penalty / values
        self.rate = 1 / values[0] if rate is None else rate
        steps, iterations = np.arange(1.0, MOST_STEPS + 1), np.arange(0.0, MOST_ITERATIONS + 1)
        with np.errstate(over="ignore"):  # a rate that diverges
            self._gradient = steps, 1 - (1 - self.rate * values) ** steps[:, None]
        self._newton = iterations, 1 - (1 - (values / values[0]) ** 2) ** 2.0 ** iterations[:, None]

    def gradient_steps(self, jacobian: Array) -> NearestIteration:
        return self._nearest(jacobian, *self._gradient)

    def newton_iterations(self, jacobian: Array) -> NearestIteration:
        return self._nearest(jacobian, *self._newton)

    def _nearest(self, jacobian: Array, counts: Array, reached: Array) -> NearestIteration:
        total = np.sum(jacobian**2)
        if total == 0:
            return NearestIteration(math.nan, 0.0, math.nan)
        usable = np.abs(reached).max(1) < 1e100
        # Every candidate is diagonal in the same basis, so only J's diagonal there can be matched.
        along = np.einsum("ni,ni->i", self._vectors, jacobian @ self._vectors)
        spectra = np.vstack([reached[usable], np.ones(len(along))]) * self._converged
        gains = (spectra @ along / np.sum(spectra**2, 1).clip(1e-300)).clip(0)
        misses = np.sum((along - gains[:, None] * spectra) ** 2, 1) / total
        best = int(misses.argmin())
        unexplained = max(1 - np.sum(along**2) / total, 0.0) + misses[best]
        if len(along) == 1 or unexplained > UNRELATED:
            rounds = math.nan
        elif math.sqrt(misses[-1]) - math.sqrt(misses[best]) < 1e-9:
            rounds = math.inf
        else:
            rounds = float(counts[usable][best])
        return NearestIteration(rounds, float(gains[best]), float(unexplained))
