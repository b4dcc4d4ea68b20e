"""What a user says about a model, through its attributes or the settings of `load`."""

import numbers
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from ...catalog import defined_at
from ...errors import InputError
from ...settings import checked, require, unknown, whole
from ...tasks import Task, task_from
from ..base import Learner
from .outputs import quantile_levels

_COUNTS = {"dimension": 1, "trained_n": 1, "max_n": 1, "max_calls": 4}  # the least of each


@dataclass(frozen=True)
class Declared:
    name: str | None = None
    task: Task | None = None
    reference: Learner | None = None
    dimension: int | None = None
    trained_n: int | None = None
    max_n: int | None = None
    binary: bool | None = None
    wants_rescaling: bool | None = None
    forecasts: bool | None = None
    batched: bool | None = None  # whether (x, y, x_query) have a batch axis; found out if None
    arrays: bool | None = None  # whether a function takes NumPy arrays; found out if None
    quantiles: tuple[float, ...] | None = None  # the levels along its output's last axis
    difference_step: float | None = None  # in the units of y
    max_calls: int | None = None  # for one J or one df


SETTINGS = [field.name for field in fields(Declared)]


def declared_by(model: Any, settings: Mapping[str, Any]) -> Declared:
    """A setting replaces the attribute. An unusable attribute may mean something else."""
    values = {}
    for name in SETTINGS:
        value = attribute(model, name)
        if name == "reference" and isinstance(value, str):
            values[name] = _read(name, value)  # a misspelt name deserves its message
        elif value is not None:
            with suppress(InputError):
                values[name] = _read(name, value)
    for name, value in settings.items():
        if name not in SETTINGS:
            raise unknown("setting of a model:", name, SETTINGS)
        values[name] = None if value is None else _read(name, value)
    return Declared(**values)


def by_name(spec: str) -> Learner:
    """A shipped or named learner. It never opens a path, so a file may name one."""
    learner: Learner = defined_at("loading:load_name")(spec)
    return learner


def attribute(model: Any, name: str) -> Any:
    with suppress(Exception):  # a property of an unfitted model may raise anything
        return getattr(model, name)
    return None


def _read(name: str, value: Any) -> Any:
    if name in _COUNTS:
        return whole(value, name, least=_COUNTS[name])
    match name:
        case "name":
            return checked(value, str, name)
        case "task":
            return task_from(value)
        case "reference" if isinstance(value, str):
            return by_name(value)
        case "reference":
            require(isinstance(value, Learner), "reference takes a name, or a result of load.")
            return value
        case "quantiles":
            return quantile_levels(value)
        case "difference_step":
            positive = isinstance(value, numbers.Real) and checked(value, float, name) > 0
            require(positive, f"difference_step must be a number above 0, not {value!r}.")
            return float(value)
    return checked(value, bool, name)
