"""Files on disk, in a zip or from an upload, behind one interface. Nothing is ever extracted."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from ..errors import InputError
from ..settings import require
from . import limits

ZIP_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath  # a label, never opened
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]

    @property
    def name(self) -> str:
        return self.path.name

    def read(self, limit: int = limits.MAX_FILE_BYTES) -> bytes:
        limits.require_size(self.name, self.size, limit)
        with self.open() as stream:
            return stream.read(self.size + 1)  # a bound, in case the size is a lie


def in_memory(name: str, content: bytes) -> Entry:
    return Entry(PurePosixPath(name.replace("\\", "/")), len(content), partial(io.BytesIO, content))


@contextmanager
def _open_file(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def on_disk(path: Path) -> Entry:
    path = path.absolute()
    require(path.is_file(), f"{path} is not an ordinary file. Check the path.")
    return Entry(PurePosixPath(path.as_posix()), path.stat().st_size, partial(_open_file, path))


def damaged(name: str) -> InputError:
    return InputError(
        f"{name} starts like a zip or a PyTorch file but is damaged or cut short. "
        "Copy it again, or save it anew with torch.save(model.state_dict(), 'weights.pt')."
    )


def open_zip(source: IO[bytes] | Path, name: str) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(source)
    except ZIP_ERRORS:
        raise damaged(name) from None
    members = archive.infolist()
    require(
        len(members) <= limits.MAX_ENTRIES,
        f"{name} holds {len(members):,} files, over the limit of {limits.MAX_ENTRIES:,}. "
        "Zip only the weights and the run's config.yaml.",
    )
    # Only these two can be unpacked a bounded amount at a time.
    require(
        all(m.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members),
        f"{name} is damaged or uses an unusual compression. Make an ordinary zip.",
    )
    return archive


@contextmanager
def _open_member(source: bytes | Path, name: str, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    whole = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with open_zip(whole, name) as archive, archive.open(member) as stream:
            yield stream
    except InputError:
        raise
    except ZIP_ERRORS:
        raise InputError(
            f"{name} is damaged or has a password. Zip the run again, without one."
        ) from None


def members_of(source: bytes | Path, archive: zipfile.ZipFile, name: str) -> list[Entry]:
    """Each read opens the zip anew, so an entry holds no file open, and can go to a worker."""
    opened = partial(_open_member, source, name)
    return [
        Entry(PurePosixPath(m.filename.replace("\\", "/")), m.file_size, partial(opened, m))
        for m in archive.infolist()
        if not m.is_dir()
    ]
