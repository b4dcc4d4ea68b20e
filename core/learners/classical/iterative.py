"""Least squares solved by a fixed number of gradient steps, or of Newton–Schulz steps.

With A = X′X/n + penalty·I, both give ŵ = M·X′y/n for a matrix M that tends to A⁻¹. Along an
eigenvector of A with eigenvalue a, M·A has reached 1 − (1 − rate·aᵖ)ᴷ:

    gradient descent from 0:                  p = 1, K = steps
    Newton, M ← 2M − MAM from M = rate·A:     p = 2, K = 2^steps
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from ...inputs import Array
from ...settings import require
from .base import Classical, Gcv, require_at_least
from .distances import Auto
from .maps import LowRank, Smoother
from .search import EPS, Path, Shrinking

Per = Literal["unit", "largest", "frobenius", "trace"]
_NORMS = {"largest": np.inf, "frobenius": 2, "trace": 1}


def size_of_gram(eigenvalues: Array, per: Per) -> float:
    """The size of A, which `rate` is taken relative to."""
    if per == "unit" or not len(eigenvalues):
        return 1.0
    return float(np.linalg.norm(eigenvalues, _NORMS[per]))


def reached(step: Any, rounds: Any) -> Array:
    """1 − (1 − step)^rounds for whole rounds, accurate for a tiny step. Arrays broadcast."""
    with np.errstate(all="ignore"):
        logs = rounds * np.log1p(np.where(step < 1, -step, step - 2))
        return np.where((step > 1) & (rounds % 2 == 1), 1 + np.exp(logs), -np.expm1(logs))


def principal_axes(x: Array) -> tuple[Array, Array, Array]:
    """U, √a and V′ of X/√n = U·diag(√a)·V′, without the directions in which X is 0."""
    left, roots, right = np.linalg.svd(x / np.sqrt(len(x)), full_matrices=False)
    kept = roots > max(x.shape) * EPS * roots[0]
    return left[:, kept], roots[kept], right[kept]


@dataclass(frozen=True)
class Iteration(Classical):
    """`rate` applies to A divided by its size `per`, such as its largest eigenvalue.

    "auto" is 1 per largest eigenvalue, which always converges.
    """

    steps: int | Gcv
    rate: float | Auto = "auto"
    penalty: float = 0.0
    per: Per = "unit"
    tunable = ("steps",)
    power: ClassVar[int]
    most_steps: ClassVar[int]

    def __post_init__(self) -> None:
        require_at_least(self, "steps", 1)
        require_at_least(self, "rate", 0, strict=True)
        require_at_least(self, "penalty", 0)
        require(
            self.steps == "gcv" or self.steps <= self.most_steps,
            f"{self.name} takes at most {self.most_steps:,} steps. Its limit is ols or ridge.",
        )
        require(self.rate != "auto" or self.per == "unit", f"Give {self.name} a rate with `per`.")

    @staticmethod
    def rounds(steps: Any) -> Any:
        """K, the power."""
        return steps

    def factors(self, eigenvalues: Array, size: Any = None) -> Array:
        """J = U·diag(factors)·U′. Without A's `size`, give all the eigenvalues of one X′X/n."""
        a = eigenvalues + self.penalty
        if size is None:
            size = size_of_gram(a, "largest" if self.rate == "auto" else self.per)
        step = (1.0 if self.rate == "auto" else self.rate) * (a / size) ** self.power
        return eigenvalues / a * reached(step, self.rounds(self.steps))

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        left, roots, right = principal_axes(x)
        with np.errstate(all="ignore"):
            factors = self.factors(roots**2)
        require(
            (np.abs(factors) < 1e150).all(),
            f"{self.label} overflows on these x. Lower its rate, or standardise x.",
        )
        return LowRank(x_query @ right.T * (factors / roots / np.sqrt(len(x))), left)

    def path(self, setting: str, x: Array, y: Array) -> Path:
        left, roots, _ = principal_axes(x)
        counts = np.unique(np.geomspace(1, min(self.most_steps, 10_000), 150).round().astype(int))

        def gains(steps: int) -> Array:
            return np.nan_to_num(self.having(steps=steps).factors(roots**2)).clip(-1e50, 1e50)

        return Shrinking.of(counts, int, left, gains)


@dataclass(frozen=True)
class GradientDescent(Iteration):
    """w ← w − rate·(X′(Xw − y)/n + penalty·w), from w = 0."""

    steps: int | Gcv = 3
    name = "gradient-descent"
    power = 1
    most_steps = 10**9


@dataclass(frozen=True)
class Newton(Iteration):
    """M ← 2M − MAM, from M = rate·A. Each step squares the error of the last."""

    steps: int | Gcv = 4
    name = "newton"
    power = 2
    most_steps = 60

    @staticmethod
    def rounds(steps: Any) -> Any:
        return 2.0**steps
