"""A bounded cache that all visitors share, keyed by content."""

import dataclasses
import datetime
import functools
import hashlib
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache
from torch import Tensor

from ...learners.base import Learner
from ...tasks import Task
from .limits import MB

T = TypeVar("T")

ENTRY_BYTES = 2000  # for the key and small objects, which `size_of` counts too low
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


def size_of(value: Any) -> int:
    """Roughly the bytes that keeping `value` costs."""
    if isinstance(value, np.ndarray):
        return 200 + (value.base if isinstance(value.base, np.ndarray) else value).nbytes
    if isinstance(value, pd.DataFrame | pd.Series):
        return 4000 + int(np.sum(value.memory_usage(deep=True)))
    if hasattr(value, "parameters") and hasattr(value, "state_dict"):
        return sum(weight.nbytes for weight in value.parameters())
    if isinstance(value, Learner | Task) or (
        dataclasses.is_dataclass(value) and not isinstance(value, type)
    ):
        # The traits lead back to the learner, through its reference.
        held = {k: v for k, v in getattr(value, "__dict__", {}).items() if k != "traits"}
        return 200 + size_of(held)
    if isinstance(value, Mapping):
        return 200 + sum(map(size_of, value.values()))
    if isinstance(value, list | tuple):
        return 100 + sum(map(size_of, value))
    return max(sys.getsizeof(value), getattr(value, "nbytes", 0))


class Kept(NamedTuple):
    result: Any
    size: int
    visitor: str | None  # whose upload or model it may come from


class Store:
    """Drops the least recently used results beyond `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self._kept: LRUCache[bytes, Kept] = LRUCache(capacity, getsizeof=lambda kept: kept.size)
        self._under_way: dict[bytes, threading.Event] = {}
        self._lock = threading.RLock()

    @property
    def size(self) -> int:
        return int(self._kept.currsize)

    def get(self, key: bytes) -> Kept | None:
        with self._lock:
            return self._kept.get(key)

    def put(self, key: bytes, result: Any, visitor: str | None = None) -> Kept:
        kept = Kept(result, size_of(result) + ENTRY_BYTES, visitor)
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

    def once(self, key: bytes, work: Callable[[], T]) -> T:
        """One caller does `work`, which puts its result here, for all who want it meanwhile.

        If that caller fails or is cancelled, one of those waiting takes over.
        """
        while True:
            with self._lock:
                if kept := self.get(key):
                    result: T = kept.result
                    return result
                theirs = self._under_way.get(key)
                if theirs is None:
                    self._under_way[key] = threading.Event()
                    break
            theirs.wait()
        try:
            return work()
        finally:
            with self._lock:
                self._under_way.pop(key).set()


RESULTS = Store(capacity=96 * MB)
