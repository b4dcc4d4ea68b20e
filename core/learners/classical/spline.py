"""The natural cubic smoothing spline, in O(n) by one banded system.

The unknowns are f, f′, f″ and f‴ just right of each knot. Taylor's formula links a knot to the
next, λ·(the jump in f‴) equals the summed residuals at the knot, and f″ = f‴ = 0 outside.
Nothing is divided by a gap between knots, so nearly tied x cost no accuracy, as they do in
Reinsch's form. x is measured in the length λ^⅓, which makes λ = 1.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ...inputs import Array
from ...progress import track
from ...settings import require
from ..capabilities import PosteriorVariance
from ..tensors import chunks
from ..traits import Traits
from .base import Classical, Gcv, require_at_least
from .maps import BLOCK, Smoother
from .search import Path, best_setting, falling, gcv
from .spline_variance import posterior_variance

BANDS = 2  # on each side of the diagonal


@dataclass(frozen=True)
class Spline(Classical, PosteriorVariance):
    """Minimises Σ(y − f(x))² + λ∫f″², with λ such that tr S = df. Linear outside the data."""

    df: float | Gcv = 6.0
    name = "spline"
    when_fixed = Traits(linear=True, dimension=1)
    tunable = ("df",)

    def __post_init__(self) -> None:
        require_at_least(self, "df", 2)

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        knots = _Knots.of(x)
        require(
            float(self.df) <= len(knots.at),
            f"df = {self.df:g} is more than the {len(knots.at)} distinct x values allow. "
            f"Use a df from 2 to {len(knots.at)}.",
        )
        return _SplineMap(knots, knots.log_length_for(float(self.df)), x_query[:, 0])

    def relative_variance(self, x: Array, y: Array, x_query: Array) -> Array:
        knots = _Knots.of(x)
        fixed = cast(Spline, best_setting(self, self.undecided, x, y, gcv(y))[0])
        length = math.exp(knots.log_length_for(float(fixed.df)))
        return posterior_variance(knots.at, knots.counts, x_query[:, 0], length)

    def path(self, setting: str, x: Array, y: Array) -> Path:
        knots = _Knots.of(x)
        return Path(
            falling(knots.log_limits[1] - 8, knots.log_limits[0] + 11, 0.45),
            lambda at: min(max(knots.df(at), 2.0), float(len(knots.at))),
            lambda at: _SplineMap(knots, at, x[:, 0]),
        )


@dataclass(frozen=True)
class _Knots:
    at: Array  # the distinct x, in order: (m,)
    index: np.ndarray  # each row's knot: (n,)
    counts: np.ndarray  # (m,)

    @classmethod
    def of(cls, x: Array) -> "_Knots":
        knots = cls(*np.unique(x[:, 0], return_inverse=True, return_counts=True))
        require(len(knots.at) > 1, "A spline needs 2 distinct x values, but there is 1. Add rows.")
        return knots

    @cached_property
    def log_limits(self) -> tuple[float, float]:
        """The log lengths at which it interpolates, and at which it is a line, to rounding."""
        gaps = np.diff(self.at)
        whole = math.log(gaps.sum())
        rough = max(math.log(gaps.min()), whole - 100) - 14
        return rough, whole + math.log(len(self.index)) / 3 + 11

    def factored(self, log_length: float, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """LU of the system. In LAPACK's storage, entry (i, j) is at [4 + i − j, j]."""
        from scipy.linalg import lapack

        h = np.diff(self.at) / math.exp(log_length)
        band = np.zeros((len(self.at), 4, 3 * BANDS + 1), weights.dtype)  # knot, derivative, row
        band[:-1, :, 6] = -1
        band[:-1, 1:, 5] = -h[:, None]
        band[:-1, 2:, 4] = -(h**2 / 2)[:, None]
        band[:-1, 3, 3] = -(h**3) / 6
        band[1:, :2, 2] = band[:, 2:, 2] = 1
        band[:, 0, 5] = weights
        band[-1, 2:, 4] = 1
        factor = lapack.zgbtrf if np.iscomplexobj(band) else lapack.dgbtrf
        return factor(band.reshape(-1, band.shape[2]).T, BANDS, BANDS, overwrite_ab=True)[:2]

    def df(self, log_length: float) -> float:
        """tr S is the slope of the system's log determinant in log weight: a complex step."""
        step = 1e-30
        pivots = self.factored(log_length, self.counts * complex(1, step))[0][2 * BANDS]
        return float((pivots.imag / pivots.real).sum() / step)

    def log_length_for(self, df: float) -> float:
        from scipy.optimize import brentq

        rough, smooth = self.log_limits
        if df <= 2 + 1e-10:
            return smooth
        if df >= self.df(rough) - 1e-10:
            return rough
        return brentq(lambda at: self.df(at) - df, rough, smooth, xtol=1e-13)


class _SplineMap(Smoother):
    def __init__(self, knots: _Knots, log_length: float, x_query: Array) -> None:
        self.knots, self.log_length = knots, log_length
        self.lu, self.swaps = knots.factored(log_length, knots.counts.astype(np.float64))
        self.piece = np.maximum(np.searchsorted(knots.at, x_query, side="right") - 1, 0)
        offset = (x_query - knots.at[self.piece]) / math.exp(log_length)
        within = offset * ((x_query > knots.at[0]) & (x_query < knots.at[-1]))
        self.taylor = np.stack([np.ones_like(offset), offset, within**2 / 2, within**3 / 6], 1)

    def _solved(self, sides: Array, transposed: bool) -> Array:
        """For right-hand sides (m, 4, b)."""
        from scipy.linalg import lapack

        columns = sides.reshape(-1, sides.shape[2])
        solution = lapack.dgbtrs(self.lu, BANDS, BANDS, columns, self.swaps, trans=transposed)[0]
        return solution.reshape(sides.shape)

    def times(self, labels: Array) -> Array:
        sides = np.zeros((len(self.knots.at), 4, labels.shape[1]))
        np.add.at(sides[:, 1], self.knots.index, labels)
        return np.einsum("qk,qkb->qb", self.taylor, self._solved(sides, False)[self.piece])

    def transposed_times(self, weights: Array) -> Array:
        sides = np.zeros((len(self.knots.at), 4, weights.shape[1]))
        np.add.at(sides, self.piece, self.taylor[..., None] * weights[:, None])
        return self._solved(sides, True)[self.knots.index, 1]

    def matrix(self) -> Array:
        m = len(self.knots.at)
        whole = np.empty((len(self.piece), len(self.knots.index)))
        for part in track(chunks(len(whole), max(BLOCK // (16 * m), 1))):
            count = part.stop - part.start
            sides = np.zeros((m, 4, count))
            sides[self.piece[part], :, np.arange(count)] = self.taylor[part]
            whole[part] = self._solved(sides, True)[self.knots.index, 1].T
        return whole

    def fit_and_df(self, y: Array) -> tuple[Array, float]:
        return self.prediction(y), self.knots.df(self.log_length)
