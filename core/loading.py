"""Load, save and describe learners, from whatever a user passes for one."""

import os
from dataclasses import dataclass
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
from .learners.rescaled import Rescaled
from .settings import parse_spec, require, unknown
from .tasks.bank import Sampled
from .tasks.base import Task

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
    """A learner from a name, a file, a folder or a zip: `load("spline", df=6)`.

    `dtype="float64"` suits any network. `smootherlab list` shows the names.
    """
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


def save(learner: Any, path: str | os.PathLike[str]) -> None:
    """Write a learner as one safetensors file, whole or not at all."""
    require(isinstance(path, str | os.PathLike), "save takes the learner first, then a path.")
    native.save(as_learner(learner), Path(path).expanduser())


def rescaled(learner: Any) -> Learner:
    """The learner made fit for data in any units and order."""
    model = as_learner(learner)
    return model if isinstance(model, Rescaled) else Rescaled(model)


@dataclass(frozen=True)
class Description:
    """What a learner knows of itself; None where it does not."""

    task: str | Task | None  # `sample` and `task=` take it; text, except for a user's prior
    d: int | None
    trained_n: int | None
    noise: float | None  # None also when the task draws several levels
    reference: Learner | None
    binary: bool


def describe(learner: Any) -> Description:
    """Its task, dimension, trained length and noise, reference learner and kind of label."""
    traits = as_learner(learner).traits
    task = traits.task
    return Description(
        task=task if task is None or isinstance(task, Sampled) else str(task),
        d=traits.dimension,
        trained_n=traits.trained_n,
        noise=None if task is None else task.known_noise,
        reference=traits.reference,
        binary=traits.binary,
    )


def as_learner(candidate: Any, x: Any = None) -> Learner:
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
