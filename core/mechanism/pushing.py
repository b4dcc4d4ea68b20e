"""How df answers a push of the hidden state along a direction, and along random ones."""

import numpy as np
import pandas as pd

from ..diagnostics import basic
from ..diagnostics.evaluation import mean_and_error
from ..inputs import Array
from ..learners.base import Learner
from ..progress import track
from ..tasks import Task
from . import trials
from .activations import Tokens
from .interventions import Pushed

AMOUNTS = (-2.0, -1.0, 0.0, 1.0, 2.0)
RANDOM_DIRECTIONS = 3
PROMPTS = 12
LONGEST_EXACT = 24  # rows; an exact J costs a backward pass for each


def push_study(
    learner: Learner, layer: int, direction: Array, tokens: Tokens, task: Task, n: int, seed: int
) -> pd.DataFrame:
    """Mean df over fresh prompts, for each amount of each direction. All have the same length.

    `contrast` is against the opposite push, so harm that either sign does cancels in it.
    On long prompts df = tr J₀ + zᵀ(J − J₀)z, with J₀ the Jacobian before the push and z
    random signs. That is unbiased, and its error is part of the standard errors.
    """
    for_prompts, for_signs, for_directions = trials.stream(seed, trials.PUSHING).spawn(3)
    prompts = task.draw(for_prompts, PROMPTS if n <= LONGEST_EXACT else 2 * PROMPTS, n)
    signs = for_signs.choice([-1.0, 1.0], prompts.y.shape)
    directions = {"probe": direction}
    for index in range(1, RANDOM_DIRECTIONS + 1):
        drawn = for_directions.standard_normal(len(direction))
        directions[f"random {index}"] = drawn * np.linalg.norm(direction) / np.linalg.norm(drawn)

    def exact(model: Learner) -> Array:
        pairs = zip(prompts.x, prompts.y, strict=True)
        return np.array([basic.degrees_of_freedom(model, x, y) for x, y in pairs])

    def estimates(vector: Array) -> Array:
        pushed = Pushed(learner, layer, basic.tensors(vector)[0], tokens)
        if n <= LONGEST_EXACT:
            return exact(pushed)
        return np.sum(basic.pullback(pushed, prompts.x, prompts.y, signs)[1] * signs, 1)

    df, before, rows = exact(learner).mean(), estimates(0 * direction), []
    for name in track(list(directions)):
        after = {a: estimates(a * directions[name]) if a else before for a in track(AMOUNTS)}
        for amount in AMOUNTS:
            change = mean_and_error(after[amount] - before)
            contrast = mean_and_error(after[amount] - after[-amount])
            rows.append((name, amount, df + change[0], *change, *contrast))
    columns = ["direction", "amount", "df", "change", "change_se", "contrast", "contrast_se"]
    return pd.DataFrame(rows, columns=columns).assign(prompts=len(prompts))
