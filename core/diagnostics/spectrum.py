"""The patterns that J keeps, and how much it shrinks each (Buja, Hastie and Tibshirani 1989)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs import Array

LEADING = 4


@dataclass(frozen=True)
class Spectrum:
    """An asymmetric J can have negative or complex eigenvalues; singular values are always real."""

    eigenvalues: NDArray[np.complex128]  # (n,), largest modulus first
    singular_values: Array  # (n,); one above 1 amplifies noise
    eigenvectors: Array  # (n, k), leading; a complex pair gives its real and imaginary parts
    asymmetry: float  # ‖J − Jᵀ‖/‖J‖, from 0 to 2


def spectrum(jacobian: Array) -> Spectrum:
    asymmetry = float(np.linalg.norm(jacobian - jacobian.T) / (np.linalg.norm(jacobian) or 1.0))
    # The general solver turns rounding in repeated eigenvalues into complex pairs.
    values, vectors = (np.linalg.eigh if asymmetry < 1e-9 else np.linalg.eig)(jacobian)
    order = np.argsort(-np.abs(values), kind="stable")
    values, vectors = values[order].astype(np.complex128), vectors[:, order[:LEADING]]
    leading = np.where(values[:LEADING].imag < 0, vectors.imag, vectors.real)
    largest = np.take_along_axis(leading, np.abs(leading).argmax(0)[None], 0)
    leading = leading * np.sign(largest) / np.linalg.norm(leading, axis=0)
    singular = np.linalg.svd(jacobian, compute_uv=False).astype(np.float64)
    return Spectrum(values, singular, leading, asymmetry)
