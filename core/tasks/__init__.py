"""Priors that draw prompts, each with its Bayes rule or best baseline."""

import re
from collections.abc import Mapping
from typing import Any

from ..settings import build, parse_spec, require, unknown
from .base import Prompt, Prompts, Task
from .curves import Curves
from .legendre import Legendre, LegendreUnknownNoise
from .linear import Classification, Linear, Sparse
from .mixture import Mixture

__all__ = ["TASKS", "Prompt", "Prompts", "Task", "task_from"]

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (Legendre, LegendreUnknownNoise, Curves, Linear, Sparse, Classification, Mixture)
}


def task_from(spec: Task | str | Mapping[str, Any]) -> Task:
    """A task from a table of `name` and settings, or from text like `linear:d=20,noise=0.5`.

    In text, `+` joins the parts of a mixture.
    """
    if isinstance(spec, Task):
        return spec
    if isinstance(spec, str):
        texts = re.split(r"\+(?!\d)", spec)
        if len(texts) > 1:
            return Mixture(tuple(map(task_from, texts)))
        name, settings = parse_spec(spec)
    else:
        require(isinstance(spec, Mapping), f"A task is a name such as 'legendre', not {spec!r}.")
        settings = dict(spec)
        name = settings.pop("name", "legendre")
    if not isinstance(name, str) or name not in TASKS:
        raise unknown("task", name, TASKS)
    if isinstance(settings.get("parts"), list | tuple):
        settings["parts"] = [p for part in settings["parts"] for p in task_from(part).components]
    return build(TASKS[name], settings, f"the task {name}")
