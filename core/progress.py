"""Long loops say how far they are. A listener may show that, or raise to cancel them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[float], object]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Call `listener(share done)` between the steps of every tracked loop inside."""
    outer = _listener.get()
    _listener.set(listener)
    try:
        yield
    finally:
        _listener.set(outer)


def track(items: Sequence[T]) -> Iterator[T]:
    """Loop over `items`. A tracked loop inside fills its step's part of the whole."""
    outer = _listener.get()
    if outer is None:
        yield from items
        return
    done = 0

    def within_step(share: float) -> None:
        outer((done + share) / len(items))

    _listener.set(within_step)
    try:
        for item in items:
            within_step(0.0)
            yield item
            done += 1
    finally:
        if _listener.get() is within_step:  # an abandoned loop may be closed much later
            _listener.set(outer)
