"""Means, ratios and log-log slopes, each with its standard error."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Estimate:
    """A value and its standard error. It unpacks as that pair."""

    value: float
    standard_error: float

    def __float__(self) -> float:
        return self.value

    def __iter__(self) -> Iterator[float]:
        return iter((self.value, self.standard_error))


def mean_and_error(values: ArrayLike) -> Estimate:
    """The mean of independent values. The standard error of a single value is NaN."""
    sample = np.asarray(values, dtype=float)
    error = sample.std(ddof=1) / math.sqrt(sample.size) if sample.size > 1 else math.nan
    return Estimate(float(sample.mean()), float(error))


def ratio_and_error(ours: ArrayLike, theirs: ArrayLike) -> Estimate:
    """The ratio of two means of paired values, with its standard error by the delta method."""
    top, bottom = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    ratio = float(top.mean() / bottom.mean())
    return Estimate(ratio, mean_and_error((top - ratio * bottom) / bottom.mean()).standard_error)


def log_log_slope(x: ArrayLike, y: ArrayLike, errors: ArrayLike = math.nan) -> Estimate:
    """The least-squares slope of log y on log x, over the points where both are positive.

    Its standard error follows from `errors`, those of independent y. With fewer than two
    distinct x the slope is NaN.
    """
    x, y, errors = np.broadcast_arrays(*(np.asarray(part, dtype=float) for part in (x, y, errors)))
    kept = (x > 0) & (y > 0)
    if len(np.unique(x[kept])) < 2:
        return Estimate(math.nan, math.nan)
    centred = np.log(x[kept]) - np.log(x[kept]).mean()
    weights = centred / (centred @ centred)
    error = np.linalg.norm(weights * errors[kept] / y[kept])
    return Estimate(float(weights @ np.log(y[kept])), float(error))
