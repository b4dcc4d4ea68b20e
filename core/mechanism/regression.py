"""Ridge regression on the products of a hidden state with a few multipliers."""

import math
from functools import cached_property

import numpy as np

from ..inputs import Array

PENALTIES = 10.0 ** np.arange(2, -11, -1)  # tried from the strongest down
VALIDATION_SHARE = 0.2
MOST_SOLVED_DIRECTLY = 400  # products; a wide model with d = 20 has over 5,000
ITERATIONS = 20  # of conjugate gradients at each penalty, each starting from the one before


class Regression:
    """On states h (b, q, width) and multipliers m (b, q, p), the first a positive constant.

    The last fifth of the prompts picks the penalty. Several targets share the work.
    """

    def __init__(self, states: Array, multipliers: Array) -> None:
        rows = (len(states) - math.ceil(VALIDATION_SHARE * len(states))) * states.shape[1]
        h, m = (values.reshape(-1, values.shape[-1]) for values in (states, multipliers))
        self._centre, self._sizes = h[:rows].mean(0), np.sqrt(np.mean(m**2, 0)).clip(1e-300)
        self._axes = _principal_axes(h[:rows] - self._centre)
        z = np.column_stack([np.ones(len(h)), (h - self._centre) @ self._axes])
        self._z, self._z_validation = np.split(z, [rows])
        self._m, self._m_validation = np.split(m / self._sizes, [rows])
        self._validation = h[rows:], m[rows:]
        self._shape = z.shape[1], m.shape[1]

    def fit(
        self, targets: Array, simpler: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array]:
        """A (width, p) and a (p,) such that (hᵀA + aᵀ)·m is near the targets (b, q).

        A `simpler` fit, on the first few multipliers, is kept if it validates better.
        """
        fitting, validation = np.split(targets.ravel(), [len(self._z)])
        level = fitting.mean()
        moment = self._moment(fitting - level)
        best = weights = np.zeros(self._shape)
        errors: list[float] = []
        for penalty in PENALTIES:
            weights = self._solve(moment, penalty, weights).reshape(self._shape)
            predicted = level + _predicted(self._z_validation, self._m_validation, weights)
            errors.append(np.mean((predicted - validation) ** 2))
            if errors[-1] == min(errors):
                best = weights
            elif errors[-1] > 1.01 * min(errors):
                break
        if simpler is not None:
            (h, m), first = self._validation, np.eye(len(simpler[1]), self._shape[1])
            matrix, offset = (part @ first for part in simpler)
            if np.mean((((h @ matrix + offset) * m).sum(1) - validation) ** 2) < min(errors):
                return matrix, offset
        matrix = self._axes @ best[1:] / self._sizes
        offset = best[0] / self._sizes - self._centre @ matrix
        offset[0] += level / self._sizes[0]
        return matrix, offset

    def _moment(self, values: Array) -> Array:
        return (self._z.T @ (self._m * values[:, None])).ravel() / len(values)

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        products = (self._z[:, :, None] * self._m[:, None]).reshape(len(self._z), -1)
        return np.linalg.eigh(products.T @ products / len(products))

    def _solve(self, moment: Array, penalty: float, start: Array) -> Array:
        if len(moment) <= MOST_SOLVED_DIRECTLY:
            values, vectors = self._spectrum
            return vectors @ (moment @ vectors / (values + penalty))
        from scipy.sparse.linalg import LinearOperator, cg

        def times_gram(weights: Array) -> Array:  # without ever forming the products
            predicted = _predicted(self._z, self._m, weights.reshape(self._shape))
            return self._moment(predicted) + penalty * weights

        # The preconditioner is exact if the states and the multipliers are independent.
        diagonal = np.repeat(np.mean(self._z**2, 0), self._shape[1]) + penalty
        square = len(moment), len(moment)
        solution, _ = cg(
            LinearOperator(square, times_gram, dtype=float),
            moment,
            start.ravel(),
            rtol=0.01 * min(penalty, 1.0) ** 0.5,
            maxiter=ITERATIONS,
            M=LinearOperator(square, lambda weights: weights / diagonal, dtype=float),
        )
        return solution


def _principal_axes(centred: Array) -> Array:
    """Standardise each coordinate that varies, then rotate so that they are uncorrelated."""
    covariance = centred.T @ centred / len(centred)
    spread = np.sqrt(np.diag(covariance))
    varies = spread > 1e-10 * max(spread.max(), 1e-3)
    scaling = np.eye(len(spread))[:, varies] / spread[varies]
    return scaling @ np.linalg.eigh(scaling.T @ covariance @ scaling)[1]


def _predicted(z: Array, m: Array, weights: Array) -> Array:
    return np.einsum("rp,rp->r", z @ weights, m)
