"""Heavy work takes turns on the processor's cores, first come, first served."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self, places: int, seconds: float) -> None:
        self.places, self.seconds = places, seconds
        self._line: list[threading.Event] = []  # the first `places` of them are working
        self._lock = threading.Lock()

    @property
    def busy(self) -> bool:
        return bool(self._line)

    @contextmanager
    def turn(self, while_waiting: Callable[[int], None]) -> Iterator[Callable[[], None]]:
        """Wait for a place, calling `while_waiting(jobs ahead)`, which may raise to leave.

        It yields a function for long work to call now and then: after `seconds`, that
        goes to the back of the line, so that one long job does not hold up short ones.
        """
        ticket, since = threading.Event(), 0.0

        def queue() -> None:
            nonlocal since
            self._move(ticket, rejoin=True)
            while not ticket.wait(0.25):
                while_waiting(self._line.index(ticket))
            since = time.monotonic()

        def give_way() -> None:
            if time.monotonic() - since > self.seconds:
                queue()

        try:
            queue()
            yield give_way
        finally:
            self._move(ticket, rejoin=False)

    def _move(self, ticket: threading.Event, rejoin: bool) -> None:
        with self._lock:
            ticket.clear()
            others = [other for other in self._line if other is not ticket]
            self._line = [*others, ticket] if rejoin else others
            for first in self._line[: self.places]:
                first.set()
