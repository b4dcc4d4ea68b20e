"""Each run of a page has a place in line. Work in the server's own process takes turns by it."""

import bisect
import math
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
    total: float = 0.0  # seconds of work in worker processes
    called: threading.Event = field(default_factory=threading.Event)

    @property
    def level(self) -> int:
        """0 in its first second of work in workers, and one more each time that doubles."""
        return int(math.log2(1 + self.total))

    @property
    def rank(self) -> tuple[int, float]:
        """The least goes first: a page that has had little time, and then the earliest."""
        return self.level, self.issued


class Turns:
    def __init__(self, places: int, seconds: float) -> None:
        self.places, self.seconds = places, seconds
        self._line: list[Ticket] = []  # the first `places` of them are working
        self._lock = threading.Lock()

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
            if ticket.used > self.seconds:
                ticket.issued, ticket.used = time.monotonic(), 0.0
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
