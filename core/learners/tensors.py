"""Small operations on tensors that many learners need."""

import copy
import hashlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..inputs import Array


@contextmanager
def without_autocast() -> Iterator[None]:
    """A caller's `torch.autocast` would round a float32 model to half precision."""
    with ExitStack() as stack:
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps", "xpu")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def predicting() -> Iterator[None]:
    """Gradients and autocast off, whatever the caller set."""
    with torch.no_grad(), without_autocast():
        yield


@contextmanager
def differentiating() -> Iterator[None]:
    """Gradients on and autocast off, whatever the caller set."""
    with torch.inference_mode(False), torch.enable_grad(), without_autocast():
        yield


def values_of(tensor: Tensor) -> Array:
    """Its numbers in float64, without their derivatives."""
    try:
        return tensor.detach().double().numpy()
    except RuntimeError:  # inside torch.func, a tensor has no storage to share
        return np.array(tensor.tolist(), dtype=np.float64)


def answer_type(y: Tensor) -> torch.dtype:
    """A learner answers in the labels' precision, or in float64 if they are whole numbers."""
    return y.dtype if y.is_floating_point() else torch.float64


def module_copy(module: nn.Module, shares_weights: bool = False) -> nn.Module:
    """A deep copy, even of a module that kept a result of its last call, which torch refuses."""
    shared = (*module.parameters(), *module.buffers()) if shares_weights else ()
    with torch.inference_mode(False), _DetachingResults():
        return copy.deepcopy(module, {id(tensor): tensor for tensor in shared})


class _DetachingResults(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def chunks(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def digest(tensors: Mapping[str, Tensor]) -> str:
    """A checksum of the tensors' names and bytes."""
    checksum = hashlib.sha256()
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()
