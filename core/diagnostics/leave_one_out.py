"""Leave-one-out by real refits, and the two formulas that approximate it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs import Array
from ..learners.base import Learner
from ..learners.tensors import chunks
from ..progress import track
from ..settings import require
from . import arguments, basic

BATCH_NUMBERS = 2**20  # entries of x in one batch of refits
INTERPOLATES = 1e-7  # a leverage this near 1 leaves 0/0


def leave_one_out(learner: Any, x: Any, y: Any) -> Array:
    """The prediction at each row from a real refit to the other n − 1, with the same settings."""
    return refits(*arguments.context(learner, x, y))


def refits(learner: Learner, x: Array, y: Array, rows: NDArray[np.intp] | None = None) -> Array:
    """The prediction at each of `rows` (default all) from the other n − 1 rows, in their order."""
    n = len(y)
    require(n > 1, "Leave-one-out needs at least 2 rows, but there is 1. Give more rows.")
    basic.require_in_sample(learner)
    learner.require_shape(n - 1, x.shape[1])
    rows = np.arange(n) if rows is None else rows
    places, parts = np.arange(n - 1), []
    for part in track(chunks(len(rows), max(1, BATCH_NUMBERS // x.size))):
        left_out = rows[part, None]  # (b, 1)
        kept = places + (places >= left_out)  # (b, n − 1)
        try:
            parts.append(basic.predict_batch(learner, x[kept], y[kept], x[left_out])[:, 0])
        except InputError as error:
            raise InputError(f"With one of the {n} rows left out: {error}") from None
    return np.concatenate(parts)


def shortcut(y: Array, fitted: Array, leverage: Array) -> Array:
    """The predictions whose residuals are (y − ŷ)/(1 − Jᵢᵢ); NaN at leverage 1.

    They equal the refits for least squares, Gaussian processes and kernels of fixed bandwidth.
    """
    room = 1 - leverage
    return y - (y - fitted) / np.where(np.abs(room) > INTERPOLATES, room, np.nan)


def mean_squared_error(y: Array, refitted: Array, shortcuts: Array, leverage: Array) -> float:
    """Of the refits, which are NaN at the rows that were skipped.

    A few rows give a noisy mean, but a precise ratio to the shortcut, which is known on all rows.
    """
    done, guides = np.isfinite(refitted), (y - shortcuts) ** 2
    if not done.any():
        return math.nan
    error = float(np.mean((y - refitted)[done] ** 2))
    if leverage.max() < 0.9 and guides[done].any():
        error *= float(guides.mean() / guides[done].mean())
    return error


def gcv(y: Array, fitted: Array, df: float) -> float:
    """(RSS/n)/(1 − df/n)² (Craven and Wahba 1979); NaN once df reaches n."""
    room = 1 - df / len(y)
    return float(np.mean((y - fitted) ** 2) / room**2) if room > INTERPOLATES else math.nan
