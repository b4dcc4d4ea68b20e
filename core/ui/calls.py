"""A figure's data is written once: the page runs a function, and exports that function's source.

    prompt = Call(sl.sample, "legendre", n=64)
    table = Call(fits, {"depth-8": learner}, prompt)
    figure = Call(plots.fits, table, reference="Bayes")

A function of the dashboard, such as `fits`, is exported whole, with the constants and functions
that it names. Keep it to `sl`, `np` and `pd`. Any other function is exported as an import.
Calls that are arguments of one call are computed at the same time.
"""

import ast
import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, TypeVar

import numpy as np

import smootherlab as sl

from ..errors import InputError
from ..learners.base import Learner
from ..tasks import Task, task_from
from . import picker, service
from .service.cache import fingerprint
from .service.compute import Request, compute_requests
from .service.limits import TooCostly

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
        # Not a cached_property, whose lock in Python 3.11 would make all visitors take turns.
        self._computed: list[T] = []
        self._key = b""

    @property
    def key(self) -> bytes:
        """Equal for calls that give equal results. Nothing is computed."""
        if not self._key:
            self._key = fingerprint((self.function, _replace((self.args, self.kwargs), "key")))
        return self._key

    @property
    def result(self) -> T:
        """Computed once for all visitors. Never change it."""
        _compute([self])
        return self._computed[0]

    def known(self, result: T) -> T:
        """Give it its result, which the page has found another way, such as in pieces."""
        self._computed[:] = [result]
        return result

    def run_here(self) -> T:
        """Without the cache, for a function that is quick, such as one that draws."""
        args, kwargs = values((self.args, self.kwargs))
        return self.function(*args, **kwargs)


def values(argument: Any) -> Any:
    """The argument, with each call and `Given` inside it replaced by its value."""
    _compute(list(_calls_in(argument)))
    return _replace(argument, "result")


def those_that_work(
    calls: dict[str, Call[T]], refused: Callable[[str, InputError], None]
) -> dict[str, Call[T]]:
    """Compute them together, and leave out each that refuses its input."""
    with suppress(InputError):
        values(calls)
    working = {}
    for name, call in calls.items():
        try:
            values(call)
            working[name] = call
        except InputError as error:
            refused(name, error)
    return working


def remembered(key: bytes, build: Callable[[], T]) -> T:
    """Share what is built in the page's own thread, such as a figure's JSON, with all visitors."""
    return service.remembered(service.current_token(), key, build)


def requests(calls: list[Call[Any]]) -> list[Request]:
    """Each call as the service takes it, with its arguments computed."""
    arguments = values([(call.args, call.kwargs) for call in calls])
    return [(c.function, args, kwargs) for c, (args, kwargs) in zip(calls, arguments, strict=True)]


def _compute(calls: list[Call[Any]]) -> None:
    if missing := [call for call in dict.fromkeys(calls) if not call._computed]:
        wanted = requests(missing)
        try:
            results = compute_requests(wanted)
        except TooCostly as error:
            named = {f"result_{k}" if k else "result": call for k, call in enumerate(missing)}
            raise TooCostly(str(error), script(**named)) from None
        for call, result in zip(missing, results, strict=True):
            call._computed.append(result)


def _calls_in(argument: Any) -> Iterator[Call[Any]]:
    if isinstance(argument, Call):
        yield argument
    elif isinstance(argument, dict | list | tuple):
        for item in argument.values() if isinstance(argument, dict) else argument:
            yield from _calls_in(item)


def _replace(argument: Any, attribute: str) -> Any:
    """The argument, with each call in it replaced by this attribute of the call."""
    match argument:
        case Call():
            return getattr(argument, attribute)
        case Given():
            return argument.value
        case dict():
            return {key: _replace(value, attribute) for key, value in argument.items()}
        case list() | tuple() if not hasattr(argument, "_fields"):
            return type(argument)(_replace(value, attribute) for value in argument)
    return argument


def script(**outputs: Call[Any]) -> str:
    """Python that leaves each call's result in the variable named for it."""
    writer = _Writer({call.key: name for name, call in outputs.items()})
    for call in outputs.values():
        writer.expression(call)
    body = "\n\n\n".join([*writer.definitions, "\n".join(writer.lines)])
    imports = [f"import {v}" for k, v in _LIBRARIES.items() if re.search(rf"\b{k}\.", body)]
    return "\n".join([*imports, *sorted(writer.imports)]) + "\n\n\n" + body


@functools.cache
def _source(function: Callable[..., Any]) -> tuple[str, list[str]]:
    """Its source without the signature's types, and the globals that it names."""
    source = textwrap.dedent(inspect.getsource(function)).strip()
    tree = ast.parse(source).body[0]
    assert isinstance(tree, ast.FunctionDef)
    parameters = [node for node in ast.walk(tree.args) if isinstance(node, ast.arg)]
    for parameter in parameters:
        parameter.annotation = None
    body = source.splitlines()[tree.body[0].lineno - 1 :]
    code = function.__code__
    local = {*code.co_varnames, *code.co_cellvars, *_LIBRARIES}
    nodes = (node for part in [tree.args, *tree.body] for node in ast.walk(part))
    named = dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name))
    return (
        "\n".join([f"def {tree.name}({ast.unparse(tree.args)}):", *body]),
        [name for name in named if name in function.__globals__ and name not in local],
    )


class _Writer:
    def __init__(self, outputs: dict[bytes, str]) -> None:
        self.outputs = outputs
        self.variables: dict[bytes, str] = {}  # by the key of a call
        self.globals: dict[str, Any] = {}
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self.lines: list[str] = []

    def expression(self, value: Any) -> str:
        match value:
            case Call():
                return self.variables.get(value.key) or self._assign(value)
            case Given():
                return value.code
            case Learner():
                return picker.code_of(value)
            case Task():
                return picker.task_code(value)
            case dict():
                pairs = (f"{key!r}: {self.expression(item)}" for key, item in value.items())
                return f"{{{', '.join(pairs)}}}"
            case list():
                return f"[{', '.join(map(self.expression, value))}]"
            case tuple():
                return f"({', '.join(map(self.expression, value))}{',' * (len(value) == 1)})"
            case np.ndarray():
                return f"np.array({self.expression(value.tolist())})"
            case np.generic():
                return self.expression(value.item())
            case float() if not np.isfinite(value):
                return f"float('{value}')"
        return repr(value)

    def _assign(self, call: Call[Any]) -> str:
        function, name = call.function, call.function.__name__
        public = name in sl.__all__ and getattr(sl, name) is function

        def written(value: Any) -> str:
            if public or not isinstance(value, Task):
                return self.expression(value)
            self._define("task_from", task_from)  # only public functions take a task as text
            return f"task_from({self.expression(value)})"

        arguments = [
            *map(written, call.args),
            *(f"{key}={written(value)}" for key, value in call.kwargs.items()),
        ]
        stem = "prompt" if function is sl.sample else f"{name.lstrip('_')}_result"
        earlier = sum(variable.startswith(stem) for variable in self.variables.values())
        variable = self.outputs.get(call.key) or (f"{stem}_{earlier + 1}" if earlier else stem)
        if public:
            name = f"sl.{name}"
        else:
            while self.globals.get(name, function) is not function:
                name = f"draw_{name}" if variable == "figure" else f"{name}_"
            self._define(name, function)
        self.lines.append(f"{variable} = {name}({', '.join(arguments)})")
        self.variables[call.key] = variable
        return variable

    def _define(self, name: str, value: Any) -> None:
        if name in self.globals:
            return
        self.globals[name] = value
        if isinstance(value, ModuleType):
            self.imports.add(
                f"import {value.__name__} as {name}".removesuffix(f" as {value.__name__}")
            )
        elif not callable(value) or isinstance(value, Learner):
            self.definitions.append(f"{name} = {self.expression(value)}")
        elif value.__module__.startswith(f"{__package__}."):
            source, named = _source(value)
            for other in named:
                self._define(other, value.__globals__[other])
            self.definitions.append(source.replace(f"def {value.__name__}(", f"def {name}(", 1))
        else:
            alias = "" if name == value.__name__ else f" as {name}"
            self.imports.add(f"from {value.__module__} import {value.__name__}{alias}")
