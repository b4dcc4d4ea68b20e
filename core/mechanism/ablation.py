"""What changes when heads are switched off."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..diagnostics import basic
from ..diagnostics.evaluation import evaluate, mean_and_error
from ..diagnostics.prompts import sample
from ..inputs import Array
from ..learners.base import Learner
from ..tasks import Prompt, Task
from .interventions import WithoutHeads

PROMPTS = 128


@dataclass(frozen=True)
class Ablation:
    """`table` has the rows "all heads", "heads off" and "change", with df, risk and risk_se.

    df and the kernels are on `prompt`. Both risks come from the same other prompts,
    so the change has the standard error of paired differences.
    """

    table: pd.DataFrame
    prompt: Prompt
    intact: Array  # (n, n)
    ablated: Array
    scored_on: int


def ablation(
    learner: Learner,
    heads: Collection[tuple[int, int]],
    task: Task,
    n: int,
    noise: float | None,
    seed: int,
) -> Ablation:
    pair = learner, WithoutHeads(learner, heads)
    prompt = sample(task, n, noise, seed)
    intact, ablated = (basic.jacobian(model, prompt.x, prompt.y) for model in pair)
    before, after = (evaluate(model, task, PROMPTS, n, noise, seed).risk for model in pair)
    rows = {
        "all heads": (np.trace(intact), *mean_and_error(before)),
        "heads off": (np.trace(ablated), *mean_and_error(after)),
        "change": (np.trace(ablated - intact), *mean_and_error(after - before)),
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["df", "risk", "risk_se"])
    return Ablation(table, prompt, intact, ablated, PROMPTS)
