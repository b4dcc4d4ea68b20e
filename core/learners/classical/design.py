"""An orthonormal basis for the columns of x, accurate at any offset, scale or collinearity."""

import math
from dataclasses import dataclass

import numpy as np

from ...inputs import Array
from .maps import LowRank
from .search import EPS, Path, Shrinking, falling

TINY = 1e-300


@dataclass(frozen=True)
class Centring:
    """Subtracts the first row and then the mean, which is exact for constants and big offsets."""

    first: Array | float = 0.0
    mean: Array | float = 0.0

    @classmethod
    def of(cls, values: Array, wanted: bool = True) -> "Centring":
        return cls(values[0], (values - values[0]).mean(0)) if wanted else cls()

    def __call__(self, values: Array) -> Array:
        return values - self.first - self.mean


def standardised(x: Array, x_query: Array, wanted: bool = True) -> tuple[Array, Array]:
    """Both with each column centred and scaled by the context's mean and standard deviation."""
    if not wanted:
        return x, x_query
    centring = Centring.of(x)
    centred = centring(x)
    unit = np.abs(centred).max(0)
    varies = unit > 4 * EPS * np.abs(x).max(0)
    unit = np.where(varies, unit, 1.0)
    scale = np.where(varies, unit * (centred / unit).std(0), np.inf)
    return centred / scale, centring(x_query) / scale


@dataclass(frozen=True)
class Design:
    """X = U·diag(s)·Vᵀ without its null directions. An intercept is U's first column, s = ∞."""

    basis: Array  # U, (n, r)
    singular: Array  # s, (r,)
    inverse: Array  # V·diag(1/s), (d, r), without the intercept
    centring: Centring
    intercept: bool
    rounding: float  # about how far rounding in x moves an entry of U

    @classmethod
    def of(cls, x: Array, intercept: bool) -> "Design":
        n, d = x.shape
        centring = Centring.of(x, intercept)
        centred = centring(x)
        spread, size = np.abs(centred).max(0), np.abs(x).max(0)
        varies = np.flatnonzero(spread > 4 * EPS * size)
        varies = varies[np.argsort(-spread[varies])]  # largest first keeps the small s accurate
        spread, size = spread[varies], size[varies]

        # The rank is judged on columns of one size, against the rounding of each.
        left, values, right = np.linalg.svd(centred[:, varies] / spread, full_matrices=False)
        noise = EPS * (
            np.abs(right) @ (size / spread) + values[:1] * (4 + min(n, d) ** 0.5) / n**0.5
        )
        kept = values > 2 * math.sqrt(n) * noise
        left, values, right = left[:, kept], values[kept], right[kept]
        if 0 < len(values) < len(varies):  # many solutions: take the one of least norm
            units = np.maximum(spread / spread[0], 1e-8)
            solution = units[:, None] * np.linalg.pinv(right * units, rcond=0)
        else:
            solution = right.T

        turn, singular, _ = np.linalg.svd(values[:, None] * right * spread, full_matrices=False)
        inverse = np.zeros((d, len(singular)))
        inverse[varies] = (solution / values) @ turn / spread[:, None]
        basis = left @ turn
        if intercept:
            basis = np.column_stack([np.full(n, n**-0.5), basis])
            singular = np.append(math.inf, singular)
        rounding = float((noise[kept] / values).max(initial=0))
        return cls(basis, np.maximum(singular, TINY), inverse, centring, intercept, rounding)

    def coordinates(self, x_query: Array) -> Array:
        """The queries in the basis, (q, r). The context's own x gives U."""
        slopes = self.centring(x_query) @ self.inverse
        if not self.intercept:
            return slopes
        return np.column_stack([np.full(len(x_query), self.basis[0, 0]), slopes])

    def stiffness(self, ridge: float) -> Array:
        """ridge/s²: the penalty on each coordinate."""
        return np.minimum(math.sqrt(ridge) / self.singular.clip(1e-150), 1e100) ** 2

    def ridge(self, x_query: Array, ridge: float) -> LowRank:
        """S = X_q(XᵀX + ridge·I)⁺Xᵀ."""
        return LowRank(self.coordinates(x_query) / (1 + self.stiffness(ridge)), self.basis)

    def log_ridges(self, step: float) -> Array:
        """A grid of log ridges, from one that shrinks every slope to 0 to one that shrinks none."""
        logs = 2 * np.log(self.singular[np.isfinite(self.singular)])
        high, low = (logs.max(), logs.min()) if len(logs) else (0.0, 0.0)
        return falling(min(high + 12, 690), max(min(low, 690) - 18, -690), step)

    def ridge_path(self, per: float) -> Path:
        """The path of a penalty that adds per·penalty to XᵀX."""
        squares = np.minimum(self.singular.clip(1e-150), 1e150) ** -2
        return Shrinking.of(
            self.log_ridges(1.5),
            lambda at: math.exp(at) / per,
            self.basis,
            lambda at: 1 / (1 + math.exp(at) * squares),
        )
