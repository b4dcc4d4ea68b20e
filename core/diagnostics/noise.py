"""An estimate of σ that needs no learner, so that one value can serve every learner's SURE.

It assumes one noise level throughout. It depends on neither the rows' order nor the units of x.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ..encoding import Encoding
from ..errors import InputError
from ..formatting import counted
from ..inputs import Array, as_context
from ..learners.encoded import indicators

CELL_ROWS, CELLS = 256, 8  # with several columns, a long table is judged on a few compact parts
MOST_LEVELS = 64  # in all; with more, a surface in their indicators would take minutes
EVIDENCE_FOR_CURVATURE = 6.0  # the fall in deviance at which a curved surface replaces a plane


def estimate_noise(x: Any, y: Any) -> float:
    """The noise's standard deviation, from the data alone.

    Where at least half the rows repeat an x, it is the spread among the repeats. Otherwise one
    column is judged by differences between neighbours, and several by restricted likelihood.
    """
    x, y = as_context(x, y)
    spread = np.ptp(y)
    if spread == 0 and len(y) > 1:
        return 0.0
    x = x[:, np.ptp(x, axis=0) > 0]
    order = np.lexsort((y, *x.T[::-1]))
    x, y = x[order], (y[order] - y.min()) / (spread or 1.0)
    starts = np.flatnonzero(np.r_[True, (x[1:] != x[:-1]).any(1)])
    counts = np.diff(np.r_[starts, len(y)])
    means = np.add.reduceat(y, starts) / counts
    squares, df = np.sum((y - np.repeat(means, counts)) ** 2), len(y) - len(means)
    if df < len(means) and x.shape[1] == 1:
        misses = _pseudo_residuals(x[starts, 0], means, counts)
        squares, df = squares + misses @ misses, df + len(misses)
    elif df < len(means) and x.shape[1] > 1:
        parts = [_about_a_surface(*cell) for cell in _cells(x, y, CELLS)]
        squares, df = np.sum(parts, 0)
    if df < 1:
        raise InputError(
            f"The noise cannot be estimated from {counted(len(y), 'row')}, since a plane "
            "fits that many exactly. Give its level as noise, or use more rows."
        )
    return float(spread * np.sqrt(squares / df))


def noise_of_coded(x: Array, y: Array, encoding: Encoding | None) -> float:
    """The codes of a category are no distances, so each level gets a 0/1 column."""
    if encoding and 0 < sum(map(len, filter(None, encoding.levels))) <= MOST_LEVELS:
        x = indicators(torch.tensor(x), encoding).numpy()
    return estimate_noise(x, y)


def _pseudo_residuals(x: Array, means: Array, counts: Array) -> Array:
    """Each mean less the line through its two neighbours, scaled to variance σ².

    Gasser, Sroka and Jennen-Steinmetz (1986), with the labels at a tied x averaged first.
    """
    left = (x[2:] - x[1:-1]) / (x[2:] - x[:-2])
    misses = means[1:-1] - left * means[:-2] - (1 - left) * means[2:]
    return misses / np.sqrt(1 / counts[1:-1] + left**2 / counts[:-2] + (1 - left) ** 2 / counts[2:])


def _cells(x: Array, y: Array, wanted: int, depth: int = 0) -> Iterator[tuple[Array, Array]]:
    """Halve the rows at the median of each column in turn, and keep `wanted` of the cells."""
    if len(y) <= max(CELL_ROWS, 4 * x.shape[1]):
        yield x, y
        return
    halves = np.array_split(np.argsort(x[:, depth % x.shape[1]], kind="stable"), 2)
    for rows in halves if wanted > 1 else [halves[depth % 2]]:
        yield from _cells(x[rows], y[rows], wanted // 2, depth + 1)


def _about_a_surface(x: Array, y: Array) -> tuple[float, int]:
    """df·σ̂² and df, for y = a plane + a Gaussian process + noise, by restricted likelihood."""
    x = x[:, np.ptp(x, axis=0) > 0]
    x = (x - x.min(0)) / np.ptp(x, axis=0)
    x = (x - x.mean(0)) / x.std(0)
    basis, singular, _ = np.linalg.svd(np.c_[np.ones(len(y)), x])
    contrasts = basis[:, np.sum(singular > 1e-9 * singular[0]) :]  # orthogonal to every plane
    residuals, df = contrasts.T @ y, contrasts.shape[1]
    squares = float(residuals @ residuals)
    if df < 10 or squares == 0 or not x.size:
        return squares, df
    least = df * np.log(squares) - EVIDENCE_FOR_CURVATURE
    signal_to_noise = np.logspace(-2, 8, 81)[:, None]
    for kernel in _kernels(x):
        values, vectors = np.linalg.eigh(contrasts.T @ kernel @ contrasts)
        variances = 1 + signal_to_noise * values.clip(0)
        whitened = np.sum((residuals @ vectors) ** 2 / variances, 1)
        deviances = df * np.log(whitened) + np.log(variances).sum(1)
        # A process that outweighs the noise in every direction cannot be told from it.
        deviances[np.sum(1 / variances, 1) < 0.1 * df] = np.inf
        if deviances.min() < least:
            least, squares = deviances.min(), float(whitened[deviances.argmin()])
    return squares, df


def _kernels(x: Array) -> Iterator[Array]:
    """Gaussian kernels in all the columns jointly, and in each alone, at several widths."""
    for width in (0.35, 0.7, 1.4, 2.8):
        total, additive = np.zeros((2, len(x), len(x)))
        for column in x.T:
            exponent = -0.5 * ((column[:, None] - column) / width) ** 2
            total += exponent
            additive += np.exp(exponent)
        joint = np.exp(total / x.shape[1])
        yield from (joint, additive / x.shape[1], (joint + additive / x.shape[1]) / 2)
