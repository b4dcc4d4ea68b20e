"""Where does it break? Risk on a changed task, and the fit as one label moves far away."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..inputs import Array, as_numbers
from ..learners.base import Learner
from ..progress import track
from ..settings import require, whole
from ..tasks.stressed import Stressed
from . import arguments, basic, traces

QUERIES, DRAWS = 16, 4  # new x, and draws of the noise, for each prompt
MOST_NUMBERS = 2**27  # of x, over all prompts and draws
MOVES = (0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 10)  # in standard deviations of y
_STREAM = 5  # not one that training draws from


@dataclass(frozen=True)
class Risks:
    risk: Array  # (prompts,)
    variance: Array  # (prompts,)
    df: Array  # of the first prompts


def risks(learner: Learner, task: Stressed, n: int, prompts: int, seed: int, longest: int) -> Risks:
    """The mean of (ŷ − f)² at new x, and the variance of ŷ over the noise, for each prompt.

    The variance is the unbiased one, so risk − variance estimates the squared bias without bias.
    A user's prior cannot extend a prompt, so every length is cut from one of `longest` rows.
    """
    learner.require_shape(n, task.d)
    require(
        prompts * DRAWS * n * task.d <= MOST_NUMBERS,
        f"{prompts:,} prompts of {n:,} rows would take too much memory. Lower prompts or n.",
    )
    for_prompts, for_errors, for_rows = np.random.default_rng([seed, _STREAM, 0, 2]).spawn(3)
    rows = np.tile(np.arange(QUERIES + (n if task.base.free_design else longest)), (prompts, 1))
    if not task.base.free_design:  # its rows may be sorted, and keep their order in the context
        rows = for_rows.permuted(rows, axis=1)
    drawn, each = task.draw(for_prompts, prompts, rows.shape[1]), np.arange(prompts)[:, None]
    asked, given = (each, rows[:, :QUERIES]), (each, np.sort(rows[:, QUERIES : QUERIES + n]))
    errors = task.errors(for_errors, drawn.noise, n, DRAWS)
    y = drawn.f[given][:, None] + (errors if errors.any() else errors[:, :1])  # (b, draws, n)
    draws = y.shape[1]
    x, x_query = (drawn.x[part].repeat(draws, 0) for part in (given, asked))
    fits = basic.predict_batch(learner, x, y.reshape(-1, n), x_query).reshape(prompts, draws, -1)
    dfs = [
        traces.degrees_of_freedom(learner, x[index * draws], y[index, 0]).value
        for index in track(range(traced(prompts, longest)))
    ]
    return Risks(
        np.mean((fits - drawn.f[asked][:, None]) ** 2, (1, 2)),
        fits.var(1, ddof=int(draws > 1)).mean(1),
        np.array(dfs),
    )


def traced(prompts: int, longest: int) -> int:
    """On how many prompts df is measured: an eighth, or more if they are short and J is cheap."""
    return min(prompts, max(prompts // 8, 256 // longest, 4))


def influence(
    learner: Any, x: Any, y: Any, row: int | None = None, moves: Any = None
) -> pd.DataFrame:
    """Move one label and refit. A row per move: `move`, `change` of the fit there, and `leverage`.

    `leverage` is Jᵢᵢ after the move, and J predicts the line change = move × (leverage at 0).
    `row` counts from 0, and defaults to the one nearest the centre of x. `moves` are in the units
    of y, and by default reach ten standard deviations of y each way.
    """
    model, inputs, labels = arguments.context(learner, x, y)
    return moved_label(model, inputs, labels, row_of(inputs, row), moves_of(labels, moves))


def row_of(x: Array, row: Any) -> int:
    if row is not None:
        return whole(row, "row", least=0, most=len(x) - 1)
    spread = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)
    return int(np.linalg.norm((x - np.median(x, 0)) / spread, axis=1).argmin())


def moves_of(y: Array, moves: Any) -> Array:
    if moves is None:
        size = float(f"{y.std() or np.abs(y).max() or 1:.1g}")
        return size * np.concatenate([-np.flip(MOVES), [0], MOVES])
    return numbers_in(moves, "moves")


def numbers_in(values: Any, name: str) -> Array:
    numbers = np.atleast_1d(as_numbers(values, name))
    require(numbers.ndim == 1 and len(numbers), f"{name} must be a list of numbers, like [1, 2].")
    return numbers


def moved_label(learner: Learner, x: Array, y: Array, row: int, moves: Array) -> pd.DataFrame:
    basic.require_in_sample(learner)
    require(
        not learner.traits.binary,
        f"{learner.label} takes only labels of 0 and 1, which cannot move. Choose a regression.",
    )
    labels = np.tile(y, (1 + len(moves), 1))
    labels[1:, row] += moves
    fits, weights = basic.pullback(learner, x, labels, np.ones((len(labels), 1)), x[row, None])
    change = np.where(moves == 0, 0.0, fits[1:, 0] - fits[0, 0])
    return pd.DataFrame({"move": moves, "change": change, "leverage": weights[1:, row]})
