"""What a server needs beside its pages, and the work done once before the first visitor."""

import asyncio
import gc
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import streamlit as st
import torch
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from streamlit import config
from threadpoolctl import threadpool_limits

from .. import ui
from ..assets import ROOT
from ..serving import OPTIONS, READ_ONLY, is_on
from ..views.api import every_view
from .service import disk
from .service.hosts import OWN_HOSTS, KnownHosts, is_loopback
from .service.runner import SERVICE
from .service.visits import Visitors
from .show import route
from .workers import process
from .workers.capacity import worker_count
from .workers.queue import server_queue

ROUTES, MIDDLEWARE = route.ROUTES, [Middleware(KnownHosts), Middleware(Visitors)]

_LOG = logging.getLogger(__name__)


def start_service() -> None:
    """Start the workers and open the disk cache. Without either, the pages are only slower."""
    _configure()
    SERVICE.queue = server_queue()
    try:
        SERVICE.disk = disk.Disk(disk.cache_folder(), disk.code_version())
    except OSError as error:
        _LOG.warning(
            "Results will not be kept on disk in %s: %s. Set SMOOTHERLAB_CACHE to a folder that "
            "only you can write to.",
            disk.cache_folder(),
            error.strerror or error,
        )
    _import_pages()
    if not SERVICE.queue.wait_until_ready() and worker_count():
        _LOG.warning("No worker process could start, so jobs have no limit of memory.")


def _configure() -> None:
    """What needs Streamlit's configuration and secrets, which are read after this file."""
    _read_secret()
    st.secrets.file_change_listener.connect(_read_secret)
    if is_loopback():
        named = st.get_option("server.allowedHosts")
        config.set_option(
            "server.allowedHosts", [*OWN_HOSTS, st.get_option("server.address"), *named]
        )
    MultiPartParser.spool_max_size = 2**60  # or an upload over 1 MB passes through the disk


def _read_secret(sender: object = None) -> None:
    if st.secrets.load_if_toml_exists():
        OPTIONS.read_only |= is_on(st.secrets.get(READ_ONLY, ""))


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
    # Streamlit would put these first, where `pages/training.py` hides a user's `training.py`.
    ours = [str(ROOT / "pages"), str(ROOT)]
    sys.path[:] = [*(folder for folder in sys.path if folder not in ours), *ours]
    await asyncio.to_thread(start_service)
    use_one_thread()
    sys.setswitchinterval(0.0002)  # or each message to a browser waits 5 ms for a running page
    gc.freeze()  # or every collection walks all of torch
    with suppress(asyncio.CancelledError):  # by a second Ctrl-C
        yield
    server_queue().close()
