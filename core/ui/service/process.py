"""The server's handle on a worker process.

It is a plain subprocess: `multiprocessing` would run the user's script or the page again.
"""

import importlib
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

import psutil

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


class Stopped(Exception):
    """The job ended early, because the server asked or the process died."""


class Process:
    """Making one waits until the worker is ready, and raises `Stopped` if it cannot start."""

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as process; process.become_worker()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            process_group=0,  # a worker ends when its pipe closes, not on Ctrl-C
        )
        self._sender = ThreadPoolExecutor(1)  # a full pipe must not block the caller
        self.alive = True
        # On Windows, a virtual environment's Python is a launcher with another process id.
        self._interpreter = psutil.Process(self.receive())
        self._idle_size = self._interpreter.memory_info().rss

    @property
    def growth(self) -> int:
        """The bytes that it holds beyond those that it started with."""
        with suppress(psutil.Error):
            return int(self._interpreter.memory_info().rss - self._idle_size)
        return 0

    @property
    def cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            return float(sum(self._interpreter.cpu_times()[:2]))
        return 0.0

    def send(self, message: Any) -> None:
        """A failure is not reported here: `receive` notices a dead process."""
        with suppress(RuntimeError):
            self._sender.submit(write, self._child.stdin, message)

    def receive(self) -> Any:
        assert self._child.stdout is not None
        try:
            return pickle.load(self._child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.alive = False
            self._sender.shutdown(wait=False, cancel_futures=True)
            with suppress(OSError), self._child:  # closes the pipes, and waits for its end
                pass
            raise Stopped from None

    def kill(self) -> None:
        self.alive = False
        with suppress(psutil.Error):
            self._interpreter.kill()


def write(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe is not None
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def become_worker() -> None:
    """The pipes first leave descriptors 0 and 1, where a library could read or print into them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends the server's Ctrl-C here too
    if sys.platform != "win32":
        os.nice(10)  # so that the pages, and a browser on this computer, draw at once
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    importlib.import_module(".worker", __package__).main(requests, answers)
