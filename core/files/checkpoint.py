"""Learners to and from our own checkpoints. docs/formats.md defines the header."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..catalog import named
from ..errors import InputError
from ..learners.base import Learner
from ..learners.network import NetworkLearner, network_from
from ..learners.rescaled import Rescaled
from ..models.architecture import Architecture
from ..settings import build, whole
from ..tasks import task_from
from . import container

Tensors = dict[str, Tensor]
Header = dict[str, Any]


def _transformer(tensors: Tensors, header: Header, name: str, dtype: torch.dtype | None) -> Learner:
    architecture = build(Architecture, header["architecture"], f"the model in {name}")
    stored = torch.float64 if any(t.dtype == torch.float64 for t in tensors.values()) else None
    network = network_from(architecture, tensors, dtype or stored or torch.float32, name)
    task = None if header["task"] is None else task_from(header["task"])
    trained_n = None if header["trained_n"] is None else whole(header["trained_n"], "trained_n")
    history = {key: header[key] for key in ("recipe", "log") if key in header}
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
    from ..constructions.saved import from_checkpoint

    return from_checkpoint(tensors, header, name)


KINDS: dict[str, Callable[[Tensors, Header, str, torch.dtype | None], Learner]] = {
    "transformer": _transformer,
    "run": _unfinished_run,
    "named": _named,
    "construction": _construction,
}


def from_bytes(content: bytes, name: str, dtype: torch.dtype | None = None) -> Learner:
    """The learner in one of our files. `dtype` replaces the precision that it was saved in."""
    tensors, header = container.unpack(content, name)
    try:
        learner = KINDS[header["kind"]](tensors, header, name, dtype)
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f"{name} has a damaged or incomplete header. Save it again with smootherlab.save."
        ) from None
    return Rescaled(learner) if header.get("rescaled") else learner


def to_bytes(learner: Learner) -> bytes:
    return container.pack(*learner.checkpoint())


def save(learner: Learner, path: Path) -> None:
    container.write(path, *learner.checkpoint())
