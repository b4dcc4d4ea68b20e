"""What `serve` and `explore` share: the options that they hand to the dashboard, and its port."""

import os
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError
from .settings import whole

if TYPE_CHECKING:
    from .learners.base import Learner
    from .tasks import Task

LOOPBACK, USUAL_PORT = "127.0.0.1", 8501


@dataclass(frozen=True)
class Offered:
    """A learner in the picker that is not in the catalog."""

    learner: "Learner"
    source: str  # what to pass to `load` to get it again
    in_memory: bool = False  # then `source` is the name of a variable


def _read_only_by_environment() -> bool:
    """Any value but a plain no turns it on, so that a misspelt yes does not allow uploads."""
    value = os.environ.get("SMOOTHERLAB_READ_ONLY", "")
    return value.strip().lower() not in ("", "0", "false", "no", "off")


@dataclass
class ServerOptions:
    learners: dict[str, Offered] = field(default_factory=dict)  # offered to every visitor
    tasks: "dict[str, Task]" = field(default_factory=dict)  # users' priors, by their name in URLs
    sweeps: list[Path] = field(default_factory=list)
    read_only: bool = field(default_factory=_read_only_by_environment)  # no uploads or training


OPTIONS = ServerOptions()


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
