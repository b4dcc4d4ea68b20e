"""What `serve` and `explore` hand to the dashboard, which runs in the same process."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .learners.base import Learner
    from .tasks import Task


@dataclass(frozen=True)
class Offered:
    """A learner in the picker that is not in the catalog."""

    learner: "Learner"
    source: str  # what to pass to `load` to get it again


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
