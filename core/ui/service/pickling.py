"""Jobs and results as bytes, for worker processes and for the disk.

Only bytes that this package wrote are read back, never a visitor's file.
"""

import io
import pickle
import sys
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import torch

from ... import catalog, loading
from ...learners.base import Learner
from ...tasks.bank import Sampled

LARGEST_JOB = 64 * 2**20  # bytes; copying more to a worker would cost more than it saves

_PACKAGE = __name__.partition(".")[0]
_LIBRARIES = {_PACKAGE, "numpy", "pandas", "pyarrow", "torch", *sys.stdlib_module_names}
_USERS_CODE = (f"{_PACKAGE}.learners.external", f"{_PACKAGE}.tasks.user_prior")


@dataclass(frozen=True)
class Packed:
    data: bytes
    private: bool  # it holds a model or a prior that does not come with the package


class _Pickler(pickle.Pickler):
    """Shipped models go by name. Users' code is refused, since it may keep state or a device."""

    private = False

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, Learner) and value.name in catalog.shipped():
            return value.name if loading.load_name(value.name) is value else None
        return None

    def reducer_override(self, value: Any) -> Any:
        module = (value if isinstance(value, type | FunctionType) else type(value)).__module__
        if module.partition(".")[0] not in _LIBRARIES or module.startswith(_USERS_CODE):
            raise pickle.PicklingError(f"{module} is a user's code")
        self.private |= isinstance(value, torch.nn.Module | Sampled)
        if type(value) is torch.Tensor and value.dtype in (torch.float32, torch.float64):
            return torch.from_numpy, (value.numpy(),)  # twenty times as fast as torch's own way
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Learner:
        return loading.load_name(name)


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > LARGEST_JOB:
            raise pickle.PicklingError("too large to copy")
        return super().write(data)


def pack(value: Any, file: io.BytesIO | None = None) -> Packed:
    file = file or io.BytesIO()
    pickler = _Pickler(file, pickle.HIGHEST_PROTOCOL)
    pickler.dump(value)
    return Packed(file.getvalue(), pickler.private)


def pack_if_possible(value: Any) -> Packed | None:
    """None for what must stay in this process: users' code, and anything very large."""
    try:
        return pack(value, _Bounded())
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError):
        return None


def unpack(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load()
