"""Open the dashboard, with any learners or sweep folders that you name."""

import argparse
import socket
import threading
import time
import webbrowser
from pathlib import Path

from ..assets import ROOT
from ..errors import InputError
from ..serving import OPTIONS, Offered
from ..settings import whole

LOOPBACK, USUAL_PORT = "127.0.0.1", 8501


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "learners",
        nargs="*",
        metavar="LEARNER",
        help="a name such as spline:df=6, a checkpoint, a run or sweep folder, or FILE.py::NAME",
    )
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free from 8501")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument(
        "--host", default=LOOPBACK, metavar="ADDRESS", help="0.0.0.0 lets other computers in"
    )
    parser.add_argument("--read-only", action="store_true", help="turn off uploads and training")


def run(arguments: argparse.Namespace) -> None:
    port = _free_port(arguments.host, arguments.port)
    OPTIONS.read_only |= arguments.read_only
    for spec in arguments.learners:
        _offer(spec)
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


def _free_port(host: str, wanted: int | None) -> int:
    usual = range(USUAL_PORT, USUAL_PORT + 100)
    for port in usual if wanted is None else [whole(wanted, "--port", most=65535)]:
        try:
            socket.create_server((host, port)).close()
        except (OSError, TypeError) as error:
            reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        else:
            return port
    raise InputError(f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host.")


def _open_when_ready(host: str, port: int) -> None:
    for _ in range(600):
        try:
            socket.create_connection((host, port), timeout=1).close()
        except OSError:
            time.sleep(0.1)
        else:
            webbrowser.open(f"http://{host}:{port}/")
            return
