"""Euclidean distances, and the lengths worth trying as a kernel's width."""

import math
from typing import Literal

import numpy as np

from ...inputs import Array
from .design import Centring
from .search import falling, size_of

Auto = Literal["auto"]


def distances(x_query: Array, x: Array) -> Array:
    """(q, n), from differences, so that offsets cancel; in any units without overflow."""
    if x.shape[1] == 1:
        return np.abs(x_query - x.T)

    from scipy.spatial.distance import cdist

    unit = 2.0 ** math.frexp(size_of(x))[1]  # dividing by a power of two is exact
    return cdist(x_query / unit, x / unit) * unit


def spread(x: Array) -> float:
    """The root mean squared distance from the mean; 1 if all rows are alike."""
    centred = Centring.of(x)(x)
    unit = size_of(centred)
    return unit * math.sqrt(np.square(centred / unit).sum() / len(x)) or 1.0


def log_lengths(x: Array, step: float) -> Array:
    """From far beyond the spread of x to well below the gaps between its points."""
    gaps = distances(x[:: math.ceil(len(x) / 256)], x)
    nearest = np.where(gaps > 0, gaps, np.inf).min(1)
    widest = 100 * spread(x)
    narrowest = np.clip(np.quantile(nearest.clip(max=widest), 0.1) / 5, 1e-9 * widest, None)
    return falling(math.log(widest), math.log(narrowest), step)
