"""The server's handle on a worker process.

It is a plain subprocess: `multiprocessing` would run the user's script or the page again.
"""

import atexit
import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

import psutil

if TYPE_CHECKING:
    from .pickling import Packed

ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",  # or glibc keeps a heap for each thread
    # torch compiles a kernel for each shape and keeps 1,024, so a drag along n would leave 200 MB.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "96",
    "LRU_CACHE_CAPACITY": "96",
}


class Cancelled(BaseException):
    """Raised by a job's own `progress.track` step. `except Exception` does not swallow it."""


class Died(Exception):
    """The worker process has ended."""


class Process:
    """Making one waits until the worker is ready, and raises `Died` if it cannot start."""

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as process; process.become_worker()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            process_group=0,  # a worker ends when its pipe closes, not on Ctrl-C
        )
        self._writing = threading.Lock()
        atexit.register(self._child.kill)  # while it imports, it does not watch its pipe
        # On Windows, a virtual environment's Python is a launcher with another process id.
        self._interpreter = psutil.Process(self._receive())
        atexit.unregister(self._child.kill)
        self._members, self._listed = [self._interpreter], 0.0
        self._idle_size = self._interpreter.memory_info().rss

    def run(self, job: "Packed", report: Callable[[float], object]) -> bytes:
        """The packed result. It raises the job's own exception, `Cancelled` or `Died`."""
        with self._writing:
            write(self._child.stdin, (job.data, job.buffers))
        while not isinstance(answer := self._receive(), bytes):
            if isinstance(answer, BaseException):
                raise answer
            if isinstance(answer, str):  # the key of a model that the worker does not hold
                with self._writing:
                    write(self._child.stdin, (job.models[answer].data, job.models[answer].buffers))
            else:
                report(answer)
        return answer

    def cancel(self) -> None:
        """It never waits: while a job is still being sent, the caller asks again later."""
        if self._writing.acquire(blocking=False):
            write(self._child.stdin, None)
            self._writing.release()

    def usage(self) -> tuple[float, int]:
        """Its CPU seconds, and the bytes that it has grown by. Its own children count too."""
        seconds, size = 0.0, -self._idle_size
        if time.monotonic() - self._listed > 1.0:  # finding children reads every process's entry
            self._members, self._listed = self._family(), time.monotonic()
        for process in self._members:
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])
                size += process.memory_info().rss
        return seconds, size

    def kill(self) -> None:
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self._interpreter, *self._interpreter.children(recursive=True)]
        return []

    def _receive(self) -> Any:
        assert self._child.stdout is not None
        try:
            return pickle.load(self._child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            with suppress(OSError), self._child:  # closes the pipes, and waits for its end
                pass
            raise Died from None


def write(pipe: IO[bytes] | None, message: Any) -> None:
    """A broken pipe is not reported here: whoever reads from the other process notices its end."""
    assert pipe is not None
    with suppress(OSError, ValueError):
        pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
        pipe.flush()


def become_worker() -> None:
    """The pipes first leave descriptors 0 and 1, where a library could read or print into them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends the server's Ctrl-C here too
    if sys.platform != "win32":
        os.nice(5)  # so that the pages, and a browser on this computer, draw at once
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    importlib.import_module(".worker", __package__).Worker(requests, answers).serve()
