"""What a learner says about itself. Diagnostics read this record, never the learner's class."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..tasks.base import Task

if TYPE_CHECKING:
    from .base import Learner


def typical_fit(n: int, d: int, size: float = 1.0) -> float:
    """Rough seconds of one fit by a shipped transformer, or by one `size` times as costly."""
    return 5e-4 * size * (2 + n / 50 + (n / 80) ** 2)


@dataclass(frozen=True)
class Cost:
    """What makes a fit expensive. `diagnostics/budget.py` plans a report from it."""

    searches: int = 0  # settings that it chooses again on every prompt
    exact_rows: int | None = None  # on longer contexts, estimate tr J and never form J
    by_differences: bool = False  # J may take 2n fits, so diagnostics ask for as few as they can
    no_gradients: bool = False  # it always does, so nothing that needs 100 Js is done unasked
    # (n, d) -> rough seconds of one fit on one thread; by default `typical_fit`
    of_fit: Callable[[int, int], float] | None = field(default=None, compare=False)
    # (n, d) -> rough seconds and peak bytes of one J, where settings can make them huge
    estimate: Callable[[int, int], tuple[float, float]] | None = field(default=None, compare=False)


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

    binary: bool = False  # it takes only 0/1 labels, and predicts probabilities
    linear: bool = False  # J does not depend on y
    ignores_order: bool = False  # by design, so that sorted rows cannot mislead it
    forecasts: bool = False  # it answers only queries beyond the context's x
    penalises_raw_x: bool = False  # the strength of its penalty depends on the units of x
    wants_rescaling: bool = False  # made for one range of x and y, so real data need mapping

    cost: Cost = Cost()
    history: Mapping[str, Any] = field(default_factory=dict)  # a checkpoint's `recipe` and `log`
    snapshots: "Mapping[int, Learner]" = field(default_factory=dict)  # by training step

    def __post_init__(self) -> None:
        if self.task is not None:
            object.__setattr__(self, "binary", self.binary or self.task.binary)
            object.__setattr__(self, "reference", self.reference or self.task.reference())
