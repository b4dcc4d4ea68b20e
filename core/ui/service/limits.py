"""What one computation may cost on the dashboard. The library itself has no such limits."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...errors import InputError
from ...formatting import number

if TYPE_CHECKING:
    from ...learners.base import Learner

MB = 2**20
REMEDY = "Lower n or the learner's settings, or run it in Python, which has no limit."


class TooCostly(InputError):
    """A view that the dashboard does not compute. `code` is Python that does."""

    def __init__(self, reason: str, code: str = "") -> None:
        super().__init__(reason)
        self.code = code


@dataclass(frozen=True)
class Limit:
    seconds: float  # of CPU time
    size: int  # bytes

    def too_long(self) -> TooCostly:
        reason = f"This view was stopped at its limit of {self.seconds:g} seconds."
        return TooCostly(f"{reason} {REMEDY}")

    def too_large(self) -> TooCostly:
        return TooCostly(f"This view was stopped because it took too much memory. {REMEDY}")


# Where a learner can estimate its cost, a view past these is refused beforehand.
ONE_JACOBIAN, VIEW_SECONDS = Limit(10, 250 * MB), 120
PUBLIC_JOB = Limit(120, 400 * MB)  # a job is stopped when it reaches its limit
TRAINING_SECONDS = 120.0  # over all the bursts of a model that is trained in the page


def private_job(size: int) -> Limit:
    """The limit of a job on a visitor's own table or model, which takes `size` bytes packed."""
    return Limit(900, 1024 * MB + 8 * size)


def require_affordable(learner: "Learner", n: int, d: int, code: str, jacobians: int = 1) -> None:
    """Refuse at once a view that needs this many Jacobians on n rows and d columns."""
    cost = learner.cost(n, d)
    require_within_limits((cost.jacobian, cost.memory), code, jacobians)


def require_within_limits(cost: tuple[float, float], code: str, times: int = 1) -> None:
    """`cost` is the seconds and peak bytes of a job that a view runs this many times."""
    seconds, size = cost
    if size > ONE_JACOBIAN.size:
        need = f"{number(size / 1e9, 2)} GB of memory"
    elif seconds > ONE_JACOBIAN.seconds or times * seconds > VIEW_SECONDS:
        need = f"{number(times * seconds, 2)} seconds"
    else:
        return
    raise TooCostly(
        f"This view would need about {need}, more than the dashboard gives one visitor. {REMEDY}",
        code,
    )
