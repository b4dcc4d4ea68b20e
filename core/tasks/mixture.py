"""Each prompt comes from one of several tasks, chosen with equal probability."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from ..inputs import Array
from ..settings import require
from .base import Move, Prompts, Task
from .linear import Linear


@dataclass(frozen=True)
class Mixture(Task):
    name: ClassVar[str] = "mixture"
    parts: tuple[Task, ...]

    def __post_init__(self) -> None:
        require(len(self.parts) >= 2, "A mixture needs at least two parts. List them as `parts`.")
        require(
            len({(part.d, part.gaussian_x) for part in self.parts}) == 1,
            "The parts of a mixture must share one kind of x and one d. Give each the same d.",
        )

    def __str__(self) -> str:
        return "+".join(map(str, self.parts))

    @property
    def d(self) -> int:  # type: ignore[override]
        return self.parts[0].d

    @property
    def gaussian_x(self) -> bool:  # type: ignore[override]
        return self.parts[0].gaussian_x

    @property
    def binary(self) -> bool:
        return all(part.binary for part in self.parts)

    @property
    def label_scale(self) -> float:
        return self.parts[0].label_scale

    @property
    def df_ceiling(self) -> tuple[int, str] | None:
        ceilings = {part.df_ceiling for part in self.parts}
        return ceilings.pop() if len(ceilings) == 1 else None

    @property
    def components(self) -> tuple[Task, ...]:
        return self.parts

    @property
    def noise_range(self) -> tuple[float, float]:
        levels = [level for part in self.parts if not part.binary for level in part.noise_range]
        return min(levels, default=0.0), max(levels, default=0.0)

    def functions(self, rng: Generator, count: int, n: int) -> tuple[Array, Array]:
        prompts = self.draw(rng, count, n)
        return prompts.x, prompts.f

    def values_at(self, rng: Generator, x: Array) -> Array:
        every = np.stack([part.values_at(rng, x) for part in self.parts])
        return every[rng.integers(len(self.parts), size=len(x)), np.arange(len(x))]

    def draw(
        self, rng: Generator, count: int, n: int, noise: float | None = None, move: Move = None
    ) -> Prompts:
        component = rng.integers(len(self.parts), size=count)
        x, y, f = np.empty((count, n, self.d)), np.empty((count, n)), np.empty((count, n))
        levels = np.empty(count)
        for index, stream in enumerate(rng.spawn(len(self.parts))):
            rows = component == index
            drawn = self.parts[index].draw(stream, int(rows.sum()), n, noise, move)
            x[rows], y[rows], f[rows], levels[rows] = drawn.x, drawn.y, drawn.f, drawn.noise
        return Prompts(x, y, f, levels, component)

    def reference(self, noise: float | None = None) -> str | None:
        """Known in closed form when the parts differ in their noise alone."""
        linear = [part for part in self.parts if isinstance(part, Linear)]
        if len(linear) < len(self.parts) or len({part.scale for part in linear}) > 1:
            return None
        levels = "/".join(str(part.noise) for part in linear)
        return f"bayes-linear:d={self.d},noise={levels},scale={linear[0].scale}"

    def baselines(self) -> dict[str, str]:
        return {name: rule for part in self.parts for name, rule in part.baselines().items()}

    def to_settings(self) -> dict[str, Any]:
        return {"name": self.name, "parts": [part.to_settings() for part in self.parts]}
