"""A bounded cache that all visitors share, keyed by content."""

import dataclasses
import hashlib
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...learners.base import Learner

T = TypeVar("T")


def fingerprint(value: Any) -> bytes:
    """Equal for equal content. Arrays are hashed whole, never by a sample."""
    parts: list[Any]
    if isinstance(value, Learner):
        parts = [value.key.encode()]
    elif isinstance(value, np.ndarray) and value.dtype != object:
        parts = [f"{value.dtype}{value.shape}".encode(), value.tobytes()]
    elif isinstance(value, bytes):
        parts = [value]
    elif isinstance(value, str | int | float | range | PurePath | np.generic | None):
        parts = [repr(value).encode()]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [fingerprint(getattr(value, field.name)) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        parts = [fingerprint(item) for item in value.items()]
    elif isinstance(value, list | tuple):
        parts = [fingerprint(item) for item in value]
    elif (
        callable(value)
        and "<" not in getattr(value, "__qualname__", "<")
        and not hasattr(value, "__self__")
    ):
        parts = [f"{value.__module__} {value.__code__.co_filename} {value.__qualname__}".encode()]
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
    if isinstance(value, Learner) or (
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


class Store:
    """Drops the least recently used results beyond `capacity` bytes or `entries` results."""

    def __init__(self, capacity: int, entries: int = 3000) -> None:
        self.capacity, self.entries, self.size = capacity, entries, 0
        self._kept: OrderedDict[bytes, tuple[Any, int]] = OrderedDict()
        self._under_way: dict[bytes, threading.Event] = {}
        self._lock = threading.Lock()

    def get(self, key: bytes, work: Callable[[], T], while_waiting: Callable[[], None]) -> T:
        """The result of `work`, which one caller does for all who want it meanwhile.

        If that caller fails or is cancelled, one of those waiting takes over.
        """
        while True:
            with self._lock:
                if key in self._kept:
                    self._kept.move_to_end(key)
                    kept: T = self._kept[key][0]
                    return kept
                theirs = self._under_way.get(key)
                if theirs is None:
                    self._under_way[key] = threading.Event()
                    break
            while not theirs.wait(0.25):
                while_waiting()
        try:
            result = work()
            self._keep(key, result)
            return result
        finally:
            with self._lock:
                self._under_way.pop(key).set()

    def _keep(self, key: bytes, result: Any) -> None:
        size = size_of(result) + 300
        if size > self.capacity:
            return
        with self._lock:
            self._kept[key] = (result, size)
            self.size += size
            while self.size > self.capacity or len(self._kept) > self.entries:
                self.size -= self._kept.popitem(last=False)[1][1]
