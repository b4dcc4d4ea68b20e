"""A visitor's training run, which goes on only while their page is drawing it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ....learners.base import Learner
from ....settings import require
from ....training.recipe import Recipe
from ....training.trainer import Trainer
from ...service.compute import TURNS
from ...service.turns import Ticket, Turns

NAME = "my-model"
MAX_SECONDS = 120.0  # of training, over all of a run's bursts
MAX_VISITORS = 4  # training at once
BURST_SECONDS = 0.5

SEATS = threading.BoundedSemaphore(MAX_VISITORS)
_ONE_CORE = Turns(places=1, seconds=BURST_SECONDS)  # all the runs share it; pages keep the rest


class Run:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.trainer = recipe, Trainer(recipe)
        self.listed_as: str | None = None  # in the picker
        # After a click, the script's old thread works on until it next draws.
        self._lock = threading.RLock()

    @property
    def out_of_time(self) -> bool:
        return bool(self.trainer.log["seconds"] >= MAX_SECONDS)

    @property
    def over(self) -> bool:
        return self.trainer.finished or self.out_of_time

    @contextmanager
    def seated(self) -> Iterator[None]:
        with self._lock:
            require(
                SEATS.acquire(blocking=False),
                f"{MAX_VISITORS} visitors are training already. Try again in a minute.",
            )
            try:
                yield
            finally:
                SEATS.release()

    def burst(self, while_waiting: Callable[[int], None]) -> None:
        """Wait for a core, and train for a moment. `while_waiting` may raise to leave."""
        with (
            self._lock,
            _ONE_CORE.turn(Ticket(), while_waiting),
            TURNS.turn(Ticket(), while_waiting),
        ):
            until = time.monotonic() + BURST_SECONDS
            while not self.over:
                self.trainer.advance()
                if time.monotonic() > until:
                    break

    def learner(self) -> Learner:
        with self._lock:
            return self.trainer.learner(NAME)
