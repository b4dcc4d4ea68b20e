"""From whatever a user calls a learner to a `Learner`."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from . import catalog
from .errors import InputError
from .files import checkpoint
from .learners.base import Learner
from .learners.outside import OutsideLearner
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
    path = Path(source).expanduser()
    if not os.path.exists(path):
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no file or folder {path}. Check the path.")
        raise InputError(f"{unknown('learner', str(source), catalog.names())} Or give a path.")
    dtype = _dtype(settings.pop("dtype", None))
    path = path / "model.safetensors" if path.is_dir() else path
    return checkpoint.from_bytes(path.read_bytes(), path.stem, dtype)


def from_command_line(spec: str) -> Learner:
    """A learner as typed after a command. Never pass it text from a browser."""
    return load(spec)


def as_learner(candidate: Any) -> Learner:
    if isinstance(candidate, Learner):
        return candidate
    if isinstance(candidate, str | os.PathLike):
        return load(candidate)
    return OutsideLearner(candidate)


@lru_cache(maxsize=64)
def _shipped(name: str, dtype: torch.dtype | None) -> Learner:
    return checkpoint.from_bytes(catalog.shipped()[name].read_bytes(), name, dtype)


def _dtype(setting: Any) -> torch.dtype | None:
    if setting is None:
        return None
    name = getattr(setting, "__name__", str(setting)).removeprefix("torch.")
    if name not in DTYPES:
        raise unknown("dtype", name, DTYPES)
    return DTYPES[name]
