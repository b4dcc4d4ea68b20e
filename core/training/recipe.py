"""A recipe is everything that decides a training run's result."""

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..assets import CHECKPOINTS
from ..errors import InputError
from ..learners.network import MAX_CONTEXT
from ..models.architecture import Architecture
from ..settings import build, require, unknown, whole
from ..tasks import Task, task_from


@dataclass(frozen=True)
class Recipe:
    """The defaults are the setting of Olson (2026). docs/training.md explains each key."""

    task: Task
    model: Architecture
    n: int = 64
    steps: int = 20_000
    batch: int = 16
    seed: int = 0
    learning_rate: float = 3e-3
    warmup: float = 0.02  # share of the steps
    weight_decay: float = 0.01
    target: Literal["label", "signal"] = "label"  # y, or the noiseless f: same optimum
    loss: Literal["squared", "root"] = "squared"
    queries: int = 16  # per prompt, for layouts that are not causal
    lengths: tuple[int, ...] = ()  # shorter contexts to cycle through, at equal tokens a step
    pool: int | None = None  # train on this many fixed prompts, not on fresh ones
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    def __post_init__(self) -> None:
        whole(self.n, "The recipe's n", most=MAX_CONTEXT)
        for name in ("steps", "batch", "queries"):
            whole(getattr(self, name), f"The recipe's {name}")
        whole(self.seed, "The recipe's seed", least=0, most=2**63 - 1)
        require(self.pool is None or self.pool >= 1, "The recipe's pool must be at least 1.")
        require(self.learning_rate > 0, "The recipe's learning_rate must be above 0.")
        require(0 <= self.warmup < 1, "The recipe's warmup is a share of the steps, below 1.")
        require(self.weight_decay >= 0, "The recipe's weight_decay cannot be negative.")
        require(
            all(1 <= length <= self.n for length in self.lengths),
            f"Each of the recipe's lengths must be from 1 to n = {self.n}.",
        )
        require(
            self.model.d == self.task.d,
            f"The model has d = {self.model.d} but the task has d = {self.task.d}. "
            "Leave d out of [model].",
        )
        require(
            self.model.max_n is None or self.n <= self.model.max_n,
            f"For n = {self.n} the model needs positions = {2 * self.n + 1} or more.",
        )
        require(
            self.model.link == "identity" or self.task.binary,
            'The logistic link needs a task with binary labels. Use link = "identity".',
        )

    @property
    def trained_n(self) -> int:
        """The position of a query after all n rows is never trained, where there are positions."""
        return max(1, self.n - 1) if self.model.positions else self.n

    def to_settings(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return plain | {"task": self.task.to_settings(), "model": dataclasses.asdict(self.model)}


def recipe_from(settings: Mapping[str, Any]) -> Recipe:
    task = task_from(settings.get("task", "legendre"))
    model = settings.get("model", {})
    require(isinstance(model, Mapping), "Write the model's settings under a [model] heading.")
    architecture = build(Architecture, {"d": task.d, **model}, "[model]")
    return build(Recipe, {**settings, "task": task, "model": architecture}, "the recipe")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Correct it there.") from None


def read_recipe(source: str | Path, steps: int | None = None) -> Recipe:
    """The recipe of a shipped model, or the one in a TOML file."""
    shipped = {path.stem: path for path in sorted(CHECKPOINTS.glob("*.toml"))}
    path = shipped.get(str(source), Path(source))
    if not path.suffix and not path.is_file():
        raise InputError(f"{unknown('recipe', str(source), shipped)} Or give a TOML file.")
    return recipe_from(read_toml(path) | ({} if steps is None else {"steps": steps}))
