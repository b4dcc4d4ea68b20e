"""A recipe is everything that decides a training run's result."""

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..assets import CHECKPOINTS
from ..checkpoints.native import architecture_from
from ..errors import InputError
from ..learners.cells import MAX_ROWS
from ..learners.network import MAX_CONTEXT
from ..models.architecture import Architecture
from ..models.cells.network import MAX_COLUMNS, CellArchitecture
from ..settings import build, require, unknown, whole
from ..tasks import TASKS, Task, trusted_task
from ..tasks.bank import Sampled

MAX_SNAPSHOTS = 50


@dataclass(frozen=True)
class Recipe:
    """The defaults are the setting of Olson (2026). docs/training.md explains each key."""

    task: Task
    model: Architecture | CellArchitecture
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
    snapshots: int = 0  # earlier weights to keep, at log-spaced steps

    def __post_init__(self) -> None:
        whole(self.n, "The recipe's n", most=MAX_CONTEXT)
        for name in ("steps", "batch", "queries"):
            whole(getattr(self, name), f"The recipe's {name}")
        whole(self.seed, "The recipe's seed", least=0, most=2**63 - 1)
        whole(self.snapshots, "The recipe's snapshots", least=0, most=MAX_SNAPSHOTS)
        require(self.pool is None or self.pool >= 1, "The recipe's pool must be at least 1.")
        require(self.learning_rate > 0, "The recipe's learning_rate must be above 0.")
        require(0 <= self.warmup < 1, "The recipe's warmup is a share of the steps, below 1.")
        require(self.weight_decay >= 0, "The recipe's weight_decay cannot be negative.")
        require(
            all(1 <= length <= self.n for length in self.lengths),
            f"Each of the recipe's lengths must be from 1 to n = {self.n}.",
        )
        require(
            isinstance(self.task, Sampled) or self.task.name in TASKS,
            f"A checkpoint cannot store the task {self.task.name}. Write it as a function "
            "(rng, n) that returns x and f, and name that function in the recipe.",
        )
        if isinstance(self.model, CellArchitecture):
            whole(self.n, "For the cells layout, the recipe's n", least=2, most=MAX_ROWS)
            for name in ("pool", "lengths"):
                require(
                    not getattr(self, name),
                    f"The cells layout draws fresh prompts of every length. Remove {name}.",
                )
            require(
                self.task.d <= MAX_COLUMNS,
                f"The cells layout takes at most {MAX_COLUMNS} columns, but the task has "
                f"{self.task.d}. Choose another layout.",
            )
            return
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
        positions = isinstance(self.model, Architecture) and self.model.positions
        return max(1, self.n - 1) if positions else self.n

    @property
    def measured_n(self) -> int:
        """The length at which df is measured. For the cells layout, exact J is slow past this."""
        return min(self.n, 64) if isinstance(self.model, CellArchitecture) else self.n

    def to_settings(self) -> dict[str, Any]:
        """Plain data for a checkpoint. A user's prior is described, without its path."""
        plain = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if not self.snapshots:  # so that sweeps keep the digests that they were stored under
            del plain["snapshots"]
        if isinstance(self.task, Sampled):
            profile = self.task.profile
            task = {"name": profile.label, "noise": profile.noise, "checksum": profile.checksum}
        else:
            task = self.task.to_settings()
        model = {k: v for k, v in dataclasses.asdict(self.model).items() if k != "prepares" or v}
        return plain | {"task": task, "model": model}


def recipe_from(settings: Mapping[str, Any], folder: Path | None = None) -> Recipe:
    """A task such as `priors.py::waves` runs that file, which is looked for in `folder`."""
    task = trusted_task(settings.get("task", "legendre"), folder)
    model = settings.get("model", {})
    require(isinstance(model, Mapping), "Write the model's settings under a [model] heading.")
    columns = {} if model.get("layout") == "cells" else {"d": task.d}
    architecture = architecture_from({**columns, **model}, "[model]")
    return build(Recipe, {**settings, "task": task, "model": architecture}, "the recipe")


def recipe_path(source: str | Path, folder: Path = Path(), kind: str = "recipe") -> Path:
    """The file of a shipped model's recipe, or else a path from `folder`."""
    shipped = {path.stem: path for path in sorted(CHECKPOINTS.glob("*.toml"))}
    path = shipped.get(str(source), folder / source)
    if not path.suffix and not path.is_file():
        raise InputError(f"{unknown(kind, str(source), shipped)} Or give a TOML file.")
    return path


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Correct it there.") from None


def read_recipe(source: str | Path, steps: int | None = None) -> Recipe:
    """The recipe of a shipped model, or the one in a TOML file."""
    path = recipe_path(source)
    return recipe_from(read_toml(path) | ({} if steps is None else {"steps": steps}), path.parent)
