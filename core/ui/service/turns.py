"""Work in the server's own process takes turns, and the earliest request goes first."""

import bisect
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Ticket:
    """A place in line, which one run of a page keeps for all its jobs.

    Were each job to join at the back, a class's pages would all finish together, and last.
    """

    issued: float = field(default_factory=time.monotonic)
    used: float = 0.0  # seconds of work since then
    long: bool = False  # its jobs have held up short ones, so they now go last
    called: threading.Event = field(default_factory=threading.Event)

    def charge(self, seconds: float, turn: float) -> None:
        """Count work done. After `turn` seconds of it, go to the back of the line."""
        self.used += seconds
        if self.used > turn:
            self.issued, self.used = time.monotonic(), 0.0


class Turns:
    def __init__(self, places: int, seconds: float) -> None:
        self.places, self.seconds = places, seconds
        self._line: list[Ticket] = []  # the first `places` of them are working
        self._lock = threading.Lock()

    @property
    def busy(self) -> bool:
        return bool(self._line)

    @contextmanager
    def turn(
        self, ticket: Ticket, while_waiting: Callable[[int], None]
    ) -> Iterator[Callable[[], None]]:
        """Wait for a place, calling `while_waiting(jobs ahead)`, which may raise to leave.

        It yields a function for long work to call now and then. After `seconds` of work, a
        ticket goes to the back of the line, so that one long page does not hold up short ones.
        """
        since = 0.0

        def queue() -> float:
            ticket.charge(0.0, self.seconds)
            self._move(ticket, rejoin=True)
            while not ticket.called.wait(0.25):
                while_waiting(self._line.index(ticket))
            return time.monotonic()

        def give_way() -> None:
            nonlocal since
            now = time.monotonic()
            ticket.used, since = ticket.used + now - since, now
            if ticket.used > self.seconds:
                since = queue()

        try:
            since = queue()
            yield give_way
            ticket.used += time.monotonic() - since
        finally:
            self._move(ticket, rejoin=False)

    def _move(self, ticket: Ticket, rejoin: bool) -> None:
        with self._lock:
            ticket.called.clear()
            line = [other for other in self._line if other is not ticket]
            if rejoin:
                working = sum(other.called.is_set() for other in line)
                bisect.insort(line, ticket, lo=working, key=lambda each: each.issued)
            self._line = line
            for first in line[: self.places]:
                first.called.set()
