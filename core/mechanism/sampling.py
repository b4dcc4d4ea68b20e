"""Prompts with fresh queries, on which the instruments are fitted and scored."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..diagnostics import basic
from ..inputs import Array
from ..learners.base import Learner
from ..learners.tensors import chunks, predicting
from ..progress import track
from ..tasks import Prompts, Task
from .activations import Tokens, anatomy, hidden_states

# Independent random streams of one seed. All differ from the stream of `sample`.
FITTING, HELD_OUT, SHUFFLING, PUSHING = 1, 2, 3, 4


def stream(seed: int, purpose: int) -> np.random.Generator:
    return np.random.default_rng([seed, purpose])


@dataclass(frozen=True)
class QueriedPrompts:
    """The first n rows of each prompt are its context, and the rest its queries."""

    prompts: Prompts
    n: int

    def __len__(self) -> int:
        return len(self.prompts)

    @property
    def x(self) -> Array:
        return self.prompts.x[:, : self.n]

    @property
    def y(self) -> Array:
        return self.prompts.y[:, : self.n]

    @property
    def x_query(self) -> Array:
        return self.prompts.x[:, self.n :]

    def losses(self, predictions: Array) -> Array:
        """The mean of (ŷ − f)² over each prompt's queries."""
        return np.mean((predictions - self.prompts.f[:, self.n :]) ** 2, 1)

    def answers(self, learner: Learner) -> Array:
        return basic.predict_batch(learner, self.x, self.y, self.x_query)

    def states(
        self, learner: Learner, layers: Collection[int], tokens: Tokens = "queries"
    ) -> dict[int, Tensor]:
        """`hidden_states` of every prompt."""
        x, y, x_query = basic.tensors(self.x, self.y, self.x_query)
        together = anatomy(learner, x.shape[2]).batch_size(self.n, x_query.shape[1])
        with predicting():
            parts = [
                hidden_states(learner, layers, x[part], y[part], x_query[part], tokens)
                for part in track(chunks(len(y), together))
            ]
        basic.finite(learner, torch.stack([part[max(layers)].sum() for part in parts]))
        return {layer: torch.cat([part.pop(layer) for part in parts]) for layer in layers}


def draw_held_out(
    task: Task, seed: int, count: int, n: int, q: int, noise: float | None = None
) -> QueriedPrompts:
    return draw_fitting_and_held_out(task, seed, (0, count), n, q, noise)[1]


def draw_fitting_and_held_out(
    task: Task, seed: int, counts: tuple[int, int], n: int, q: int, noise: float | None = None
) -> tuple[QueriedPrompts, QueriedPrompts]:
    if task.free_design:
        fitting, held_out = (
            task.draw(stream(seed, purpose), count, n + q, noise)
            for purpose, count in zip((FITTING, HELD_OUT), counts, strict=True)
        )
    else:  # two draws from one stored bank would share functions
        both = task.draw(stream(seed, FITTING), sum(counts), n + q, noise)
        both = _with_random_queries(both, n, stream(seed, HELD_OUT))
        fitting, held_out = map(both.take, np.split(np.arange(len(both)), counts[:1]))
    return QueriedPrompts(fitting, n), QueriedPrompts(held_out, n)


def _with_random_queries(prompts: Prompts, n: int, rng: np.random.Generator) -> Prompts:
    """Move random rows to the end. A user's prior may sort x, so its last rows are not typical."""
    rows = rng.random(prompts.y.shape).argsort(1)
    rows[:, :n].sort(1)
    at = np.arange(len(prompts))[:, None], rows
    return replace(prompts, x=prompts.x[at], y=prompts.y[at], f=prompts.f[at])
