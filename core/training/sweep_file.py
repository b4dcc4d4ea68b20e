"""A sweep file: a recipe, and a [grid] of the settings to vary."""

import copy
import dataclasses
import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..models.architecture import Architecture
from ..settings import require, unknown
from ..tasks import TASKS, trusted_task
from .recipe import Recipe, read_toml, recipe_from, recipe_path
from .sweep_job import Scoring, scoring_from

MAX_JOBS = 10_000


@dataclass(frozen=True)
class GridPoint:
    """One point of the grid. It has a recipe, or else the reason why it makes none."""

    point: dict[str, Any]
    recipe: Recipe | None
    error: str = ""
    scoring: Scoring = dataclasses.field(default_factory=Scoring)

    @property
    def name(self) -> str:
        words = "_".join(f"{key}-{as_cell(value)}" for key, value in self.point.items())
        return re.sub(r"[^A-Za-z0-9_.+-]+", "-", words)

    @property
    def digest(self) -> str:
        """The same for the same recipe, whichever grid it stands in."""
        assert self.recipe is not None
        return _digest(self.recipe.to_settings())

    @property
    def scoring_digest(self) -> str:
        """Of what is scored. A job whose stored scores have another is scored again."""
        assert self.recipe is not None
        if self.scoring == Scoring() and not self.recipe.snapshots:
            return ""
        task = self.scoring.task
        return _digest([task and task.to_settings(), self.scoring.df_prompts])

    @property
    def settings(self) -> dict[str, Any]:
        """Plain data from which another process makes the recipe, and scores it."""
        assert self.recipe is not None
        second = {"task": self.scoring.task.to_recipe()} if self.scoring.task else {}
        score = {"df_prompts": self.scoring.df_prompts} | second
        return self.recipe.to_settings() | {"task": self.recipe.task.to_recipe(), "score": score}


def _digest(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:10]


def as_cell(value: Any) -> Any:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else value


def read_sweep(path: Path) -> list[GridPoint]:
    settings = read_toml(path)
    grid = settings.pop("grid", None)
    require(
        isinstance(grid, dict) and grid,
        f"{path} has no grid. Add a [grid] heading, and under it lines such as seed = [0, 1, 2].",
    )
    if "base" in settings:
        settings = _merged(_base(str(settings.pop("base")), path.parent), settings)
    axes = dict(_flattened(grid))
    for key, values in axes.items():
        require(
            isinstance(values, list) and values,
            f"The grid's {key} must be a list of values, such as {key} = [1, 2].",
        )
        require(
            all(values.count(value) == 1 for value in values[:MAX_JOBS]),
            f"The grid's {key} lists a value twice. List each once.",
        )
    count = math.prod(map(len, axes.values()))
    require(count <= MAX_JOBS, f"The grid has {count:,} jobs; the limit is {MAX_JOBS:,}. Split it.")
    users_prior = "::" in str([settings.get("task"), axes.get("task"), axes.get("task.name")])
    places = {key: _place(key, users_prior) for key in axes}
    require(len(set(places.values())) == len(places), "The grid names a setting twice.")
    points = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    jobs = [_job(settings, point, places, path.parent) for point in points]
    require(any(job.recipe for job in jobs), f"No job of {path} can run. {jobs[0].error}")
    return jobs


def _base(source: str, folder: Path) -> dict[str, Any]:
    path = recipe_path(source, folder, "base recipe")
    base = read_toml(path)
    if "::" in str(base.get("task")):  # its prior's file lies beside it, not beside the sweep
        base["task"] = trusted_task(base["task"], path.parent).to_recipe()
    return base


def _merged(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, unless they name another task."""
    merged = base | dict(changes)
    for key, new in changes.items():
        old = base.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            same = new.get("name", old.get("name")) == old.get("name")
            merged[key] = old | new if same else new
    return merged


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _place(key: str, users_prior: bool) -> tuple[str, ...]:
    """Where a setting belongs: `depth` is short for `model.depth`, `noise` for `task.noise`.

    Any other name may be a setting of a user's prior, which checks its own.
    """
    owners = [("model", Architecture), *(("task", task) for task in TASKS.values())]
    known: dict[str, tuple[str, ...]] = {"task.name": ("task", "name")}
    known["functions"] = known["task.functions"] = ("task", "functions")
    for owner, cls in owners:
        for field in dataclasses.fields(cls):
            known[field.name] = known[f"{owner}.{field.name}"] = (owner, field.name)
    known |= {f.name: (f.name,) for f in dataclasses.fields(Recipe) if f.name != "model"}
    if key not in known and users_prior and "." not in key.removeprefix("task."):
        return "task", key.removeprefix("task.")
    if key not in known:
        raise unknown("setting in the grid:", key, [name for name in known if "." not in name])
    return known[key]


def _job(
    base: dict[str, Any], point: dict[str, Any], places: dict[str, tuple[str, ...]], folder: Path
) -> GridPoint:
    settings = copy.deepcopy(base)
    try:
        for key in sorted(point, key=lambda key: len(places[key])):  # a task before its settings
            *owner, name = places[key]
            value = None if point[key] == "none" else copy.deepcopy(point[key])
            if owner == ["task"] and isinstance(settings.get("task"), str):
                settings["task"] = trusted_task(settings["task"], folder).to_recipe()
            table = settings.setdefault(owner[0], {}) if owner else settings
            if isinstance(table, dict):  # if not, the recipe says what is wrong
                table[name] = value
        score = settings.pop("score", {})
        recipe = recipe_from(settings, folder)
        return GridPoint(point, recipe, scoring=_scoring(score, recipe, folder))
    except InputError as error:
        return GridPoint(point, None, str(error))


def _scoring(score: Any, recipe: Recipe, folder: Path) -> Scoring:
    """A second task that has settings but no name is the job's own task, with those changed."""
    require(isinstance(score, dict), "Write the second task under a [score] heading, as task = ….")
    if isinstance(changes := score.get("task"), dict) and "name" not in changes:
        changes = {key: None if value == "none" else value for key, value in changes.items()}
        score = score | {"task": recipe.task.to_recipe() | changes}
    scoring = scoring_from(score, folder)
    if scoring.task and isinstance(recipe.model, Architecture):
        require(
            scoring.task.d == recipe.model.d,
            f"The second task has d = {scoring.task.d}, but the model reads d = {recipe.model.d}. "
            "Give both tasks the same d.",
        )
    return scoring
