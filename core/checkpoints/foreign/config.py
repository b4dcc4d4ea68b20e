"""What a run's config.yaml says about its model, its task and its curriculum."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from ...errors import InputError
from ...settings import checked, require
from ...tasks import Task
from ...tasks.linear import Classification, Linear, Sparse
from ...tasks.mixture import Mixture

MAX_ALIASES = 16  # each can double the size of what is read
MAX_NESTING = 32
MAX_TASKS = 64
CLASSIFICATION = "linear_classification"
_OPTIONS = {
    "linear_regression": {"scale", "normalize_w"},
    "noisy_linear_regression": {"scale", "normalize_w", "noise_std"},
    "sparse_linear_regression": {"scale", "normalize_w", "sparsity"},
    CLASSIFICATION: {"scale", "normalize_w"},
}


@dataclass(frozen=True)
class Config:
    """Settings by their dotted names, such as `model.n_head`. An absent one is None."""

    name: str
    tree: Any

    def find(self, path: str) -> Any:
        node = self.tree
        for key in path.split("."):
            node = node.get(key) if isinstance(node, dict) else None
        return node

    def get(self, path: str, kind: Any, default: Any = None) -> Any:
        value = self.find(path)
        require(
            not isinstance(value, dict | list), f"In {self.name}, {path} must be a single value."
        )
        if isinstance(value, str) and kind is float:  # YAML reads 1e-2 as text
            with suppress(ValueError):
                value = float(value)
        return default if value is None else checked(value, kind, f"{path} in {self.name}")


def read_config(content: bytes, name: str) -> Config:
    remedy = "Use the config.yaml that the trainer wrote in the run's folder."
    try:
        aliases = nesting = 0
        for event in yaml.parse(content):
            aliases += isinstance(event, yaml.AliasEvent)
            nesting += isinstance(event, yaml.CollectionStartEvent)
            nesting -= isinstance(event, yaml.CollectionEndEvent)
            require(
                aliases <= MAX_ALIASES and nesting <= MAX_NESTING,
                f"{name} has too many aliases or levels for plain YAML. {remedy}",
            )
        return Config(name, yaml.safe_load(content))
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError):
        raise InputError(f"{name} is damaged, or is not plain YAML. {remedy}") from None


@dataclass(frozen=True)
class Training:
    task: Task | None = None  # None unless it is exactly one of ours
    binary: bool = False
    trained_n: int | None = None
    notes: tuple[str, ...] = ()
    two_sided: bool = False  # whether the setting `binary` has a choice to make


def training_of(config: Config, d: int, step: int | None, binary: bool | None) -> Training:
    """`binary` picks a side of a run that mixes regression with classification."""
    parts = _parts(config)
    classes = [part for part in parts if part.get("name", str) == CLASSIFICATION]
    values = [part for part in parts if part.get("name", str) != CLASSIFICATION]
    binary = bool(classes and not values) if binary is None else binary
    chosen, notes = classes if binary else values, []
    require(
        chosen or not parts,
        f"{config.name} has no {'classification' if binary else 'regression'} task. "
        "Leave out the setting binary.",
    )
    if classes and values:
        notes.append(
            "The run mixes regression with classification. It is opened for "
            + ("0/1 labels; binary=false" if binary else "regression; binary=true")
            + " opens it for the other kind."
        )
    try:
        task = _task(config, chosen, d)
    except InputError as error:
        task = None
        notes.append(f"Its task is left unknown, with no Bayes rule. {error}")
    if config.find("training.num_training_examples") is not None:
        notes.append("It saw a finite set of examples, which it may have memorised.")
    points = config.get("training.curriculum.points.end", int, 0)
    notes += _unfinished_curriculum(config, d, step)
    trained_n = points - 1 if points > 1 else None
    return Training(task, binary, trained_n, tuple(notes), bool(classes) == bool(values))


def _parts(config: Config) -> list[Config]:
    listed = config.find("training.tasks")
    if listed is None and config.find("training.task") is not None:
        options = config.find("training.task_kwargs")
        listed = [{"name": config.find("training.task"), "kwargs": options}]
    require(
        listed is None or (isinstance(listed, list) and len(listed) <= MAX_TASKS),
        f"In {config.name}, training.tasks must be a list of at most {MAX_TASKS} tasks.",
    )
    return [Config(config.name, part) for part in listed or []]


def _task(config: Config, parts: list[Config], d: int) -> Task:
    require(parts, f"{config.name} names no task.")
    require(config.get("training.data", str, "gaussian") == "gaussian", "Its x is not Gaussian.")
    require(
        config.find("training.num_tasks") is None,
        "It drew its functions from a finite pool (num_tasks), so ridge is not optimal.",
    )
    tasks = tuple(_one_task(part, d) for part in parts)
    return tasks[0] if len(set(tasks)) == 1 else Mixture(tasks)


def _one_task(part: Config, d: int) -> Task:
    """Their w ~ N(0, I) gives labels of size √d, and our `scale` is that size."""
    name, options = part.get("name", str, ""), part.find("kwargs") or {}
    require(name in _OPTIONS, f"No task here matches {name[:60]!r}.")
    require(isinstance(options, dict), f"The options of {name} are not a table.")
    others = [
        str(key)[:60] for key, value in options.items() if value and key not in _OPTIONS[name]
    ]
    require(not others, f"No task here matches {name} with {', '.join(others[:5])} set.")
    if name == CLASSIFICATION:
        return Classification(d)
    sparse = name == "sparse_linear_regression"
    active = max(min(part.get("kwargs.sparsity", int, 3), d), 0) if sparse else d
    scale = abs(part.get("kwargs.scale", float, 1.0))
    if not part.get("kwargs.normalize_w", bool, False):
        scale *= math.sqrt(active)
    if active < d:
        return Sparse(d, noise=0.0, scale=scale, active=active)
    return Linear(d, part.get("kwargs.noise_std", float, 0.0), scale)


def _unfinished_curriculum(config: Config, d: int, step: int | None) -> list[str]:
    def setting(name: str, key: str) -> Any:
        return config.get(f"training.curriculum.{name}.{key}", int)

    def reached(name: str) -> Any:
        start, end, gain, interval = (setting(name, k) for k in ("start", "end", "inc", "interval"))
        known = interval and None not in (step, start, end, gain)
        return min(start + gain * (step // interval), end) if known else end

    notes = []
    if (dims := reached("dims")) is not None and dims < d:
        notes.append(f"Its curriculum had reached only {dims} of the {d} coordinates of x.")
    if (points := reached("points")) != setting("points", "end"):
        notes.append(f"Its curriculum had reached only contexts of n = {points - 1}.")
    return notes
