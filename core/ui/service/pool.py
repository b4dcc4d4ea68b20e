"""Worker processes that visitors share: short jobs go first, and no job passes its limit.

There is a worker for each core. When none is idle, the job of a page that has had little time
joins a worker whose page has had more, and that worker's first job pauses for it. A spare process
would do the same, at 370 MB.
"""

import functools
import itertools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import joblib
import psutil
from cachetools import TTLCache

from . import limits
from .limits import Limit, TooCostly
from .process import Process, Stopped
from .turns import Ticket

MOST_WORKERS = 8
BYTES_A_WORKER = 2**30  # of the computer's memory
GROWTH_A_WORKER = 200 * limits.MB  # allowed for each worker but one, beside the largest job's limit
JOBS_A_WORKER = 2
LARGE_BYTES = 32 * limits.MB  # a larger model takes 500 MB in each worker, so only half get it
LONG_SECONDS = 3.0  # a job that has run for this long also yields to pages that are not new
LINGER_SECONDS = 0.2  # an abandoned job goes on, since the page's next run may want it
# For a job to stop, before its process is killed: of CPU time, since a busy computer is slow to
# answer and slower to start another process; and by the clock, for a job that only waits.
GRACE_CPU_SECONDS, GRACE_SECONDS = 1.0, 10.0
WATCH_SECONDS = 0.03
REFUSAL_SECONDS = 600  # for which a job that passed its limit is refused at once
MOST_DEATHS = 2  # of the processes that ran a job, before it is refused


@dataclass(eq=False)
class Job:
    key: bytes
    packed: Any  # the function and its arguments
    ticket: Ticket
    limit: Limit
    receive: Callable[[bytes], Any]  # turns the packed result into the future's
    future: "Future[Any]" = field(default_factory=Future)
    share: float = 0.0  # done so far
    wanted: int = 0  # by so many pages
    abandoned: float = 0.0  # when the last of them left
    deaths: int = 0


@dataclass(eq=False)
class _Attempt:
    job: Job
    number: int
    process: Process
    growth_before: int
    charged: float = field(default_factory=time.monotonic)  # until when `seconds` counts
    seconds: float = 0.0
    stop_asked: float | None = None
    cpu_when_asked: float = 0.0
    refusal: TooCostly | None = None

    def yields_to(self, job: Job) -> bool:
        theirs = job.ticket.level
        return self.job.ticket.level > theirs and (theirs == 0 or self.seconds > LONG_SECONDS)

    def stop(self) -> None:
        if self.stop_asked is None:
            self.stop_asked, self.cpu_when_asked = time.monotonic(), self.process.cpu_seconds
            self.process.send((self.number, None))


class Pool:
    def __init__(self, size: int) -> None:
        self.size = size
        self._jobs: dict[bytes, Job] = {}  # waiting or running
        self._waiting: list[Job] = []
        self._running: dict[Process, list[_Attempt]] = {}  # for each worker, the oldest first
        self._refused: TTLCache[bytes, str] = TTLCache(1000, REFUSAL_SECONDS)
        self._numbers = itertools.count()
        self._changed = threading.Condition()
        self._closed = self._cannot_start = False
        for target in [self._watch, *[self._keep_a_worker] * size]:
            threading.Thread(target=target, daemon=True).start()

    def wait_until_ready(self) -> bool:
        """Whether the workers started."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._running) == self.size or self._cannot_start)
            return not self._cannot_start

    def submit(self, job: Job) -> Job:
        """The job to wait for, which is an equal one if that is under way. `release` it after."""
        with self._changed:
            if reason := self._refused.get(job.key):
                raise TooCostly(reason)
            shared = self._jobs.setdefault(job.key, job)
            if shared is job:
                self._waiting.append(job)
            shared.ticket = min(shared.ticket, job.ticket, key=lambda ticket: ticket.rank)
            shared.wanted += 1
            self._dispatch()
            return shared

    def release(self, job: Job) -> None:
        with self._changed:
            job.wanted, job.abandoned = job.wanted - 1, time.monotonic()
            if not job.wanted and job in self._waiting:
                self._waiting.remove(job)
                del self._jobs[job.key]

    def is_waiting(self, job: Job) -> bool:
        with self._changed:
            return job in self._waiting

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for process in self._running:
                process.kill()
            self._changed.notify_all()

    def _keep_a_worker(self) -> None:
        """Read one worker's answers, and start another whenever it dies."""
        while not self._closed:
            try:
                process = Process()
            except (Stopped, OSError, psutil.Error):
                self._note_failed_start()
                time.sleep(1.0)
                continue
            with self._changed:
                self._running[process] = []
                if self._closed:
                    process.kill()
                self._dispatch()
                self._changed.notify_all()
            with suppress(Stopped):
                while True:
                    self._take(process, *process.receive())
            with self._changed:
                for attempt in self._running.pop(process):
                    attempt.job.deaths += attempt.stop_asked is None
                    self._retry_or_refuse(attempt)
                self._dispatch()

    def _note_failed_start(self) -> None:
        with self._changed:
            self._cannot_start = True
            while self._waiting and not self._running:
                job = self._jobs.pop(self._waiting.pop().key)
                job.future.set_exception(RuntimeError("no worker process could be started"))
            self._changed.notify_all()

    def _take(self, process: Process, number: int, answer: float | bytes | Exception) -> None:
        with self._changed:
            attempt = next(each for each in self._running[process] if each.number == number)
            job = attempt.job
            if isinstance(answer, float):
                job.share = answer
                return
            self._charge()
            self._running[process].remove(attempt)
            if isinstance(answer, Stopped):
                self._retry_or_refuse(attempt)
            self._dispatch()  # before unpacking, so that the worker need not wait
        if isinstance(answer, Stopped):
            return
        try:
            if isinstance(answer, Exception):
                raise answer
            job.future.set_result(job.receive(answer))
        except Exception as error:
            job.future.set_exception(error)
        with self._changed:
            del self._jobs[job.key]

    def _retry_or_refuse(self, attempt: _Attempt) -> None:
        job = attempt.job
        if job.wanted and attempt.refusal is None and job.deaths < MOST_DEATHS:
            self._waiting.append(job)
        else:
            del self._jobs[job.key]
            job.future.set_exception(attempt.refusal or limits.too_large())

    def _dispatch(self) -> None:
        """Start waiting jobs, in the order of their pages' ranks, while workers can take them."""
        for job in sorted(self._waiting, key=lambda job: job.ticket.rank):
            large = job.packed.size > LARGE_BYTES
            willing = [
                (process, held)
                for process, held in list(self._running.items())[: -(-self.size // (1 + large))]
                if process.alive and (not held or held[-1].yields_to(job))
            ]
            if not willing:
                if large:
                    continue
                return
            process, held = min(willing, key=lambda pair: len(pair[1]))
            if len(held) == JOBS_A_WORKER:
                if not any(others[-1].stop_asked for _, others in willing):
                    held[-1].stop()  # it starts again later
                return
            self._waiting.remove(job)
            held.append(_Attempt(job, next(self._numbers), process, process.growth))
            process.send((held[-1].number, job.packed))
            self._changed.notify_all()

    def _watch(self) -> None:
        while not self._closed:
            with self._changed:
                self._changed.wait_for(lambda: any(self._running.values()) or self._closed)
                self._charge()
                self._enforce_time()
                self._enforce_memory()
                self._dispatch()
            time.sleep(WATCH_SECONDS)

    def _charge(self) -> None:
        now = time.monotonic()
        for held in self._running.values():
            for attempt in held:
                seconds, attempt.charged = (now - attempt.charged) / len(held), now
                attempt.seconds += seconds
                attempt.job.ticket.total += seconds

    def _enforce_time(self) -> None:
        now = time.monotonic()
        for attempt in itertools.chain(*self._running.values()):
            job = attempt.job
            if attempt.stop_asked is not None:
                used = attempt.process.cpu_seconds - attempt.cpu_when_asked
                if used > GRACE_CPU_SECONDS or now - attempt.stop_asked > GRACE_SECONDS:
                    attempt.process.kill()
            elif attempt.seconds > job.limit.seconds:
                self._refuse(attempt, limits.too_long(job.limit))
                attempt.stop()
            elif not job.wanted and now - job.abandoned > LINGER_SECONDS:
                attempt.stop()

    def _enforce_memory(self) -> None:
        """The workers share one allowance, so that several jobs cannot add up to more."""
        sizes = {process: process.growth for process in self._running if process.alive}
        attempts = itertools.chain(*self._running.values())
        limit = max((attempt.job.limit.size for attempt in attempts), default=None)
        if limit is None or sum(sizes.values()) <= limit + GROWTH_A_WORKER * (self.size - 1):
            return
        largest = max(sizes, key=sizes.__getitem__)
        held = self._running[largest]
        if len(held) == 1 and sizes[largest] - held[0].growth_before > held[0].job.limit.size:
            self._refuse(held[0], limits.too_large())
        largest.kill()  # a job that may be innocent is tried again

    def _refuse(self, attempt: _Attempt, refusal: TooCostly) -> None:
        attempt.refusal, self._refused[attempt.job.key] = refusal, str(refusal)


def worker_count() -> int:
    """One for each core, unless SMOOTHERLAB_WORKERS says how many."""
    if (chosen := os.environ.get("SMOOTHERLAB_WORKERS", "")).isdecimal():
        return int(chosen)
    affordable = max(1, psutil.virtual_memory().total // BYTES_A_WORKER)
    return int(min(joblib.cpu_count(), MOST_WORKERS, affordable))


@functools.cache
def server_pool() -> Pool:
    """The first call starts it. This file imports no torch, so that can be before the server's."""
    return Pool(worker_count())
