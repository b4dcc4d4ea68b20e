"""Generic bases, from small to large. They depend on the law of x and on nothing else of a task."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.interpolate import BSpline

from ...inputs import Array

SPLINE_COUNTS = (24, 48, 96)
DEGREES = (1, 2, 3, 5, 8)
MOST_TERMS = 128


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions that are orthonormal under the law of x. It maps x (…, d) to (…, size)."""

    name: str
    functions: Callable[[Array], Array]  # (m, d) to (m, k)
    whitening: Array  # (k, size)

    @classmethod
    def orthonormal(cls, name: str, functions: Callable[[Array], Array], x: Array) -> "Basis":
        values = functions(x)
        sizes, directions = np.linalg.eigh(values.T @ values / len(x))
        kept = sizes > 1e-10 * sizes[-1]  # on a discrete x, some functions coincide
        return cls(name, functions, directions[:, kept] / np.sqrt(sizes[kept]))

    @property
    def size(self) -> int:
        return int(self.whitening.shape[1])

    def __call__(self, x: Array) -> Array:
        values = self.functions(x.reshape(-1, x.shape[-1])) @ self.whitening
        return values.reshape(*x.shape[:-1], self.size)


def bases(x: Array, spline_counts: Sequence[int] = SPLINE_COUNTS) -> Iterator[Basis]:
    """Cubic B-splines for one column, and polynomials for several, given a large sample of x."""
    d = x.shape[1]
    if d == 1 and np.ptp(x) > 0:
        for count in spline_counts:
            # Halfway between even knots and quantiles, so that long tails get their share.
            levels = np.linspace(0, 1, count - 2)
            knots = (np.quantile(x, levels) + x.min() + np.ptp(x) * levels) / 2
            yield Basis.orthonormal(f"{count} cubic B-splines", _Splines(knots), x)
        return
    centre, spread = x.mean(0), np.where(np.ptp(x, axis=0) > 0, x.std(0), 1.0)
    for degree in DEGREES:
        if degree == 1 or math.comb(d + degree, d) <= MOST_TERMS:
            name = f"polynomials of degree {degree}" if degree > 1 else "a constant and the columns"
            yield Basis.orthonormal(name, _Monomials(centre, spread, degree), x)


@dataclass(frozen=True, eq=False)
class _Splines:
    knots: Array  # beyond them, each function continues along its tangent

    def __call__(self, x: Array) -> Array:
        splines = BSpline(np.pad(self.knots, 3, "edge"), np.eye(len(self.knots) + 2), 3)
        inside = x[:, 0].clip(self.knots[0], self.knots[-1])
        values, beyond = splines(inside), inside != x[:, 0]
        values[beyond] += (x[beyond] - inside[beyond, None]) * splines(inside[beyond], 1)
        return np.asarray(values)


@dataclass(frozen=True, eq=False)
class _Monomials:
    centre: Array
    spread: Array
    degree: int

    def __call__(self, x: Array) -> Array:
        factors = np.c_[np.ones(len(x)), (x - self.centre) / self.spread / math.sqrt(self.degree)]
        terms = np.array(list(combinations_with_replacement(range(x.shape[1] + 1), self.degree)))
        return np.asarray(math.prod(factors[:, column] for column in terms.T))
