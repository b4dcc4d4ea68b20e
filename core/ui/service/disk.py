"""Results kept between runs of the server, for this version of the code alone.

Each is one file, with a checksum of the version, the key and the result. There is no index that
damage could break.
"""

import hashlib
import os
import sys
import threading
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import platformdirs

from ...assets import CHECKPOINTS, ROOT

CAPACITY, LARGEST_RESULT = 256 * 2**20, 16 * 2**20  # bytes
BLOCK = 4096  # bytes that the smallest file takes
SUFFIX = ".result"

_PACKAGE = Path(__file__).resolve().parents[2]


def cache_folder() -> Path:
    chosen = os.environ.get("SMOOTHERLAB_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("smootherlab", appauthor=False)


def code_version() -> bytes:
    """It changes with any source file, shipped model, sample table or numerical library."""
    libraries = [version(name) for name in ("torch", "numpy", "pandas", "scipy")]
    checksum = hashlib.sha256(repr([sys.version, libraries]).encode())
    files = [*_PACKAGE.rglob("*.py"), *CHECKPOINTS.rglob("*.*"), *(ROOT / "samples").glob("*.*")]
    for path in sorted(files):
        checksum.update(path.name.encode() + path.read_bytes())
    return checksum.digest()


class Disk:
    """Drops the least recently used results beyond its capacity. A full disk only loses speed."""

    def __init__(self, folder: Path, version: bytes, capacity: int = CAPACITY) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._version, self._capacity = folder.resolve(), version, capacity
        if not _is_ours_alone(self._folder.stat()):
            raise PermissionError("other users can write there, and results are pickles")
        self._size, self._counting = 0, threading.Lock()
        self._trim()

    def get(self, key: bytes) -> bytes | None:
        with suppress(OSError), self._path(key).open("rb") as file:
            checksum, data = file.read(32), file.read()
            if checksum == self._checksum(key, data) and _is_ours_alone(os.fstat(file.fileno())):
                os.utime(file.name)
                return data
        return None

    def put(self, key: bytes, data: bytes) -> None:
        """A file that is half written fails its checksum, like a damaged one."""
        if len(data) > LARGEST_RESULT:
            return
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may have been deleted
            (path := self._path(key)).unlink(missing_ok=True)
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(self._checksum(key, data) + data)
        with self._counting:
            self._size += len(data) + BLOCK
            if self._size > self._capacity:
                self._trim()

    def _path(self, key: bytes) -> Path:
        return self._folder / f"{hashlib.sha256(self._version + key).hexdigest()}{SUFFIX}"

    def _checksum(self, key: bytes, data: bytes) -> bytes:
        return hashlib.sha256(self._version + key + data).digest()

    def _trim(self) -> None:
        """It leaves some room, so that the folder is seldom listed."""
        files = []
        for path in self._folder.glob(f"{'?' * 64}{SUFFIX}"):
            with suppress(OSError):  # another server may share the folder
                found = path.stat()
                files.append((found.st_mtime_ns, found.st_size + BLOCK, path))
        self._size = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if self._size <= 0.8 * self._capacity:
                break
            self._size -= size
            with suppress(OSError):
                path.unlink()


def _is_ours_alone(found: os.stat_result) -> bool:
    """Windows has no such bits; there, a user's own folders are closed to others."""
    return sys.platform == "win32" or (found.st_uid == os.geteuid() and not found.st_mode & 0o022)
