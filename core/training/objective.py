"""The prompts of each step and the loss on them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from ..models.transformer import Transformer
from ..tasks import Prompts
from .recipe import Recipe

_STEP, _POOL = 0, 1  # separate random streams


@dataclass(frozen=True)
class Objective:
    """A causal model predicts every row from those before it; an encoder answers queries."""

    recipe: Recipe

    def rows(self, n: int) -> int:
        return n if self.recipe.model.causal else n + self.recipe.queries

    def pool(self) -> Prompts | None:
        recipe = self.recipe
        if recipe.pool is None:
            return None
        rng = np.random.default_rng([recipe.seed, _POOL, 0, 1])
        return recipe.task.draw(rng, recipe.pool, self.rows(recipe.n))

    def prompts(self, step: int, pool: Prompts | None) -> Prompts:
        """They depend on the seed and the step alone, so a resumed run sees the same ones."""
        recipe = self.recipe
        rng = np.random.default_rng([recipe.seed, _STEP, step, 1])
        if pool is not None:
            return pool.take(rng.integers(len(pool), size=recipe.batch))
        lengths = (recipe.n, *recipe.lengths)
        n = lengths[step % len(lengths)]
        return recipe.task.draw(rng, recipe.batch * recipe.n // n, self.rows(n))

    def loss(self, network: Transformer, prompts: Prompts) -> Tensor:
        like = network.read_out.weight
        wanted = prompts.y if self.recipe.target == "label" else prompts.f
        x, y, target = (torch.from_numpy(part).to(like) for part in (prompts.x, prompts.y, wanted))
        if self.recipe.model.causal:
            output = network.predict_next(x, y)
        else:
            n = x.shape[1] - self.recipe.queries
            output, target = network(x[:, :n], y[:, :n], x[:, n:]), target[:, n:]
        if self.recipe.model.link == "logistic":
            return binary_cross_entropy_with_logits(output, target)
        if self.recipe.loss == "root":
            # Easy prompts and long contexts have small errors, which a plain mean would ignore.
            rows = torch.arange(1, output.shape[1] + 1).to(like)
            weights = rows if self.recipe.model.causal else torch.ones_like(rows)
            squares = ((output - target).square() * weights).sum(1) / weights.sum()
            return (squares + 1e-8).sqrt().mean()
        return mse_loss(output, target)

    def floor(self, prompts: Prompts) -> float | None:
        """The Bayes rule's loss on the same prompts, where the task offers it."""
        comparable = self.recipe.model.causal and self.recipe.loss == "squared"
        means = self.recipe.task.floor(prompts) if comparable else None
        if means is None:
            return None
        wanted = prompts.y if self.recipe.target == "label" else prompts.f
        return float(np.mean((means - wanted) ** 2))
