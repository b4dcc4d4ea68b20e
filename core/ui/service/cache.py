"""A bounded cache that all visitors share, keyed by content."""

import dataclasses
import datetime
import functools
import hashlib
import threading
import weakref
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from cachetools import LRUCache
from torch import Tensor

from ...learners.base import Learner
from ...tasks import Task
from .limits import MB

ENTRY_BYTES = 2000  # for the key, and for small objects, which take more than their pickle
_PLAIN = (str, int, float, type(None), range, slice, PurePath, datetime.date, np.generic)
_SEQUENCES = (list, tuple)


def fingerprint(value: Any) -> bytes:
    """Equal for equal content. Arrays are hashed whole, never by a sample."""
    parts: list[Any]
    if isinstance(value, _PLAIN):  # the commonest kinds first: a page's run takes thousands
        parts = [repr(value).encode()]
    elif isinstance(value, bytes):
        parts = [value]
    elif isinstance(value, _SEQUENCES):
        parts = [fingerprint(item) for item in value]
    elif isinstance(value, Learner | Task):
        parts = [value.key.encode()]
    elif isinstance(value, functools.partial):
        parts = [fingerprint((value.func, value.args, value.keywords))]
    elif isinstance(value, np.ndarray):
        content = fingerprint(value.tolist()) if value.dtype == object else value.tobytes()
        parts = [f"{value.dtype}{value.shape}".encode(), content]
    elif isinstance(value, Tensor):
        parts = [fingerprint(value.detach().numpy())]
    elif isinstance(value, pd.DataFrame):
        parts = [fingerprint(value.index.to_numpy()), *map(fingerprint, value.items())]
    elif isinstance(value, pd.Series):
        parts = [fingerprint((value.name, value.index.to_numpy(), value.to_numpy()))]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [fingerprint(getattr(value, field.name)) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        parts = [fingerprint(item) for item in value.items()]
    elif (
        callable(value)
        and "<" not in getattr(value, "__qualname__", "<")
        and not hasattr(value, "__self__")
    ):
        file = getattr(getattr(value, "__code__", None), "co_filename", "")  # pages are `__main__`
        parts = [f"{value.__module__} {file} {value.__qualname__}".encode()]
    else:
        raise TypeError(
            f"{type(value).__name__} has no fingerprint. Pass plain data or a top-level function."
        )
    checksum = hashlib.sha256(type(value).__qualname__.encode())
    for part in parts:
        checksum.update(part)
    return checksum.digest()


class Kept(NamedTuple):
    result: Any
    size: int
    visitor: str | None  # whose upload or model it may come from


class Store:
    """Drops the least recently used results beyond `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self._kept: LRUCache[bytes, Kept] = LRUCache(capacity, getsizeof=lambda kept: kept.size)
        self._building: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()
        self._lock = threading.RLock()

    @property
    def size(self) -> int:
        return int(self._kept.currsize)

    def get(self, key: bytes) -> Kept | None:
        with self._lock:
            return self._kept.get(key)

    def put(self, key: bytes, result: Any, size: int, visitor: str | None = None) -> Kept:
        kept = Kept(result, size + ENTRY_BYTES, visitor)
        if kept.size <= self._kept.maxsize:
            with self._lock:
                self._kept[key] = kept
        return kept

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()

    def forget(self, visitor: str) -> None:
        with self._lock:
            for key in [key for key, kept in self._kept.items() if kept.visitor == visitor]:
                del self._kept[key]

    def lock_for(self, key: bytes) -> Any:
        """Held by whoever builds this result, so that the others wait for it."""
        with self._lock:
            return self._building.setdefault(key, threading.RLock())


RESULTS = Store(capacity=96 * MB)
