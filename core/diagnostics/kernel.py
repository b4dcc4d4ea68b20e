"""What a smoother matrix shows: its gap from another, its spectrum and its locality."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs import Array

NEGLIGIBLE = 1e-9  # a J of smaller norm is 0, up to rounding
POOR = 0.35  # above this share unexplained, a family's name misleads more than it tells
LOOSE = 0.15  # above this one, the name needs a warning
ONLY_A_LIKENESS = "with so much left, that is only a likeness, and not what the learner computes"
GRID_POINTS = 101
LEADING = 4  # eigenvectors kept
NEAR = 0.1  # the share of the rows that counts as near a query


def unexplained(jacobian: Array, other: Array) -> float:
    """The share of a learner's J that another matrix S leaves unexplained, ‖J − S‖²/‖J‖².

    Every gap between two Jacobians is measured so. It is NaN if J is 0 to rounding.
    """
    size = float(np.vdot(jacobian, jacobian))
    return float(np.square(jacobian - other).sum()) / size if size > NEGLIGIBLE**2 else np.nan


def asymmetry(jacobian: Array) -> float:
    """‖J − J′‖/‖J‖, from 0 to 2."""
    size = max(float(np.linalg.norm(jacobian)), NEGLIGIBLE)
    return float(np.linalg.norm(jacobian - jacobian.T)) / size


@dataclass(frozen=True)
class Spectrum:
    """The patterns that J keeps, and how much it shrinks each (Buja et al. 1989)."""

    eigenvalues: NDArray[np.complex128]  # (n,), largest modulus first; J may be asymmetric
    singular_values: Array  # (n,); one above 1 amplifies noise
    eigenvectors: Array  # (n, k), leading; a complex pair gives its real and imaginary parts
    asymmetry: float


def spectrum(jacobian: Array) -> Spectrum:
    skew = asymmetry(jacobian)
    # The general solver turns rounding in repeated eigenvalues into complex pairs.
    values, vectors = (np.linalg.eigh if skew < 1e-9 else np.linalg.eig)(jacobian)
    order = np.argsort(-np.abs(values), kind="stable")
    values, vectors = values[order].astype(np.complex128), vectors[:, order[:LEADING]]
    leading = np.where(values[:LEADING].imag < 0, vectors.imag, vectors.real)
    largest = np.take_along_axis(leading, np.abs(leading).argmax(0)[None], 0)
    leading = leading * np.sign(largest) / np.linalg.norm(leading, axis=0)
    singular = np.linalg.svd(jacobian, compute_uv=False).astype(np.float64)
    return Spectrum(values, singular, leading, skew)


@dataclass(frozen=True)
class Locality:
    """The share of a row of |J| on the query's nearest rows, on average (after Nagler 2023)."""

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
