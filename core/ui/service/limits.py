"""What one computation may cost on the dashboard. The library itself has no such limits."""

from ...errors import InputError
from ...learners.base import Learner

# For a learner that can estimate its cost, a view is refused beforehand beyond these:
JACOBIAN_SECONDS, JACOBIAN_BYTES, VIEW_SECONDS = 10.0, 250 * 2**20, 120.0

# Any other job is stopped when it reaches these:
JOB_SECONDS = 120.0
WORKERS_BYTES = 450 * 2**20  # for all running jobs together, beyond what idle workers take
OWN_JOB_SECONDS, OWN_JOB_BYTES = 900.0, 2 * 2**30  # on a user's own table or model


class TooCostly(InputError):
    """A view that the dashboard does not compute. `code` is Python that does."""

    def __init__(self, reason: str, code: str = "") -> None:
        super().__init__(reason)
        self.code = code


def require_affordable(learner: Learner, n: int, d: int, code: str, jacobians: int = 1) -> None:
    """Refuse at once a view that needs this many Jacobians on n rows and d columns."""
    estimate = getattr(learner.traits.cost, "estimate", None)
    if estimate is None:
        return
    seconds, size = estimate(n, d)
    if size > JACOBIAN_BYTES:
        need = f"about {size / 1e9:,.1f} GB of memory"
    elif seconds > JACOBIAN_SECONDS or jacobians * seconds > VIEW_SECONDS:
        need = f"about {jacobians * seconds:,.0f} seconds"
    else:
        return
    raise TooCostly(
        f"With {learner.label} and n = {n}, this view would need {need}, which is more than the "
        "dashboard gives one visitor. Lower n or the learner's settings, or run it in Python.",
        code,
    )
