"""From whatever a user calls a learner to a `Learner`."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from . import catalog
from .checkpoints import discovery, native
from .errors import InputError
from .learners.base import Learner
from .learners.external import scripts
from .learners.external.learner import OutsideLearner
from .settings import parse_spec, require, unknown

DTYPES = {"float32": torch.float32, "float64": torch.float64}


def load_name(spec: str, /, **settings: Any) -> Learner:
    """A shipped or named learner, with settings as in `spline:df=6`. It never opens a path."""
    name, written = parse_spec(spec)
    settings = written | settings
    dtype = _dtype(settings.pop("dtype", None))
    if name not in catalog.shipped():
        return catalog.named(name, **settings)
    require(
        not settings,
        f"{name} is trained, so its only setting is dtype. Remove {', '.join(settings)}.",
    )
    return _shipped(name, dtype)


def load(source: str | os.PathLike[str], /, **settings: Any) -> Learner:
    require(
        isinstance(source, str | os.PathLike),
        f"load takes a name or a path, not {type(source).__name__}. Try load('depth-8').",
    )
    if isinstance(source, str) and source.partition(":")[0].strip() in catalog.names():
        return load_name(source, **settings)
    path, written = _path_and_settings(source)
    settings = written | settings
    dtype = _dtype(settings.pop("dtype", None))
    return discovery.open_path(path, settings, dtype)


def _path_and_settings(source: str | os.PathLike[str]) -> tuple[Path, dict[str, Any]]:
    """`weights.pt:heads=4` is a path with settings, unless a file has that very name."""
    text = os.path.expanduser(source)
    if os.path.exists(text):
        return Path(text), {}
    before, colon, after = text.rpartition(":")
    require(
        not before.endswith(".py:"),
        f"{text} is code, which only the command line runs. In Python, import it and pass the "
        "model itself.",
    )
    if colon and "=" in after:
        if os.path.exists(before):
            return Path(before), parse_spec(f"the path:{after}")[1]
        text = before
    if Path(text).suffix or len(Path(text).parts) > 1:
        raise InputError(f"There is no file or folder {text}. Check the path.")
    raise InputError(f"{unknown('learner', text, catalog.names())} Or give a path.")


def from_command_line(spec: str) -> Learner:
    """A learner as typed after a command. It may run code: never pass it text from a browser."""
    file, separator, attribute = spec.rpartition("::")
    if separator:
        return scripts.learner_in(Path(os.path.expanduser(file)), attribute)
    require(not spec.endswith(".py"), f"Say which name in the file to use, as in {spec}::learner.")
    return load(spec)


def as_learner(candidate: Any) -> Learner:
    if isinstance(candidate, Learner):
        return candidate
    if isinstance(candidate, str | os.PathLike):
        return load(candidate)
    return OutsideLearner(candidate)


@lru_cache(maxsize=64)
def _shipped(name: str, dtype: torch.dtype | None) -> Learner:
    return native.from_bytes(catalog.shipped()[name].read_bytes(), name, dtype)


def _dtype(setting: Any) -> torch.dtype | None:
    if setting is None:
        return None
    name = getattr(setting, "__name__", str(setting)).removeprefix("torch.")
    if name not in DTYPES:
        raise unknown("dtype", name, DTYPES)
    return DTYPES[name]
