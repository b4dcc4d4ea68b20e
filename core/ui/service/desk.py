"""Pages run their own Python one at a time, in the order in which they came.

Threads share one interpreter, so thirty pages run together would all finish last.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

LEASE_SECONDS = 0.1  # after which a slow page goes on, but holds nobody back


class Desk:
    def __init__(self) -> None:
        self._line: deque[threading.Event] = deque()  # the first is at the desk
        self._since, self._lock, self._own = 0.0, threading.Lock(), threading.local()

    @contextmanager
    def taken(self) -> Iterator[None]:
        self._join()
        try:
            yield
        finally:
            self._leave(self._own.place)
            self._own.place = None

    @contextmanager
    def left(self) -> Iterator[None]:
        """For a page that waits for something else. It is then next in line."""
        if place := getattr(self._own, "place", None):
            self._leave(place)
        yield
        if place:
            self._join(returning=True)

    def _join(self, returning: bool = False) -> None:
        place = self._own.place = threading.Event()
        with self._lock:
            self._line.insert(1 if returning else len(self._line), place)
            if len(self._line) == 1:
                self._call_next()
        while not place.wait(LEASE_SECONDS):
            with self._lock:
                if not place.is_set() and time.monotonic() - self._since > LEASE_SECONDS:
                    self._line.popleft()
                    self._call_next()

    def _leave(self, place: threading.Event) -> None:
        with self._lock:
            if self._line and self._line[0] is place:
                self._line.popleft()
                self._call_next()

    def _call_next(self) -> None:
        if self._line:
            self._since = time.monotonic()
            self._line[0].set()


DESK = Desk()
