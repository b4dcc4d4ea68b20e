"""Learners to and from our own checkpoints. docs/formats.md defines the header."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..catalog import NAMED, defined_at, named
from ..errors import InputError
from ..learners.base import Learner, checkpoint_of
from ..learners.capabilities import Saveable
from ..learners.cells import CellLearner
from ..learners.network import NetworkLearner, frozen
from ..learners.prepared import PreparedLearner
from ..learners.rescaled import Rescaled
from ..models.architecture import Architecture
from ..models.cells.network import CellArchitecture, CellNetwork
from ..models.transformer import Transformer
from ..settings import build, require, whole
from ..tasks import Task, task_from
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


def without_prefix(tensors: Tensors, prefix: str) -> Tensors:
    """The tensors whose names start with `prefix`, under the rest of their names."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def network_learner(
    architecture: Architecture | CellArchitecture,
    tensors: Tensors,
    name: str,
    task: Task | None,
    trained_n: int | None,
    history: Header,
    dtype: torch.dtype | None = None,
) -> Learner:
    """A trained network. Tensors named `snapshots/STEP/…` are its weights at earlier steps."""
    weights: Tensors = {}
    earlier: dict[int, Tensors] = {}
    for key, tensor in tensors.items():
        if match := re.fullmatch(r"snapshots/(\d+)/(.+)", key):
            earlier.setdefault(int(match[1]), {})[match[2]] = tensor
        else:
            weights[key] = tensor
    snapshots = {
        step: network_learner(
            architecture, earlier[step], f"{name}:step={step}", task, trained_n, {}, dtype
        )
        for step in sorted(earlier)
    }
    dtype = precision_for(weights, dtype, name)
    if isinstance(architecture, CellArchitecture):
        cells = frozen(CellNetwork, architecture, weights, dtype, name)
        kind = PreparedLearner if architecture.prepares else CellLearner
        return kind(cells, name, task, trained_n, history, snapshots)
    network = frozen(Transformer, architecture, weights, dtype, name)
    return NetworkLearner(network, name, task, trained_n, history, snapshots)


def _network(tensors: Tensors, header: Header, name: str, dtype: torch.dtype | None) -> Learner:
    architecture = architecture_from(header["architecture"], f"the model in {name}")
    limits.require_depth(name, architecture.depth)
    limits.require_numbers(name, architecture.depth * architecture.width * architecture.mlp_width)
    task = None if header["task"] is None else task_from(header["task"])
    require(
        task is None or isinstance(architecture, CellArchitecture) or task.d == architecture.d,
        f"In {name}, the task and the model differ in d. Save it again with smootherlab.save.",
    )
    trained_n = None if header["trained_n"] is None else whole(header["trained_n"], "trained_n")
    history: Header = {key: header[key] for key in ("recipe", "log") if key in header}
    return network_learner(architecture, tensors, name, task, trained_n, history, dtype)


def architecture_from(settings: Mapping[str, Any], owner: str) -> Architecture | CellArchitecture:
    if settings.get("layout") == "cells":
        return build(CellArchitecture, settings, owner)
    return build(Architecture, settings, owner)


def _learner(tensors: Tensors, header: Header, name: str, dtype: torch.dtype | None) -> Learner:
    match header["kind"]:
        case "transformer":
            return _network(tensors, header, name, dtype)
        case "run":  # unfinished, with the optimisers' state beside the weights
            return _network(without_prefix(tensors, "network/"), header, name, dtype)
        case "named":
            return named(header["name"], **header["settings"])
        case "construction":
            return defined_at("constructions.saved:from_checkpoint")(tensors, header, name)
    raise LookupError(header["kind"])


def from_bytes(
    content: bytes, name: str, dtype: torch.dtype | None = None, file: str = ""
) -> Learner:
    """The learner in one of our files. `dtype` replaces the precision that it was saved in."""
    file = file or name  # the learner is called `name`, but damage is the file's
    tensors, header = container.unpack(content, file)
    try:
        learner = _learner(tensors, header, name, dtype)
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RuntimeError):
        raise InputError(
            f"{file} has a damaged or incomplete header. Save it again with smootherlab.save."
        ) from None
    return Rescaled(learner) if header.get("rescaled") else learner


def at_step(learner: Learner, step: Any) -> Learner:
    """The snapshot that a run kept at this step. At its last step, the model itself."""
    last = len(learner.traits.history.get("log", {}).get("loss", ()))
    kept = dict(learner.traits.snapshots) | ({last: learner} if last else {})
    require(
        whole(step, "step", least=0) in kept,
        f"{learner.label} has no snapshot at step {step}. "
        + (
            f"Choose from: {', '.join(map(str, kept))}."
            if learner.traits.snapshots
            else "To keep some, train it with a line such as snapshots = 10 in its recipe."
        ),
    )
    return kept[step]


def storable(task: Task) -> dict[str, Any]:
    """Its settings, once they are known to bring it back."""
    with suppress(InputError, TypeError):
        if task_from(settings := json.loads(json.dumps(task.to_settings()))) == task:
            return dict(settings)
    raise InputError(
        f"A file cannot hold the task {type(task).__name__}, whose class is your own. Give it as "
        "a function, with smootherlab.prior(function): the file then keeps a bank of its prompts."
    )


def contents(learner: Learner) -> tuple[Tensors, Header]:
    """The tensors and header of its file, with the weights of its snapshots."""
    tensors, header = checkpoint_of(learner)
    for step, snapshot in learner.traits.snapshots.items():
        if header["kind"] == "transformer" and snapshot.capability(Saveable):
            weights = checkpoint_of(snapshot)[0]
            tensors = tensors | {f"snapshots/{step}/{key}": w for key, w in weights.items()}
    return tensors, header


def to_bytes(learner: Learner) -> bytes:
    return container.pack(*contents(learner))


def save(learner: Learner, path: Path) -> None:
    tensors, header = contents(learner)
    if header["kind"] == "named":
        kind = type(learner.inner if isinstance(learner, Rescaled) else learner)
        require(
            header["name"] in NAMED and kind is defined_at(NAMED[header["name"]][0]),
            f"{learner.label} cannot be saved: its class is your own. Keep the code that makes it.",
        )
    elif learner.traits.task is not None and "task" in header:
        storable(learner.traits.task)
    container.write(path, tensors, header)
