"""How df answers a push of the hidden state along a direction, and along random ones."""

import numpy as np
import pandas as pd

from ...inputs import Array
from ...learners.base import Learner
from ...learners.intervened import Pushed
from ...learners.opened import Tokens
from ...progress import track
from ...tasks import Task
from .. import basic
from ..evaluation import mean_and_error
from . import trials

AMOUNTS = (-2.0, -1.0, 0.0, 1.0, 2.0)
RANDOM_DIRECTIONS = 3
ROWS = 1024  # in all the prompts together, since short prompts cost less and say less
FEWEST_PROMPTS = 8


def push_study(
    learner: Learner, layer: int, direction: Array, tokens: Tokens, task: Task, n: int, seed: int
) -> pd.DataFrame:
    """Mean df over fresh prompts, for each amount of each direction. All have the same length.

    df = tr J₀ + zᵀ(J − J₀)z, with J₀ the exact Jacobian before the push and z random signs.
    That is unbiased, and its error is part of `change_se`.
    """
    for_prompts, for_signs, for_directions = trials.stream(seed, trials.PUSHING).spawn(3)
    prompts = task.draw(for_prompts, max(ROWS // n, FEWEST_PROMPTS), n)
    signs = for_signs.choice([-1.0, 1.0], prompts.y.shape)
    directions = {"probe": direction}
    for index in range(1, RANDOM_DIRECTIONS + 1):
        drawn = for_directions.standard_normal(len(direction))
        directions[f"random {index}"] = drawn * np.linalg.norm(direction) / np.linalg.norm(drawn)

    def estimates(vector: Array) -> Array:
        pushed = Pushed(learner, layer, basic.tensors(vector)[0], tokens)
        return np.sum(basic.pullback(pushed, prompts.x, prompts.y, signs)[1] * signs, 1)

    pairs = list(zip(prompts.x, prompts.y, strict=True))
    df = np.mean([basic.degrees_of_freedom(learner, x, y) for x, y in track(pairs)])
    before, rows = estimates(0 * direction), []
    for name, amount in track([(name, amount) for name in directions for amount in AMOUNTS]):
        after = estimates(amount * directions[name]) if amount else before
        change, error = mean_and_error(after - before)
        rows.append((name, amount, df + change, change, error, len(prompts)))
    return pd.DataFrame(
        rows, columns=["direction", "amount", "df", "change", "change_se", "prompts"]
    )
