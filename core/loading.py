"""Load, save and describe learners, from whatever a user passes for one."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from . import catalog
from .checkpoints import discovery, native, onnx_file
from .errors import InputError
from .inputs import columns_of
from .learners.base import Learner
from .learners.capabilities import ReadsColumns, ReadsEncoding
from .learners.external.learner import OutsideLearner
from .learners.rescaled import Rescaled
from .learners.tensors import module_copy
from .scripts import defined_in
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
    if (step := settings.pop("step", None)) is not None:
        return native.at_step(load_name(name, dtype=dtype, **settings), step)
    require(
        not settings,
        f"{name} is trained, so its only setting is dtype, besides the step of a snapshot. "
        f"Remove {', '.join(settings)}.",
    )
    return _shipped(name, dtype)


def load(source: Any, /, **settings: Any) -> Learner:
    """A learner from a name, a file, a folder, a zip, or your own module, function or estimator.

    `load("spline", df=6)`, `load("model.onnx")`, `load(module, task=prior, trained_n=48)`.
    `dtype="float64"` converts a torch network; a function gets tensors of that type.
    `smootherlab list` shows the names.
    """
    if isinstance(source, Learner):
        require(not settings, f"{source.label} is loaded already, so it takes no settings.")
        return source
    if not isinstance(settings.get("reference"), str | None):
        settings["reference"] = as_learner(settings["reference"])
    if not isinstance(source, str | os.PathLike):
        require(
            callable(source) or hasattr(source, "predict"),
            f"load takes a name, a path or a model, not {type(source).__name__}. "
            "Try load('depth-8').",
        )
        return _load_model(source, None, settings)
    if isinstance(source, str) and source.partition(":")[0].strip() in catalog.names():
        return load_name(source, **settings)
    path, written = _path_and_settings(source)
    settings = written | settings
    dtype = _dtype(settings.pop("dtype", None))
    return discovery.open_path(path, settings, dtype)


def _load_model(model: Any, name: str | None, settings: dict[str, Any]) -> Learner:
    dtype = _dtype(settings.pop("dtype", None))
    if dtype is not None and isinstance(model, nn.Module):
        try:
            model = module_copy(model).to(dtype)
        except Exception as error:
            raise InputError(
                f"dtype converts a copy of the module, and it cannot be copied ({error}). "
                f"Convert it yourself, with module.to({dtype}), and leave dtype out."
            ) from error
    learner = OutsideLearner(model, name, settings, dtype)
    if isinstance(model, nn.Module) and learner.declared.difference_step is None:
        learner.measure_limits()
    return learner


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
    file, separator, rest = spec.rpartition("::")
    if not separator:
        require(
            not spec.endswith(".py"), f"Say which name in the file to use, as in {spec}::learner."
        )
        return load(spec)
    path, (attribute, settings) = Path(os.path.expanduser(file)), parse_spec(rest)
    model = defined_in(path, attribute)
    if isinstance(model, Learner):
        return load(model, **settings)
    name = path.stem if attribute in ("learner", "model") else attribute
    return _load_model(model, name, settings)


def save(learner: Any, path: str | os.PathLike[str]) -> None:
    """Write a learner as one file, whole or not at all: .safetensors, or .onnx for your module."""
    require(isinstance(path, str | os.PathLike), "save takes the learner first, then a path.")
    model, file = load(learner), Path(path).expanduser()
    if file.suffix.lower() == ".onnx":
        return onnx_file.save(model, file)
    require(
        not isinstance(model.inner if isinstance(model, Rescaled) else model, OutsideLearner),
        f"{model.label} cannot be saved as {file.name}. A torch module is saved as ONNX: end the "
        "name in .onnx. For any other model, keep the code that makes it.",
    )
    return native.save(model, file)


def rescaled(learner: Any) -> Learner:
    """The learner made fit for data in any units and order."""
    model = as_learner(learner)
    needs_none = isinstance(model, Rescaled) or bool(model.capability(ReadsEncoding))
    return model if needs_none else Rescaled(model)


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


def as_learner(candidate: Any, x: Any = None, measured: bool = False) -> Learner:
    """`x` is the user's own: a frame's column names go to a model that reads them.

    `measured` finds the limits of a module, for a caller that draws the prompts itself.
    """
    if isinstance(candidate, Learner | str | os.PathLike):
        learner = load(candidate)
    elif measured:
        learner = _load_model(candidate, None, {})
    else:
        learner = OutsideLearner(candidate)
    reader = None if x is None else learner.capability(ReadsColumns)
    columns = reader and columns_of(x)
    return reader.with_columns(columns) if reader and columns else learner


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
