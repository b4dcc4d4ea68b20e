"""What a server needs beside its pages, and the work done once before the first visitor."""

import asyncio
import gc
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import torch
from starlette.middleware import Middleware
from threadpoolctl import threadpool_limits

from .. import ui
from ..views.api import every_view
from .service import disk
from .service.runner import SERVICE
from .service.visits import Visitors
from .show import route
from .workers import process
from .workers.queue import server_queue, worker_count

ROUTES, MIDDLEWARE = route.ROUTES, [Middleware(Visitors)]

_LOG = logging.getLogger(__name__)


def start_service() -> None:
    """Start the workers and open the disk cache. Without either, the pages are only slower."""
    SERVICE.queue = server_queue()
    try:
        SERVICE.disk = disk.Disk(disk.cache_folder(), disk.code_version())
    except disk.FAILURES as error:
        _LOG.warning(
            "Results will not be kept on disk (%s). Delete %s, or set SMOOTHERLAB_CACHE to "
            "another folder.",
            error,
            disk.cache_folder(),
        )
    _import_pages()
    if not SERVICE.queue.wait_until_ready() and worker_count():
        _LOG.warning("No worker process could start, so jobs have no limit of memory.")


def _import_pages() -> None:
    """Import what the pages need, so that no visitor waits for it."""
    every_view()
    for module in pkgutil.walk_packages(ui.__path__, f"{ui.__name__}."):
        importlib.import_module(module.name)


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
    server_queue().close()
