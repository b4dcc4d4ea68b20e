"""Finite differences of a costly model: say what a job takes, and keep to a budget of calls."""

import math
import sys

import numpy as np
import torch
from scipy.linalg import hadamard

from ...formatting import counted, number
from ...inputs import Array
from ...statistics import Estimate, mean_and_error
from .trial import Trial

LONG_SECONDS = 5.0


def cost_in_words(calls: int, seconds_per_call: float) -> str:
    seconds = calls * seconds_per_call
    if seconds < LONG_SECONDS:
        return counted(calls, "call")
    size, unit = (1, "seconds") if seconds < 120 else (60, "minutes")
    return f"{counted(calls, 'call')}, about {number(seconds / size, 2)} {unit}"


class Announcer:
    """It prints the cost of a long job before it starts, once for each size."""

    def __init__(self) -> None:
        self._said: set[tuple[str, int]] = set()

    def __call__(self, trial: Trial, job: str, calls: int) -> None:
        if calls * trial.seconds_per_call >= LONG_SECONDS and (job, calls) not in self._said:
            self._said.add((job, calls))
            cost = cost_in_words(calls, trial.seconds_per_call)
            print(f"{trial.name}: {job} takes {cost}.", file=sys.stderr, flush=True)


def trace(trial: Trial, size: float, count: int, rng: np.random.Generator) -> Estimate:
    """tr J from `count` entries of its diagonal, drawn without replacement. n make it exact."""
    n = len(trial.y)
    rows = np.sort(rng.permutation(n)[:count])
    moves = size * (rows[:, None] == np.arange(n))
    queries = trial.x[torch.from_numpy(np.tile(rows, 2)), None]
    up, down = np.split(trial.fits(trial.y + np.vstack([moves, -moves]), queries)[:, 0], 2)
    mean = mean_and_error(n * (up - down) / (2 * size))
    error = mean.standard_error * math.sqrt(1 - count / n) if count < n else 0.0
    return Estimate(mean.value, error)


def jacobian(trial: Trial, size: float, count: int) -> tuple[Array, Array]:
    """The mean of (Jz)zᵀ over `count` orthogonal vectors z of signs, and its standard errors.

    The z are rows of a Hadamard matrix H, so the mean over all of them is J, as HᵀH ∝ I.
    """
    n, rng = len(trial.y), np.random.default_rng(0)
    every = hadamard(2 ** math.ceil(math.log2(n)), dtype=np.int8)
    signs = rng.permutation(every)[:count, :n] * rng.choice([-1.0, 1.0], n)
    slopes = trial.complete(trial.differences.along(signs, size))  # (count, q)
    mean = slopes.T @ signs / count
    variances = (np.mean(slopes**2, 0)[:, None] - mean**2).clip(0) / (count - 1)
    return mean, np.sqrt(variances * (1 - count / len(every)))
