"""This checkout's dashboard and release 0c525d0's, as real servers on loopback."""

import io
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

CHECKOUT = Path(__file__).resolve().parents[1]
RELEASE = "0c525d0"

sys.path.append(str(CHECKOUT / "tests"))
from browser_support import Server, Tab, chromium, serving  # noqa: E402
from visitor_support import Visitor, view  # noqa: E402

__all__ = ["Server", "Tab", "Visitor", "chromium", "current", "release", "view"]


@contextmanager
def current(*arguments: str, cache: Path | None = None) -> Iterator[Server]:
    """With a worker for each core. Its disk cache is the folder `cache`, or else empty."""
    env = {"SMOOTHERLAB_WORKERS": ""} | ({"SMOOTHERLAB_CACHE": str(cache)} if cache else {})
    with serving(*arguments, env=env) as server:
        yield server


@contextmanager
def released_package() -> Iterator[str]:
    """A folder to import the release from, unpacked from the git history."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=CHECKOUT)
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(fileobj=io.BytesIO(archive)) as files,
    ):
        files.extractall(folder, filter="data")
        Path(folder, "core").rename(Path(folder, "smootherlab"))
        yield folder


@contextmanager
def release(*arguments: str) -> Iterator[Server]:
    """Run with this environment's libraries."""
    with (
        released_package() as folder,
        serving(*arguments, cwd=folder, env={"PYTHONPATH": folder}) as server,
    ):
        yield server


def _total(server: Server, measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    with suppress(psutil.Error):
        parent = psutil.Process(server.process.pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                total += measure(process)
    return total


def gigabytes(server: Server) -> float:
    return _total(server, lambda process: process.memory_info().rss / 1e9)


def cores_in_use(server: Server) -> float:
    before = _total(server, lambda process: sum(process.cpu_times()[:2]))
    time.sleep(0.5)
    return (_total(server, lambda process: sum(process.cpu_times()[:2])) - before) / 0.5
