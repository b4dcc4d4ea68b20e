"""Degrees of freedom over many prompts, against the context's length."""

import numpy as np
import pandas as pd

from ..learners.base import Learner
from ..progress import track
from ..tasks import Task
from . import traces
from .prompts import samples


def spaced_lengths(n: int) -> list[int]:
    """Every length to 8, where df moves fastest, then steps of about a quarter."""
    steps = np.round(8 * 2 ** (np.arange(1, 30) / 3)).astype(int).tolist()
    return [k for k in [*range(1, 9), *steps] if k < n] + [n]


def df_by_length(
    learner: Learner, task: Task, prompts: int, n: int, noise: float | None, seed: int
) -> pd.DataFrame:
    """A row per prompt and length: prompt, n, df."""
    lengths = spaced_lengths(n)
    return pd.DataFrame(
        [
            (index, k, df)
            for index, prompt in enumerate(track(samples(task, prompts, n, noise, seed)))
            for k, df in zip(
                lengths, traces.df_curve(learner, prompt.x, prompt.y, lengths), strict=True
            )
        ],
        columns=["prompt", "n", "df"],
    )


def stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One tidy table, with the learner's name as its first column."""
    return pd.concat(tables, names=["learner"]).reset_index(level=0).reset_index(drop=True)
