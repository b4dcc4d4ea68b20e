"""The prompts of each step and the loss on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..inputs import Array
from ..models.architecture import Architecture
from ..models.transformer import Transformer
from ..tasks import Prompts
from .recipe import Recipe

_STEP, _POOL = 0, 1  # separate random streams


@dataclass(frozen=True)
class Objective:
    """A causal model predicts every row from those before it; an encoder answers queries."""

    recipe: Recipe

    @property
    def design(self) -> Architecture:
        assert isinstance(self.recipe.model, Architecture)
        return self.recipe.model

    def rows(self, n: int) -> int:
        return n if self.design.causal else n + self.recipe.queries

    @cached_property
    def pool(self) -> Prompts | None:
        recipe = self.recipe
        if recipe.pool is None:
            return None
        rng = np.random.default_rng([recipe.seed, _POOL, 0, 1])
        return recipe.task.draw(rng, recipe.pool, self.rows(recipe.n))

    def at_step(self, network: Transformer, step: int) -> tuple[Tensor, float | None]:
        """The loss on this step's prompts, and its floor."""
        prompts = self.prompts(step)
        floors = self.floors(prompts)
        return self.losses(network, prompts).mean(), None if floors is None else floors.mean()

    def prompts(self, step: int) -> Prompts:
        """They depend on the seed and the step alone, so a resumed run sees the same ones."""
        recipe, pool = self.recipe, self.pool
        rng = np.random.default_rng([recipe.seed, _STEP, step, 1])
        if pool is not None:
            return pool.take(rng.integers(len(pool), size=recipe.batch))
        lengths = (recipe.n, *recipe.lengths)
        n = lengths[step % len(lengths)]
        return recipe.task.draw(rng, recipe.batch * recipe.n // n, self.rows(n))

    def losses(self, network: Transformer, prompts: Prompts) -> Tensor:
        """One for each prompt."""
        like = network.read_out.weight
        wanted = prompts.y if self.recipe.target == "label" else prompts.f
        x, y, target = (  # float32 first, since Apple's GPUs have no float64
            torch.from_numpy(part).float().to(like.device)
            for part in (prompts.x, prompts.y, wanted)
        )
        if self.design.causal:
            output = network.predict_next(x, y)
        else:
            n = x.shape[1] - self.recipe.queries
            output, target = network(x[:, :n], y[:, :n], x[:, n:]), target[:, n:]
        if self.design.link == "logistic":
            return binary_cross_entropy_with_logits(output, target, reduction="none").mean(1)
        if self.recipe.loss == "root":
            # Easy prompts and long contexts have small errors, which a plain mean would ignore.
            rows = torch.arange(1, output.shape[1] + 1).to(like)
            weights = rows if self.design.causal else torch.ones_like(rows)
            squares = ((output - target).square() * weights).sum(1) / weights.sum()
            return (squares + 1e-8).sqrt()
        return (output - target).square().mean(1)

    def floors(self, prompts: Prompts) -> Array | None:
        """The Bayes rule's loss on each prompt, where the task offers it."""
        comparable = self.design.causal and self.recipe.loss == "squared"
        means = self.recipe.task.floor(prompts) if comparable else None
        if means is None:
            return None
        wanted = prompts.y if self.recipe.target == "label" else prompts.f
        return np.mean((means - wanted) ** 2, 1)
