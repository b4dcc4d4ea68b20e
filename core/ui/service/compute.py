"""Pages compute through here: once for everyone, in fair shares, with progress, and cancellably.

A result comes from memory, from the disk, or from a worker process. Jobs on users' own code run
in the page's thread, and so does every job where no server has started workers, as in tests.
"""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ParamSpec, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import get_script_run_ctx

from ...formatting import number
from ...progress import listening
from ...serving import OPTIONS
from . import limits
from .cache import Store, fingerprint
from .desk import DESK
from .disk import Disk
from .pickling import Packer, pack_result, unpack_result
from .pool import Job, Pool
from .turns import Ticket, Turns
from .worker import HEAVY_SECONDS, return_freed_memory

P = ParamSpec("P")
T = TypeVar("T")
Request = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]

QUIET_SECONDS = 0.25  # between updates of the bar, and before its first
DRAFT_SECONDS = 0.8  # at least, between drafts of a figure; drawing one takes a core too
ESTIMATE_SECONDS = 4.0  # after which the bar says how long is left
POLL_SECONDS = 0.05


@dataclass
class Service:
    """The server sets `pool` and `disk` when it starts."""

    store: Store = field(default_factory=lambda: Store(capacity=96 * limits.MB))
    pool: Pool | None = None
    disk: Disk | None = None
    private: set[str] = field(default_factory=set)  # visitors who brought a file or a model

    def forget(self, visitor: str) -> None:
        self.store.forget(visitor)
        self.private.discard(visitor)


SERVICE = Service()
TURNS = Turns(places=2, seconds=2.0)  # more threads would only wait for Python's lock

_bar: ContextVar[DeltaGenerator | None] = ContextVar("bar", default=None)
_ticket: ContextVar[Ticket | None] = ContextVar("ticket", default=None)
_computing: ContextVar[bool] = ContextVar("computing", default=False)


def begin(progress: DeltaGenerator) -> None:
    """Start a run of a page, whose bar is shown in the placeholder `progress`."""
    _bar.set(progress)
    _ticket.set(Ticket())


def keep_private() -> None:
    """This visitor typed data of their own, so none of their results may reach the disk."""
    if context := get_script_run_ctx(suppress_warning=True):
        SERVICE.private.add(context.session_id)


def compute(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """`function(*args, **kwargs)`, remembered by content. Never change what it returns.

    `function` is a top-level one of this package, and the arguments are learners, tasks, arrays,
    dataclasses and plain data. Its `progress.track` loops move the bar, and let it stop early.
    """
    result: T = compute_requests([(function, args, kwargs)])[0]
    return result


def compute_all(
    function: Callable[..., T],
    pieces: Iterable[tuple[Any, ...]],
    draft: Callable[[dict[int, T]], None] | None = None,
    least: int = 1,
) -> list[T]:
    """`[function(*piece) for piece in pieces]`, on every free core.

    While some are missing, `draft` is given the results so far, by position, once there are
    `least` of them.
    """
    return compute_requests([(function, tuple(piece), {}) for piece in pieces], draft, least)


def compute_requests(
    requests: list[Request], draft: Callable[[dict[int, Any]], None] | None = None, least: int = 1
) -> list[Any]:
    """As `compute_all`, for different functions, each with its arguments and keywords."""
    if _computing.get():
        return [function(*args, **kwargs) for function, args, kwargs in requests]
    batch = _Batch(requests, draft, least)
    try:
        results = batch.finish()
    except Exception:
        batch.clear_bar()
        raise
    finally:
        batch.release()
    batch.clear_bar()
    return results


class _Batch:
    """The requests of one call, from the first look in the cache to the last result."""

    def __init__(
        self, requests: list[Request], draft: Callable[[dict[int, Any]], None] | None, least: int
    ) -> None:
        self.requests, self.draft, self.least = requests, draft, least
        self.results: dict[int, Any] = {}
        self.jobs: dict[int, Job] = {}
        self.ticket, self.packer = _ticket.get() or Ticket(), Packer()
        context = get_script_run_ctx(suppress_warning=True)
        self.visitor = None if context is None else context.session_id
        self.place: DeltaGenerator | None = None
        self.started = self.shown = time.monotonic()
        self.next_draft = 0.0

    def finish(self) -> list[Any]:
        here = {}
        for index, request in enumerate(self.requests):
            key = fingerprint(request)
            if kept := SERVICE.store.get(key):
                self.results[index] = kept.result
            elif work := self._send(index, key):
                here[index] = key, work
        with DESK.left() if len(self.results) < len(self.requests) else nullcontext():
            for index, (key, work) in here.items():
                waiting = partial(self._show, 0.0, "Being computed for another visitor…")
                self.results[index] = SERVICE.store.once(key, work, waiting)
                self._collect(0.0)
            while len(self.results) < len(self.requests):
                self._collect(POLL_SECONDS)
        return [self.results[index] for index in range(len(self.requests))]

    def release(self) -> None:
        for job in self.jobs.values():
            assert SERVICE.pool is not None
            SERVICE.pool.release(job)

    def clear_bar(self) -> None:
        if self.place is not None:
            self.place.empty()

    def _send(self, index: int, key: bytes) -> Callable[[], Any] | None:
        """Read a result from the disk or hand its job to a worker; else the work to do here."""
        if SERVICE.disk is not None and (data := SERVICE.disk.get(key)):
            self.results[index] = _Keeper(key, None, to_disk=False).receive(data)
            return None
        request = self.requests[index]
        packed = self.packer.job(request) if SERVICE.pool or SERVICE.disk else None
        own = packed is None or packed.private
        if own and self.visitor is not None and (SERVICE.pool or SERVICE.disk):
            SERVICE.private.add(self.visitor)
        # Nothing tells a user's array from ours, so all of that visitor's work is private.
        owner = self.visitor if self.visitor in SERVICE.private else None
        private = own or owner is not None
        to_disk = not (private or self.visitor is None or OPTIONS.tasks or OPTIONS.sweeps)
        # A download is computed outside any visit, so nothing would ever free its result.
        keeper = _Keeper(key, owner, to_disk, self.visitor is not None or SERVICE.pool is None)
        limit = limits.private_job(packed.size if packed else 0) if private else limits.PUBLIC_JOB
        if packed is None or SERVICE.pool is None:
            return partial(self._run_here, request, keeper, limit)
        self.jobs[index] = SERVICE.pool.submit(Job(key, packed, self.ticket, limit, keeper.receive))
        return None

    def _run_here(self, request: Request, keeper: "_Keeper", limit: limits.Limit) -> Any:
        """A thread cannot be killed, so only its tracked loops can stop it."""
        function, args, kwargs = request
        with TURNS.turn(self.ticket, lambda ahead: self._show(0.0, "Waiting for a core…")) as pause:
            started = time.monotonic()

            def report(share: float) -> None:
                if time.monotonic() - started > limit.seconds:
                    raise limits.too_long(limit)
                if time.monotonic() - self.shown > QUIET_SECONDS:
                    self._show(share, "Computing…")
                pause()

            token = _computing.set(True)
            try:
                with listening(report):
                    result = function(*args, **kwargs)
            finally:
                _computing.reset(token)
                if time.monotonic() - started > HEAVY_SECONDS:
                    return_freed_memory()
        return keeper.keep(result)

    def _collect(self, patience: float) -> None:
        """Take the results that have come, and show how far the rest are."""
        missing = {index: job for index, job in self.jobs.items() if index not in self.results}
        wait([job.future for job in missing.values()], patience, FIRST_COMPLETED)
        self.results |= {i: job.future.result() for i, job in missing.items() if job.future.done()}
        if len(self.results) == len(self.requests):
            return
        now = time.monotonic()
        if self.draft and len(self.results) >= self.least and now > self.next_draft:
            self.draft(dict(sorted(self.results.items())))
            self.least = len(self.results) + 1
            self.next_draft = now + max(DRAFT_SECONDS, (now - self.started) / 4)
        jobs = [job for index, job in missing.items() if index not in self.results]
        waiting = bool(jobs and SERVICE.pool and all(map(SERVICE.pool.is_waiting, jobs)))
        self._show(
            sum(job.share for job in jobs), "Waiting for a core…" if waiting else "Computing…"
        )

    def _show(self, under_way: float, label: str) -> None:
        if self.visitor is None:
            return
        # Streamlit stops a stale run, or one whose visitor has left, when it touches its state.
        st.session_state.get("url_page")
        if time.monotonic() - self.shown > QUIET_SECONDS:
            self.shown = time.monotonic()
            self.place = self.place or _bar.get() or st.empty()
            share = (len(self.results) + under_way) / len(self.requests)
            if share > 0.01 and (spent := self.shown - self.started) > ESTIMATE_SECONDS:
                label += f" about {number(round(spent * (1 - share) / share) + 1)} s left"
            self.place.progress(min(share, 1.0), label)


@dataclass(frozen=True)
class _Keeper:
    """Where one result is kept."""

    key: bytes
    owner: str | None
    to_disk: bool
    in_memory: bool = True

    def receive(self, data: bytes) -> Any:
        return self.keep(unpack_result(data), data)

    def keep(self, result: Any, data: bytes | None = None) -> Any:
        if self.in_memory:
            SERVICE.store.put(self.key, result, self.owner)
        if self.to_disk and SERVICE.disk is not None:
            SERVICE.disk.put(self.key, data or pack_result(result))
        return result
