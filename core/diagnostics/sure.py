"""Stein's unbiased risk estimate, and a study of how well it tracks the true loss."""

import numpy as np
import pandas as pd

from ..inputs import Array
from ..learners.base import Learner
from ..progress import track
from ..settings import require
from ..tasks import Task
from . import basic
from .prompts import sample

MAX_LABELS = 10**8  # held at once, for one problem
NO_SURE_FOR_BINARY = (
    "SURE rests on Stein's lemma, which needs Gaussian noise on the labels, "
    "so it does not apply to binary labels. Use leave-one-out."
)


def sure(y: Array, fitted: Array, df: Array | float, noise: float) -> Array:
    """RSS/n − σ² + 2σ²·df/n along the last axis (Stein 1981). It can be negative."""
    return np.mean((y - fitted) ** 2, -1) - noise**2 + 2 * noise**2 * df / y.shape[-1]


def study_problem(
    learner: Learner,
    task: Task,
    problem: int,
    draws: int,
    n: int,
    noise: float,
    seed: int,
    exact: bool,
) -> pd.DataFrame:
    """One function under `draws` draws of the noise.

    Unless `exact`, df = tr J₀ + zᵀ(J − J₀)z, with J₀ the first draw's Jacobian and z random
    signs. That is unbiased, and precise because J barely moves between draws.
    """
    require(not (learner.traits.binary or task.has_binary_part), NO_SURE_FOR_BINARY)
    require(
        draws * n <= MAX_LABELS,
        f"{draws:,} draws of {n:,} labels are over the limit of {MAX_LABELS:,}. Lower draws or n.",
    )
    prompt = sample(task, n, 0.0, seed + problem)
    for_noise, for_signs = np.random.default_rng([seed, problem, 1]).spawn(2)
    x, y = prompt.x, prompt.f + noise * for_noise.standard_normal((draws, n))
    if learner.traits.linear:
        fitted = basic.predict_batch(learner, x, y)
        df = np.full(draws, basic.degrees_of_freedom(learner, x, y[0]))
    elif exact:
        fitted = basic.predict_batch(learner, x, y)
        df = np.array([basic.degrees_of_freedom(learner, x, labels) for labels in track(list(y))])
    else:
        anchor = basic.jacobian(learner, x, y[0])
        signs = for_signs.choice([-1.0, 1.0], (draws, n))
        fitted, forms = basic.probe_trace(learner, x, y, signs)
        df = np.trace(anchor) + forms - (signs @ anchor * signs).sum(1)
    return pd.DataFrame(
        {
            "problem": problem,
            "draw": np.arange(draws),
            "sure": sure(y, fitted, df, noise),
            "loss": np.mean((fitted - prompt.f) ** 2, 1),
            "df": df,
        }
    )


def sure_study(
    learner: Learner,
    task: Task,
    problems: int,
    draws: int,
    n: int,
    noise: float,
    seed: int,
    exact: bool,
) -> pd.DataFrame:
    parts = [
        study_problem(learner, task, problem, draws, n, noise, seed, exact)
        for problem in track(range(problems))
    ]
    return pd.concat(parts, ignore_index=True)
