"""Local constant and local linear regression, with Gaussian weights."""

import math
from dataclasses import dataclass

import numpy as np

from ...inputs import Array
from ..tensors import chunks
from .base import Classical, Gcv, require_at_least
from .design import Design
from .distances import Auto, distances, log_lengths, spread
from .maps import BLOCK, ByRows, Smoother
from .search import Path, refitting

WELL_POSED = 1e-6  # the least eigenvalue ratio at which the normal equations keep ten digits


@dataclass(frozen=True)
class _Local(Classical):
    """Weights exp(−|x − q|²/2h²). "auto" is h = ½·spread(x)·n^(−1/(d+4)), which ignores y."""

    bandwidth: float | Gcv | Auto = "auto"
    tunable = ("bandwidth",)

    def __post_init__(self) -> None:
        require_at_least(self, "bandwidth", 0, strict=True)

    def path(self, setting: str, x: Array, y: Array) -> Path:
        return refitting(self, setting, log_lengths(x, 0.5), x, y, math.exp)

    def _width(self, x: Array) -> float:
        n, d = x.shape
        if self.bandwidth == "auto":
            return spread(x) / 2 * float(n ** (-1 / (d + 4)))
        return float(self.bandwidth)


def _log_weights(x_query: Array, x: Array, width: float) -> Array:
    """Log weights relative to the nearest point's, so that in a gap they do not all underflow."""
    gaps = distances(x_query, x)
    with np.errstate(over="ignore"):
        nearest = gaps.min(1, keepdims=True)
        beyond = np.minimum((gaps - nearest) / width, 1e100)
        return beyond * (-0.5 * beyond - np.minimum(nearest / width, 1e100))


def _exp(logs: Array) -> Array:
    """Weights too small to matter become 0, because arithmetic near underflow is very slow."""
    return np.exp(np.maximum(logs, -200.0)) * (logs > -200)


@dataclass(frozen=True)
class NadarayaWatson(_Local):
    """The weighted mean of the labels. Far from the data it tends to the nearest label."""

    name = "nadaraya-watson"

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        width = self._width(x)

        def rows(queries: Array) -> Array:
            weights = _exp(_log_weights(queries, x, width))
            return weights / weights.sum(1, keepdims=True)

        return ByRows(rows, x_query, len(x))


@dataclass(frozen=True)
class LocalLinear(_Local):
    """Weighted least squares on (1, x − q), with no ridge term.

    Far from the data it tends to the line, or plane, through the nearest distinct points.
    Along a direction in which x does not vary at all, the slope is 0.
    """

    name = "local-linear"

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        width, design = self._width(x), Design.of(x, intercept=True)
        points = design.coordinates(x)  # whitened, with a constant first: (n, r)
        n, r = points.shape

        def rows(queries: Array) -> Array:
            logs, at = _log_weights(queries, x, width), design.coordinates(queries)
            weights = _exp(logs)
            moments = np.stack([weights @ (points * column[:, None]) for column in points.T], 1)
            eigenvalues = np.linalg.eigvalsh(moments)
            hard = np.flatnonzero(eigenvalues[:, 0] < WELL_POSED * eigenvalues[:, -1])
            moments[hard] = np.eye(r)
            weights *= np.linalg.solve(moments, at[..., None])[..., 0] @ points.T
            for part in chunks(len(hard), max(BLOCK // (n * r), 1)):
                some = hard[part]
                weights[some] = _graded_rows(
                    logs[some], points[:, 1:], at[some, 1:], design.rounding
                )
            return weights

        return ByRows(rows, x_query, n)


def _graded_rows(logs: Array, points: Array, queries: Array, rounding: float) -> Array:
    """Rows of S where the weights differ so much that the normal equations are ill-conditioned.

    Axes are chosen one at a time from the nearest point, each towards the point with the largest
    weighted distance from the axes so far.
    Points on the earlier axes get exactly 0 on it, so its normal equation
    can be divided by that point's weight, however small.
    """
    each, origin = np.arange(len(queries)), points[logs.argmax(1)]
    rest, to_query = points - origin[:, None], queries - origin  # (q, n, d) and (q, d)
    columns, equations, target = [np.ones_like(logs)], [_exp(logs)], [np.ones(len(queries))]
    for _ in range(points.shape[1]):
        squares = np.einsum("qnd,qnd->qn", rest, rest)
        off_axes = squares > np.minimum((4 * rounding) ** 2, squares.max(1, keepdims=True) / 4)
        relative = np.where(off_axes, logs, -np.inf)
        relative -= relative.max(1, keepdims=True)
        pivot = (relative + np.log(np.where(off_axes, squares, 1.0))).argmax(1)
        length = np.sqrt(squares[each, pivot])[:, None]
        axis = rest[each, pivot] / length
        along, query_along = np.einsum("qnd,qd->qn", rest, axis), (to_query * axis).sum(1)
        rest = (rest - along[..., None] * axis[:, None]) * off_axes[..., None]
        to_query = to_query - query_along[:, None] * axis
        columns.append(along * off_axes / length)
        equations.append(columns[-1] * _exp(relative - relative[each, pivot][:, None]))
        target.append(query_along / length[:, 0])
    weighted = np.stack(equations, 1)  # (q, d + 1, n)
    normal = np.stack(columns, 1) @ weighted.swapaxes(1, 2)
    return (np.linalg.solve(normal, np.stack(target, 1)[..., None]).swapaxes(1, 2) @ weighted)[:, 0]
