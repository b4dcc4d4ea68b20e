"""A job, whoever waits for it, and their place in line."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..service.limits import Limit
    from .pickling import Packed

TURN_SECONDS = 0.75  # of work, after which a long request goes back in line
HALF_LIFE_SECONDS = 10.0  # of the memory of time used
DELAY_A_SECOND, MOST_DELAY = 5.0, 10.0  # how far back in line, in seconds, the time used sets one


@dataclass(eq=False)
class Share:
    """A visitor's place in line: a time on the clock, so whoever waits long enough is first.

    The place holds for a whole turn. Were each job to join at the back, a class's pages would all
    finish together, and last.
    """

    place: float = field(default_factory=time.monotonic)
    used: float = 0.0  # seconds of work, fading with time
    turn: float = 0.0  # seconds of work at this place
    turn_began: float = field(default_factory=time.monotonic)

    def charge(self, seconds: float, now: float) -> None:
        self.turn += seconds
        if self.turn > TURN_SECONDS:
            self.rejoin(now)

    def rejoin(self, now: float) -> None:
        """A visitor who has had no time at this place keeps it."""
        if self.turn:
            self.used = self.used * 0.5 ** ((now - self.turn_began) / HALF_LIFE_SECONDS) + self.turn
            self.place = now + min(DELAY_A_SECOND * self.used, MOST_DELAY)
            self.turn, self.turn_began = 0.0, now


@dataclass(eq=False)
class Client:
    """Whoever waits for jobs."""

    share: Share
    ahead: bool = False  # nobody has asked for the results yet, so they take only an idle core
    news: threading.Event = field(default_factory=threading.Event)  # set when a job is done

    def rank(self) -> tuple[bool, float]:
        return self.ahead, self.share.place

    def charge(self, seconds: float) -> None:
        self.share.charge(0.0 if self.ahead else seconds, time.monotonic())


@dataclass(eq=False)
class Job:
    key: bytes
    call: Callable[[], Any]
    packed: "Packed"
    limit: "Limit"
    keep: Callable[[Any, bytes | None], None] | None = None  # takes the result, and any pickle
    done: bool = False
    result: Any = None
    error: BaseException | None = None
    progress: float = 0.0
    clients: list[Client] = field(default_factory=list)
    abandoned: float = 0.0  # when the last of them left
    may_borrow: bool = True  # the spare, which it loses at most once
    deaths: int = 0

    @property
    def asked(self) -> bool:
        """Whether somebody is waiting for it now."""
        return any(not client.ahead for client in self.clients)

    def rank(self) -> tuple[bool, float]:
        return min(client.rank() for client in self.clients)
