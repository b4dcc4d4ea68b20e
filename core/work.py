"""Costly calls: run here by default, and in cached workers when the dashboard lends its runner.

A job is a `functools.partial` of a module-level function, and depends on its arguments alone.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol, TypeVar

from . import progress
from .fingerprint import fingerprint

T = TypeVar("T")


class Runner(Protocol):
    def __call__(self, jobs: Sequence[partial[Any]], *, draft: bool) -> list[Any]:
        """The jobs' results in order. With `draft`, the first few may stand for all."""


class InPlace:
    """The runner of a notebook or a script, where nobody sees a draft."""

    def __call__(self, jobs: Sequence[partial[Any]], *, draft: bool) -> list[Any]:
        return [job() for job in progress.track(jobs)]


class Remembering(InPlace):
    """It runs each job once, since views and a slider's positions share much of their work."""

    def __init__(self) -> None:
        self._results: dict[bytes, Any] = {}

    def know(self, job: partial[Any], result: Any) -> None:
        self._results[fingerprint(job)] = result

    def __call__(self, jobs: Sequence[partial[Any]], *, draft: bool) -> list[Any]:
        keys = [fingerprint(job) for job in jobs]
        for key, job in progress.track(list(zip(keys, jobs, strict=True))):
            if key not in self._results:
                self._results[key] = job()
        return [self._results[key] for key in keys]


_HERE = InPlace()
_RUNNER: ContextVar[Runner] = ContextVar("runner", default=_HERE)


def run(function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    return run_all([partial(function, *arguments, **options)])[0]


def run_all(jobs: Iterable[partial[T]]) -> list[T]:
    return _RUNNER.get()(list(jobs), draft=False)


def run_pieces(jobs: Iterable[partial[T]], rough: partial[T] | None = None) -> list[T]:
    """Like `run_all`, but a page draws its draft from the first results, at least one.

    Until there is one, it draws the result of the quicker job `rough`, which only a page runs.
    """
    runner = _RUNNER.get()
    if rough is None or isinstance(runner, InPlace):
        return runner(list(jobs), draft=True)
    first, *results = runner([rough, *jobs], draft=True)
    return results or [first]


@contextmanager
def using(runner: Runner) -> Iterator[None]:
    token = _RUNNER.set(runner)
    try:
        yield
    finally:
        _RUNNER.reset(token)
