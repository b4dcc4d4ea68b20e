"""Worker processes that visitors share: short jobs go first, and no job passes its limit.

There is one more worker than there are cores, and long jobs give that one up on demand.
"""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache

from . import limits
from .limits import Limit, TooCostly
from .turns import Ticket
from .worker import Stopped, Worker

SHORT_SECONDS = 1.0  # a job that has run for longer is long
TURN_SECONDS = 2.0  # of work, after which a page goes to the back of the line
LINGER_SECONDS = 0.3  # an abandoned job goes on, since the page's next run may want it
GRACE_SECONDS = 1.0  # for a job to stop by itself, before its process is killed
WATCH_SECONDS = 0.03
REFUSAL_SECONDS = 600  # for which a job that passed its limit is refused at once
CACHED_BYTES = 50 * limits.MB  # the allowance for what each worker keeps between jobs


@dataclass(eq=False)
class Job:
    key: bytes
    data: bytes  # the packed function and arguments
    ticket: Ticket
    limit: Limit
    receive: Callable[[bytes], Any]  # turns the packed result into the future's
    future: "Future[Any]" = field(default_factory=Future)
    share: float = 0.0  # done so far
    wanted: int = 0  # by so many pages
    abandoned: float = 0.0  # when the last of them left
    restarts: int = 0  # after its process died


@dataclass(eq=False)
class _Attempt:
    job: Job
    number: int
    started: float = field(default_factory=time.monotonic)
    stop_asked: float | None = None
    refusal: TooCostly | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started


class Pool:
    def __init__(self, size: int) -> None:
        self.size, self.cores = size, max(1, size - 1)
        self._jobs: dict[bytes, Job] = {}  # waiting or running
        self._waiting: list[Job] = []
        self._workers: list[Worker] = []
        self._running: dict[Worker, _Attempt] = {}
        self._refused: TTLCache[bytes, str] = TTLCache(1000, REFUSAL_SECONDS)
        self._numbers = itertools.count()
        self._changed = threading.Condition()
        self._closed = False
        for target in [self._watch, *[self._keep_a_worker] * size]:
            threading.Thread(target=target, daemon=True).start()

    def submit(self, job: Job) -> Job:
        """The job to wait for, which is an equal one if that is under way. `release` it after."""
        with self._changed:
            if reason := self._refused.get(job.key):
                raise TooCostly(reason)
            if self._jobs.setdefault(job.key, job) is job:
                self._waiting.append(job)
                self._changed.notify_all()
            job = self._jobs[job.key]
            job.wanted += 1
            return job

    def release(self, job: Job) -> None:
        with self._changed:
            job.wanted, job.abandoned = job.wanted - 1, time.monotonic()
            if not job.wanted and job in self._waiting:
                self._waiting.remove(job)
                del self._jobs[job.key]
                self._changed.notify_all()

    def is_running(self, job: Job) -> bool:
        with self._changed:
            return job not in self._waiting

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for worker in self._workers:
                worker.kill()
            self._changed.notify_all()

    def _keep_a_worker(self) -> None:
        """Feed one process with jobs, and start another whenever it dies."""
        while not self._closed:
            try:
                worker = Worker()
            except (Stopped, OSError):
                self._fail_if_no_worker()
                time.sleep(GRACE_SECONDS)
                continue
            with self._changed:
                self._workers.append(worker)
            while self._run_next(worker):
                pass
            with self._changed:
                self._workers.remove(worker)
            worker.close()

    def _fail_if_no_worker(self) -> None:
        with self._changed:
            while self._waiting and not self._workers:
                job = self._jobs.pop(self._waiting.pop().key)
                job.future.set_exception(RuntimeError("no worker process could be started"))

    def _run_next(self, worker: Worker) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not worker.alive or self._next())
            if self._closed or not worker.alive or (job := self._next()) is None:
                return False
            self._waiting.remove(job)
            attempt = self._running[worker] = _Attempt(job, next(self._numbers))
            self._changed.notify_all()
        try:
            data = worker.run(attempt.number, job.data, lambda done: setattr(job, "share", done))
            job.future.set_result(job.receive(data))
        except Stopped:
            job.restarts += attempt.stop_asked is None
            if attempt.refusal is not None or job.restarts > 1:
                job.future.set_exception(attempt.refusal or limits.too_large())
        except Exception as error:
            job.future.set_exception(error)
        with self._changed:
            del self._running[worker]
            job.ticket.charge(attempt.seconds, TURN_SECONDS)
            if job.wanted and not job.future.done():
                self._waiting.append(job)
            else:
                del self._jobs[job.key]
            self._changed.notify_all()
        return True

    def _next(self) -> Job | None:
        """The earliest job of those whose page has less than its share of the cores."""
        running = [each for each in self._running.values() if each.job.wanted]
        held = Counter(each.job.ticket for each in running)
        pages = {job.ticket for job in self._waiting} | held.keys()
        share = max(1, self.cores // max(1, len(pages)))
        long = sum(each.job.ticket.long or each.seconds > SHORT_SECONDS for each in running)
        allowed = [
            job
            for job in self._waiting
            if held[job.ticket] < share and (long < self.cores or not job.ticket.long)
        ]
        return min(allowed, key=lambda job: (job.ticket.long, job.ticket.issued), default=None)

    def _watch(self) -> None:
        while not self._closed:
            time.sleep(WATCH_SECONDS)
            with self._changed:
                self._changed.wait_for(lambda: self._running or self._closed)
                self._enforce_time()
                self._enforce_memory()
                self._make_room()

    def _enforce_time(self) -> None:
        now = time.monotonic()
        for worker, attempt in self._running.items():
            job = attempt.job
            if attempt.stop_asked is not None:
                if now - attempt.stop_asked > GRACE_SECONDS:
                    worker.kill()
            elif attempt.seconds > job.limit.seconds:
                self._refuse(attempt, limits.too_long(job.limit))
                self._stop(worker)
            elif not job.wanted and now - job.abandoned > LINGER_SECONDS:
                self._stop(worker)

    def _enforce_memory(self) -> None:
        """Running jobs share one allowance, so that several cannot add up to more."""
        sizes = {worker: worker.growth for worker in self._workers if worker.alive}
        allowance = max((each.job.limit.size for each in self._running.values()), default=None)
        if allowance is None or sum(sizes.values()) <= allowance + CACHED_BYTES * self.cores:
            return
        largest = max(sizes, key=sizes.__getitem__)
        attempt = self._running.get(largest)
        if attempt is not None and sizes[largest] > allowance / 2:
            self._refuse(attempt, limits.too_large())
        largest.kill()  # a smaller job is tried again, in a new process
        self._changed.notify_all()

    def _make_room(self) -> None:
        """When long jobs hold every worker and a short one may be waiting, the newest restarts."""
        attempts = self._running.values()
        if (
            len(attempts) > self.cores
            and all(each.seconds > SHORT_SECONDS and each.stop_asked is None for each in attempts)
            and self._next() is not None
        ):
            for attempt in attempts:
                attempt.job.ticket.long = True
            self._stop(max(self._running, key=lambda worker: self._running[worker].started))

    def _stop(self, worker: Worker) -> None:
        attempt = self._running[worker]
        attempt.stop_asked = time.monotonic()
        # In a thread, since a full pipe would block this one with the lock held.
        threading.Thread(target=worker.ask_to_stop, args=[attempt.number], daemon=True).start()

    def _refuse(self, attempt: _Attempt, refusal: TooCostly) -> None:
        attempt.refusal, self._refused[attempt.job.key] = refusal, str(refusal)
