"""Warnings and progress, as the commands show them on stderr."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from tqdm import tqdm

from ..progress import listening


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Each distinct warning once, on one line."""

    @cache
    def say(text: str) -> None:
        line = "".join(filter(str.isprintable, " ".join(text.split())))
        tqdm.write(f"smootherlab: warning: {line}", sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: say(str(message))
        yield


@contextmanager
def progress_line() -> Iterator[None]:
    """On a terminal, the time so far, once the work has taken two seconds."""
    with (
        tqdm(bar_format="working, {elapsed}", delay=2, leave=False, disable=None) as line,
        listening(lambda _: line.update()),
    ):
        yield
