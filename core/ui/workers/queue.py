"""The queue that all visitors share: least time used goes first, and no job passes its limit.

There is a worker for each core, and a spare. The spare takes over from a worker that was ended,
and serves other visitors while long jobs hold every core.
"""

import functools
import pickle
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import psutil
from cachetools import TTLCache

from ...progress import listening
from .capacity import worker_count
from .jobs import Client, Job
from .process import Cancelled, Died, Process

if TYPE_CHECKING:
    from ..service.limits import Limit

GROWTH_A_WORKER = 200 * 2**20  # bytes allowed for each worker, beside the largest job's limit

LONG_SECONDS = 0.2  # once every core's job is this old, another visitor may borrow the spare
LOAN_SECONDS = 1.0  # after which the next visitor may take the spare from that one

LINGER_SECONDS = 0.5  # an abandoned job goes on, since the page's next run may want it
# For a cancelled job to stop, before its process is ended: of CPU time, since a busy computer is
# slow to answer and slower to start another process; and by the clock, for a job that only waits.
GRACE_CPU_SECONDS, GRACE_SECONDS = 1.0, 5.0
WATCH_SECONDS = 0.1
REFUSAL_SECONDS = 600  # for which a job that passed its limit is refused at once
HOLDING_SECONDS = 75.0  # for which a worker may still hold a job's model or ONNX session
MOST_DEATHS = 2  # of the processes that ran a job, before it is refused


@dataclass(eq=False)
class _Attempt:
    job: Job
    worker: Process | None  # None where workers have no processes
    client: Client  # whose time it takes
    started: float = field(default_factory=time.monotonic)
    charged: float = field(default_factory=time.monotonic)  # until when
    cpu: float = 0.0  # seconds
    cpu_before: float | None = None
    cancelled: tuple[float, float] | None = None  # when, by the clock and in CPU seconds

    @property
    def process(self) -> Process | None:
        """None if the job runs in the server's own."""
        return self.worker if self.job.packed.portable else None

    def charge(self, now: float) -> None:
        self.client.charge(now - self.charged)
        self.charged = now

    def note_cpu(self, seconds: float) -> None:
        self.cpu_before = seconds if self.cpu_before is None else self.cpu_before
        self.cpu = seconds - self.cpu_before

    def cancel(self) -> None:
        self.cancelled = self.cancelled or (time.monotonic(), self.cpu)

    def run(self) -> tuple[Any, bytes | None]:
        if self.process is None:
            with listening(self._step):
                return self.job.call(), None
        data = self.process.run(self.job.packed, functools.partial(setattr, self.job, "progress"))
        return pickle.loads(data), data

    def _step(self, progress: float) -> None:
        self.job.progress = progress
        self.note_cpu(time.thread_time())
        if self.cancelled:
            raise Cancelled


class Queue:
    """Without `processes`, jobs run in threads of this process, with no limit on memory."""

    def __init__(self, cores: int, processes: bool) -> None:
        self.cores, self._with_processes = cores, processes
        self._jobs: dict[bytes, Job] = {}  # waiting or running
        self._waiting: list[Job] = []
        self._running: list[_Attempt] = []
        self._processes: set[Process] = set()
        self._idle: list[threading.Thread] = []  # the last has the warmest caches, and goes first
        self._refused: TTLCache[bytes, Exception] = TTLCache(1000, REFUSAL_SECONDS)
        self._recent: TTLCache[Limit, None] = TTLCache(100, HOLDING_SECONDS)  # jobs' limits
        self._lock = threading.RLock()
        self._changed, self._busy = threading.Condition(self._lock), threading.Condition(self._lock)
        self._closed = self._ever_started = False
        for target in [self._watch, *[self._work] * (cores + 1)]:
            threading.Thread(target=target, daemon=True).start()

    def wait_until_ready(self) -> bool:
        """Whether its workers have processes."""
        with self._lock:
            self._changed.wait_for(
                lambda: len(self._processes) > self.cores or not self._with_processes
            )
            return self._with_processes

    def submit(self, job: Job, client: Client) -> Job:
        """The job to wait for, which is an equal one if that is under way. `release` it after."""
        with self._lock:
            if refusal := self._refused.get(job.key):
                job.done, job.error = True, refusal.with_traceback(None)
                return job
            shared = self._jobs.setdefault(job.key, job)
            shared.clients.append(client)
            if shared is job:
                self._waiting.append(job)
            self._changed.notify_all()
            return shared

    def release(self, jobs: Iterable[Job], client: Client) -> None:
        """A job that nobody else wants is dropped, or cancelled if it runs."""
        with self._lock:
            for job in jobs:
                job.clients = [other for other in job.clients if other is not client]
                job.abandoned = time.monotonic()
            for job in [job for job in self._waiting if not job.clients]:
                self._waiting.remove(job)
                del self._jobs[job.key]

    @property
    def has_free_core(self) -> bool:
        with self._lock:
            return sum(job.asked for job in self._jobs.values()) < self.cores

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes:
                process.kill()
            for attempt in self._running:  # those in this process would delay its exit
                attempt.cancel()
            self._changed.notify_all()
            self._busy.notify()

    def _work(self, process: Process | None = None) -> None:
        """One worker: it takes jobs in turn, and starts another process whenever its own dies."""
        while not self._closed:
            if self._with_processes and process not in self._processes:
                process = self._start_process()
            elif not self._run_next(process):
                return
        if process is not None:
            process.kill()

    def _start_process(self) -> Process | None:
        try:
            process = Process()
        except (Died, OSError, psutil.Error):
            process = None
            time.sleep(1.0)
        with self._lock:
            if process is not None:
                self._processes.add(process)
                self._ever_started = True
            self._with_processes = self._ever_started
            self._changed.notify_all()
        return process

    def _run_next(self, process: Process | None) -> bool:
        """False if this worker is no longer needed."""
        with self._lock:
            self._idle.append(me := threading.current_thread())
            job = self._changed.wait_for(
                lambda: self._closed or (self._idle[-1] is me and self._next())
            )
            self._idle.remove(me)
            if not isinstance(job, Job):
                return False
            self._waiting.remove(job)
            attempt = _Attempt(job, process, min(job.clients, key=Client.rank))
            self._running.append(attempt)
            self._busy.notify()
            if self._waiting:
                self._changed.notify_all()
        try:
            result, data = attempt.run()
            if job.keep is not None:
                job.keep(result, data)
        except Cancelled:
            return self._end(attempt, None)
        except Died:
            with self._lock:
                self._processes -= {process}
            job.deaths += attempt.cancelled is None
            return self._end(attempt, None)
        except BaseException as error:  # a user's code may even call `exit`
            return self._end(attempt, (None, error))
        return self._end(attempt, (result, None))

    def _next(self) -> Job | None:
        """The job that an idle worker may start now."""
        asked = sum(attempt.job.asked for attempt in self._running)
        if asked >= self.cores:
            return self._borrower(LONG_SECONDS)
        job = min(self._waiting, key=Job.rank, default=None)
        return job if job is None or job.asked or asked == len(self._running) else None

    def _borrower(self, age: float) -> Job | None:
        """The first job of a visitor who has no worker, once all that were asked for are so old."""
        asked = [attempt for attempt in self._running if attempt.job.asked]
        if any(time.monotonic() - attempt.started < age for attempt in asked):
            return None
        served = {attempt.client.share for attempt in asked}
        jobs = [
            job
            for job in self._waiting
            if job.may_borrow and any(not c.ahead and c.share not in served for c in job.clients)
        ]
        return min(jobs, key=Job.rank, default=None)

    def _end(self, attempt: _Attempt, outcome: tuple[Any, BaseException | None] | None) -> bool:
        """Without an outcome, a job that is still wanted starts again. False if it had ended."""
        with self._lock:
            if attempt not in self._running:
                return False
            self._running.remove(attempt)
            attempt.charge(time.monotonic())
            job = attempt.job
            self._recent[job.limit] = None
            if outcome is None and (job.key in self._refused or job.deaths >= MOST_DEATHS):
                outcome = None, self._refused.get(job.key, job.limit.too_large())
            if outcome is None and job.clients:
                job.progress = 0.0
                self._waiting.insert(0, job)
            else:
                del self._jobs[job.key]
            if outcome is not None:
                (job.result, job.error), job.done = outcome, True
                for client in job.clients:
                    client.news.set()
            return True

    def _watch(self) -> None:
        while not self._closed:
            with self._lock:
                self._busy.wait_for(lambda: self._jobs or self._closed)
            time.sleep(WATCH_SECONDS)
            self._supervise()

    def _supervise(self) -> None:
        now, sizes = time.monotonic(), {}
        for attempt in [each for each in list(self._running) if now - each.started > WATCH_SECONDS]:
            if attempt.process is not None:
                seconds, sizes[attempt] = attempt.process.usage()
                attempt.note_cpu(seconds)
        with self._lock:
            self._limit_memory({each: sizes[each] for each in self._running if each in sizes})
            if len(self._running) > self.cores and self._borrower(LOAN_SECONDS):
                last = max(self._running, key=lambda each: (not each.job.asked, each.started))
                last.job.may_borrow = not last.job.asked
                last.cancel()
            for attempt in list(self._running):
                attempt.charge(now)
                self._limit_time(attempt, now)
            if self._waiting:  # the spare may be free to lend by now
                self._changed.notify_all()

    def _limit_time(self, attempt: _Attempt, now: float) -> None:
        job = attempt.job
        if attempt.cpu > job.limit.seconds:
            self._refused[job.key] = job.limit.too_long()
            attempt.cancel()
        elif not job.clients and now - job.abandoned > LINGER_SECONDS:
            attempt.cancel()
        if attempt.cancelled is None:
            return
        since, cpu = attempt.cancelled
        overdue = attempt.cpu - cpu > GRACE_CPU_SECONDS or now - since > GRACE_SECONDS
        if attempt.process is not None:
            (attempt.process.kill if overdue else attempt.process.cancel)()
        elif overdue:  # a thread cannot be ended, so it is left to finish alone
            self._end(attempt, None)
            threading.Thread(target=self._work, args=[attempt.worker], daemon=True).start()

    def _limit_memory(self, sizes: dict[_Attempt, int]) -> None:
        """The workers share one allowance, so that several jobs cannot add up to more."""
        limits = [*self._recent, *(attempt.job.limit for attempt in sizes)]
        limit = max((each.size for each in limits), default=0)
        if sum(sizes.values()) > limit + GROWTH_A_WORKER * max(len(sizes) - 1, 0):
            largest = max(sizes, key=sizes.__getitem__)
            if sizes[largest] > limit:
                self._refused[largest.job.key] = largest.job.limit.too_large()
            assert largest.process is not None
            largest.process.kill()  # a job within the limit is tried again


@functools.cache
def server_queue() -> Queue:
    """The first call starts it."""
    count = worker_count()
    return Queue(count or 1, processes=count > 0)
