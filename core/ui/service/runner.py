"""Run the jobs of `work` for a visit. A result comes from memory, from the disk or from the queue.

Results are shared by all visitors, so nobody may change one.
"""

import pickle
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, TypeVar, cast

from ... import work
from ...fingerprint import fingerprint
from ...serving import OPTIONS
from ..workers.jobs import Client, Job
from ..workers.pickling import Packed, pack, pack_result
from ..workers.queue import Queue
from . import limits, turns
from .cache import RESULTS, Kept
from .disk import Disk
from .visits import Visit, visit_of

T = TypeVar("T")

TICK_SECONDS = 0.2  # a waiting page looks this often whether its run is stale


@dataclass
class Service:
    """A server sets both when it starts."""

    disk: Disk | None = None

    @cached_property
    def queue(self) -> Queue:
        return Queue(cores=1, processes=False)


SERVICE = Service()


class Superseded(Exception):
    """The visitor has asked for something newer in the same slot, or has left."""


class Runner:
    """One request of a visit. Making it supersedes the visit's earlier request in that slot.

    Once `patience` seconds have passed, a draft returns the first results and sets `unfinished`.
    The other jobs go on, for the slot's next runner to pick up. Work `ahead` takes only an idle
    core. Results that nobody will ask for again need not be `cached`.
    """

    def __init__(
        self,
        token: str,
        slot: str,
        patience: float | None = None,
        ahead: bool = False,
        cached: bool = True,
    ) -> None:
        visit = visit_of(token)
        self._visit, self._superseded = visit or Visit(), visit is None
        self._client, self._cached = Client(self._visit.share, ahead), cached
        self._deadline = None if patience is None else time.monotonic() + patience
        self._slot, self.unfinished = slot, False
        self._held: dict[bytes, Job] = {}  # the jobs of its drafts
        self._drafted: set[bytes] = set()  # the keys of the results that those drafts showed
        self._earlier, self._visit.runners[slot] = self._visit.runners.get(slot), self
        if self._earlier is not None:
            self._earlier.supersede()

    def __call__(self, jobs: Sequence[partial[Any]], *, draft: bool) -> list[Any]:
        self._check()
        if self._client.ahead:
            self._give_way()
        keys, models = [fingerprint(job) for job in jobs], dict[str, Packed]()
        found: dict[bytes, Job | Kept] = {}
        results: list[Any] = []
        try:
            for key, job in zip(keys, jobs, strict=True):
                found[key] = found.get(key) or self._look_up(key) or self._submit(key, job, models)
            if self._earlier is not None:
                SERVICE.queue.release(self._earlier._held.values(), self._earlier._client)
            pending = any(isinstance(job, Job) and not job.done for job in found.values())
            with turns.aside() if pending else nullcontext():
                results = self._wait(keys, found, self._deadline if draft else None)
        finally:
            queued = {key: job for key, job in found.items() if isinstance(job, Job)}
            if 0 < len(results) < len(keys):
                self.unfinished = True
                self._held |= queued
                self._drafted |= {*keys[: len(results)]}
            elif queued:
                SERVICE.queue.release(queued.values(), self._client)
        return results

    def run_here(self, call: Callable[[], T]) -> T:
        """A call that is never cached and stays in this process, but waits its turn for a core."""
        unkept = Job(secrets.token_bytes(), call, Packed(portable=False), limits.private_job(0))
        job = SERVICE.queue.submit(unkept, self._client)
        try:
            with turns.aside():
                return cast(T, self._wait([job.key], {job.key: job}, None)[0])
        finally:
            SERVICE.queue.release([job], self._client)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Around all of a request: its jobs come here, and its own Python waits for its turn."""
        if not self._client.ahead:
            self._visit.share.rejoin(time.monotonic())
        try:
            with turns.in_turn(Client(self._visit.share, self._client.ahead)), work.using(self):
                yield
        finally:  # or a visit would keep a runner for every view that it ever dragged
            if self._visit.runners.get(self._slot) is self:
                self._visit.runners.pop(self._slot, None)

    def supersede(self) -> None:
        self._superseded = True
        self._client.news.set()
        if self._earlier is not None:
            self._earlier.release()
            self._earlier = None

    def release(self) -> None:
        """Give up the jobs that its drafts left running."""
        held, self._held = self._held, {}
        if held:
            SERVICE.queue.release(held.values(), self._client)

    def _check(self) -> None:
        if self._superseded:
            raise Superseded

    def _give_way(self) -> None:
        with turns.aside():
            while not (SERVICE.queue.has_free_core or self._superseded):
                time.sleep(TICK_SECONDS)
        self._check()

    def _report(self, share: float) -> None:
        """Called now and then during a wait, with the share of the jobs that is done."""

    def _look_up(self, key: bytes) -> Kept | Job | None:
        if kept := RESULTS.get(key):
            return kept
        if (earlier := self._earlier) and (job := earlier._held.get(key)) and job.done:
            return job
        if SERVICE.disk is not None and (data := SERVICE.disk.get(key)):
            return RESULTS.put(key, pickle.loads(data), len(data))
        return None

    def _submit(self, key: bytes, call: partial[Any], models: dict[str, Packed]) -> Job:
        visit, packed = self._visit, pack(call, models)
        # Nothing tells a user's array from ours, so all of that visitor's work is private.
        visit.private |= packed.private
        limit = limits.private_job(packed.size) if visit.private else limits.PUBLIC_JOB
        keep = _keeper(visit, key) if self._cached else None
        return SERVICE.queue.submit(Job(key, call, packed, limit, keep), self._client)

    def _wait(
        self, keys: list[bytes], found: dict[bytes, Job | Kept], deadline: float | None
    ) -> list[Any]:
        """All the results or, after the deadline, more of the first than the last draft had."""
        drafted = self._earlier._drafted if self._earlier else set()
        least = 1 + len([*takewhile(drafted.__contains__, keys)])
        results: list[Any] = []
        while True:
            self._client.news.clear()
            for job in (found[key] for key in keys[len(results) :]):
                if isinstance(job, Job) and not job.done:
                    break
                if isinstance(job, Job) and job.error is not None:
                    raise job.error
                results.append(job.result)
            left = TICK_SECONDS
            if deadline is not None and len(results) >= least:
                left = min(left, deadline - time.monotonic())
            if len(results) == len(keys) or left <= 0:
                return results
            self._check()
            rest = (job for job in found.values() if isinstance(job, Job) and not job.done)
            self._report(1 - sum(1 - job.progress for job in rest) / len(found))
            self._client.news.wait(left)


def _keeper(visit: Visit, key: bytes) -> Callable[[Any, bytes | None], None]:
    """Where a result goes is settled when it is asked for."""
    owner, forgotten = visit.token if visit.private else None, visit.forgotten
    # A result may hold what was drawn from a user's prior, or read from their sweep.
    to_disk = not (owner or OPTIONS.tasks or OPTIONS.sweeps)

    def keep(result: Any, data: bytes | None) -> None:
        if owner is None or visit.forgotten == forgotten:
            RESULTS.put(key, result, len(data) if data else pack(result, {}).size, owner)
        if to_disk and SERVICE.disk is not None:
            SERVICE.disk.put(key, data or pack_result(result))

    return keep


def remembered(token: str, key: bytes, build: Callable[[], T]) -> T:
    """What `build` makes in the server's own process, such as a figure's JSON: once for all."""
    if (visit := visit_of(token)) is None:
        raise Superseded
    if not (lock := RESULTS.lock_for(key)).acquire(blocking=False):
        with turns.aside():
            lock.acquire()
    try:
        if kept := RESULTS.get(key):
            return cast(T, kept.result)
        forgotten, built = visit.forgotten, build()
        if visit.forgotten == forgotten:
            RESULTS.put(key, built, pack(built, {}).size, token if visit.private else None)
        return built
    finally:
        lock.release()
