"""Results kept between runs of the server, for this version of the code alone."""

import hashlib
import os
import sqlite3
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import diskcache
import platformdirs

from ...assets import CHECKPOINTS, ROOT

CAPACITY, LARGEST_RESULT = 256 * 2**20, 16 * 2**20  # bytes
FAILURES = (OSError, sqlite3.Error, diskcache.Timeout)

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
        self._version = version
        self._kept = diskcache.Cache(
            folder, timeout=1, size_limit=capacity, eviction_policy="least-recently-used"
        )

    def get(self, key: bytes) -> bytes | None:
        with suppress(*FAILURES):
            entry = self._kept.get(self._version + key)
            if entry is not None and entry[:32] == hashlib.sha256(entry[32:]).digest():
                return bytes(entry[32:])
        return None

    def put(self, key: bytes, data: bytes) -> None:
        """With a checksum, so that a damaged file is computed again."""
        if len(data) <= LARGEST_RESULT:
            with suppress(*FAILURES):
                self._kept.set(self._version + key, hashlib.sha256(data).digest() + data)
