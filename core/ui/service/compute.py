"""Pages compute through here: once for everyone, in turn, with progress, and cancellably."""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ...progress import listening
from .cache import Store, fingerprint
from .turns import Ticket, Turns

P = ParamSpec("P")
T = TypeVar("T")

STORE = Store(capacity=128 * 2**20)
TURNS = Turns(places=min(os.cpu_count() or 1, 4), seconds=2.0)
HEAVY_SECONDS = 0.2
QUIET_SECONDS = 0.25  # between updates of the bar, and before its first

_bar: ContextVar[DeltaGenerator | None] = ContextVar("bar", default=None)
_ticket: ContextVar[Ticket | None] = ContextVar("ticket", default=None)
_computing: ContextVar[bool] = ContextVar("computing", default=False)


def begin(progress: DeltaGenerator) -> None:
    """Start a run of a page, whose bar is shown in the placeholder `progress`."""
    _bar.set(progress)
    _ticket.set(Ticket())


def compute(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """`function(*args, **kwargs)`, remembered by content. Never change what it returns.

    `function` is a top-level one, and the arguments are learners, arrays, dataclasses and
    plain data. Its `progress.track` loops move the bar, and end it if a control moves.
    """
    if _computing.get():
        return function(*args, **kwargs)
    bar = _Bar()

    def work() -> T:
        with TURNS.turn(
            _ticket.get() or Ticket(),
            lambda ahead: bar.show(0, f"In line, behind {ahead} other jobs…"),
        ) as give_way:

            def report(share: float) -> None:
                bar.show(share, "Computing…")
                give_way()

            token, started = _computing.set(True), time.thread_time()
            try:
                with listening(report):
                    return function(*args, **kwargs)
            finally:
                _computing.reset(token)
                if time.thread_time() - started > HEAVY_SECONDS:
                    _return_freed_memory()

    key = fingerprint((function, args, kwargs))
    try:
        result = STORE.get(key, work, lambda: bar.show(0, "Being computed for another visitor…"))
    except Exception:
        bar.clear()
        raise
    bar.clear()
    return result


def _return_freed_memory() -> None:
    """glibc keeps each thread's peak, so the server would grow with every long prompt."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


class _Bar:
    """Each update is also where Streamlit stops a run that has become stale."""

    def __init__(self) -> None:
        self.updated = time.monotonic()
        self.place: DeltaGenerator | None = None

    def show(self, share: float, label: str) -> None:
        if time.monotonic() - self.updated > QUIET_SECONDS:
            self.updated = time.monotonic()
            self.place = self.place or _bar.get() or st.empty()
            self.place.progress(min(share, 1.0), label)

    def clear(self) -> None:
        if self.place is not None:
            self.place.empty()
