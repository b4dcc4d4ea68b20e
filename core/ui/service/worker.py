"""What runs in a worker process: it reads jobs from one pipe and writes answers to another.

A request is (number, packed job), or (number, None) to stop that job. An answer is (number, the
share done), and at last (number, the packed result or an exception).
"""

import ctypes
import gc
import importlib
import os
import pickle
import pkgutil
import sys
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from ...diagnostics import basic, prompts
from ...errors import InputError
from ...loading import load_name
from ...progress import listening
from . import pickling
from .process import Stopped, write

REPORT_SECONDS = 0.1  # between reports of progress
HEAD_START_SECONDS = 1.0  # for which a new job has the core to itself
INTERRUPT_SECONDS = 0.3  # for a job to stop at a tracked loop, before it is interrupted
HEAVY_SECONDS = 1.0


@dataclass
class _Job:
    packed: pickling.Packed
    started: float = field(default_factory=time.monotonic)
    share: float = 0.0
    stop_asked: float | None = None
    outcome: bytes | BaseException = field(default_factory=Stopped)


class _Jobs:
    """Each job has a thread that computes, and one that reports on it and can interrupt it."""

    def __init__(self, answers: IO[bytes]) -> None:
        self._answers, self._writing = answers, threading.Lock()
        self._running: dict[int, _Job] = {}

    def handle(self, number: int, packed: pickling.Packed | None) -> None:
        if packed is not None:
            self._running[number] = _Job(packed)
            threading.Thread(target=self._supervise, args=[number]).start()
        elif job := self._running.get(number):
            job.stop_asked = time.monotonic()

    def _supervise(self, number: int) -> None:
        job = self._running[number]
        thread = threading.Thread(target=self._compute, args=[job])
        thread.start()
        thread.join(REPORT_SECONDS)
        while thread.is_alive():
            self._answer(number, float(job.share))
            if job.stop_asked and time.monotonic() - job.stop_asked > INTERRUPT_SECONDS:
                _interrupt(thread)
                job.stop_asked = time.monotonic()
            thread.join(REPORT_SECONDS)
        del self._running[number]
        self._answer(number, job.outcome)
        if time.monotonic() - job.started > HEAVY_SECONDS:
            return_freed_memory()

    def _compute(self, job: _Job) -> None:
        def report(share: float) -> None:
            job.share = share
            while job.stop_asked is None and self._has_newcomer(job):
                time.sleep(0.01)
            if job.stop_asked is not None:
                raise SystemExit

        try:
            function, args, kwargs = pickling.unpack_job(job.packed)
            with listening(report):
                job.outcome = pickling.pack_result(function(*args, **kwargs))
        except Exception as error:
            job.outcome = _picklable(error)

    def _has_newcomer(self, job: _Job) -> bool:
        since = max(job.started, time.monotonic() - HEAD_START_SECONDS)
        return any(other.started > since for other in list(self._running.values()))

    def _answer(self, number: int, answer: Any) -> None:
        with self._writing, suppress(OSError):  # the server has ended
            write(self._answers, (number, answer))


def _interrupt(thread: threading.Thread) -> None:
    """End it at its next line of Python, as Ctrl-C would. A thread exits silently on SystemExit."""
    identity = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(identity, ctypes.py_object(SystemExit))


def _picklable(error: Exception) -> BaseException:
    """A copy without its traceback, which would keep the job's arrays alive."""
    with suppress(Exception):
        copy: BaseException = pickle.loads(pickle.dumps(error))
        return copy
    return InputError(str(error)) if isinstance(error, InputError) else RuntimeError(repr(error))


def return_freed_memory() -> None:
    """glibc keeps the peak of its heap, so a process would grow with every long prompt."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def import_pages() -> None:
    """Import what the pages need, so that no visitor waits for it."""
    pages = importlib.import_module("..pages", __package__)
    for module in pkgutil.walk_packages(pages.__path__, f"{pages.__name__}.", lambda name: None):
        with suppress(Exception):  # the page that needs it reports the error
            importlib.import_module(module.name)


def _forget_models() -> None:
    while True:
        time.sleep(pickling.MODEL_SECONDS / 2)
        if pickling.forget_unused_models():
            gc.collect()
            return_freed_memory()


def main(requests: IO[bytes], answers: IO[bytes]) -> None:
    warnings.simplefilter("ignore", UserWarning)  # the pages say such things in their own words
    import_pages()
    prompt = prompts.sample(n=8)
    basic.jacobian(load_name("depth-1"), prompt.x, prompt.y)  # the first call is slow
    gc.freeze()  # or every collection walks all of torch
    sys.setswitchinterval(0.001)  # a short job would wait 5 ms for the lock at every call to torch
    threading.Thread(target=_forget_models).start()
    jobs = _Jobs(answers)
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        write(answers, os.getpid())
        while True:
            jobs.handle(*pickle.load(requests))
    os._exit(0)  # the server has ended
