"""Is the fit a linear function of the labels?"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..inputs import Array
from ..learners.base import Learner
from ..progress import track
from ..settings import whole
from . import arguments, basic
from .budget import exact_rows
from .prompts import Design
from .traces import forward_products

NO_NEW_FUNCTION = (
    "The test on a new function is left out. It needs two functions at the same x, "
    "and this prior draws new x with each function."
)


def linearity(
    learner: Any,
    *,
    task: Any = None,
    prompts: int = 32,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Each fit beside its linear approximation, a row per context point of each prompt.

    `fit` stands against `affine` = Jy + b, where b is `offset`, the fit at y = 0. Any learner that
    standardises y passes that test exactly (Euler's identity). So `new_noise_fit` and
    `new_function_fit` are refits on fresh labels y′ at the same x, and stand against
    `new_noise_linear` and `new_function_linear`, which are ŷ + J(y′ − y).
    """
    model, prior, rows, level = arguments.study(learner, task, n, noise)
    count, design = whole(prompts, "prompts"), Design(prior, rows, level, arguments.seed(seed))
    if not prior.free_design:
        warnings.warn(NO_NEW_FUNCTION, stacklevel=2)
    return pd.concat(
        [one_prompt(model, design, index) for index in track(range(count))], ignore_index=True
    )


def one_prompt(learner: Learner, design: Design, index: int) -> pd.DataFrame:
    """The rows of one prompt. The columns of a new function are NaN if the task has none."""
    task, n, prompt = design.task, design.n, design.prompt(index)
    x, y, rng = prompt.x, prompt.y, np.random.default_rng([design.seed, index, 2])
    errors = prompt.noise * rng.standard_normal((2, n))
    other = task.values_at(rng, x[None])[0] if task.free_design else prompt.f
    fresh = np.stack([prompt.f, other]) + errors
    fits = basic.predict_batch(learner, x, np.vstack([y, np.zeros(n), fresh]))
    fit, offset, refits = fits[0], fits[1], fits[2:]
    moves = np.vstack([y, fresh - y])
    if n <= exact_rows(learner, *x.shape) or learner.traits.binary:
        changes = basic.pushforward(learner, x, y, moves)
    else:
        changes = forward_products(learner, x, y)(moves)
    linear = fit + changes[1:]
    if not task.free_design:
        refits[1] = linear[1] = np.nan
    return pd.DataFrame(
        {
            "prompt": index,
            "fit": fit,
            "affine": changes[0] + offset,
            "offset": offset,
            "new_noise_fit": refits[0],
            "new_noise_linear": linear[0],
            "new_function_fit": refits[1],
            "new_function_linear": linear[1],
        }
    )


def comparisons(table: pd.DataFrame) -> dict[str, tuple[Array, Array]]:
    """The linear approximation and the real fit, for each test that the prompts allow.

    New noise moves the fit very little, so that test compares the changes.
    """
    pairs = {
        "same labels": (table.affine, table.fit),
        "new noise": (table.new_noise_linear - table.fit, table.new_noise_fit - table.fit),
        "new function": (table.new_function_linear, table.new_function_fit),
    }
    if not (table.new_noise_linear - table.fit).any():
        del pairs["new noise"]
    if table.new_function_fit.isna().all():
        del pairs["new function"]
    return {name: (a.to_numpy(), b.to_numpy()) for name, (a, b) in pairs.items()}


def r_squared(predicted: Array, actual: Array) -> float:
    """1 − Σ(actual − predicted)²/Σ(actual − mean)²: no line is fitted, so it can be negative."""
    return (
        float(1 - np.mean((actual - predicted) ** 2) / np.var(actual)) if np.var(actual) else np.nan
    )


def offset_share(table: pd.DataFrame) -> float:
    """The size of b over that of the fit, as root mean squares."""
    size = np.linalg.norm(table.fit)
    return float(np.linalg.norm(table.offset) / size) if size else np.nan
