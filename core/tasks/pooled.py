"""A task whose functions come from a fixed pool (Raventós et al. 2023)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from ..inputs import Array
from ..settings import whole
from .base import Prompts, Variant
from .legendre import Legendre
from .linear import Linear

MAX_FUNCTIONS = 2**16
FLOOR_FUNCTIONS = 64  # in a larger pool, the floor would cost more than the step of training
_STREAM = [0, 3, 0, 1]  # none that prompts are drawn from


@dataclass(frozen=True)
class Pooled(Variant):
    """`functions = M`: f is one of M draws from `base`, and x and the noise are always fresh.

    A pool is the same for every seed, and a larger pool extends a smaller one.
    """

    base: Legendre | Linear
    size: int

    def __post_init__(self) -> None:
        whole(self.size, "functions", most=MAX_FUNCTIONS)

    def __str__(self) -> str:
        return f"{self.base}{',' if ':' in str(self.base) else ':'}functions={self.size}"

    @property
    def noise_range(self) -> tuple[float, float]:
        return self.base.noise_range

    @cached_property
    def pool(self) -> Array:
        """The coefficients (M, p) of its functions."""
        return self.base.weights(np.random.default_rng(_STREAM), self.size)

    def functions(self, rng: np.random.Generator, count: int, n: int) -> tuple[Array, Array]:
        chosen = self.pool[rng.integers(self.size, size=count)]
        x = self.base.functions(rng, count, n)[0]
        return x, self.base.values(x, chosen)

    def values_at(self, rng: np.random.Generator, x: Array) -> Array:
        return self.base.values(x, self.pool[rng.integers(self.size, size=len(x))])

    def reference(self, noise: float | None = None) -> str:
        base, level = self.base, self.base.noise if noise is None else noise
        if isinstance(base, Legendre):
            return f"bayes-pool:terms={base.terms},noise={level},functions={self.size}"
        scale = "" if base.scale == 1 else f",scale={base.scale}"
        return f"bayes-pool:d={base.d},noise={level}{scale},functions={self.size}"

    def baselines(self) -> dict[str, str]:
        return self.base.baselines() | {"the pool's rule": self.reference()}

    def floor(self, prompts: Prompts) -> Array | None:
        if self.size > FLOOR_FUNCTIONS or self.base.noise == 0:
            return None
        values = self.base.features(prompts.x) @ self.pool.T  # (b, n, M)
        squares = (prompts.y[..., None] - values) ** 2
        posterior = softmax((squares - squares.cumsum(1)) / (2 * self.base.noise**2), axis=-1)
        return np.sum(posterior * values, -1)

    def to_settings(self) -> dict[str, Any]:
        return self.base.to_settings() | {"functions": self.size}
