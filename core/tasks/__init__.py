"""Priors that draw prompts, each with its Bayes rule or best baseline."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..settings import build, parse_spec, require, unknown, whole
from .bank import BANK, bank_from
from .base import Prompt, Prompts, Task
from .curves import Curves
from .legendre import Legendre, LegendreUnknownNoise
from .linear import Classification, Linear, Sparse
from .mixture import Mixture
from .pooled import Pooled
from .tables import Tables
from .user_prior import prior_in_file

__all__ = ["TASKS", "Prompt", "Prompts", "Task", "task_from", "trusted_task"]

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (
        Legendre,
        LegendreUnknownNoise,
        Curves,
        Tables,
        Linear,
        Sparse,
        Classification,
        Mixture,
    )
}


def task_from(spec: Task | str | Mapping[str, Any]) -> Task:
    """A task from a table of `name` and settings, or from text like `linear:d=20,noise=0.5`.

    In text, `+` joins the parts of a mixture.
    """
    if isinstance(spec, Task):
        return spec
    require(
        not callable(spec),
        "A function becomes a task through smootherlab.prior(function, noise=…). Pass that.",
    )
    if isinstance(spec, str):
        require(
            "::" not in spec,
            f"{spec} is code, which only recipes and the command line run. In Python, import "
            "the function and pass smootherlab.prior(function, noise=…).",
        )
        texts = re.split(r"\+(?!\d)", spec)
        if len(texts) > 1:
            return Mixture(tuple(map(task_from, texts)))
        name, settings = parse_spec(spec)
    else:
        require(isinstance(spec, Mapping), f"A task is a name such as 'legendre', not {spec!r}.")
        settings = dict(spec)
        name = settings.pop("name", "legendre")
    if name == BANK:
        return bank_from(settings)
    if not isinstance(name, str) or name not in TASKS:
        raise unknown("task", name, TASKS)
    if isinstance(settings.get("parts"), list | tuple):
        settings["parts"] = [p for part in settings["parts"] for p in task_from(part).components]
    size = settings.pop("functions", None)
    task = build(TASKS[name], settings, f"the task {name}")
    if size is None:
        return task
    if not isinstance(task, Legendre | Linear):
        raise InputError(f"Only legendre and linear take functions = M. Remove it from {name}.")
    return Pooled(task, whole(size, "functions"))


def trusted_task(spec: Task | str | Mapping[str, Any], folder: Path | None = None) -> Task:
    """As `task_from`, and also `priors.py::waves`, which runs that file.

    Only for recipes and the command line. A relative path is tried in `folder` first.
    """
    settings = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    name = settings.pop("name", None)
    if not isinstance(name, str) or "::" not in name:
        require(
            not str(name).endswith(".py"),
            f"Say which function in the file to use, as in {name}::waves.",
        )
        return task_from(spec)
    file, _, rest = name.rpartition("::")
    attribute, written = parse_spec(rest)
    path = Path(file).expanduser()
    if folder is not None and (folder / path).is_file():
        path = folder / path
    return prior_in_file(path, attribute, written | settings)
