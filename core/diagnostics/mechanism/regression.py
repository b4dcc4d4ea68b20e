"""Ridge regression on the products of a hidden state with a few multipliers."""

import math
from collections.abc import Callable

import numpy as np

from ...inputs import Array

PENALTIES = 10.0 ** np.arange(2, -11, -1)  # tried from the strongest down
VALIDATION_SHARE = 0.2
MOST_SOLVED_DIRECTLY = 400  # products; a wide model with d = 20 has over 5,000
ITERATIONS = 20  # of conjugate gradients at each penalty, each starting from the one before


def fit(states: Array, multipliers: Array, targets: Array) -> tuple[Array, Array]:
    """A (width, p) and a (p,) such that (hᵀA + aᵀ)·m is near the target.

    The states h are (b, q, width), the multipliers m (b, q, p) and the targets (b, q).
    The first multiplier is a positive constant. The last fifth of the prompts picks the penalty.
    """
    width, p = states.shape[-1], multipliers.shape[-1]
    rows = (len(states) - math.ceil(VALIDATION_SHARE * len(states))) * states.shape[1]
    h, m, t = states.reshape(-1, width), multipliers.reshape(-1, p), targets.ravel()
    centre, level = h[:rows].mean(0), t[:rows].mean()
    basis = _principal_axes(h[:rows] - centre)
    z = np.column_stack([np.ones(len(h)), (h - centre) @ basis])
    sizes = np.sqrt(np.mean(m**2, 0)).clip(1e-300)
    m, t = m / sizes, t - level
    solver = _direct if z.shape[1] * p <= MOST_SOLVED_DIRECTLY else _iterative
    solve = solver(z[:rows], m[:rows], t[:rows])

    best = weights = np.zeros((z.shape[1], p))
    errors: list[float] = []
    for penalty in PENALTIES:
        weights = solve(penalty, weights)
        errors.append(np.mean((_predicted(z[rows:], m[rows:], weights) - t[rows:]) ** 2))
        if errors[-1] == min(errors):
            best = weights
        elif errors[-1] > 1.01 * min(errors):
            break
    matrix = basis @ best[1:] / sizes
    offset = best[0] / sizes - centre @ matrix
    offset[0] += level / sizes[0]
    return matrix, offset


def _principal_axes(centred: Array) -> Array:
    """Standardise each coordinate that varies, then rotate so that they are uncorrelated."""
    covariance = centred.T @ centred / len(centred)
    spread = np.sqrt(np.diag(covariance))
    varies = spread > 1e-10 * max(spread.max(), 1e-3)
    scaling = np.eye(len(spread))[:, varies] / spread[varies]
    return scaling @ np.linalg.eigh(scaling.T @ covariance @ scaling)[1]


def _predicted(z: Array, m: Array, weights: Array) -> Array:
    return np.einsum("rp,rp->r", z @ weights, m)


def _direct(z: Array, m: Array, t: Array) -> Callable[[float, Array], Array]:
    products = (z[:, :, None] * m[:, None]).reshape(len(z), -1)
    gram, moment = products.T @ products / len(z), products.T @ t / len(z)

    def solve(penalty: float, start: Array) -> Array:
        return np.linalg.solve(gram + penalty * np.eye(len(gram)), moment).reshape(start.shape)

    return solve


def _iterative(z: Array, m: Array, t: Array) -> Callable[[float, Array], Array]:
    """Never forms the products. The preconditioner is exact if z and m are independent."""
    from scipy.sparse.linalg import LinearOperator, cg

    shape = z.shape[1], m.shape[1]
    variances, square = np.repeat(np.mean(z**2, 0), shape[1]), (math.prod(shape),) * 2

    def moment(values: Array) -> Array:
        return (z.T @ (m * values[:, None])).ravel() / len(z)

    def solve(penalty: float, start: Array) -> Array:
        system = LinearOperator(
            square, lambda w: moment(_predicted(z, m, w.reshape(shape))) + penalty * w, dtype=float
        )
        guess = LinearOperator(square, lambda w: w / (variances + penalty), dtype=float)
        tolerance = 0.01 * min(penalty, 1.0) ** 0.5
        weights, _ = cg(
            system, moment(t), start.ravel(), rtol=tolerance, maxiter=ITERATIONS, M=guess
        )
        return weights.reshape(shape)

    return solve
