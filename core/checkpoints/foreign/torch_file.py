"""The tensors in a file that `torch.save` wrote, in its zip format or the older one."""

import io
import math
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

import torch
from torch import Tensor

from ...errors import InputError
from ...formatting import listed
from ...settings import require
from .. import limits
from ..archives import ZIP_ERRORS, damaged, open_zip
from .pickles import Name, Pickle, Reduction, Reference, read_pickle

AS_ONNX = (
    "A model of any architecture opens as an ONNX file. Where its nn.Module is defined and holds "
    "its weights, run this, after pip install 'onnxscript>=0.7.2':\n"
    "import smootherlab as sl\n"
    "learner = sl.load(model)  # with task=sl.prior(function), the file keeps your prior\n"
    'sl.save(learner, "model.onnx")'
)
HOW_TO_EXPORT = (
    "A model of Garg et al. or Bai et al. opens from torch.save(model.state_dict(), 'weights.pt'). "
    + AS_ONNX
)
OLD_FORMAT_MARK = 0x1950A86A20F9469CFC6C
WRAPPERS = ("model_state_dict", "state_dict", "model")

_DTYPES = {
    "Float": torch.float32,
    "Double": torch.float64,
    "Half": torch.float16,
    "BFloat16": torch.bfloat16,
    "Long": torch.int64,
    "Int": torch.int32,
    "Short": torch.int16,
    "Char": torch.int8,
    "Byte": torch.uint8,
    "Bool": torch.bool,
    "ComplexFloat": torch.complex64,
    "ComplexDouble": torch.complex128,
}
_STORAGES = {f"torch.{kind}Storage": dtype for kind, dtype in _DTYPES.items()}
_STORAGES["torch.storage.UntypedStorage"] = torch.uint8  # of newer types, which no weight has
# What is often saved beside weights. None of it is run. A file that names anything else
# depends on code, so it is refused.
_PLAIN_DATA = re.compile(
    r"torch\._utils\._rebuild_(tensor_v[23]|parameter|parameter_with_state)"
    r"|torch\.((storage\.)?\w+Storage|Size|device|torch_version\.TorchVersion)"
    r"|torch\.(b?float\d\w*|u?int\d+|complex\d+|bool)"
    r"|collections\.(OrderedDict|defaultdict|Counter|deque)"
    r"|(builtins|__builtin__)\.(set|frozenset|dict|list|tuple|int|long|float|complex|bytes"
    r"|bytearray|range|xrange|slice)"
    r"|numpy\.(dtype|ndarray|_?core\.(multiarray\.(scalar|_reconstruct)|numeric\._frombuffer))"
    r"|_codecs\.encode|argparse\.Namespace|types\.SimpleNamespace|munch\.Munch"
    r"|pathlib\.(_local\.)?\w*Path|datetime\.\w+|uuid\.UUID"
)


@dataclass(frozen=True)
class Stored:
    """A tensor that has not been read yet."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    read: Callable[[], Tensor]


@dataclass(frozen=True)
class TorchFile:
    tensors: dict[str, Stored]
    step: int | None = None  # of training, if the file says


def is_torch_zip(archive: zipfile.ZipFile) -> bool:
    return any(re.fullmatch(r"[^/]*/(data\.pkl|archive_format)", n) for n in archive.namelist())


def read_torch(stream: IO[bytes], size: int, name: str) -> TorchFile:
    """Only its index is read here. Each tensor is read from the stream when it is needed."""
    try:
        reader = _read_zip if stream.read(2) == b"PK" else _read_old
        stream.seek(0)
        value, raw = reader(stream, size, name)

        @cache  # many tensors may be views of one storage
        def storage(key: str) -> Tensor:
            return torch.frombuffer(bytearray(raw(key)), dtype=torch.uint8)

        tensors = {key: _stored(call, storage, name) for key, call in _state(value, name).items()}
    except InputError:
        raise
    except (*ZIP_ERRORS, KeyError, IndexError, TypeError, AttributeError):
        raise damaged(name) from None
    step = (_mapping(value) or {}).get("train_step")
    return TorchFile(tensors, step if isinstance(step, int) and 0 <= step < 10**12 else None)


def _read_zip(stream: IO[bytes], size: int, name: str) -> tuple[Any, Callable[[str], bytes]]:
    archive = open_zip(stream, name)
    require(is_torch_zip(archive), f"{name} is a zip, not weights. Unpack it, or open it alone.")
    members = {info.filename.partition("/")[2]: info for info in archive.infolist()}
    if "constants.pkl" in members or "archive_format" in members:
        raise InputError(
            f"{name} is a TorchScript or torch.export program, which holds code. {HOW_TO_EXPORT}"
        )
    unpacked = sum(info.file_size for info in archive.infolist())
    limits.require_modest_growth(name, unpacked, size)
    limits.require_size(f"Unpacked, {name}", unpacked, limits.MAX_FILE_BYTES)
    limits.require_size(
        f"The index of {name}", members["data.pkl"].file_size, limits.MAX_INDEX_BYTES
    )
    if not any(info.CRC for info in archive.infolist()):  # after set_crc32_options(False)
        for info in archive.infolist():
            info.CRC = None  # type: ignore[assignment]  # zipfile then skips its check
    if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
        raise InputError(f"{name} is big-endian. Load and save it once on this kind of machine.")

    def raw(member: str) -> bytes:
        """zipfile checks its CRC, where torch itself would load a flipped bit."""
        return archive.open(members[member]).read(members[member].file_size)

    return _plain_data(io.BytesIO(raw("data.pkl")), name).value, lambda key: raw(f"data/{key}")


def _read_old(stream: IO[bytes], size: int, name: str) -> tuple[Any, Callable[[str], bytes]]:
    """A mark, two headers, the value, the storages' keys, then each storage after its length."""
    pickles = io.BytesIO(stream.read(limits.MAX_INDEX_BYTES))
    mark = _plain_data(pickles, name).value
    require(
        isinstance(mark, int) and mark == OLD_FORMAT_MARK,
        f"{name} is a plain pickle, not a file from torch.save. {HOW_TO_EXPORT}",
    )

    def raw(start: int, length: int) -> bytes:
        if start + length > size:
            raise damaged(name)
        stream.seek(start)
        return stream.read(length)

    *_, index, keys = (_plain_data(pickles, name) for _ in range(4))
    dtypes = {key: dtype for dtype, key in map(_storage_of, index.references)}
    spans, start = {}, pickles.tell()
    for key in keys.value:
        if not isinstance(key, str):
            raise TypeError
        length = int.from_bytes(raw(start, 8), "little") * dtypes[key].itemsize
        spans[key], start = (start + 8, length), start + 8 + length
    return index.value, lambda key: raw(*spans[key])


def _plain_data(stream: io.BytesIO, name: str) -> Pickle:
    found = read_pickle(stream)
    strange = [text for text in found.names if not _PLAIN_DATA.fullmatch(text)]
    if strange:
        whole = any(text.startswith("torch.nn.") for text in strange)
        what = "a whole pickled module" if whole else "pickled Python objects"
        raise InputError(
            f"{name} holds {what} ({', '.join(strange[:3])}), and opening that would run code. "
            + HOW_TO_EXPORT
        )
    return found


def _storage_of(reference: Reference) -> tuple[torch.dtype, str]:
    _, kind, key = reference.fields[:3]
    if not (isinstance(kind, Name) and isinstance(key, str)):
        raise TypeError
    return _STORAGES[kind.text], key


def _mapping(value: Any) -> dict[str, Any] | None:
    return (
        value.items if isinstance(value, Reduction) else value if isinstance(value, dict) else None
    )


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Reduction) and value.function.text.startswith("torch._utils._rebuild")


def _names_weights(entries: dict[str, Any]) -> bool:
    return any(key.endswith("weight") and _is_tensor(each) for key, each in entries.items())


def _state(value: Any, name: str) -> dict[str, Reduction]:
    """The model's own tensors, out of whatever was saved beside them."""
    for _ in range(4):  # a mapping may hold itself
        entries = _mapping(value) or {}
        inner = {key: found for key, each in entries.items() if (found := _mapping(each))}
        keys = [key for key in WRAPPERS if key in inner][:1]
        if not keys and not _names_weights(entries):
            keys = [key for key, found in inner.items() if _names_weights(found)]
        if len(keys) != 1:
            break
        value = inner[keys[0]]
    require(
        len(keys) < 2,
        f"{name} holds several models ({listed(key[:40] for key in keys[:4])}). "
        "Save the one that you want in a file of its own.",
    )
    state = {key: call for key, call in entries.items() if _is_tensor(call)}
    require(state, f"{name} is a PyTorch file with no named tensors in it. {HOW_TO_EXPORT}")
    return state


def _stored(call: Reduction, storage: Callable[[str], Tensor], name: str) -> Stored:
    if "parameter" in call.function.text:
        call = call.arguments[0]
    reference, offset, shape, strides = call.arguments[:4]
    dtype, key = _storage_of(reference)
    if not len(shape) == len(strides) <= 8:
        raise TypeError
    if not all(isinstance(size, int) and 0 <= size < 2**62 for size in (offset, *shape, *strides)):
        raise TypeError
    limits.require_numbers(name, math.prod(shape))

    def read() -> Tensor:
        try:
            return storage(key).view(dtype).as_strided(shape, strides, offset)
        except (*ZIP_ERRORS, KeyError):
            raise damaged(name) from None

    return Stored(tuple(shape), dtype, read)
