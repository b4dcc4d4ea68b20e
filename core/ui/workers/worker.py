"""What runs in a worker process: one job at a time, read from one pipe and answered on another.

The server sends a pickled job, or None to cancel it. The worker answers with the share done, with
the key of a model that it needs, and at last with the pickled result or an exception.
"""

import ctypes
import gc
import os
import pickle
import queue
import sys
import threading
import time
import warnings
from contextlib import suppress
from typing import IO, Any

import psutil
from cachetools import TTLCache

from ...diagnostics import basic, prompts
from ...learners.base import Learner
from ...loading import load_name
from ...progress import listening
from ...views.api import every_view
from . import pickling
from .process import Cancelled, write

REPORT_SECONDS = 0.1  # between reports of progress
HEAVY_SECONDS = 1.0  # after a longer job, freed memory goes back to the system
MODEL_SECONDS = 10.0  # for which a visitor's model is kept after its last use


class Worker:
    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._requests, self._answers = requests, answers
        self._inbox: queue.SimpleQueue[tuple[bytes, list[Any]]] = queue.SimpleQueue()
        self._models: TTLCache[str, Learner] = TTLCache(8, MODEL_SECONDS)
        self._cancelled, self._reported = False, 0.0

    def serve(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()
        warnings.simplefilter("ignore", UserWarning)  # the pages say such things in their own words
        every_view()  # imports what their jobs need
        prompt = prompts.sample(n=8)
        basic.jacobian(load_name("depth-1"), prompt.x, prompt.y)  # the first call is slow
        gc.freeze()  # or every collection walks all of torch
        write(self._answers, os.getpid())
        while True:
            with suppress(queue.Empty):
                self._run(*self._inbox.get(timeout=MODEL_SECONDS / 2))
            if self._models.expire():
                gc.collect()
                return_freed_memory()

    def _read(self) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                self._take(pickle.load(self._requests))
        for child in psutil.Process().children(recursive=True):  # the server has ended
            with suppress(psutil.Error):
                child.kill()
        os._exit(0)

    def _take(self, message: tuple[bytes, list[Any]] | None) -> None:
        self._cancelled = message is None
        if message is not None:
            self._inbox.put(message)

    def _run(self, data: bytes, buffers: list[Any]) -> None:
        self._reported = started = time.monotonic()
        outcome: bytes | BaseException
        try:
            with listening(self._report):
                outcome = pickling.pack_result(pickling.unpack(data, buffers, self._model)())
        except (Exception, Cancelled) as error:
            outcome = pickling.bare(error)
        write(self._answers, outcome)
        if time.monotonic() - started > HEAVY_SECONDS:
            return_freed_memory()

    def _report(self, share: float) -> None:
        if self._cancelled:
            raise Cancelled
        if time.monotonic() - self._reported > REPORT_SECONDS:
            self._reported = time.monotonic()
            write(self._answers, float(share))

    def _model(self, key: str) -> Learner:
        if (model := self._models.get(key)) is None:
            write(self._answers, key)
            model = pickling.unpack(*self._inbox.get())
        self._models[key] = model
        return model


def return_freed_memory() -> None:
    """glibc keeps the peak of its heap, so a process would grow with every long prompt."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
