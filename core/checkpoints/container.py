"""Our file format: safetensors, with one JSON header under the metadata key `smootherlab`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from ..atomic import write_atomically
from ..errors import InputError
from ..learners.tensors import digest
from ..settings import require
from . import limits
from .archives import on_disk

FORMAT_VERSION = 2
KEY = "smootherlab"
_REMEDY = "Copy or download it again, or save it anew with smootherlab.save."


def pack(tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {**header, "format_version": FORMAT_VERSION, "sha256": digest(plain)}
    return safetensors.torch.save(plain, {KEY: json.dumps(header, separators=(",", ":"))})


def write(path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    write_atomically(path, pack(tensors, header))


def is_safetensors(content: bytes) -> bool:
    """It starts with its header's length in eight bytes, then the header."""
    return content[7:9] == b"\0{"


def is_ours(content: bytes, name: str) -> bool:
    return is_safetensors(content) and KEY in _metadata(content, name)


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged, cut short or not a checkpoint. {_REMEDY}")


def _metadata(content: bytes, name: str) -> dict[str, Any]:
    length = int.from_bytes(content[:8], "little")
    if length > len(content) - 8:
        raise _damaged(name)
    limits.require_size(f"The header of {name}", length, limits.MAX_INDEX_BYTES)
    try:
        return dict(json.loads(content[8 : 8 + length]).get("__metadata__") or {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise _damaged(name) from None


def tensors_in(content: bytes, name: str) -> dict[str, Tensor]:
    """Safetensors refuses a shape that its bytes do not fill, so a small file stays small."""
    try:
        tensors = safetensors.torch.load(content)
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RuntimeError):
        raise _damaged(name) from None
    limits.require_numbers(name, sum(tensor.numel() for tensor in tensors.values()))
    return tensors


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
    return tensors, header


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    return unpack(on_disk(path).read(), path.name)
