"""Is the fit a linear function of the labels?"""

import numpy as np
import pandas as pd

from ..inputs import Array
from ..learners.base import Learner
from ..progress import track
from ..tasks import Task
from . import basic
from .prompts import sample


def linearity(
    learner: Learner, task: Task, prompts: int, n: int, noise: float | None, seed: int
) -> pd.DataFrame:
    """Each fit beside what J foretells, a row per context point.

    `affine` is Jy + b, with b the fit at y = 0. Any learner that standardises y passes that test
    exactly (Euler's identity), so J must also foretell the fit on labels y′ that it has not seen,
    as ŷ + J(y′ − y): those of the same function with new noise, and those of a new function.
    """
    return pd.concat(
        [_one_prompt(learner, task, index, n, noise, seed) for index in track(range(prompts))],
        ignore_index=True,
    )


def _one_prompt(
    learner: Learner, task: Task, index: int, n: int, noise: float | None, seed: int
) -> pd.DataFrame:
    prompt = sample(task, n, noise, seed + index)
    x, y, rng = prompt.x, prompt.y, np.random.default_rng([seed, index, 2])
    errors = prompt.noise * rng.standard_normal((2, n))
    fresh = np.stack([prompt.f, task.values_at(rng, x[None])[0]]) + errors
    fit, offset, *refits = basic.predict_batch(learner, x, np.vstack([y, np.zeros(n), fresh]))
    jacobian = basic.jacobian(learner, x, y)
    foretold = fit + (fresh - y) @ jacobian.T
    return pd.DataFrame(
        {
            "prompt": index,
            "fit": fit,
            "affine": jacobian @ y + offset,
            "offset": offset,
            "new_noise_fit": refits[0],
            "new_noise_linear": foretold[0],
            "new_function_fit": refits[1],
            "new_function_linear": foretold[1],
        }
    )


def comparisons(table: pd.DataFrame) -> dict[str, tuple[Array, Array]]:
    """What J foretold and what happened, for each test that the prompts allow.

    New noise moves the fit very little, so that test compares the changes.
    """
    pairs = {
        "same labels": (table.affine, table.fit),
        "new noise": (table.new_noise_linear - table.fit, table.new_noise_fit - table.fit),
        "new function": (table.new_function_linear, table.new_function_fit),
    }
    if not (table.new_noise_linear - table.fit).any():
        del pairs["new noise"]
    return {name: (a.to_numpy(), b.to_numpy()) for name, (a, b) in pairs.items()}


def r_squared(foretold: Array, actual: Array) -> float:
    """1 − Σ(actual − foretold)²/Σ(actual − mean)²: no line is fitted, so it can be negative."""
    return (
        float(1 - np.mean((actual - foretold) ** 2) / np.var(actual)) if np.var(actual) else np.nan
    )


def offset_share(table: pd.DataFrame) -> float:
    """The size of b over that of the fit, as root mean squares."""
    size = np.linalg.norm(table.fit)
    return float(np.linalg.norm(table.offset) / size) if size else np.nan
