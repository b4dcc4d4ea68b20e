"""How much work a diagnostic may ask of a learner.

The plan follows from traits and sizes, never from a clock, so every machine gives the same report.
"""

from dataclasses import dataclass

from ..learners.base import Learner

SECONDS = 3.0  # nominal, for the refits of one diagnostic
JACOBIAN_SECONDS = 10.0  # nominal, for one J of a learner that sets `exact_rows`
LEAST_FITS, LEAST_EXACT_ROWS = 16, 32


@dataclass(frozen=True)
class Budget:
    rows: int  # in the context
    exact: bool  # J is found whole, not estimated from products
    fits: int  # refits that one diagnostic may spend
    queries: int  # distinct x beyond the context at which the fit may be found


def plan(
    learner: Learner,
    n: int,
    binary: bool = False,
    max_rows: int | None = None,
    d: int = 1,
    effort: float = 1.0,
) -> Budget:
    """For a table of n rows and d columns. `effort` scales the number of refits."""
    traits = learner.traits
    if traits.linear:
        exact, longest = 2000, 4000
    elif traits.trained_n is not None or traits.tunes:  # products cost as much as J
        exact = longest = 512
    elif binary:  # products need small changes to the labels, which a classifier refuses
        exact = longest = 1024
    else:
        exact, longest = 512, 2048
    rows = min(n, longest, traits.max_n or n, max_rows or n)
    if traits.binary:
        rows = exact_rows(learner, rows, d)
    fits = int(SECONDS / learner.cost(rows, d).fit)
    # A network pays as much for a query as for a row of the context; a smoother pays far less.
    queries = max(fits, LEAST_FITS) * rows * (1 / 3 if traits.trained_n is not None else 2)
    is_exact = rows <= min(exact, exact_rows(learner, rows, d))
    return Budget(rows, is_exact, max(LEAST_FITS, int(effort * fits)), int(queries))


def exact_rows(learner: Learner, n: int, d: int) -> int:
    """The most rows, up to n, on which to form the whole of J."""
    if (rows := learner.traits.exact_rows) is None:
        return n
    while rows > LEAST_EXACT_ROWS and learner.cost(rows, d).jacobian > JACOBIAN_SECONDS:
        rows = rows * 7 // 8
    return min(rows, n)
