"""The calls of pages that are not yet made of views."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ParamSpec, TypeVar

from .page import page_runner
from .visits import keep_private

__all__ = ["keep_private"]

P = ParamSpec("P")
T = TypeVar("T")
Request = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]
Draft = Callable[[dict[int, Any]], None]


def begin(progress: object) -> None:
    """A fragment has no bar."""


def compute(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    result: T = compute_requests([(function, args, kwargs)])[0]
    return result


def compute_all(
    function: Callable[..., T],
    pieces: Iterable[tuple[Any, ...]],
    draft: Draft | None = None,
    least: int = 1,
) -> list[T]:
    return compute_requests([(function, tuple(piece), {}) for piece in pieces], draft, least)


def compute_requests(
    requests: list[Request], draft: Draft | None = None, least: int = 1
) -> list[Any]:
    jobs = [partial(function, *args, **kwargs) for function, args, kwargs in requests]
    while len(results := page_runner("compute", 0.8)(jobs, draft=bool(draft))) < len(jobs):
        if draft and len(results) >= least:
            draft(dict(enumerate(results)))
    return results
