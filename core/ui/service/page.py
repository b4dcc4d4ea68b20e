"""Jobs within a page's run: the progress bar, and Streamlit's stop of a stale run."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ...formatting import number
from ...serving import OPTIONS
from .runner import Runner, Superseded
from .visits import current_token

T = TypeVar("T")

QUIET_SECONDS = 0.25  # between updates of the bar, and before its first
ESTIMATE_SECONDS = 4.0  # after which the bar says how long is left


@dataclass
class _Run:
    bar: DeltaGenerator
    runners: list[Runner] = field(default_factory=list)
    since: float | None = None  # when the wait began, which drafts do not interrupt
    drawn: float = 0.0  # when the bar last was
    state: tuple[int, str] | None = None  # what it shows

    def show(self, share: float) -> None:
        now = time.monotonic()
        self.since = self.since or now
        if now - max(self.since, self.drawn) > QUIET_SECONDS:
            label, self.drawn = "Computing…", now
            if share > 0.01 and (spent := now - self.since) > ESTIMATE_SECONDS:
                label += f" about {number(round(spent * (1 - share) / share) + 1)} s left"
            if (state := (max(0, int(100 * share)), label)) != self.state:
                self.bar.progress(*state)
                self.state = state

    def clear(self) -> None:
        if self.state is not None:
            self.bar.empty()
        self.since = self.state = None


_run: ContextVar[_Run | None] = ContextVar("run", default=None)


class _PageRunner(Runner):
    """Outside a page's run, as in a fragment's, it has no bar."""

    def _check(self) -> None:
        # Streamlit stops a stale run, or one whose visitor has left, when it touches its state.
        st.session_state.get("url_page")

    def _report(self, share: float) -> None:
        if run := _run.get():
            run.show(share)

    def __call__(self, jobs: Sequence[partial[Any]], *, draft: bool) -> list[Any]:
        results = super().__call__(jobs, draft=draft)
        drafting = self.unfinished or (self._earlier and self._earlier.unfinished and not draft)
        if (run := _run.get()) and not drafting:
            run.clear()
        return results


def page_runner(slot: str, patience: float | None = None) -> Runner:
    """A `Runner` for the page that is running. Its jobs end with that run."""
    runner = _PageRunner(current_token(), f"page {slot}", patience)
    if run := _run.get():
        run.runners.append(runner)
    return runner


def run_here(call: Callable[[], T]) -> T:
    """For costly work on an upload, such as opening it, which may not use Streamlit."""
    try:
        return page_runner("here").run_here(call)
    finally:
        if run := _run.get():
            run.clear()


@contextmanager
def page_run(bar: DeltaGenerator) -> Iterator[None]:
    """Send a page's jobs to the queue, and show their progress in the placeholder `bar`."""
    run = _Run(bar)
    outer = _run.set(run)
    try:
        with page_runner("").serving():
            OPTIONS.refresh()
            yield
    except Superseded:  # a plain `Runner` of a run that is stale
        st.stop()
    finally:
        _run.reset(outer)
        for runner in run.runners:
            runner.release()
        run.clear()
