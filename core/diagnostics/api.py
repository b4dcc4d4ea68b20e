"""Predictions, Jacobians, df, test errors and tuning, for any input that a user may pass."""

import numbers
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..inputs import Array, as_context, as_noise
from ..learners.base import Learner
from ..learners.classical import tuning
from ..settings import checked, require, unknown, whole
from . import arguments, basic, evaluation, traces
from .budget import exact_rows
from .noise import estimate_noise
from .sure import NO_SURE_FOR_BINARY

RULES = ("gcv", "sure", "df")


def predict(learner: Any, x: Any, y: Any, x_query: Any = None) -> Array:
    """The fit at each query, (q,). The queries default to x."""
    return basic.predict(*arguments.prompt(learner, x, y, x_query))


def jacobian(learner: Any, x: Any, y: Any, x_query: Any = None) -> Array:
    """J[i, j] = ∂ŷ(x_query[i])/∂y[j], (q, n): the smoother matrix of a linear smoother.

    A setting that is chosen from the labels, as in `spline:df=gcv`, is held fixed.
    """
    return basic.jacobian(*arguments.prompt(learner, x, y, x_query))


def degrees_of_freedom(learner: Any, x: Any, y: Any) -> float:
    """tr J, with the context's own x as the queries. A warning says if it is an estimate."""
    return traces.announced_df(*arguments.context(learner, x, y))


def df_curve(learner: Any, x: Any, y: Any, lengths: Iterable[int] | None = None) -> Array:
    """tr J on the first k rows for each k in `lengths` (default 1..n); NaN where it cannot fit."""
    model, inputs, labels = arguments.context(learner, x, y)
    n = len(labels)
    lengths = range(1, n + 1) if lengths is None else lengths
    require(np.iterable(lengths), "lengths must be a list of whole numbers, such as [8, 16].")
    wanted = [whole(k, f"With {n} rows, each of the lengths", most=n) for k in lengths]
    require(wanted, "lengths is empty. Give at least one, or leave it out.")
    if max(wanted) > (most := exact_rows(model, n, inputs.shape[1])):
        warnings.warn(
            f"Exact J of {model.label} would be slow beyond {most} rows, so df is estimated there. "
            "smootherlab.trace_estimate gives the standard error.",
            stacklevel=2,
        )
    return traces.df_curve(model, inputs, labels, wanted)


def evaluate(
    learner: Any,
    *,
    task: Any = None,
    prompts: int = 500,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    sequential: bool = False,
    level: float | None = 0.9,
) -> pd.DataFrame:
    """A row per fresh prompt: the `error` against new labels, and the `risk` against f.

    Both are mean squares over 16 new queries; on binary labels the error is the share
    misclassified. `sequential` instead predicts each row from those before it, as training
    does. Equal arguments give every learner the same prompts.

    Real labels also get the `coverage` of `intervals` at this level, given the true σ, and their
    mean `log_score` if the learner has a density. `level=None` leaves both out, which is quicker.
    """
    model, prior, rows, sigma = arguments.study(learner, task, n, noise)
    share = None if level is None else arguments.level(level)
    count, in_turn = whole(prompts, "prompts"), checked(sequential, bool, "sequential")
    return evaluation.evaluate(
        model, prior, count, rows, sigma, arguments.seed(seed), in_turn, share
    )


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
    if checked(by, str, "by") not in RULES:
        raise unknown("rule", by, RULES)
    require((df is None) == (by != "df"), "by='df' and a value for df go together. Give both.")
    require(noise is None or by == "sure", "Only by='sure' uses noise. Leave it out.")
    inputs, labels = as_context(x, y)
    if by == "df":
        is_number = isinstance(df, numbers.Number) or hasattr(df, "ndim")
        target = checked(df, float, "df") if is_number else degrees_of_freedom(df, x, y)
        return tuning.with_df(family, inputs, labels, target)
    if by == "sure":
        require(not tuning.open_settings(family)[0].traits.binary, NO_SURE_FOR_BINARY)
        noise = estimate_noise(inputs, labels) if noise is None else as_noise(noise)
    return tuning.by_criterion(family, inputs, labels, noise)
