"""A task with one thing changed, whose reference is still the rule of the unchanged task."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ..inputs import Array
from ..settings import require
from .base import Move, Prompts, Task, Variant

# What may vary, in the words of an axis.
VARIED = {
    "n": "context length n",
    "noise": "noise σ",
    "signal": "factor on f",
    "x_scale": "factor on x",
    "x_shift": "shift of x",
    "condition": "condition number",
    "outliers": "share of outliers",
}
UNCHANGED = {"signal": 1.0, "x_scale": 1.0, "x_shift": 0.0, "condition": 1.0, "outliers": 0.0}
MOVES_X = ("x_scale", "x_shift", "condition")
OUTLIER_SIZES = 5.0  # how far an outlier lies from its label, in typical sizes of f
LARGEST = 1e6

_LIMITS = {"n": (1, LARGEST), "x_shift": (-LARGEST, LARGEST), "condition": (1, LARGEST)}
_LIMITS |= {"x_scale": (1 / LARGEST, LARGEST), "outliers": (0, 1), "noise": (0, 1e100)}


def obstacle(task: Task, vary: str) -> str:
    """Why this cannot be varied on this task; empty if it can."""
    if task.has_binary_part and not task.binary:
        return "Errors on binary and on real labels do not add up. Choose one part of the mixture."
    if task.binary and vary in ("noise", "signal", "outliers"):
        return f"Labels of 0 and 1 have no {vary} to vary. Vary n, or choose another task."
    if vary in MOVES_X and not task.free_design:
        return (
            f"Varying {vary} needs f at new x, but the prior {task} draws its own x with each "
            "function. Vary n, noise, signal or outliers, or subclass smootherlab.tasks.Task."
        )
    if vary == "condition" and task.d == 1:
        return "One column of x has no condition number. Choose a task such as linear:d=5."
    return ""


@dataclass(frozen=True)
class Stressed(Variant):
    """One seed gives the same functions, standard x and errors at every value."""

    base: Task
    vary: str
    value: float
    noise: float | None = None  # in place of the base's own, unless it is what varies
    reference_noise: float | None = None  # what the reference is told

    def __post_init__(self) -> None:
        require(not (why := obstacle(self.base, self.vary)), why)
        low, high = _LIMITS.get(self.vary, (0, LARGEST))
        require(
            low <= self.value <= high,
            f"A value of {self.vary} must be from {low:g} to {high:g}, not {self.value:g}.",
        )

    def __str__(self) -> str:
        return f"{self.base} with {self.vary} = {self.value:g}"

    @property
    def key(self) -> str:
        return repr((self.base.key, self.vary, self.value, self.noise, self.reference_noise))

    @property
    def x_units(self) -> tuple[Array, Array]:
        centre, scale = self.base.x_units
        if self.vary == "x_shift":  # in every column, in units of that column's scale
            return centre + self.value * scale, scale
        if self.vary == "condition":  # variances in geometric steps, with their sum unchanged
            variances = np.geomspace(1, 1 / self.value, self.d)
            return centre, scale * np.sqrt(variances / variances.mean())
        return centre, scale * (self.value if self.vary == "x_scale" else 1)

    @property
    def noise_range(self) -> tuple[float, float]:
        return self.base.noise_range if self._level is None else (self._level, self._level)

    @property
    def _level(self) -> float | None:
        return self.value if self.vary == "noise" else self.noise

    def functions(self, rng: Generator, count: int, n: int) -> tuple[Array, Array]:
        prompts = self.draw(rng, count, n)
        return prompts.x, prompts.f

    def values_at(self, rng: Generator, x: Array) -> Array:
        return self.base.values_at(rng, x) * (self.value if self.vary == "signal" else 1)

    def draw(
        self, rng: Generator, count: int, n: int, noise: float | None = None, move: Move = None
    ) -> Prompts:
        level = self._level if noise is None else noise
        moved = {"move": self._moved} if self.vary in MOVES_X else {}  # a user's draw may lack it
        drawn = self.base.draw(rng, count, n, level, **moved)
        f = drawn.f * (self.value if self.vary == "signal" else 1)
        y = f + (drawn.y - drawn.f) + self._outliers(rng.spawn(1)[0], (n, count)).T
        return replace(drawn, y=y, f=f)

    def errors(self, rng: Generator, levels: Array, n: int, draws: int) -> Array:
        """New Gaussian noise and outliers (b, draws, n), for prompts of these levels (b,)."""
        for_noise, for_outliers = rng.spawn(2)
        shape = n, len(levels), draws
        noise = levels[:, None] * for_noise.standard_normal(shape)
        return np.moveaxis(noise + self._outliers(for_outliers, shape), 0, -1)

    def reference(self, noise: float | None = None) -> Any:
        return self.base.reference(self.reference_noise)

    def _moved(self, x: Array) -> Array:
        (centre, scale), (new_centre, new_scale) = self.base.x_units, self.x_units
        return new_centre + (x - centre) * new_scale / scale

    def _outliers(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        """Up or down with equal chance. A larger share keeps those of a smaller one."""
        signed = rng.uniform(-1, 1, shape)
        moved = np.abs(signed) < (self.value if self.vary == "outliers" else 0)
        return OUTLIER_SIZES * self.base.label_scale * np.sign(signed) * moved
