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
from contextlib import contextmanager, suppress
from typing import Any

import psutil
import torch

from ...errors import InputError
from ...formatting import number
from ...settings import require
from . import runner
from .model import OverLimit

CPU_SECONDS, CLOCK_SECONDS = 10.0, 120.0  # for one call; a long job is many short calls
BASE_BYTES, COPIES = 2**30, 4  # of memory: this much, and so many times the file's size
RUNNING, KEPT, IDLE_SECONDS = 2, 3, 60.0  # processes at work, and processes between calls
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
        self._memory, self._stopped = BASE_BYTES + COPIES * len(content), ""
        self._working, self._began = threading.Event(), (0.0, 0.0)
        settings = map(str, (self._memory, min(torch.get_num_threads(), 4)))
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
            threading.Thread(target=self._watch, daemon=True).start()
            self.description = self.ask({}, [content])[0]
        except BaseException:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return not self._stopped and self._child.poll() is None

    def ask(
        self, header: dict[str, Any], blobs: Sequence[bytes]
    ) -> tuple[dict[str, Any], list[bytes]]:
        self._began = time.monotonic(), self._cpu_seconds()
        self._working.set()
        try:
            answer, parts = self._exchange(header, blobs)
        except BaseException:  # after Ctrl-C, its late answer would be taken for the next one
            self.close()
            raise
        finally:
            self._working.clear()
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
        self._stop("ended")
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
            raise self._refusal(self._stopped or "ended") from None

    def _refusal(self, reason: str, detail: str = "") -> InputError:
        limits = {"limit": number(self._memory / 2**30, 2), "seconds": number(CPU_SECONDS)}
        message = REFUSALS[reason].format(detail=_readable(detail), **limits)
        kind = OverLimit if reason in ("memory", "time", "ended") else InputError
        return kind(f"{self.name} {message}")

    def _cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            return float(sum(self._python.cpu_times()[:2]))
        return 0.0

    def _stop(self, reason: str) -> None:
        self._stopped = self._stopped or reason
        with suppress(psutil.Error):
            self._python.kill()

    def _watch(self) -> None:
        while self.alive:
            if not self._working.wait(1.0):
                if time.monotonic() - self.used > IDLE_SECONDS and _take(self):
                    self.close()
                continue
            (clock, cpu), now = self._began, time.monotonic()
            with suppress(psutil.Error):
                if self._python.memory_info().rss > self._memory:
                    self._stop("memory")
                elif self._cpu_seconds() - cpu > CPU_SECONDS or now - clock > CLOCK_SECONDS:
                    self._stop("time")
            time.sleep(WATCH_SECONDS)


_idle: list[GraphProcess] = []  # the most recently used last
_idle_lock, _places = threading.Lock(), threading.Semaphore(RUNNING)


@contextmanager
def process_for(content: bytes, key: str, name: str) -> Iterator[GraphProcess]:
    """A process that holds this graph, for one caller at a time. `key` identifies the content."""
    with _places:
        kept = next((each for each in _idle[::-1] if each.key == key and _take(each)), None)
        if kept is not None and not kept.alive:
            kept.close()
        process = kept if kept and kept.alive else GraphProcess(content, key, name)
        process.name = name
        try:
            yield process
        finally:
            with _idle_lock:
                _idle.extend([process] if process.alive else [])
                surplus, _idle[:] = _idle[:-KEPT], _idle[-KEPT:]
            for each in surplus:
                each.close()


def _take(process: GraphProcess) -> bool:
    """Whether it was idle. It then belongs to the caller."""
    with _idle_lock:
        found = process in _idle
        if found:
            _idle.remove(process)
        return found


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
