"""Jobs and results as bytes, for worker processes and for the disk.

Only bytes that this package wrote are read back, never a visitor's file.
"""

import dataclasses
import io
import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch

from ... import catalog, loading
from ...errors import InputError
from ...learners.base import Learner
from ...learners.external.learner import OutsideLearner
from ...learners.wrapper import Wrapper
from ...tasks import Task
from ...tasks.bank import Sampled
from ...tasks.user_prior import UserPrior

_PACKAGE = __name__.partition(".")[0]


@dataclass
class Packed:
    """Its arrays are not copied, and its models are sent only to a worker that asks for them."""

    data: bytes = b""
    buffers: list[pickle.PickleBuffer] = field(default_factory=list)
    models: "dict[str, Packed]" = field(default_factory=dict)  # by their keys
    private: bool = False  # it holds a model or a prior that does not come with the package
    portable: bool = True  # otherwise it is incomplete, and the job runs in the server's process

    @property
    def size(self) -> int:
        arrays = sum(memoryview(buffer).nbytes for buffer in self.buffers)
        return len(self.data) + arrays + sum(model.size for model in self.models.values())


def is_portable(value: Learner | Task) -> bool:
    """A user's code stays where it is: it may keep state, or exist only in a notebook."""
    ours = type(value).__module__.partition(".")[0] == _PACKAGE and not isinstance(value, UserPrior)
    # A wrapper is as portable as the learner inside it, which is pickled next.
    return ours and (isinstance(value, Task | Wrapper) or value.traits.portable)


class _Pickler(pickle.Pickler):
    """Shipped models go by name, and named learners by their settings."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Learner):
            if value.name in catalog.shipped() and loading.load_name(value.name) is value:
                return loading.load_name, (value.name,)
            if dataclasses.is_dataclass(value):
                names = (each.name for each in dataclasses.fields(value) if each.init)
                return _from_settings, (type(value), {name: getattr(value, name) for name in names})
        if type(value) is torch.Tensor and value.dtype in (torch.float32, torch.float64):
            # Twenty times as fast as torch's own way.
            return torch.from_numpy, (value.detach().numpy(),)
        return NotImplemented


class _JobPickler(_Pickler):
    def __init__(self, file: io.BytesIO, packed: Packed, models: dict[str, Packed] | None) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL, buffer_callback=packed.buffers.append)
        self.packed, self.models = packed, models

    def reducer_override(self, value: Any) -> Any:
        packed = self.packed
        packed.private |= isinstance(value, torch.nn.Module | Sampled | OutsideLearner)
        if isinstance(value, Learner | Task) and not is_portable(value):
            packed.private, packed.portable = True, False
            return tuple, ()
        reduced = super().reducer_override(value)
        if reduced is not NotImplemented or self.models is None or not isinstance(value, Learner):
            return reduced
        if value.key not in self.models:
            self.models[value.key] = pack(value, None)
        model = packed.models[value.key] = self.models[value.key]
        packed.private |= model.private
        packed.portable &= model.portable
        return _held_model, (value.key,)


class _Unpickler(pickle.Unpickler):
    model: Callable[[str], Learner] | None

    def find_class(self, module: str, name: str) -> Any:
        return self.model if name == _held_model.__name__ else super().find_class(module, name)


def _held_model(key: str) -> Learner:
    """A place for a model in a pickled job, which `unpack` fills."""
    raise LookupError(key)


def _from_settings(kind: type, settings: dict[str, Any]) -> Any:
    return kind(**settings)


def pack(value: Any, models: dict[str, Packed] | None) -> Packed:
    """`models` holds those packed so far, for a batch of jobs to share. None packs them inline."""
    file, packed = io.BytesIO(), Packed()
    _JobPickler(file, packed, models).dump(value)
    packed.data = file.getvalue()
    return packed


def pack_result(result: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(result)
    return file.getvalue()


def unpack(
    data: bytes, buffers: Iterable[Any] = (), model: Callable[[str], Learner] | None = None
) -> Any:
    unpickler = _Unpickler(io.BytesIO(data), buffers=buffers)
    unpickler.model = model
    return unpickler.load()


def bare(error: BaseException) -> BaseException:
    """A copy that can be pickled, without the traceback that keeps the job's arrays alive."""
    with suppress(Exception):
        copy: BaseException = pickle.loads(pickle.dumps(error))
        return copy
    return InputError(str(error)) if isinstance(error, InputError) else RuntimeError(repr(error))
