"""What switching heads off costs: each head alone, or a chosen set.

All risks come from the same prompts, so a change has the standard error of paired differences.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import pandas as pd

from ..inputs import as_noise
from ..learners.base import Learner
from ..progress import track
from ..settings import whole
from ..statistics import mean_and_error
from ..tasks import Task
from . import sampling
from .activations import anatomy
from .arguments import checked_layers, transformer_and_task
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
    learner: Any,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    task: str | Task | None = None,
    prompts: int = PROMPTS,
    layers: Iterable[int] | None = None,
) -> pd.DataFrame:
    """A row for each head, the most needed first: `layer`, `head` and the `risk` without it.

    `cost` is the rise from `intact_risk`, on the same `prompts` prompts, and `cost_se` is its
    standard error. Risk is the mean of (ŷ − f)² at fresh queries. `layers` defaults to all.
    """
    learner, task, n = transformer_and_task(learner, task, n)
    prompts, layers = whole(prompts, "prompts", least=2), checked_layers(layers, learner, 1)
    noise, seed = None if noise is None else as_noise(noise), whole(seed, "seed", least=0)
    every = anatomy(learner, task.d).every_head
    heads = [head for head in every if layers is None or head[0] in layers]
    costs = risks_without(learner, [[head] for head in heads], task, n, noise, seed, prompts)
    table = pd.DataFrame(heads, columns=["layer", "head"]).join(costs)
    return table.sort_values("cost", ascending=False, kind="stable", ignore_index=True)
