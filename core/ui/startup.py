"""Work done once, before the first visitor."""

import asyncio
import gc
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import joblib
import psutil
import torch
from threadpoolctl import threadpool_limits

from .service import disk
from .service.compute import SERVICE
from .service.pool import Pool
from .service.worker import import_pages

MOST_CORES = 8
BYTES_A_CORE = 2**30  # of the computer's memory, for each core that is used


def worker_count() -> int:
    """One for each core and one to spare, unless SMOOTHERLAB_WORKERS says how many."""
    if (chosen := os.environ.get("SMOOTHERLAB_WORKERS", "")).isdecimal():
        return int(chosen)
    return 1 + int(
        min(joblib.cpu_count(), MOST_CORES, psutil.virtual_memory().total / BYTES_A_CORE)
    )


def _prepare() -> None:
    if count := worker_count():
        SERVICE.pool = Pool(count)
    try:
        SERVICE.disk = disk.Disk(disk.cache_folder(), disk.code_version())
    except disk.FAILURES as error:
        logging.getLogger(__name__).warning(
            "Results will not be kept on disk (%s). Delete %s, or set SMOOTHERLAB_CACHE to "
            "another folder.",
            error,
            disk.cache_folder(),
        )
    import_pages()
    gc.freeze()  # or every collection walks all of torch


def use_one_thread() -> None:
    """For a process that only serves: its cores go to different visitors."""
    torch.set_num_threads(1)
    threadpool_limits(1)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    await asyncio.to_thread(_prepare)
    use_one_thread()
    yield
    if SERVICE.pool is not None:
        SERVICE.pool.close()
