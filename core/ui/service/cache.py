"""A bounded cache that all visitors share, keyed by content."""

import threading
import weakref
from typing import Any, NamedTuple

from cachetools import LRUCache

from .limits import MB

ENTRY_BYTES = 2000  # for the key, and for small objects, which take more than their pickle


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
