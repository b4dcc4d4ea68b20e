"""How much of a prediction comes from the rows near its query (after Nagler 2023)."""

from dataclasses import dataclass

import numpy as np

from ..inputs import Array

NEAR = 0.1


@dataclass(frozen=True)
class Locality:
    """The share of a row of |J| that lies on the query's nearest rows, averaged over queries."""

    fractions: Array  # of the context, nearest first: 0, 1/n, …, 1
    shares: Array  # of |J| on those rows; a plain average gives the fractions themselves
    near: float  # the share on the nearest tenth


def locality(x: Array, jacobian: Array) -> Locality:
    """Distance is Euclidean in standardised columns. Rows equally far share their weight."""
    n, spread = len(x), x.std(0)
    standard = (x - x.mean(0)) / np.where(spread > 0, spread, 1.0)
    fractions, curves = np.arange(n + 1) / n, []
    for query, weights in zip(standard, np.abs(jacobian), strict=True):
        if weights.any():
            distances = np.linalg.norm(standard - query, axis=1).round(9)
            _, ring, counts = np.unique(distances, return_inverse=True, return_counts=True)
            curves.append(np.repeat(np.bincount(ring, weights) / counts, counts) / weights.sum())
    shares = np.r_[0.0, np.mean(curves, 0).cumsum()] if curves else np.full(n + 1, np.nan)
    return Locality(fractions, shares, float(np.interp(NEAR, fractions, shares)))
