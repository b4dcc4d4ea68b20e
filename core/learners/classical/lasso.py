"""The lasso, solved exactly by an active-set method."""

import math

import numpy as np

from ...errors import InputError
from ...inputs import Array
from ...progress import track
from ..traits import Traits
from .base import Penalised
from .design import Centring, Design, standardised
from .maps import LowRank, Smoother
from .search import Path, refitting, size_of

MAX_KNOTS = 100  # that a search finds exactly; smaller penalties are tried on a grid


class Lasso(Penalised):
    """Minimises |y − Xw|²/2n + penalty·|w|₁.

    J is least squares on the active columns, so df is their rank (Tibshirani & Taylor 2012).
    """

    name = "lasso"
    when_fixed = Traits()

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        x, x_query = standardised(x, x_query, self.standardise)
        if self.penalty == 0:
            return Design.of(x, self.intercept).ridge(x_query, 0.0)
        centring, labels = Centring.of(x, self.intercept), Centring.of(y, self.intercept)
        weights = _solve(centring(x), labels(y), len(x) * float(self.penalty))
        prediction = labels.first + (labels.mean + centring(x_query) @ weights)
        active = Design.of(x[:, weights != 0], self.intercept)
        return LowRank(active.coordinates(x_query[:, weights != 0]), active.basis, prediction)

    def implied_penalty(self, x: Array, residual: Array) -> float:
        """max|Xᵀr|/n: the penalty of a lasso that leaves the residual r and keeps some column."""
        x, _ = standardised(x, x, self.standardise)
        inputs, left = (Centring.of(values, self.intercept)(values) for values in (x, residual))
        return float(np.abs(left @ inputs).max()) / len(x)

    def path(self, setting: str, x: Array, y: Array) -> Path:
        """One penalty for each active set: its lowest, which has the least RSS at that df."""
        columns, _ = standardised(x, x, self.standardise)
        inputs, labels = (Centring.of(values, self.intercept)(values) for values in (columns, y))
        penalties = 1.001 * _knots(inputs, labels) / len(x)
        return refitting(self, setting, np.arange(len(penalties)), x, y, penalties.item)


def _knots(x: Array, y: Array) -> Array:
    """The bounds at which the active set changes, falling, and one below them all.

    Between knots w and Xᵀr are linear in the bound, so two solutions show where the next lies.
    """
    knots = [float(np.abs(y @ x).max()) or 1.0]
    units = np.abs(x).max(0)
    floor = 1e-7 * knots[0] * units[units > 0].min(initial=size_of(x)) / size_of(x)
    for _ in track(range(MAX_KNOTS)):
        bound = knots[-1] * (1 - 1e-4)
        weights, lower = _solve(x, y, bound), _solve(x, y, bound * (1 - 1e-4))
        change = (lower - weights) / 1e-4  # from this bound to 0, were there no knot
        slopes, drift = (y - x @ weights) @ x / bound, (x @ change) @ x / bound
        with np.errstate(divide="ignore", invalid="ignore"):
            joining = [(1 - sign * slopes) / (1 - sign * drift) for sign in (1, -1)]
            steps = np.concatenate([*joining, -weights / change])
        steps = steps[np.concatenate([np.tile(np.abs(slopes) < 1 - 1e-7, 2), weights != 0])]
        knots.append(max(bound * (1 - steps[steps > 0].min(initial=1)), floor))
        if knots[-1] == floor:
            return np.array(knots)
    return np.append(knots, np.geomspace(knots[-1], floor, 40)[1:])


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
