"""What every prior over prompts provides."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..inputs import Array
from ..settings import format_spec, require

Move = Callable[[Array], Array] | None  # from the x that a task draws to other x


@dataclass(frozen=True)
class Prompt:
    """One data set: inputs x (n, d), labels y (n,) and their noiseless values f (n,)."""

    x: Array
    y: Array
    f: Array
    noise: float


@dataclass(frozen=True)
class Prompts:
    """A batch of data sets. `component` says which part of a mixture drew each."""

    x: Array  # (b, n, d)
    y: Array  # (b, n)
    f: Array  # (b, n)
    noise: Array  # (b,)
    component: NDArray[np.int64]  # (b,)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: int) -> Prompt:
        return Prompt(self.x[index], self.y[index], self.f[index], float(self.noise[index]))

    def take(self, rows: NDArray[Any]) -> "Prompts":
        return Prompts(*(getattr(self, field.name)[rows] for field in dataclasses.fields(self)))


class Task(ABC):
    """A frozen dataclass whose fields are its settings.

    One seed gives the same functions at every n and noise, and a longer prompt
    extends a shorter one, so a slider changes only what it names.
    """

    name: ClassVar[str]
    d: int
    gaussian_x: ClassVar[bool] = False  # x is standard normal; otherwise it lies in [−1, 1]
    # False for a user's prior: it cannot draw at a given x, nor extend a prompt by more rows.
    free_design: ClassVar[bool] = True

    @property
    def key(self) -> str:
        """Equal only for tasks that draw equal prompts. Caches use it."""
        return repr(self)

    @property
    def x_units(self) -> tuple[Array, Array]:
        """The centre and scale (d,) of each column: x = centre + scale·(a standard x)."""
        return np.zeros(self.d), np.ones(self.d)

    @property
    def x_range(self) -> tuple[float, float]:
        """Where nearly all of the first column lies, for the axes of plots."""
        centre, scale = (float(part[0]) for part in self.x_units)
        reach = scale * (3.0 if self.gaussian_x else 1.0)
        return centre - reach, centre + reach

    @property
    def max_n(self) -> int | None:
        """The most rows that it can draw."""
        return None

    @property
    def binary(self) -> bool:
        """Whether every label is 0 or 1."""
        return False

    @property
    def has_binary_part(self) -> bool:
        return any(part.binary for part in self.components)

    @property
    def label_centre(self) -> float:
        return 0.0

    @property
    def label_scale(self) -> float:
        """The rough size of its labels, around their centre."""
        return 1.0

    @property
    def df_ceiling(self) -> tuple[int, str] | None:
        """The dimension of its space of functions, if finite, and the symbol for it."""
        return None

    @property
    def components(self) -> "tuple[Task, ...]":
        """The parts of a mixture; any other task is its own only part."""
        return (self,)

    @property
    @abstractmethod
    def noise_range(self) -> tuple[float, float]:
        """The least and the greatest noise level that the task draws."""

    @property
    def known_noise(self) -> float | None:
        low, high = self.noise_range
        return low if low == high and not self.has_binary_part else None

    @abstractmethod
    def functions(self, rng: Generator, count: int, n: int) -> tuple[Array, Array]:
        """Inputs (count, n, d) and noiseless values (count, n)."""

    @abstractmethod
    def values_at(self, rng: Generator, x: Array) -> Array:
        """The noiseless values (count, n) of new functions, at given inputs (count, n, d)."""

    def draw(
        self, rng: Generator, count: int, n: int, noise: float | None = None, move: Move = None
    ) -> Prompts:
        """`count` prompts of n rows. `noise` replaces the task's own level.

        With `move`, the same functions are read at move(x).
        """
        for_functions, for_levels, for_errors = rng.spawn(3)
        seed: Any = move and copy.deepcopy(for_functions.bit_generator.seed_seq)
        x, f = self.functions(for_functions, count, n)
        if move:
            x = move(x)
            f = self.values_at(np.random.default_rng(seed), x)
        low, high = self.noise_range if noise is None else (noise, noise)
        if self.binary:
            levels = np.zeros(count)
        elif low == high:
            levels = np.full(count, float(low))
        else:
            levels = low * (high / low) ** for_levels.random(count)
        y = f + levels[:, None] * for_errors.standard_normal((n, count)).T
        return Prompts(x, y, f, levels, np.zeros(count, dtype=np.int64))

    def reference(self, noise: float | None = None) -> str | Callable[..., Any] | None:
        """The Bayes rule where it is known, else the best baseline, else None.

        It is a name such as `bayes:noise=0.1`, or a learner; `catalog.reference_of` makes it.
        `noise` is the level that the prompts were drawn at, if it replaced the task's.
        """
        return None

    def baselines(self) -> dict[str, str]:
        """Names of estimators to set beside a trained model, by the labels that plots show."""
        return {}

    def floor(self, prompts: Prompts) -> Array | None:
        """The Bayes rule's prediction of each label from those before it, if cheap to find."""
        return None

    def __str__(self) -> str:
        """The text that `task_from` reads back."""
        return format_spec(self.name, self)

    def to_recipe(self) -> dict[str, Any]:
        """Its `[task]` table in a recipe, which may name code."""
        return self.to_settings()

    def to_settings(self) -> dict[str, Any]:
        """Plain data that `task_from` reads back, for a checkpoint."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {"name": self.name} | {field.name: getattr(self, field.name) for field in fields}


class Variant(Task):
    """A task made from another, which it is like in whatever it does not override."""

    base: Task

    name = property(attrgetter("base.name"))
    d = property(attrgetter("base.d"))
    gaussian_x = property(attrgetter("base.gaussian_x"))
    binary = property(attrgetter("base.binary"))
    label_scale = property(attrgetter("base.label_scale"))
    df_ceiling = property(attrgetter("base.df_ceiling"))


def require_noise(*levels: float) -> None:
    require(min(levels) >= 0, f"The noise cannot be negative, but it is {min(levels)}.")


def next_label_means(features: Array, y: Array, noise: float) -> Array:
    """E[y_t | y_<t] for y = features·w + noise·ε with w ~ N(0, I).

    With LLᵀ the covariance of y, the surprise in y_t is L_tt·(L⁻¹y)_t.
    """
    covariance = features @ features.swapaxes(1, 2) + noise**2 * np.eye(y.shape[1])
    lower = np.linalg.cholesky(covariance)
    return y - np.diagonal(lower, axis1=1, axis2=2) * np.linalg.solve(lower, y[..., None])[..., 0]
