"""The dashboard on objects in memory, served by a thread of the caller's own process."""

import asyncio
import inspect
import os
import runpy
import sys
import threading
import time
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from .. import catalog, loading
from ..assets import ROOT
from ..serving import LOOPBACK, OPTIONS, Offered, address_of, free_port
from ..settings import require
from ..tasks import Task, task_from
from . import startup
from .following import Followed

_ports: list[int] = []  # of this process's server; Streamlit allows one


def explore(
    learner: Any = None,
    *,
    task: Task | str | None = None,
    port: int | None = None,
    browser: bool = True,
    block: bool | None = None,
) -> str:
    """Open the dashboard on a learner, or on a dict of them by name, and return its address.

    Only this computer can reach it. In a script it serves until Ctrl-C; in a notebook, or with
    `block=False`, it returns at once and serves until Python ends. Call it again to add a model,
    or after changing one in any way but its torch weights, which the pages follow.
    """
    caller = inspect.stack(0)[1].frame
    variables = {**caller.f_globals, **caller.f_locals}
    given = learner if isinstance(learner, Mapping) else {} if learner is None else {None: learner}
    learners = dict(_offered(name, model, variables) for name, model in given.items())
    prior = None if task is None else task_from(task)
    for name, offered in learners.items():
        takes = offered.learner.traits.dimension
        if prior is not None:
            require(
                takes in (None, prior.d),
                f"{name} takes x of dimension {takes}, but the task {prior} draws x of dimension "
                f"{prior.d}. Give a task that it can read.",
            )
    if not _ports:
        _ports.append(_start(free_port(LOOPBACK, port, "port")))
    require(
        port in (None, _ports[0]),
        f"This Python already serves the dashboard on port {_ports[0]}. Leave port out.",
    )
    # New dicts, since pages may be reading the old ones. The newest comes first.
    OPTIONS.learners = learners | OPTIONS.learners | learners
    view = {"learner": next(iter(learners))} if learners else {}
    if prior is not None:
        OPTIONS.tasks = {str(prior): prior} | OPTIONS.tasks | {str(prior): prior}
        view["task"] = str(prior)
    address = address_of(LOOPBACK, _ports[0], st.get_option)
    address += f"kernels?{urlencode(view)}" if view else ""
    if browser:
        webbrowser.open(address)
    if not _interactive() if block is None else block:
        print(f"Serving {address} until Ctrl-C.", flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(60)
    return address


def _offered(name: object, model: Any, variables: dict[str, Any]) -> tuple[str, Offered]:
    """Exported code names an object by the caller's variable, so that it runs where it was made."""
    if isinstance(model, str | os.PathLike):
        offered = Offered(loading.as_learner(model), os.fspath(model))
        usual = offered.learner.label
        if name is None and offered.source.partition(":")[0] in catalog.names():
            return offered.source, offered
    else:
        found = [key for key, value in variables.items() if value is model and key[0] != "_"]
        followed = Followed(model)
        source = found[0] if found else "model"
        offered = Offered(followed.learner(), source, in_memory=True, latest=followed.learner)
        usual = found[0] if found else offered.learner.label
    return catalog.unused_name(str(name or usual).replace(";", ","), []), offered


def _interactive() -> bool:
    notebooks = {"ipykernel", "marimo"} & sys.modules.keys()
    return bool(notebooks or hasattr(sys, "ps1") or sys.flags.interactive)


def _start(port: int) -> int:
    ready, path, arguments = threading.Event(), sys.path[:], sys.argv

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        sys.path[:], sys.argv = path, arguments  # Streamlit has changed both
        await asyncio.to_thread(startup.start_service)
        ready.set()
        yield

    # Given a script instead of a function, Streamlit would replace the caller's `__main__`.
    pages = runpy.run_path(str(ROOT / "pages" / "_main.py"))["main"]
    app = st.App(pages, lifespan=lifespan, routes=startup.ROUTES, middleware=startup.MIDDLEWARE)
    sections = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    config = {f"{part}.{key}": v for part, table in sections.items() for key, v in table.items()}
    config |= {"server.port": port, "browser.serverAddress": LOOPBACK}
    server = threading.Thread(target=app.run, kwargs={"config": config}, daemon=True)
    server.start()
    while not ready.wait(0.1):
        require(server.is_alive(), "The dashboard could not start. The lines above say why.")
    return port
