"""Tune a classical smoother, and find the one nearest to any learner."""

import numbers
from typing import Any

from ..diagnostics import match as matching
from ..diagnostics import tuning
from ..diagnostics.prompts import samples, task_of, usual_n
from ..inputs import as_context, as_noise
from ..learners.base import Learner
from ..loading import as_learner
from ..settings import checked, require, whole
from ..tasks import task_from


def tune(
    family: str, x: Any, y: Any, by: str | None = None, noise: float | None = None, df: Any = None
) -> Learner:
    """A classical smoother with its setting chosen on (x, y), and then fixed.

    `by` is "gcv", "sure" (at `noise`, or at an estimate of it) or "df" (`df` is a number, or
    a learner whose df to match). Left out, it follows from `noise` or `df`, else it is "gcv".
    Settings written after the name are kept: `tune("ridge:intercept=true", x, y)`.
    """
    require(isinstance(family, str), "tune takes a family's name first, such as 'spline'.")
    if by is None:
        by = "df" if df is not None else "sure" if noise is not None else "gcv"
    if isinstance(df, numbers.Number) or hasattr(df, "ndim"):
        df = checked(df, float, "df")
    elif df is not None:
        df = as_learner(df)
    level = None if noise is None else as_noise(noise)
    return tuning.tune(family, *as_context(x, y), checked(by, str, "by"), level, df)


def match(
    learner: Any,
    x: Any = None,
    y: Any = None,
    problems: int = 8,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    task: str | None = None,
) -> matching.Match:
    """Rank the classical families by the share of the learner's J that they leave unexplained.

    On (x, y) if given. Otherwise on `problems` prompts of n rows (64, or the trained length if
    that is less) from `task`, else from the learner's own, else from `legendre`.
    The result has `.verdict`, `.table`, `.fits_well`, and `.best`, which is a learner.
    """
    model = as_learner(learner)
    if x is not None or y is not None:
        require(
            n is None and noise is None and task is None,
            "n, noise and task describe prompts to draw. Leave them out when you give x and y.",
        )
        return matching.match(model, [as_context(x, y)])
    drawn = samples(
        task_of(model) if task is None else task_from(task),
        whole(problems, "problems"),
        usual_n(model) if n is None else whole(n, "n"),
        None if noise is None else as_noise(noise),
        whole(seed, "seed", least=0),
    )
    return matching.match(model, [(prompt.x, prompt.y) for prompt in drawn])
