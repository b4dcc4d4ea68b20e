"""The linear tasks of Bai et al. (2023): x ~ N(0, I) and w ~ N(0, I/d)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..inputs import Array
from ..settings import require, whole
from .base import Task, require_noise

MAX_D = 1024


@dataclass(frozen=True)
class _GaussianDesign(Task):
    d: int = 5
    gaussian_x: ClassVar[bool] = True

    def __post_init__(self) -> None:
        whole(self.d, "The task's d", most=MAX_D)
        require_noise(*self.noise_range)

    @property
    def df_ceiling(self) -> tuple[int, str]:
        return self.d, "d"

    def weights(self, rng: np.random.Generator, count: int) -> Array:
        return rng.standard_normal((count, self.d)) / np.sqrt(self.d)

    def functions(self, rng: np.random.Generator, count: int, n: int) -> tuple[Array, Array]:
        weights = self.weights(rng, count)
        x = rng.standard_normal((n, count, self.d)).swapaxes(0, 1)
        return x, self.values(x, weights)

    def values_at(self, rng: np.random.Generator, x: Array) -> Array:
        return self.values(x, self.weights(rng, len(x)))

    def values(self, x: Array, weights: Array) -> Array:
        return np.einsum("bnd,bd->bn", x, weights)

    def baselines(self) -> dict[str, str]:
        return {
            "least squares": "ols:intercept=false",
            "averaging": "averaging",
            "3 nearest neighbours": "knn:k=3",
        }


@dataclass(frozen=True)
class _Regression(_GaussianDesign):
    noise: float = 0.1
    scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.scale > 0, f"The task's scale must be above 0, not {self.scale}.")

    @property
    def noise_range(self) -> tuple[float, float]:
        return self.noise, self.noise

    @property
    def label_scale(self) -> float:
        return self.scale

    def weights(self, rng: np.random.Generator, count: int) -> Array:
        return self.scale * super().weights(rng, count)

    def _ridge(self, noise: float) -> str:
        return f"bayes-linear:d={self.d},noise={noise},scale={self.scale}"


@dataclass(frozen=True)
class Linear(_Regression):
    """y = scale·w·x + noise·ε. Its Bayes rule is ridge."""

    name: ClassVar[str] = "linear"

    def features(self, x: Array) -> Array:
        return x

    def reference(self, noise: float | None = None) -> str:
        return self._ridge(self.noise if noise is None else noise)

    def baselines(self) -> dict[str, str]:
        ridge = {f"ridge for σ = {self.noise:g}": self.reference()} if self.noise else {}
        return super().baselines() | ridge


@dataclass(frozen=True)
class Sparse(_Regression):
    """A linear task in which only `active` coordinates of w differ from 0; E|w|² = scale²."""

    name: ClassVar[str] = "sparse"
    d: int = 10
    active: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        whole(self.active, "The task's active", most=self.d)

    def weights(self, rng: np.random.Generator, count: int) -> Array:
        chosen = rng.random((count, self.d)).argsort(1) < self.active
        return np.sqrt(self.d / self.active) * super().weights(rng, count) * chosen

    def reference(self, noise: float | None = None) -> str:
        """The lasso, with a penalty in proportion to the noise."""
        level = self.noise if noise is None else noise
        return f"lasso:penalty={round(0.3 * level + 0.001 * self.scale, 6)},intercept=false"

    def baselines(self) -> dict[str, str]:
        penalties = (self.scale * penalty for penalty in (0.001, 0.01, 0.03, 0.1))
        return (
            super().baselines()
            | {"ridge": self._ridge(self.noise)}
            | {f"lasso, λ = {p:g}": f"lasso:penalty={p},intercept=false" for p in penalties}
        )


@dataclass(frozen=True)
class Classification(_GaussianDesign):
    """y = 1 where w·x > 0, and 0 elsewhere."""

    name: ClassVar[str] = "classification"

    @property
    def binary(self) -> bool:
        return True

    @property
    def noise_range(self) -> tuple[float, float]:
        return 0.0, 0.0

    def values(self, x: Array, weights: Array) -> Array:
        return (super().values(x, weights) > 0).astype(np.float64)

    def reference(self, noise: float | None = None) -> str:
        """The classes are separable, so logistic regression needs a penalty."""
        return "logistic:penalty=0.01"

    def baselines(self) -> dict[str, str]:
        logistic = {f"logistic, λ = {p:g}": f"logistic:penalty={p}" for p in (0.001, 0.01, 0.1)}
        return super().baselines() | logistic
