"""Logistic regression by Newton's method."""

import math
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...formatting import number
from ...inputs import Array
from ...labels import DIFFERENCE_STEP
from ...settings import require
from ..traits import Traits
from .base import Gcv, Penalised
from .design import Design, standardised
from .maps import LowRank, Smoother
from .search import Path

SATURATED = 15.0  # log-odds beyond this call for a test of separation


@dataclass(frozen=True)
class Logistic(Penalised):
    """Minimises the mean log loss + penalty·|w|²/2, and predicts probabilities.

    Differentiating Xᵀ(p − y) + n·penalty·w = 0 gives J = W_q·X_q(XᵀWX + n·penalty·I)⁻¹Xᵀ,
    with W = diag(p(1 − p)).
    """

    penalty: float | Gcv = 0.01
    name = "logistic"
    when_fixed = Traits(binary=True)

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        x, x_query = standardised(x, x_query, self.standardise)
        return _fit(Design.of(x, self.intercept), y, x_query, len(x) * float(self.penalty))

    def path(self, setting: str, x: Array, y: Array) -> Path:
        x, _ = standardised(x, x, self.standardise)
        design = Design.of(x, self.intercept)
        return Path(
            design.log_ridges(1.5),
            lambda at: math.exp(at) / len(x),
            lambda at: _fit(design, y, x, math.exp(at)),
        )


def _sigmoid(log_odds: Array) -> Array:
    return np.exp(-np.logaddexp(0, -log_odds))


def _fit(design: Design, y: Array, x_query: Array, ridge: float) -> LowRank:
    require(
        y.min() >= -DIFFERENCE_STEP and y.max() <= 1 + DIFFERENCE_STEP,
        f"logistic takes binary labels, 0 or 1, but y runs from {number(y.min())} to "
        f"{number(y.max())}. Recode the classes as 0 and 1, or choose another learner.",
    )
    if design.intercept and ridge and not (y.any() and (1 - y).any()):
        ones = np.ones((len(x_query), 1))  # one class: the limit as the intercept grows
        return LowRank(ones, np.full((len(y), 1), 1 / len(y)), y[0] * ones[:, 0])
    weights, hessian = _newton(design.basis, y, design.stiffness(ridge), penalised=ridge > 0)
    queries = design.coordinates(x_query)
    chance, against = _sigmoid(queries @ weights), _sigmoid(-queries @ weights)
    slopes = (chance * against)[:, None] * np.linalg.solve(hessian, queries.T).T
    return LowRank(slopes, design.basis, chance)


def _newton(basis: Array, y: Array, stiffness: Array, penalised: bool) -> tuple[Array, Array]:
    """The minimiser in the coordinates of `basis`, and the Hessian there."""

    def loss(weights: Array) -> float:
        odds = basis @ weights
        misfit = y @ np.logaddexp(0, -odds) + (1 - y) @ np.logaddexp(0, odds)
        return float(misfit + stiffness @ weights**2 / 2)

    weights, has_minimum, converged = np.zeros(basis.shape[1]), penalised, False
    current = loss(weights)
    for _ in range(1000):
        odds = basis @ weights
        largest = np.abs(odds).max()
        if not has_minimum and largest > SATURATED:
            _require_overlap(basis, y)
            has_minimum = True
        chance, against = _sigmoid(odds), _sigmoid(-odds)
        hessian = (basis.T * (chance * against)) @ basis + np.diag(stiffness)
        if converged:
            return weights, hessian
        gradient = ((1 - y) * chance - y * against) @ basis + stiffness * weights
        try:
            step = np.linalg.solve(hessian, gradient)
        except np.linalg.LinAlgError:
            break
        converged = np.abs(basis @ step).max() < 1e-8 * (1 + largest)
        for _ in range(60):
            if (trial := loss(weights - step)) <= current + 1e-10 * abs(current):
                break
            step = step / 2
        else:
            break
        weights, current = weights - step, trial
    raise InputError(
        "Logistic regression did not converge: the classes are nearly separated. "
        "Use a larger penalty."
    )


def _require_overlap(basis: Array, y: Array) -> None:
    """The likelihood has no maximum if some direction moves no point the wrong way."""
    from scipy.optimize import linprog

    scaled, mixed = basis * math.sqrt(len(y)), (y > 0) & (y < 1)
    margins = np.where(y >= 1, 1.0, -1.0)[~mixed, None] * scaled[~mixed]
    found = linprog(
        -margins.sum(0),
        A_ub=-margins,
        b_ub=np.zeros(len(margins)),
        A_eq=scaled[mixed],
        b_eq=np.zeros(mixed.sum()),
        bounds=(-1, 1),
    )
    require(
        not found.success or -found.fun < 1e-6,
        "The classes are perfectly separated, or only one occurs, so no maximum-likelihood fit "
        "exists. Use penalty > 0.",
    )
