"""An ONNX graph runs in a process of its own, which is stopped at its limit of time or memory."""

import atexit
import importlib.util
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import Any

import psutil
import torch

from ...errors import InputError
from ...formatting import number
from ...progress import track
from ...settings import require
from . import runner
from .model import OverLimit

CPU_SECONDS = 10.0  # for one call; a long job is many short calls
BASE_BYTES, COPIES = 2**30, 4  # of memory: this much, and so many times the file's size
KEPT = 3  # processes between calls
WATCH_SECONDS = 0.02

_AGAIN = "Export it again with smootherlab.save, or with"
REFUSALS = {
    "damaged": "is damaged, cut short or not an ONNX model. Copy it again, or export it anew.",
    "external": "keeps weights in other files (external data), and those are never read. "
    f"{_AGAIN} external_data=False, so that one file holds it all.",
    "custom": "uses the custom operator {detail}, and only standard ONNX operators are run. "
    f"{_AGAIN} no custom or fused operators.",
    "invalid": f"cannot be opened by onnxruntime: {{detail}}. {_AGAIN} an ordinary opset.",
    "memory": "was stopped because it needs over {limit} GB of memory. Use fewer rows or a "
    "smaller model, or pass the module itself in Python.",
    "time": "was stopped because one call took over {seconds} seconds. Use fewer rows or a "
    "smaller model, or pass the module itself in Python.",
    "ended": f"made onnxruntime stop. {_AGAIN} a newer exporter.",
}


class GraphProcess:
    def __init__(self, content: bytes, key: str, name: str) -> None:
        require(
            all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))),
            f"Opening {name} needs onnx and onnxruntime. Run: pip install onnx onnxruntime",
        )
        self.key, self.name, self.used = key, name, time.monotonic()
        self._memory = BASE_BYTES + COPIES * len(content)
        self._pipe_thread = futures.ThreadPoolExecutor(1)  # so that the caller can watch the limits
        settings = map(str, (self._memory, min(torch.get_num_threads(), 4), CPU_SECONDS))
        self._child = subprocess.Popen(
            [sys.executable, "-P", runner.__file__, *settings],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"},
        )
        # On Windows, a virtual environment's Python is a launcher with another process id.
        self._python = psutil.Process(self._child.pid)
        try:
            self._python = psutil.Process(self._exchange(None)[0]["pid"])
            self.description = self.ask({}, [content])[0]
        except BaseException:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        """An idle process ends by itself, so one that is about to is not used."""
        fresh = time.monotonic() - self.used < runner.IDLE_SECONDS - 10
        return fresh and self._child.poll() is None

    def ask(
        self, header: dict[str, Any], blobs: Sequence[bytes]
    ) -> tuple[dict[str, Any], list[bytes]]:
        began = self._usage()[0]
        try:
            reply = self._pipe_thread.submit(self._exchange, header, blobs)
            while not futures.wait([reply], WATCH_SECONDS).done:
                seconds, memory = self._usage()
                if memory > self._memory or seconds - began > CPU_SECONDS:
                    raise self._refusal("memory" if memory > self._memory else "time")
                list(track([0]))  # a cancelled job stops here
            answer, parts = reply.result()
        except BaseException:  # after Ctrl-C, its late answer would be taken for the next one
            self.close()
            raise
        self.used = time.monotonic()
        if "refused" in answer:
            reason, detail = answer["refused"]
            if reason == "failed":
                raise RuntimeError(_readable(detail))
            if reason == "memory":
                self.close()
            raise self._refusal(reason, detail)
        return answer, parts

    def close(self) -> None:
        with suppress(psutil.Error):
            self._python.kill()
        self._pipe_thread.shutdown()
        with suppress(OSError), self._child:  # closes the pipes, and waits for its end
            pass

    def _exchange(
        self, header: dict[str, Any] | None, blobs: Sequence[bytes] = ()
    ) -> tuple[dict[str, Any], list[bytes]]:
        assert self._child.stdin and self._child.stdout
        try:
            if header is not None:
                runner.send(self._child.stdin, header, blobs)
            return runner.receive(self._child.stdout)
        except (EOFError, OSError, ValueError):
            raise self._refusal("ended") from None

    def _refusal(self, reason: str, detail: str = "") -> InputError:
        limits = {"limit": number(self._memory / 2**30, 2), "seconds": number(CPU_SECONDS)}
        message = REFUSALS[reason].format(detail=_readable(detail), **limits)
        kind = OverLimit if reason in ("memory", "time", "ended") else InputError
        return kind(f"{self.name} {message}")

    def _usage(self) -> tuple[float, int]:
        """Its seconds of CPU so far, and its bytes of memory."""
        with suppress(psutil.Error):
            return sum(self._python.cpu_times()[:2]), self._python.memory_info().rss
        return 0.0, 0


_idle: list[GraphProcess] = []  # the most recently used last
_idle_lock = threading.Lock()


@contextmanager
def process_for(content: bytes, key: str, name: str) -> Iterator[GraphProcess]:
    """A process that holds this graph, for one caller at a time. `key` identifies the content."""
    with _idle_lock:
        kept = next((each for each in _idle[::-1] if each.key == key and each.alive), None)
        _idle[:] = [each for each in _idle if each is not kept]
    process = kept or GraphProcess(content, key, name)
    process.name = name
    try:
        yield process
    finally:
        with _idle_lock:
            every = [*_idle, process]
            _idle[:] = [each for each in every if each.alive][-KEPT:]
            surplus = [each for each in every if each not in _idle]
        for each in surplus:
            each.close()


@atexit.register
def _close_all() -> None:
    for process in _idle[:]:
        process.close()


def _readable(detail: str) -> str:
    """An error of onnxruntime without its C++ source line."""
    detail = re.sub(
        r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ .*?\)( const)? ", "", detail
    )
    return " ".join(detail.split())[:240].rstrip(".")
