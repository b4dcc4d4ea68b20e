"""The server's own Python runs for one request at a time, in the order of the queue.

Threads share one interpreter, so thirty pages run together would all finish last.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..workers.jobs import Client

TURN_SECONDS = 0.25  # after which a slow request goes on, but holds nobody back

_client: ContextVar[Client | None] = ContextVar("client", default=None)


class _Line:
    def __init__(self) -> None:
        self._waiting: list[Client] = []
        self._holder: Client | None = None
        self._since, self._lock = 0.0, threading.RLock()

    def enter(self, client: Client) -> None:
        client.news.clear()
        with self._lock:
            self._waiting.append(client)
        self._advance()
        while not client.news.wait(TURN_SECONDS):
            self._advance()

    def leave(self, client: Client) -> None:
        with self._lock:
            if self._holder is client:
                client.charge(time.monotonic() - self._since)
                self._holder = None
                self._advance()

    def _advance(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            first, holder = min(self._waiting, key=Client.rank), self._holder
            overdue = time.monotonic() - self._since > TURN_SECONDS
            if holder is None or overdue or holder.ahead > first.ahead:
                self._waiting.remove(first)
                if holder is not None:
                    holder.charge(time.monotonic() - self._since)
                self._holder, self._since = first, time.monotonic()
                first.news.set()


_LINE = _Line()


@contextmanager
def in_turn(client: Client) -> Iterator[None]:
    outer = _client.set(client)
    _LINE.enter(client)
    try:
        yield
    finally:
        _LINE.leave(client)
        _client.reset(outer)


@contextmanager
def aside() -> Iterator[None]:
    """For a request that waits for something else. It keeps its place in line."""
    if client := _client.get():
        _LINE.leave(client)
    try:
        yield
    finally:
        if client:
            _LINE.enter(client)
