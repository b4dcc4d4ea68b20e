"""How many workers this computer or container can hold."""

import os
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

MOST_WORKERS = 8
SERVER_BYTES, BYTES_A_WORKER = 0.7e9, 0.9e9  # of the computer's memory; the first has the spare


def worker_count() -> int:
    """One for each core that memory allows, unless SMOOTHERLAB_WORKERS says how many."""
    if (chosen := os.environ.get("SMOOTHERLAB_WORKERS", "")).isdecimal():
        return int(chosen)
    affordable = (usable_memory() - SERVER_BYTES) // BYTES_A_WORKER
    return int(max(0, min(joblib.cpu_count(), MOST_WORKERS, affordable)))


def usable_memory(
    groups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")
) -> int:
    """The computer's bytes, or fewer where a container's control group or one above it says so."""
    sizes, folders = [psutil.virtual_memory().total], [Path()]
    with suppress(OSError):
        folders += [Path(line.partition(":/")[2]) for line in own.read_text().splitlines()]
    for folder in {above for each in folders for above in (each, *each.parents)}:
        for file in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" means no limit
                sizes.append(int((groups / file).read_text()))
    return int(min(sizes))
