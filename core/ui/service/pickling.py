"""Jobs and results as bytes, for worker processes and for the disk.

Only bytes that this package wrote are read back, never a visitor's file.
"""

import dataclasses
import inspect
import io
import pickle
import sys
import threading
from typing import Any, NamedTuple

import numpy as np
import torch
from cachetools import TTLCache

from ... import catalog, loading
from ...learners.base import Learner
from ...tasks.bank import Sampled

LARGE_BYTES = 2**20
MODEL_SECONDS = 10.0  # for which a worker keeps a visitor's model after its last use

_PACKAGE = __name__.partition(".")[0]
_LIBRARIES = {_PACKAGE, "numpy", "pandas", "pyarrow", "scipy", "torch", *sys.stdlib_module_names}
_USERS_MODELS = f"{_PACKAGE}.learners.external"  # an ONNX graph has a bounded process of its own
_FAILURES = (pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError)

_models: TTLCache[str, Learner] = TTLCache(8, MODEL_SECONDS)
_models_lock = threading.Lock()


class Packed(NamedTuple):
    data: bytes
    parts: "dict[str | int, Packed]"  # its models, by their keys, and its large arrays
    private: bool  # it holds a model or a prior that does not come with the package

    @property
    def size(self) -> int:
        return len(self.data) + sum(part.size for part in self.parts.values())


class _Pickler(pickle.Pickler):
    """Shipped models go by name, and named learners by their settings."""

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Learner) and value.name in catalog.shipped():
            return ("shipped", value.name) if loading.load_name(value.name) is value else None
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Learner) and dataclasses.is_dataclass(value):
            fields = (field.name for field in dataclasses.fields(value) if field.init)
            return _from_settings, (type(value), {name: getattr(value, name) for name in fields})
        if type(value) is torch.Tensor and value.dtype in (torch.float32, torch.float64):
            # Twenty times as fast as torch's own way.
            return torch.from_numpy, (value.detach().numpy(),)
        return NotImplemented


class _JobPickler(_Pickler):
    """Users' code is refused, since it may keep state or a device, or exist only in a notebook."""

    def __init__(self, file: io.BytesIO, whole: Any, packer: "Packer") -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.whole, self.packer = whole, packer
        self.parts: dict[str | int, Packed] = {}
        self.private = False

    def persistent_id(self, value: Any) -> Any:
        if shipped := super().persistent_id(value):
            return shipped
        # Only a job's own arguments become parts: inside a model, references may form a circle.
        if isinstance(self.whole, tuple) and (name := _part_name(value)):
            self.parts[name] = self.packer.part(name, value)
            self.private |= self.parts[name].private
            return "part", name
        return None

    def reducer_override(self, value: Any) -> Any:
        defined = inspect.isclass(value) or inspect.isroutine(value)  # pandas has Cython functions
        module = getattr(value if defined else None, "__module__", None) or type(value).__module__
        if module.partition(".")[0] not in _LIBRARIES or module.startswith(_USERS_MODELS):
            raise pickle.PicklingError(f"{module} is a user's code")
        self.private |= isinstance(value, torch.nn.Module | Sampled)
        return super().reducer_override(value)


class Packer:
    """Packs a batch of jobs. A model or a large array that they share is copied only once."""

    def __init__(self) -> None:
        self._parts: dict[str | int, tuple[Packed, Any]] = {}  # the value keeps its id in use

    def job(self, request: tuple[Any, ...]) -> Packed | None:
        """None for a job that must stay in this process."""
        try:
            return self._pack(request)
        except _FAILURES:
            return None

    def part(self, name: str | int, value: Any) -> Packed:
        if name not in self._parts:
            self._parts[name] = self._pack(value), value
        return self._parts[name][0]

    def _pack(self, value: Any) -> Packed:
        file = io.BytesIO()
        pickler = _JobPickler(file, value, self)
        pickler.dump(value)
        return Packed(file.getvalue(), pickler.parts, pickler.private)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, parts: dict[str | int, Packed]) -> None:
        super().__init__(io.BytesIO(data))
        self.parts = parts

    def persistent_load(self, reference: tuple[str, Any]) -> Any:
        kind, name = reference
        if kind == "shipped":
            return loading.load_name(name)
        if isinstance(name, int):
            return unpack_job(self.parts[name])
        with _models_lock:  # a model keeps its checks and its session from one job to the next
            model = _models.get(name)
        model = model or unpack_job(self.parts[name])
        with _models_lock:
            _models[name] = model
        return model


def _part_name(value: Any) -> str | int | None:
    if isinstance(value, Learner) and not dataclasses.is_dataclass(value):
        return value.key
    if isinstance(value, np.ndarray | bytes) and sys.getsizeof(value) > LARGE_BYTES:
        return id(value)
    return None


def _from_settings(kind: type, settings: dict[str, Any]) -> Any:
    return kind(**settings)


def unpack_job(packed: Packed) -> Any:
    return _Unpickler(packed.data, packed.parts).load()


def pack_result(result: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(result)
    return file.getvalue()


def unpack_result(data: bytes) -> Any:
    return _Unpickler(data, {}).load()


def forget_unused_models() -> bool:
    """Whether there were any."""
    with _models_lock:
        return bool(_models.expire())
