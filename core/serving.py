"""What the `serve` command hands to the dashboard, which runs in the same process."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .learners.base import Learner


@dataclass(frozen=True)
class Offered:
    """A learner in the picker that is not in the catalog."""

    learner: "Learner"
    source: str  # what to pass to `load` to get it again


@dataclass
class ServerOptions:
    learners: dict[str, Offered] = field(default_factory=dict)  # offered to every visitor
    sweeps: list[Path] = field(default_factory=list)
    read_only: bool = False  # no uploads and no training


OPTIONS = ServerOptions()
