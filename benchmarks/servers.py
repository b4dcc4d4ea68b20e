"""The dashboard as a real server on loopback, and gauges of its memory and processor time."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

CHECKOUT = Path(__file__).resolve().parents[1]

sys.path.append(str(CHECKOUT / "tests"))
from browser_support import Server, Tab, chromium, serving  # noqa: E402
from visitor_support import Run, Visitor, view  # noqa: E402

__all__ = ["Run", "Server", "Tab", "Visitor", "chromium", "current", "view"]


@contextmanager
def current(*arguments: str, cache: Path | None = None) -> Iterator[Server]:
    """With a worker for each core. Its disk cache is the folder `cache`, or else empty."""
    env = {"SMOOTHERLAB_WORKERS": ""} | ({"SMOOTHERLAB_CACHE": str(cache)} if cache else {})
    with serving(*arguments, env=env) as server:
        yield server


def _each(server: Server, measure: Callable[[psutil.Process], Any]) -> list[Any]:
    found = []
    with suppress(psutil.Error):
        parent = psutil.Process(server.process.pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                found.append(measure(process))
    return found


def gigabytes(server: Server) -> float:
    """Resident memory of the server and its workers. On Linux, their libraries count once."""
    sizes = _each(server, psutil.Process.memory_info)
    shared = sorted(getattr(size, "shared", 0) for size in sizes)
    return float(sum(size.rss for size in sizes) - sum(shared[:-1])) / 1e9


def cores_in_use(server: Server) -> float:
    def used() -> float:
        return float(sum(_each(server, lambda process: sum(process.cpu_times()[:2]))))

    before = used()
    time.sleep(0.5)
    return (used() - before) / 0.5
