"""Long loops say how far they are. A listener may show that, or raise to cancel them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[float], object]


@dataclass
class _Innermost:
    """Loops change this, and never the context variable. The garbage collector may close an
    abandoned loop in the middle of a `ContextVar.set`, and a second `set` there crashes Python."""

    listener: Listener


_innermost: ContextVar[_Innermost | None] = ContextVar("innermost", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Call `listener(share done)` between the steps of every tracked loop inside."""
    outer = _innermost.get()
    _innermost.set(None if listener is None else _Innermost(listener))
    try:
        yield
    finally:
        _innermost.set(outer)


def track(items: Sequence[T]) -> Iterator[T]:
    """Loop over `items`. A tracked loop inside fills its step's part of the whole."""
    innermost = _innermost.get()
    if innermost is None:
        yield from items
        return
    outer, done = innermost.listener, 0

    def within_step(share: float) -> None:
        outer((done + share) / len(items))

    innermost.listener = within_step
    try:
        for item in items:
            within_step(0.0)
            yield item
            done += 1
    finally:
        if innermost.listener is within_step:  # an abandoned loop may be closed much later
            innermost.listener = outer
