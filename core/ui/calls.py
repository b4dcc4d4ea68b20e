"""A figure's data is written once: the page runs a function, and exports that function's source.

    prompt = Call(sl.sample, "legendre", n=64)
    table = Call(fits, {"depth-8": learner}, prompt)
    figure = Call(plots.fits, table, reference="Bayes")

A function of the dashboard, such as `fits`, uses only `sl`, `np` and `pd`, and is exported
whole. Any other function is exported by its name.
"""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

import smootherlab as sl

from ..learners.base import Learner
from ..tasks import Task
from . import picker
from .service.compute import compute

T = TypeVar("T")

_LIBRARIES = {"np": "numpy as np", "pd": "pandas as pd", "sl": "smootherlab as sl"}


@dataclass(frozen=True)
class Given:
    """A value that the page already has, and a Python expression for it."""

    value: Any
    code: str


class Call(Generic[T]):
    """Its arguments are plain data, learners, tasks, `Given` values and other calls."""

    def __init__(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs

    @cached_property
    def result(self) -> T:
        """Computed once for all visitors. Never change it."""
        return compute(self.function, *_values(self.args), **_values(self.kwargs))

    def run_here(self) -> T:
        """Without the cache, for a function that is quick, such as one that draws."""
        return self.function(*_values(self.args), **_values(self.kwargs))


def _values(argument: Any) -> Any:
    match argument:
        case Call():
            return argument.result
        case Given():
            return argument.value
        case dict():
            return {key: _values(value) for key, value in argument.items()}
        case list() | tuple():
            return type(argument)(_values(value) for value in argument)
    return argument


def script(**outputs: Call[Any]) -> str:
    """Python that leaves each call's result in the variable named for it."""
    writer = _Writer({id(call): name for name, call in outputs.items()})
    for call in outputs.values():
        writer.expression(call)
    body = "\n\n\n".join([*writer.functions.values(), "\n".join(writer.lines)])
    imports = [f"import {v}" for k, v in _LIBRARIES.items() if re.search(rf"\b{k}\.", body)]
    return "\n".join([*imports, *sorted(writer.imports)]) + "\n\n\n" + body


class _Writer:
    def __init__(self, outputs: dict[int, str]) -> None:
        self.outputs = outputs
        self.variables: dict[int, str] = {}
        self.imports: set[str] = set()
        self.functions: dict[str, str] = {}
        self.lines: list[str] = []

    def expression(self, value: Any) -> str:
        match value:
            case Call():
                return self.variables.get(id(value)) or self._assign(value)
            case Given():
                return value.code
            case Learner():
                return picker.code_of(value)
            case Task():
                return picker.task_code(value)
            case dict():
                pairs = (f"{key!r}: {self.expression(item)}" for key, item in value.items())
                return f"{{{', '.join(pairs)}}}"
            case list() | tuple():
                return f"[{', '.join(map(self.expression, value))}]"
            case np.ndarray():
                return f"np.array({value.tolist()})"
            case np.generic():
                return repr(value.item())
        return repr(value)

    def _assign(self, call: Call[Any]) -> str:
        arguments = [
            *map(self.expression, call.args),
            *(f"{key}={self.expression(value)}" for key, value in call.kwargs.items()),
        ]
        stem = "prompt" if call.function is sl.sample else f"{call.function.__name__}_result"
        earlier = sum(name.startswith(stem) for name in self.variables.values())
        variable = self.outputs.get(id(call)) or (f"{stem}_{earlier + 1}" if earlier else stem)
        self.lines.append(f"{variable} = {self._named(call.function)}({', '.join(arguments)})")
        self.variables[id(call)] = variable
        return variable

    def _named(self, function: Callable[..., Any]) -> str:
        name, module = function.__name__, function.__module__
        if name in sl.__all__ and getattr(sl, name) is function:
            return f"sl.{name}"
        if module.startswith(f"{__package__}."):
            self.functions[name] = textwrap.dedent(inspect.getsource(function)).strip()
        else:
            self.imports.add(f"from {module} import {name}")
        return name
