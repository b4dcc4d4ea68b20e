"""What switching heads off costs: each head alone, or a chosen set.

All risks come from the same prompts, so a change has the standard error of paired differences.
"""

from collections.abc import Collection, Sequence

import pandas as pd

from ..learners.base import Learner
from ..progress import track
from ..statistics import mean_and_error
from ..tasks import Task
from . import sampling
from .activations import anatomy
from .interventions import WithoutHeads

PROMPTS, QUERIES = 64, 8

Head = tuple[int, int]  # its layer, and its place there, both from 1


def risks_without(
    learner: Learner,
    sets: Sequence[Collection[Head]],
    task: Task,
    n: int,
    noise: float | None,
    seed: int,
    prompts: int = PROMPTS,
) -> pd.DataFrame:
    """A row for each set of heads: the `risk` without it, and the `cost`, which is the rise."""
    scored = sampling.draw_held_out(task, seed, prompts, n, QUERIES, noise)
    # The intact model takes the same hooked pass, so an unused head costs exactly 0.
    intact, *others = (
        scored.losses(scored.answers(WithoutHeads(learner, heads))) for heads in track([(), *sets])
    )
    rows = [(losses.mean(), *mean_and_error(losses - intact)) for losses in others]
    table = pd.DataFrame(rows, columns=["risk", "cost", "cost_se"])
    return table.assign(intact_risk=intact.mean())


def rank_heads(
    learner: Learner,
    task: Task,
    n: int,
    noise: float | None,
    seed: int,
    prompts: int = PROMPTS,
    layers: Collection[int] | None = None,
) -> pd.DataFrame:
    every = anatomy(learner, task.d).every_head
    heads = [head for head in every if layers is None or head[0] in layers]
    costs = risks_without(learner, [[head] for head in heads], task, n, noise, seed, prompts)
    table = pd.DataFrame(heads, columns=["layer", "head"]).join(costs)
    return table.sort_values("cost", ascending=False, kind="stable", ignore_index=True)
