"""Build dataclasses from settings that users typed, with errors that name the fault."""

import contextlib
import dataclasses
import difflib
import functools
import math
import numbers
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

from .errors import InputError

T = TypeVar("T")

_KINDS = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}

_type_hints: Any = functools.cache(typing.get_type_hints)


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    choices = f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
    return InputError(f"Unknown {kind} {name!r}.{hint} {choices}")


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def build(cls: type[T], settings: Mapping[str, Any], owner: str) -> T:
    """`cls(**settings)`, with names and types checked against the dataclass's fields."""
    require(isinstance(settings, Mapping), f"The settings of {owner} must be names with values.")
    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}  # type: ignore[arg-type]
    hints = _type_hints(cls)
    for name in settings:
        if name not in fields:
            raise unknown(f"setting of {owner}:", name, fields)
    for name, field in fields.items():
        optional = field.default is not dataclasses.MISSING or callable(field.default_factory)
        require(optional or name in settings, f"{owner} needs the setting {name!r}. Add it.")
    return cls(**{k: checked(v, hints[k], f"{k} of {owner}") for k, v in settings.items()})


def checked(value: Any, hint: Any, name: str) -> Any:
    """`value` as the type `hint`. Types that are not plain data pass unchanged."""
    try:
        return _convert(value, hint)
    except (TypeError, OverflowError):
        raise InputError(f"The value {name} must be {_wanted(hint)}, not {value!r}.") from None


def whole(value: Any, name: str, least: int = 1, most: int | None = None) -> int:
    """A count or seed, within its limits."""
    count: int = checked(value, int, name)
    require(count >= least, f"{name} must be at least {least}, not {count}.")
    require(most is None or count <= most, f"{name} must be at most {most}, not {count}.")
    return count


def _convert(value: Any, hint: Any) -> Any:
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        for option in options:
            try:
                return _convert(value, option)
            except TypeError:
                continue
        raise TypeError
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_convert(item, options[0]) for item in value)
    if getattr(value, "ndim", None) == 0:  # NumPy and torch scalars
        value = value.item()
    if hint in (int, float):
        number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not number or not math.isfinite(value) or (hint is int and value != int(value)):
            raise TypeError
        return hint(value)
    if origin is tuple or (origin is Literal and not (isinstance(value, str) and value in options)):
        raise TypeError
    if hint in (bool, str, type(None)) and not isinstance(value, hint):
        raise TypeError
    return value


def _wanted(hint: Any) -> str:
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return " or ".join(repr(option) for option in options)
    if origin is tuple:
        return f"a list in which each item is {_wanted(options[0])}"
    if origin is not None:
        return " or ".join(_wanted(option) for option in options if option is not type(None))
    return _KINDS.get(hint, "of another type")


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """`"spline:df=6"` as a name and settings. A list's items are separated by `/`."""
    name, _, rest = spec.partition(":")
    settings = {}
    for pair in filter(str.strip, rest.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        require(
            key and equals and key not in settings,
            f"Cannot read {pair!r} in {spec!r}. Write each setting once, as in spline:df=6.",
        )
        settings[key] = parse_value(value)
    return name.strip(), settings


def format_spec(name: str, instance: Any) -> str:
    """The inverse of `parse_spec`, for the fields of a dataclass that differ from the default."""
    pairs = [
        f"{field.name}={_format_value(value)}"
        for field in dataclasses.fields(instance)
        if field.init and (value := getattr(instance, field.name)) != field.default
    ]
    return f"{name}:{','.join(pairs)}" if pairs else name


def parse_value(text: str) -> Any:
    if "/" in text:
        return tuple(parse_value(item) for item in text.split("/") if item)
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def _format_value(value: Any) -> str:
    if isinstance(value, tuple):
        return "/".join(map(_format_value, value)) + ("/" if len(value) < 2 else "")
    text = str(value)
    return text.lower() if isinstance(value, bool | None) else text.replace("e+", "e")
