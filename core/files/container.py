"""Our file format: safetensors, with one JSON header under the metadata key `smootherlab`."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..errors import InputError
from .atomic import write_atomically

FORMAT_VERSION = 1
KEY = "smootherlab"


def digest(tensors: Mapping[str, Tensor]) -> str:
    """A checksum of names and bytes. Safetensors has none, so a flipped bit would load."""
    checksum = hashlib.sha256()
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()


def pack(tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {**header, "format_version": FORMAT_VERSION, "sha256": digest(plain)}
    return safetensors.torch.save(plain, {KEY: json.dumps(header, separators=(",", ":"))})


def write(path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    write_atomically(path, pack(tensors, header))


def unpack(content: bytes, name: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and header of a file that `pack` made. `name` is for messages."""
    remedy = "Copy or download it again, or save it anew with smootherlab.save."
    try:
        tensors = safetensors.torch.load(content)
        length = int.from_bytes(content[:8], "little")
        text = (json.loads(content[8 : 8 + length]).get("__metadata__") or {}).get(KEY)
        header = json.loads(text) if text is not None else None
        version = None if header is None else int(header["format_version"])
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RuntimeError):
        raise InputError(f"{name} is damaged, cut short or not a checkpoint. {remedy}") from None
    if header is None or version is None:
        raise InputError(f"{name} has tensors but no smootherlab header. Use smootherlab.save.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade smootherlab."
        )
    if header.get("sha256") != digest(tensors):
        raise InputError(f"{name} is damaged: its weights do not match their checksum. {remedy}")
    return tensors, header


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return unpack(content, path.name)
