"""Learners to and from our own checkpoints. docs/formats.md defines the header."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..catalog import defined_at, named
from ..errors import InputError
from ..learners.base import Learner, checkpoint_of
from ..learners.network import NetworkLearner, network_from
from ..learners.rescaled import Rescaled
from ..models.architecture import Architecture
from ..settings import build, require, whole
from ..tasks import task_from
from . import container, limits

Tensors = dict[str, Tensor]
Header = dict[str, Any]


def precision_for(tensors: Tensors, wanted: torch.dtype | None, name: str) -> torch.dtype:
    """Half precision runs in float32, which holds it exactly."""
    stored = {tensor.dtype for tensor in tensors.values()}
    require(
        stored <= {torch.float16, torch.bfloat16, torch.float32, torch.float64},
        f"{name} holds quantised or integer weights. Save it in float32 or half precision.",
    )
    return wanted or (torch.float64 if torch.float64 in stored else torch.float32)


def _transformer(tensors: Tensors, header: Header, name: str, dtype: torch.dtype | None) -> Learner:
    architecture = build(Architecture, header["architecture"], f"the model in {name}")
    depth = architecture.depth
    require(depth <= limits.MAX_DEPTH, f"{name} has {depth} layers, over {limits.MAX_DEPTH}.")
    limits.require_numbers(name, depth * architecture.width * architecture.mlp_width)
    network = network_from(architecture, tensors, precision_for(tensors, dtype, name), name)
    task = None if header["task"] is None else task_from(header["task"])
    require(
        task is None or task.d == architecture.d,
        f"In {name}, the task and the model differ in d. Save it again with smootherlab.save.",
    )
    trained_n = None if header["trained_n"] is None else whole(header["trained_n"], "trained_n")
    history: Header = {key: header[key] for key in ("recipe", "log") if key in header}
    return NetworkLearner(network, name, task, trained_n, history)


def _unfinished_run(
    tensors: Tensors, header: Header, name: str, dtype: torch.dtype | None
) -> Learner:
    weights = {
        k.removeprefix("network/"): v for k, v in tensors.items() if k.startswith("network/")
    }
    return _transformer(weights, header, name, dtype)


def _named(tensors: Tensors, header: Header, name: str, dtype: torch.dtype | None) -> Learner:
    return named(header["name"], **header["settings"])


def _construction(
    tensors: Tensors, header: Header, name: str, dtype: torch.dtype | None
) -> Learner:
    learner: Learner = defined_at("constructions.saved:from_checkpoint")(tensors, header, name)
    return learner


KINDS: dict[str, Callable[[Tensors, Header, str, torch.dtype | None], Learner]] = {
    "transformer": _transformer,
    "run": _unfinished_run,
    "named": _named,
    "construction": _construction,
}


def from_bytes(
    content: bytes, name: str, dtype: torch.dtype | None = None, file: str = ""
) -> Learner:
    """The learner in one of our files. `dtype` replaces the precision that it was saved in."""
    file = file or name  # the learner is called `name`, but damage is the file's
    tensors, header = container.unpack(content, file)
    try:
        learner = KINDS[header["kind"]](tensors, header, name, dtype)
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RuntimeError):
        raise InputError(
            f"{file} has a damaged or incomplete header. Save it again with smootherlab.save."
        ) from None
    return Rescaled(learner) if header.get("rescaled") else learner


def to_bytes(learner: Learner) -> bytes:
    return container.pack(*checkpoint_of(learner))


def save(learner: Learner, path: Path) -> None:
    container.write(path, *checkpoint_of(learner))
