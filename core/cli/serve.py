"""Open the dashboard, with any learners, sweep folders or priors that you name."""

import argparse
import importlib
import socket
import threading
import time
import webbrowser
from pathlib import Path

from ..assets import ROOT
from ..serving import LOOPBACK, OPTIONS, Offered, address_of, free_port


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "learners",
        nargs="*",
        metavar="LEARNER",
        help="a name such as spline:df=6, a checkpoint, a run or sweep folder, or FILE.py::NAME",
    )
    parser.add_argument(
        "--task",
        action="append",
        default=[],
        help="a prior for the Task list, as FILE.py::NAME or FILE.py::NAME:noise=0.2; repeatable",
    )
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free from 8501")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument(
        "--host", default=LOOPBACK, metavar="ADDRESS", help="0.0.0.0 lets other computers in"
    )
    parser.add_argument("--read-only", action="store_true", help="turn off uploads and training")


def run(arguments: argparse.Namespace) -> None:
    port = free_port(arguments.host, arguments.port, "--port")
    OPTIONS.read_only |= arguments.read_only
    for spec in arguments.learners:
        _offer(spec)
    for spec in arguments.task:
        _offer_task(spec)
    _get_ready()
    local = LOOPBACK if arguments.host == "0.0.0.0" else arguments.host
    if not arguments.no_browser:
        threading.Thread(target=_open_when_ready, args=(local, port), daemon=True).start()

    from streamlit.web import cli

    # Naming the browser's address stops Streamlit from asking the internet for ours.
    flags = {"server.address": arguments.host, "server.port": port, "browser.serverAddress": local}
    cli.main(["run", str(ROOT / "app.py"), *(f"--{key}={value}" for key, value in flags.items())])


def _offer(spec: str) -> None:
    from .. import catalog, loading
    from ..training.sweep import models_in

    sweep = models_in(Path(spec))
    if sweep:
        OPTIONS.sweeps.append(Path(spec))
    for given, source in sweep.items() or [("", spec)]:
        learner = loading.from_command_line(str(source))
        name = given or learner.label
        if str(source).partition(":")[0] not in catalog.names():
            name = catalog.unused_name(name, OPTIONS.learners)
        OPTIONS.learners[name] = Offered(learner, str(source))


def _offer_task(spec: str) -> None:
    from .. import catalog
    from ..tasks import TASKS, trusted_task

    task = trusted_task(spec)
    taken = [*OPTIONS.tasks, *(TASKS if "::" in spec else ())]
    OPTIONS.tasks[catalog.unused_name(str(task), taken)] = task


def _get_ready() -> None:
    """Before the port opens, so that the first visitor waits for no import."""
    from ..ui.workers.queue import server_queue

    queue = server_queue()
    importlib.import_module("..ui.startup", __package__)  # while the workers import theirs
    queue.wait_until_ready()


def _open_when_ready(host: str, port: int) -> None:
    for _ in range(600):
        try:
            socket.create_connection((host, port), timeout=1).close()
        except OSError:
            time.sleep(0.1)
        else:
            from streamlit import get_option

            webbrowser.open(address_of(host, port, get_option))
            return
