"""Timers and memory gauges that the benchmarks share."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

_MEMORY_PROBE = """
import resource, sys, torch
torch.set_num_threads(1)
def peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
exec(sys.argv[1])
idle = peak()
exec(sys.argv[2])
print(idle, peak())
"""


def seconds(work: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    """The median wall time of `work`."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def peak_megabytes(setup: str, work: str) -> tuple[float, float]:
    """Peak memory of a fresh process after the code `setup`, and after `work` too."""
    # A child inherits its parent's peak on Linux, so start it from a small go-between.
    go_between = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    probe = [sys.executable, "-c", _MEMORY_PROBE, setup, work]
    output = subprocess.check_output([sys.executable, "-c", go_between, *probe], text=True)
    idle, peak = map(float, output.split()[-2:])
    return idle, peak


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()}, {os.cpu_count()} cores"


def _markdown(header: list[str], rows: list[list[str]]) -> list[str]:
    return ["| " + " | ".join(row) + " |\n" for row in (header, ["---"] * len(header), *rows)]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """As Markdown, ready for the docs."""
    print("".join(_markdown(header, rows)), flush=True)


def replace_table(page: Path, header: list[str], rows: list[list[str]]) -> None:
    """Rewrite the table that has this header in a Markdown file."""
    table = _markdown(header, rows)
    before, found, rest = page.read_text(encoding="utf-8").partition(table[0])
    assert found, f"{page} has no table with the header {header}"
    page.write_text(before + "".join(table) + "\n" + rest.partition("\n\n")[2], encoding="utf-8")
