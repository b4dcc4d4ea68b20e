"""A process that computes one job at a time, and the server's handle on it.

It is a plain subprocess: `multiprocessing` would run the user's script or the page again.
"""

import ctypes
import importlib
import os
import pickle
import pkgutil
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import psutil

from ...errors import InputError
from ...progress import listening

REPORT_SECONDS = 0.1  # between reports of progress
HEAVY_SECONDS = 1.0
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Stopped(BaseException):
    """The job ended early, because the server asked or the process died."""


class Worker:
    """Making one waits until its process is ready, and raises `Stopped` if it cannot start."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the server, and its end ends the workers
        )
        self._sending = threading.Lock()
        # On Windows, a virtual environment's Python is a launcher with another process id.
        self._interpreter = psutil.Process(self._receive())
        self._idle_size = self._interpreter.memory_info().rss
        self.alive = True

    @property
    def growth(self) -> int:
        """The bytes that it holds beyond those that it started with."""
        with suppress(psutil.Error):
            return int(self._interpreter.memory_info().rss - self._idle_size)
        return 0

    def run(self, number: int, job: bytes, report: Callable[[float], None]) -> bytes:
        """The packed result. It raises what the job raised."""
        self._send((number, job))
        while isinstance(answer := self._receive(), float):
            report(answer)
        if isinstance(answer, BaseException):
            raise answer
        return bytes(answer)

    def ask_to_stop(self, number: int) -> None:
        """The job stops at the next step of any tracked loop."""
        self._send((number, None))

    def kill(self) -> None:
        self.alive = False
        with suppress(psutil.Error):
            self._interpreter.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:  # closes the pipes, and waits for its end
            pass

    def _send(self, message: Any) -> None:
        with self._sending, suppress(OSError, ValueError):  # `_receive` notices a dead process
            _write(self._process.stdin, message)

    def _receive(self) -> Any:
        assert self._process.stdout is not None
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.alive = False
            self.close()
            raise Stopped from None


def _write(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe is not None
    pipe.write(pickle.dumps(message))
    pipe.flush()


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


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes leave descriptors 0 and 1, where a library could read or print into them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[tuple[int, bytes]] = queue.SimpleQueue()
    stopped = [-1]  # the number of the last job that the server asked to stop

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                number, job = pickle.load(requests)
                if job is None:
                    stopped[0] = number
                else:
                    jobs.put((number, job))
                del job
        os._exit(0)  # the server has ended

    def answer(number: int, job: bytes) -> None:
        started = reported = time.monotonic()

        def report(share: float) -> None:
            nonlocal reported
            if stopped[0] == number:
                raise Stopped
            if time.monotonic() - reported > REPORT_SECONDS:
                reported = time.monotonic()
                _write(answers, float(share))

        _write(answers, _outcome(job, report))
        if time.monotonic() - started > HEAVY_SECONDS:
            return_freed_memory()

    threading.Thread(target=listen, daemon=True).start()
    _warm_up()
    with suppress(BrokenPipeError):
        _write(answers, os.getpid())
        while True:
            answer(*jobs.get())
    os._exit(0)


def _outcome(job: bytes, report: Callable[[float], None]) -> bytes | BaseException:
    from .pickling import pack, unpack

    try:
        function, args, kwargs = unpack(job)
        with listening(report):
            return pack(function(*args, **kwargs)).data
    except Stopped:
        return Stopped()
    except Exception as error:
        with suppress(Exception):
            copy: BaseException = pickle.loads(pickle.dumps(error))
            return copy
        return (
            InputError(str(error)) if isinstance(error, InputError) else RuntimeError(repr(error))
        )


def _warm_up() -> None:
    import gc

    import smootherlab as sl

    import_pages()
    prompt = sl.sample(n=8)
    sl.jacobian("depth-1", prompt.x, prompt.y)  # the first call is slow
    gc.freeze()  # or every collection walks all of torch
