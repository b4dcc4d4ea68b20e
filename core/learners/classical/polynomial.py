"""Polynomial regression, with or without a ridge penalty."""

from dataclasses import dataclass

import numpy as np

from ...inputs import Array
from ...settings import require
from ...tasks.legendre import legendre_features
from ..traits import Traits
from .base import Classical, Gcv, require_at_least
from .design import Design
from .maps import LowRank, Smoother
from .search import Path, Shrinking, refitting

MAX_DEGREE = 500
SEARCHED, SEARCHED_WITH_PENALTY = 40, 20  # the highest degrees that a search tries


@dataclass(frozen=True)
class Polynomial(Classical):
    """Minimises |y − Φw|² + penalty·|w|², with Φ the Legendre polynomials up to `degree`.

    They are taken on `domain`, by default the range of x, and scaled as in the Legendre task.
    So penalty = σ² on the domain (−1, 1) is that task's Bayes rule, at every n.
    Without a penalty the basis is immaterial: it is least squares on 1, x, …, x^degree.
    """

    degree: int | Gcv = 3
    penalty: float | Gcv = 0.0
    domain: tuple[float, ...] | None = None
    name = "polynomial"
    when_fixed = Traits(linear=True, dimension=1)
    tunable = ("degree", "penalty")

    def __post_init__(self) -> None:
        require_at_least(self, "degree", 0)
        require_at_least(self, "penalty", 0)
        require(
            self.degree == "gcv" or self.degree <= MAX_DEGREE,
            f"The degree of polynomial must be at most {MAX_DEGREE}, not {self.degree}.",
        )
        require(
            self.domain is None or (len(self.domain) == 2 and self.domain[0] < self.domain[1]),
            "The domain of polynomial is a lower and a higher number, as in domain=-1/1.",
        )

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        if self.penalty:
            design = Design.of(self._features(x, x), intercept=False)
            return design.ridge(self._features(x, x_query), float(self.penalty))
        degree, distinct = int(self.degree), _distinct(x)
        require(
            degree < distinct,
            f"A polynomial of degree {degree} needs {degree + 1} distinct x values, but there "
            f"are {distinct}. Lower the degree, or give a penalty.",
        )
        return LowRank(*_orthonormal(_mapped(x, x), _mapped(x, x_query), degree))

    def path(self, setting: str, x: Array, y: Array) -> Path:
        if setting == "penalty":
            return Design.of(self._features(x, x), intercept=False).ridge_path(per=1)
        if self.penalty:
            return refitting(self, setting, np.arange(SEARCHED_WITH_PENALTY + 1), x, y, int)
        degrees, at = np.arange(min(_distinct(x), SEARCHED + 1)), _mapped(x, x)
        basis = _orthonormal(at, at, len(degrees) - 1)[1]
        return Shrinking.of(degrees, int, basis, lambda degree: 1.0 * (degrees <= degree))

    def _features(self, x: Array, at: Array) -> Array:
        limits = x if self.domain is None else np.array(self.domain)
        with np.errstate(over="ignore", invalid="ignore"):
            features = legendre_features(_mapped(limits, at), int(self.degree) + 1)
        require(
            np.isfinite(features).all(),
            f"x lies so far outside the domain of {self.label} that it overflows. Widen it.",
        )
        return features


def _mapped(limits: Array, at: Array) -> Array:
    """`at` (q, 1) as (q,), with the range of `limits` taken to [−1, 1]; 0 if it has no range."""
    low, high = limits.min() / 2, limits.max() / 2
    return (at[:, 0] - (low + high)) / (high - low) if high > low else np.zeros(len(at))


def _distinct(x: Array) -> int:
    """Values that differ only by rounding count as one."""
    return 1 + int((np.diff(np.sort(_mapped(x, x))) > 1e-14).sum())


def _orthonormal(x: Array, x_query: Array, degree: int) -> tuple[Array, Array]:
    """The polynomials that are orthonormal on x, at the queries and at x.

    Arnoldi's recurrence stays accurate on clustered x, where any fixed basis loses rank.
    """
    points, index = np.unique(np.concatenate([x, x_query]), return_inverse=True)
    context, queries = index[: len(x)], index[len(x) :]
    values = np.full((degree + 1, len(points)), len(x) ** -0.5)
    on_x = np.full((degree + 1, len(x)), len(x) ** -0.5)
    with np.errstate(over="ignore", invalid="ignore"):  # only distant queries can overflow
        for k in range(1, degree + 1):
            new = points * values[k - 1]
            for _ in range(2):  # a second pass restores orthogonality lost to rounding
                new -= (on_x[:k] @ new[context]) @ values[:k]
            values[k] = new / np.linalg.norm(new[context])
            on_x[k] = values[k, context]
    return values[:, queries].T, on_x.T
