"""Run a transformer under a hook: its layers and heads, and its hidden states."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..learners.base import Learner
from ..learners.capabilities import Activations
from ..learners.network import ACTIVATION_BUDGET
from ..learners.tensors import predicting
from ..learners.wrapper import Wrapper

Tokens = Literal["queries", "context"]

MOST_LAYERS, MOST_HEADS = 12, 150  # read by default; a construction may have thousands
NUMBER_SECONDS = 3e-9  # for each activation of a pass, roughly, on one core


def activations_of(learner: Learner) -> Activations:
    """Its activations, or an error that says why the instruments do not apply to it."""
    if found := learner.capability(Activations):
        return found
    if (inner := original(learner)).capability(Activations):
        raise InputError(
            f"This learner wraps the transformer {inner.label}, and has no layers of its own. "
            "Use that transformer itself; you can rescale the result afterwards."
        )
    raise InputError(
        f"{learner.label} has no layers or heads that smootherlab can read. Classical "
        "estimators, ONNX graphs and your own Python models show only their predictions. "
        "Choose a transformer, such as depth-8, constructed-ridge or a loaded checkpoint."
    )


def original(learner: Learner) -> Learner:
    """The transformer itself, under any changes made to it."""
    while isinstance(learner, Wrapper):
        learner = learner.inner
    return learner


def token_slice(tokens: Tokens, sequences: int, b: int, q: int) -> slice:
    """A sequence ends with all q queries, or with one if each query has its own sequence."""
    count = b * q // sequences
    return slice(-count, None) if tokens == "queries" else slice(None, -count)


class _DeepEnough(Exception):
    """Ends a pass once the last layer wanted has been read."""


def hidden_states(
    learner: Learner,
    layers: Collection[int],
    x: Tensor,
    y: Tensor,
    x_query: Tensor,
    tokens: Tokens = "queries",
) -> dict[int, Tensor]:
    """After each of these layers, each query's state (b, q, width) or the context's mean state."""
    states: dict[int, Tensor] = {}

    def keep(name: str, layer: int, value: Tensor) -> Tensor:
        if name == "residual" and layer in layers:
            chosen = value[:, token_slice(tokens, len(value), *x_query.shape[:2])]
            chosen = chosen.reshape(len(y), -1, value.shape[-1])
            states[layer] = chosen.clone() if tokens == "queries" else chosen.mean(1, keepdim=True)
            if len(states) == len(layers):
                raise _DeepEnough
        return value

    with suppress(_DeepEnough):
        activations_of(learner).run(x, y, x_query, keep)
    return states


def spread(last: int) -> list[int]:
    """The layers 1..last, or an even choice of them if they are many."""
    return [round(layer) for layer in np.linspace(1, last, min(last, MOST_LAYERS))]


@dataclass(frozen=True)
class Anatomy:
    """A transformer's layers, heads and width."""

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
        """How many prompts to run at once under a hook, which disables a learner's shortcuts."""
        return max(1, ACTIVATION_BUDGET // self._activations(n, q))

    def pass_cost(self, n: int, q: int) -> tuple[float, float]:
        """The seconds of one prompt's pass under a hook, and the bytes to differentiate it."""
        return NUMBER_SECONDS * self._activations(n, q), 4 * self._activations(n, 1)

    def _activations(self, n: int, q: int) -> int:
        tokens = n + q if self.queries_share_a_pass else q * (n + 1)
        return tokens * (3 * sum(self.heads) * n + 20 * self.depth * self.width)


def anatomy(learner: Learner, d: int | None = None) -> Anatomy:
    """Found from one small pass. `d` matters only to a learner that takes any dimension."""
    shapes: dict[str, dict[int, torch.Size]] = {"attention": {}, "residual": {}}

    def note(name: str, layer: int, value: Tensor) -> Tensor:
        shapes[name][layer] = value.shape
        return value

    n, d = min(8, learner.traits.max_n or 8), learner.traits.dimension or d or 1
    x, y, x_query = (
        torch.zeros(shape, dtype=torch.float64) for shape in ((1, n, d), (1, n), (1, 2, d))
    )
    with predicting():
        activations_of(learner).run(x, y, x_query, note)
    depth, (sequences, _, width) = max(shapes["residual"].items())
    heads = (shapes["attention"][layer][1] for layer in range(1, depth + 1))
    return Anatomy(tuple(heads), width, sequences == 1)
