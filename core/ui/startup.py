"""What a server needs beside its pages, and the work done once before the first visitor."""

import asyncio
import gc
import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import torch
from starlette.middleware import Middleware
from threadpoolctl import threadpool_limits

from .live.route import SCRIPTS
from .service import disk, process
from .service.compute import SERVICE
from .service.pool import server_pool
from .service.visitors import Visitors
from .service.worker import import_pages
from .show import route

ROUTES, MIDDLEWARE = [SCRIPTS, *route.ROUTES], [Middleware(Visitors)]

_LOG = logging.getLogger(__name__)


def start_service() -> None:
    """Start the workers and open the disk cache. Without either, the pages are only slower."""
    pool = server_pool()
    try:
        SERVICE.disk = disk.Disk(disk.cache_folder(), disk.code_version())
    except disk.FAILURES as error:
        _LOG.warning(
            "Results will not be kept on disk (%s). Delete %s, or set SMOOTHERLAB_CACHE to "
            "another folder.",
            error,
            disk.cache_folder(),
        )
    import_pages()
    if not pool.wait_until_ready():
        pool.close()
        _LOG.warning("No worker process could start, so jobs have no limit of memory.")
    elif pool.size:
        SERVICE.pool = pool


def use_one_thread() -> None:
    """For a process that only serves: its cores go to different visitors."""
    os.environ.update(process.ENVIRONMENT)  # for libraries that are loaded later
    torch.set_num_threads(1)
    threadpool_limits(1)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    await asyncio.to_thread(start_service)
    use_one_thread()
    sys.setswitchinterval(0.0002)  # or each message to a browser waits 5 ms for a running page
    gc.freeze()  # or every collection walks all of torch
    yield
    server_pool().close()
