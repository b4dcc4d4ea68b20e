"""The prompts and the loss for the cells layout, which learns many shapes of table at once."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..models.cells.network import MAX_COLUMNS, CellNetwork
from ..tasks import Prompts
from ..tasks.tables import Tables
from .recipe import Recipe

COLUMNS = np.arange(2, MAX_COLUMNS + 1)


@dataclass(frozen=True)
class CellObjective:
    """A step has two batches of random lengths; for `tables`, of one column and of several."""

    recipe: Recipe

    def at_step(self, network: CellNetwork, step: int) -> tuple[Tensor, None]:
        rng = np.random.default_rng([self.recipe.seed, step])
        several = int(rng.choice(COLUMNS, p=COLUMNS**-0.7 / (COLUMNS**-0.7).sum()))
        task = self.recipe.task
        widths = (1, several) if isinstance(task, Tables) else (task.d, task.d)
        losses = [_loss(network, *self._batch(rng, d)) for d in widths]
        return torch.stack(losses).mean(), None

    def _batch(self, rng: np.random.Generator, d: int) -> tuple[Prompts, int]:
        """Prompts with rows to spare for queries, and the length of their context."""
        recipe, kind = self.recipe, rng.random()
        # Long tables cost most and teach least, so those with several columns are rare.
        longest = recipe.n if d == 1 or kind > 0.85 else min(recipe.n, 160)
        low, high = (2, 24) if kind < 0.05 else (24, 1.1 * longest)
        n = round(low * (high / low) ** rng.random())
        n = min(recipe.n, 2 ** round(math.log2(n)) if d == 1 and kind > 0.65 else n)
        new = min(max(n // 3, 8), recipe.queries)
        cost = (n + 1.5 * new + 10) * (1 + n / 400) * (d if d > 1 else 1.5)
        count = max(1, round(recipe.batch * recipe.n / cost))
        task = Tables(d) if isinstance(recipe.task, Tables) else recipe.task
        return task.draw(rng, count, n + new), n


def _loss(network: CellNetwork, prompts: Prompts, n: int) -> Tensor:
    """The log of each prompt's squared distance from f, and the log score of new labels."""
    x, y, f, noise = map(torch.from_numpy, (prompts.x, prompts.y, prompts.f, prompts.noise))
    new = x.shape[1] - n
    own = min(n, new // 2)  # queries at the context's own x
    found = network(x[:, :n], y[:, :n], torch.cat([x[:, n:], x[:, :own]], 1))
    errors = (found.mean - torch.cat([f, f[:, :own]], 1)).square().split([n, new, own], 1)
    # The context's tokens predict f too. Only training uses that, as a signal that costs nothing.
    risk = 0.35 * errors[0].mean(1) + 0.45 * errors[1].mean(1) + 0.2 * errors[2].mean(1)
    unavoidable = noise.square() * x.shape[2] / n

    asked = np.s_[:, n : n + new]
    # In the task's units, so that labels that are all equal cannot give an infinite score.
    deviations = found.deviations[asked] + 1e-4
    scores = (
        (y[:, n:] - found.mean[asked].detach())[..., None] - found.offsets[asked]
    ) / deviations
    density = (found.log_weights[asked] - scores.square() / 2 - deviations.log()).logsumexp(2)
    surprise = 20 * torch.asinh(-density / 20)  # one wild label must not rule the step
    return (risk + unavoidable).log().mean() + 0.5 * surprise.mean()
