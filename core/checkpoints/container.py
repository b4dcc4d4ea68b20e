"""Our file format: safetensors, with one JSON header under the metadata key `smootherlab`."""

import hashlib
import io
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import safetensors
import safetensors.torch
from torch import Tensor

from ..atomic import write_atomically
from ..errors import InputError
from ..learners.tensors import digest
from ..settings import require
from . import limits
from .archives import on_disk

FORMAT_VERSION = 3  # each version has only added, so an older file opens as it is
KEY, HEADER_CHECKSUM = "smootherlab", "header_sha256"
_REMEDY = "Copy or download it again, or save it anew with smootherlab.save."


def pack(tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {**header, "format_version": FORMAT_VERSION, "sha256": digest(plain)}
    header[HEADER_CHECKSUM] = _header_digest(json.loads(json.dumps(header)), plain)
    return safetensors.torch.save(plain, {KEY: json.dumps(header, separators=(",", ":"))})


def _header_digest(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    """Of all that says how to read the weights: the header, and each tensor's type and shape."""
    rest = {key: value for key, value in header.items() if key != HEADER_CHECKSUM}
    forms = {name: [str(tensor.dtype), list(tensor.shape)] for name, tensor in tensors.items()}
    text = json.dumps([rest, forms], sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def write(path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    write_atomically(path, pack(tensors, header))


def is_safetensors(content: bytes) -> bool:
    """It starts with its header's length in eight bytes, then the header."""
    return content[7:9] == b"\0{"


def is_ours(content: bytes, name: str) -> bool:
    return is_safetensors(content) and KEY in _metadata(content, name)


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged, cut short or not a checkpoint. {_REMEDY}")


def _index(stream: IO[bytes], name: str) -> dict[str, Any]:
    """Safetensors' own header: each tensor's type, shape and place, and `__metadata__`."""
    length = int.from_bytes(stream.read(8), "little")
    text = stream.read(min(length, limits.MAX_INDEX_BYTES + 1))
    if len(text) > limits.MAX_INDEX_BYTES:
        limits.require_size(f"The header of {name}", length, limits.MAX_INDEX_BYTES)
    try:
        index = json.loads(text if len(text) == length else "")
        return {**index, "__metadata__": dict(index.get("__metadata__") or {})}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise _damaged(name) from None


def _metadata(content: bytes, name: str) -> dict[str, Any]:
    return _index(io.BytesIO(content), name)["__metadata__"]


def declared_numbers(stream: IO[bytes], name: str) -> int:
    """In all its tensors, from the start of the file alone."""
    tensors = (about for key, about in _index(stream, name).items() if key != "__metadata__")
    try:
        return int(sum(math.prod(map(float, about["shape"])) for about in tensors))
    except (ValueError, TypeError, KeyError, OverflowError):
        raise _damaged(name) from None


def tensors_in(content: bytes, name: str) -> dict[str, Tensor]:
    """Safetensors refuses a shape that its bytes do not fill, so a small file stays small."""
    limits.require_numbers(name, declared_numbers(io.BytesIO(content), name))
    try:
        return safetensors.torch.load(content)
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RuntimeError):
        raise _damaged(name) from None


def require_version(name: str, version: int, newest: int) -> None:
    require(
        version <= newest,
        f"{name} has format version {version}, and this release reads up to {newest}. "
        "Upgrade smootherlab.",
    )


def unpack(content: bytes, name: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and header of a file that `pack` made. `name` is for messages."""
    text = _metadata(content, name).get(KEY)
    if text is None:
        raise InputError(f"{name} has tensors but no smootherlab header. Use smootherlab.save.")
    try:
        header = json.loads(text)
        version = int(header["format_version"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise _damaged(name) from None
    require_version(name, version, FORMAT_VERSION)
    tensors = tensors_in(content, name)
    if header.get("sha256") != digest(tensors):
        raise InputError(f"{name} is damaged: its weights do not match their checksum. {_REMEDY}")
    if version >= 3 or HEADER_CHECKSUM in header:
        require(
            header.get(HEADER_CHECKSUM) == _header_digest(header, tensors),
            f"{name} is damaged or was edited: its header does not match its checksum. {_REMEDY}",
        )
    return tensors, header


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    return unpack(on_disk(path).read(), path.name)
