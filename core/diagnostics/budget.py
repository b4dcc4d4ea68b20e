"""How much work a report may ask of a learner.

The plan follows from sizes alone, never from a clock, so every machine gives the same report.
"""

from dataclasses import dataclass

from ..learners.base import Learner

WORK = 6000.0  # for one diagnostic's refits, in units of the cheapest fit
LEAST_FITS = 16
SEARCH = 25  # fits spent on a setting that a learner chooses anew for every prompt


@dataclass(frozen=True)
class Budget:
    rows: int  # in the context
    exact: bool  # J is found whole, not estimated from products
    fits: int  # refits that one diagnostic may spend
    queries: int  # distinct x beyond the context at which the fit may be found


def plan(learner: Learner, n: int, binary: bool = False, max_rows: int | None = None) -> Budget:
    """For a table of n rows."""
    if learner.traits.linear:
        exact, longest = 2000, 4000
    elif (
        learner.traits.trained_n is not None or learner.traits.cost.searches
    ):  # products are no cheaper than J
        exact = longest = 512
    elif binary:  # such labels cannot be nudged to find products
        exact = longest = 1024
    else:
        exact, longest = 512, 2048
    rows = min(n, longest, learner.traits.max_n or n, max_rows or n)
    fits = max(LEAST_FITS, int(WORK / _cost_of_a_fit(learner, rows)))
    # A network pays as much for a query as for a row of the context; a smoother pays far less.
    queries = fits * rows // 3 if learner.traits.trained_n is not None else 2 * fits * rows
    return Budget(rows, rows <= exact, fits, queries)


def _cost_of_a_fit(learner: Learner, n: int) -> float:
    if learner.traits.linear or learner.traits.cost.searches:
        return float(SEARCH**learner.traits.cost.searches * (1 + (n / 200) ** 2))
    # A large model takes few prompts at once, and its arithmetic grows as its memory squared.
    size = max(1, 16 / learner.derivatives.batch_size(16, 16)) ** 2
    return size * (2 + n / 50 + (n / 80) ** 2)
