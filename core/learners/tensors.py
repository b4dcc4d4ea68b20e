"""Small operations on tensors that many learners need."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ..inputs import Array


@contextmanager
def differentiating() -> Iterator[None]:
    """Gradients on, even when the caller turned them off."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def values_of(tensor: Tensor) -> Array:
    """Its numbers in float64, without their derivatives."""
    try:
        return tensor.detach().double().numpy()
    except RuntimeError:  # inside torch.func, a tensor has no storage to share
        return np.array(tensor.tolist(), dtype=np.float64)


def chunks(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def digest(tensors: Mapping[str, Tensor]) -> str:
    """A checksum of the tensors' names and bytes."""
    checksum = hashlib.sha256()
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()
