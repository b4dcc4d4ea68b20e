"""Predictions, Jacobians, degrees of freedom and SURE."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..diagnostics import basic
from ..diagnostics import sure as stein
from ..diagnostics.prompts import task_of
from ..inputs import Array, as_context, as_noise, as_prompt
from ..loading import as_learner
from ..settings import checked, require, whole
from ..tasks import task_from


def predict(learner: Any, x: Any, y: Any, x_query: Any = None) -> Array:
    """The fit at each query, (q,). The queries default to x."""
    return basic.predict(as_learner(learner), *as_prompt(x, y, x_query))


def jacobian(learner: Any, x: Any, y: Any, x_query: Any = None) -> Array:
    """J[i, j] = ∂ŷ(x_query[i])/∂y[j], (q, n): the smoother matrix of a linear smoother."""
    return basic.jacobian(as_learner(learner), *as_prompt(x, y, x_query))


def degrees_of_freedom(learner: Any, x: Any, y: Any) -> float:
    """tr J, with the context's own x as the queries."""
    return basic.degrees_of_freedom(as_learner(learner), *as_context(x, y))


def df_curve(learner: Any, x: Any, y: Any, lengths: Iterable[int] | None = None) -> Array:
    """tr J on the first k rows for each k in `lengths` (default 1..n); NaN where it cannot fit."""
    inputs, labels = as_context(x, y)
    n = len(labels)
    lengths = range(1, n + 1) if lengths is None else lengths
    require(np.iterable(lengths), "lengths must be a list of whole numbers, such as [8, 16].")
    wanted = [whole(k, f"With {n} rows, each of the lengths", most=n) for k in lengths]
    require(wanted, "lengths is empty. Give at least one, or leave it out.")
    return basic.df_curve(as_learner(learner), inputs, labels, wanted)


def sure(learner: Any, x: Any, y: Any, noise: float) -> float:
    """RSS/n − noise² + 2·noise²·df/n: unbiased for the mean of (ŷ − f)², and never clipped."""
    model, level = as_learner(learner), as_noise(noise)
    inputs, labels = as_context(x, y)
    require(not model.traits.binary, stein.NO_SURE_FOR_BINARY)
    df = basic.degrees_of_freedom(model, inputs, labels)
    return float(stein.sure(labels, basic.predict(model, inputs, labels), df, level))


def sure_study(
    learner: Any,
    problems: int = 16,
    draws: int = 40,
    n: int = 64,
    noise: float = 0.1,
    seed: int = 0,
    exact: bool = False,
    task: str | None = None,
) -> pd.DataFrame:
    """SURE beside the true loss, a row per noise draw: problem, draw, sure, loss, df.

    Problems come from `task`, else from the learner's own, else from `legendre`.
    `exact` changes only how df is found: a whole J per draw, not an unbiased estimate.
    """
    model = as_learner(learner)
    return stein.sure_study(
        model,
        task_of(model) if task is None else task_from(task),
        whole(problems, "problems"),
        whole(draws, "draws"),
        whole(n, "n"),
        as_noise(noise),
        whole(seed, "seed", least=0),
        checked(exact, bool, "exact"),
    )
