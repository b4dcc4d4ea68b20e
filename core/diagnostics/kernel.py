"""A learner's fit and smoother matrix on one prompt."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..inputs import Array
from ..learners.base import Learner
from . import basic

GRID_POINTS = 101


@dataclass(frozen=True)
class Kernel:
    jacobian: Array  # (n, n), in the prompt's order
    fitted: Array  # (n,)
    curve: Array  # the fit on the grid; empty where there is none

    @property
    def df(self) -> float:
        return float(np.trace(self.jacobian))


def grid(reach: float) -> Array:
    return np.linspace(-reach, reach, GRID_POINTS)


def kernel(learner: Learner, x: Array, y: Array, at: Array | None = None) -> Kernel:
    """`at` is a grid on which to draw the fit, for one-dimensional x."""
    fit = basic.predict(learner, x, y, x if at is None else np.vstack([x, at[:, None]]))
    return Kernel(basic.jacobian(learner, x, y), fit[: len(y)], fit[len(y) :])


def slice_at(learner: Learner, x: Array, y: Array, query: float) -> Array:
    """The row of J for one query, (n,)."""
    row: Array = basic.jacobian(learner, x, y, np.array([[query]]))[0]
    return row


def distance(jacobian: Array, reference: Array) -> float:
    """‖J − S‖/‖S‖ in the Frobenius norm; NaN if S is 0."""
    size = np.linalg.norm(reference)
    return float(np.linalg.norm(jacobian - reference) / size) if size else np.nan


def entries(matrices: dict[str, Array]) -> pd.DataFrame:
    """Every entry of J, a column per learner, indexed as in the prompt."""
    query, label = np.indices(next(iter(matrices.values())).shape).reshape(2, -1)
    return pd.DataFrame(
        {"query": query, "label": label} | {k: v.ravel() for k, v in matrices.items()}
    )
