"""Random polynomials on [−1, 1] (Olson 2026)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..inputs import Array
from ..settings import format_spec, require
from .base import Prompts, Task, next_label_means, require_noise


def legendre_features(x: Array, terms: int) -> Array:
    """The first Legendre polynomials, scaled so that E[φφᵀ] = I/terms for uniform x."""
    scale = np.sqrt((2 * np.arange(terms) + 1) / terms)
    return np.asarray(np.polynomial.legendre.legvander(x, terms - 1) * scale, dtype=np.float64)


@dataclass(frozen=True)
class _Polynomials(Task):
    terms: int = 5
    d: ClassVar[int] = 1  # type: ignore[misc]

    def __post_init__(self) -> None:
        require(1 <= self.terms <= 64, f"terms must be from 1 to 64, not {self.terms}.")
        require_noise(*self.noise_range)

    @property
    def df_ceiling(self) -> tuple[int, str]:
        return self.terms, "P"

    def weights(self, rng: np.random.Generator, count: int) -> Array:
        return rng.standard_normal((count, self.terms))

    def features(self, x: Array) -> Array:
        return legendre_features(x[..., 0], self.terms)

    def functions(self, rng: np.random.Generator, count: int, n: int) -> tuple[Array, Array]:
        weights = self.weights(rng, count)
        x = rng.uniform(-1, 1, (n, count)).T[..., None]
        return x, self.values(x, weights)

    def values_at(self, rng: np.random.Generator, x: Array) -> Array:
        return self.values(x, self.weights(rng, len(x)))

    def values(self, x: Array, weights: Array) -> Array:
        return np.einsum("bnp,bp->bn", self.features(x), weights)


@dataclass(frozen=True)
class Legendre(_Polynomials):
    """f = φ(x)·w with w ~ N(0, I), x uniform, and Gaussian noise of one level."""

    name: ClassVar[str] = "legendre"
    noise: float = 0.1

    @property
    def noise_range(self) -> tuple[float, float]:
        return self.noise, self.noise

    def reference(self, noise: float | None = None) -> str:
        return f"bayes:noise={self.noise if noise is None else noise},terms={self.terms}"

    def floor(self, prompts: Prompts) -> Array | None:
        if self.noise < 1e-4:  # the covariance is singular to rounding
            return None
        return next_label_means(self.features(prompts.x), prompts.y, self.noise)


@dataclass(frozen=True)
class LegendreUnknownNoise(_Polynomials):
    """The same functions, with each prompt's noise level log-uniform between two limits."""

    name: ClassVar[str] = "legendre-unknown-noise"
    noise_low: float = 0.03
    noise_high: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.noise_low <= self.noise_high, "Keep 0 < noise_low ≤ noise_high.")

    @property
    def noise_range(self) -> tuple[float, float]:
        return self.noise_low, self.noise_high

    def reference(self, noise: float | None = None) -> str:
        return format_spec("bayes-mixture", self)
