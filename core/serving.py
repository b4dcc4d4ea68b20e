"""What `serve` and `explore` share: the options that they hand to the dashboard, and its port."""

import os
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .settings import whole

if TYPE_CHECKING:
    from .learners.base import Learner
    from .tasks import Task

LOOPBACK, USUAL_PORT = "127.0.0.1", 8501
READ_ONLY = "SMOOTHERLAB_READ_ONLY"


@dataclass
class Offered:
    """A learner in the picker that is not in the catalog."""

    learner: "Learner"
    source: str  # what to pass to `load` to get it again
    in_memory: bool = False  # then `source` is the name of a variable
    latest: "Callable[[], Learner] | None" = None  # for a model that may be trained further


def is_on(value: object) -> bool:
    """Any value but a plain no turns it on, so that a misspelt yes does not allow uploads."""
    return str(value).strip().lower() not in ("", "0", "false", "no", "off")


@dataclass
class ServerOptions:
    learners: dict[str, Offered] = field(default_factory=dict)  # offered to every visitor
    tasks: "dict[str, Task]" = field(default_factory=dict)  # users' priors, by their name in URLs
    sweeps: list[Path] = field(default_factory=list)
    read_only: bool = False  # no uploads or training

    def refresh(self) -> None:
        for offered in list(self.learners.values()):
            if offered.latest is not None:
                offered.learner = offered.latest()


OPTIONS = ServerOptions(read_only=is_on(os.environ.get(READ_ONLY, "")))


def address_of(host: str, port: int, option: Callable[[str], Any]) -> str:
    """Of the first page. `option` reads Streamlit's configuration."""
    scheme = "https" if option("server.sslCertFile") else "http"
    base = option("server.baseUrlPath").strip("/")
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}/{base and base + '/'}"


def free_port(host: str, wanted: int | None, setting: str) -> int:
    """`wanted`, or else the first free port from the usual one. Messages name `setting`."""
    usual = range(USUAL_PORT, USUAL_PORT + 100)
    for port in usual if wanted is None else [whole(wanted, setting, most=65535)]:
        try:
            socket.create_server((host, port)).close()
        except (OSError, TypeError) as error:
            reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        else:
            return port
    others = "" if host == LOOPBACK else " or --host"
    raise InputError(f"Cannot listen on {host}:{port}: {reason}. Choose another {setting}{others}.")
