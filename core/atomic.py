"""Write a file whole or not at all."""

import contextlib
import os
import tempfile
import uuid
from pathlib import Path

from .errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    if os.path.isdir(path):
        raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    partial = path.parent / f".{path.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def require_folder(folder: Path) -> None:
    """Find out before long work, not after it, that its result has nowhere to go."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Choose another.") from None
