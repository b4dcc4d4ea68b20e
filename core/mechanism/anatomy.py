"""A transformer's layers, heads and width, found by watching it run once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..learners.base import Learner
from ..learners.network import ACTIVATION_BUDGET
from .activations import opened

MOST_LAYERS, MOST_HEADS = 12, 150  # read by default; a construction may have thousands


def spread(last: int) -> list[int]:
    """The layers 1..last, or an even choice of them if they are many."""
    return [round(layer) for layer in np.linspace(1, last, min(last, MOST_LAYERS))]


@dataclass(frozen=True)
class Anatomy:
    heads: tuple[int, ...]  # in layers 1..depth
    width: int
    queries_share_a_pass: bool

    @property
    def depth(self) -> int:
        return len(self.heads)

    @property
    def every_head(self) -> list[tuple[int, int]]:
        counts = enumerate(self.heads, 1)
        return [(layer, head + 1) for layer, count in counts for head in range(count)]

    @property
    def quick_depth(self) -> int:
        """How deep to read by default: each layer's kernel costs a pass through all before it."""
        return max(1, int(np.sum(np.cumsum(self.heads[:MOST_LAYERS]) <= MOST_HEADS)))

    def batch_size(self, n: int, q: int) -> int:
        """How many prompts to run under a hook, which forgoes a learner's own shortcuts."""
        tokens = n + q if self.queries_share_a_pass else q * (n + 1)
        per_token = 3 * sum(self.heads) * n + 20 * self.depth * self.width
        return max(1, ACTIVATION_BUDGET // (tokens * per_token))


def anatomy(learner: Learner, d: int | None = None) -> Anatomy:
    """`d` matters only to a learner that takes x of any dimension."""
    shapes: dict[str, dict[int, torch.Size]] = {"attention": {}, "residual": {}}

    def note(name: str, layer: int, value: Tensor) -> Tensor:
        shapes[name][layer] = value.shape
        return value

    n, d = (
        learner.traits.trained_n or min(8, learner.traits.max_n or 8),
        learner.traits.dimension or d or 1,
    )
    x, y, x_query = (
        torch.zeros(shape, dtype=torch.float64) for shape in ((1, n, d), (1, n), (1, 2, d))
    )
    with torch.no_grad():
        opened(learner).run(x, y, x_query, note)
    depth, (sequences, _, width) = max(shapes["residual"].items())
    heads = (shapes["attention"][layer][1] for layer in range(1, depth + 1))
    return Anatomy(tuple(heads), width, sequences == 1)
