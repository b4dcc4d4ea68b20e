"""What a learner says about itself. Diagnostics read this record, never the learner's class."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..catalog import reference_of
from ..tasks.base import Task

if TYPE_CHECKING:
    from .base import Learner


class Cost(NamedTuple):
    """Rough figures for one thread, with the rows as queries. Budgets and limits follow them."""

    fit: float  # seconds
    jacobian: float = 0.0  # seconds of one J, where the learner's settings can make it huge
    memory: float = 0.0  # peak bytes of that J


def network_seconds(n: int) -> float:
    """Of one fit by a shipped transformer."""
    return 5e-4 * (2 + n / 50 + (n / 80) ** 2)


def smoother_seconds(n: int) -> float:
    """Of one fit by a linear smoother."""
    return 5e-4 * (1 + (n / 200) ** 2)


@dataclass(frozen=True)
class Traits:
    """None means unknown, or no limit. A wrapper passes this on with `dataclasses.replace`."""

    task: Task | None = None  # the prior that it was trained on or derived from
    reference: "Learner | None" = None  # to compare it with; by default the task's

    dimension: int | None = None  # the number of columns, if it takes only one number
    max_columns: int | None = None
    max_n: int | None = None  # the longest context that it accepts
    trained_n: int | None = None  # the longest context that it was trained on
    shortest_trained_n: int = 1
    exact_rows: int | None = None  # on longer contexts, estimate tr J and never form J

    binary: bool = False  # it takes only 0/1 labels, and predicts probabilities
    linear: bool = False  # J does not depend on y
    tunes: bool = False  # it chooses settings anew on every prompt, and J holds them fixed
    ignores_order: bool = False  # by design, so that sorted rows cannot mislead it
    forecasts: bool = False  # it answers only queries beyond the context's x
    penalises_raw_x: bool = False  # the strength of its penalty depends on the units of x
    wants_rescaling: bool = False  # made for one range of x and y, so real data need mapping
    rescaled: bool = False  # it does that mapping itself, so its task's σ is in other units
    by_differences: bool = False  # it has no gradients, so each J takes 2n fits
    portable: bool = True  # it may be pickled to another process; a user's live object may not

    history: Mapping[str, Any] = field(default_factory=dict)  # a checkpoint's `recipe` and `log`
    snapshots: "Mapping[int, Learner]" = field(default_factory=dict)  # by training step

    def __post_init__(self) -> None:
        if self.task is not None:
            object.__setattr__(self, "binary", self.binary or self.task.binary)
            object.__setattr__(self, "reference", self.reference or reference_of(self.task))
