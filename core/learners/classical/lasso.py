"""The lasso, solved exactly by an active-set method."""

import math
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...inputs import Array
from .base import Classical, Gcv, require_at_least
from .design import Centring, Design
from .maps import LowRank, Smoother
from .search import Path, falling, refitting, size_of


@dataclass(frozen=True)
class Lasso(Classical):
    """Minimises |y − Xw|²/2n + penalty·|w|₁. An intercept is not penalised.

    J is least squares on the active columns, so df is their rank (Tibshirani & Taylor 2012).
    """

    penalty: float | Gcv = 0.1
    intercept: bool = False
    name = "lasso"
    tunable = ("penalty",)
    linear_when_fixed = False

    def __post_init__(self) -> None:
        require_at_least(self, "penalty", 0)

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        if self.penalty == 0:
            return Design.of(x, self.intercept).ridge(x_query, 0.0)
        centring, labels = Centring.of(x, self.intercept), Centring.of(y, self.intercept)
        weights = _solve(centring(x), labels(y), len(x) * float(self.penalty))
        prediction = labels.first + (labels.mean + centring(x_query) @ weights)
        active = Design.of(x[:, weights != 0], self.intercept)
        return LowRank(active.coordinates(x_query[:, weights != 0]), active.basis, prediction)

    def implied_penalty(self, x: Array, residual: Array) -> float:
        """max|Xᵀr|/n: the penalty of a lasso that leaves the residual r and keeps some column."""
        inputs, left = (Centring.of(values, self.intercept)(values) for values in (x, residual))
        return float(np.abs(left @ inputs).max()) / len(x)

    def path(self, setting: str, x: Array, y: Array) -> Path:
        top = math.log(1.01 * self.implied_penalty(x, y) or 1.0)
        spreads = np.log([size_of(column) for column in Centring.of(x, self.intercept)(x).T])
        grid = falling(top, top - 9 - np.ptp(spreads), 0.25)
        return refitting(self, setting, grid, x, y, math.exp)


def _solve(x: Array, y: Array, bound: float) -> Array:
    """The residual is the point nearest y with |Xᵀr| ≤ bound, and w holds its multipliers.

    That is a least-distance problem, which one non-negative least squares solves in finitely
    many steps (Lawson & Hanson 1974), where coordinate descent only approaches the active set.
    """
    from scipy.optimize import nnls

    weights = np.zeros(x.shape[1])
    units, size = np.abs(x).max(0), size_of(y) * math.sqrt(len(y))
    # No residual is longer than y, so the other columns cannot reach the bound.
    usable = np.flatnonzero(units * math.sqrt(len(y)) > bound / size)
    if not len(usable):
        return weights
    columns = x[:, usable] / units[usable]
    columns = np.hstack([columns, -columns])
    excess = (y / size) @ columns - np.tile(bound / size / units[usable], 2)
    target = np.append(np.zeros(len(y)), 1.0)
    try:
        solution = nnls(np.vstack([columns, excess]), target, maxiter=100 * len(excess))[0]
    except RuntimeError:
        raise InputError("The lasso did not converge on these data. Raise the penalty.") from None
    positive, negative = np.split(solution / (1 - excess @ solution), 2)
    weights[usable] = (positive - negative) * (size / units[usable])
    return weights
