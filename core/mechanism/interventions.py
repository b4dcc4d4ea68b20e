"""A transformer with something changed inside. Each is a learner that every instrument takes."""

import dataclasses
from abc import abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..diagnostics import basic
from ..diagnostics.prompts import task_of
from ..inputs import as_numbers
from ..learners.base import Learner
from ..learners.capabilities import Activations, OutputForm
from ..learners.tensors import chunks, digest
from ..learners.traits import Traits
from ..learners.wrapper import Wrapper
from ..loading import as_learner
from ..models.transformer import Hook
from ..progress import track
from ..settings import checked, require, whole
from .activations import Anatomy, Tokens, activations_of, anatomy, token_slice

QUERIES_AT_ONCE = 128  # in some layouts each query costs a whole sequence


class FromActivations(Wrapper):
    """A learner computed from a transformer's activations, with that model's task and limits."""

    def __init__(self, inner: Learner, name: str) -> None:
        super().__init__(inner, name)
        self._activations = activations_of(inner)
        self._anatomies: dict[int, Anatomy] = {}  # by d, on which the width may depend

    @cached_property
    def traits(self) -> Traits:
        """An edit can make a linear model nonlinear, and the snapshots do not have the edit."""
        return dataclasses.replace(self.inner.traits, linear=False, snapshots={})

    def __repr__(self) -> str:
        return f"<{self.name}>"

    @abstractmethod
    def answer(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q) for a batch that fits in memory."""

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        n, q = y.shape[1], x_query.shape[1]
        groups = chunks(q, QUERIES_AT_ONCE)
        together = self._anatomy(x.shape[2]).batch_size(n, min(q, QUERIES_AT_ONCE))
        return torch.cat(
            [
                torch.cat([self.answer(x[b], y[b], x_query[b, k]) for k in groups], 1)
                for b in track(chunks(len(y), together))
            ]
        )

    def batch_size(self, n: int, q: int) -> int:
        return self._anatomy(self.traits.max_columns or task_of(self).d).batch_size(n, q)

    def _anatomy(self, d: int) -> Anatomy:
        if d not in self._anatomies:
            self._anatomies[d] = anatomy(self.inner, d)
        return self._anatomies[d]


class Intervened(FromActivations, Activations):
    @abstractmethod
    def edit(self, name: str, layer: int, value: Tensor, b: int, q: int) -> Tensor:
        """A named activation as changed, in a batch of b prompts with q queries each."""

    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        def edited(name: str, layer: int, value: Tensor) -> Tensor:
            value = self.edit(name, layer, value, *x_query.shape[:2])
            return value if hook is None else hook(name, layer, value)

        return self._activations.run(x, y, x_query, edited)

    def answer(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self.run(x, y, x_query)

    def as_read(self, states: Tensor) -> Tensor:
        return self._activations.as_read(states)

    def output_form(self, x: Tensor, y: Tensor, x_query: Tensor) -> OutputForm:
        return self._activations.output_form(x, y, x_query)


def head_name(layer: int, head: int) -> str:
    return f"L{layer}H{head}"


class WithoutHeads(Intervened):
    """The heads (layer, head), both counted from 1, attend to nothing and so write nothing."""

    def __init__(self, inner: Learner, heads: Collection[tuple[int, int]]) -> None:
        self.heads = sorted(set(heads))
        names = ", ".join(head_name(*head) for head in self.heads)
        super().__init__(inner, f"{inner.label} without {names}" if names else inner.label)

    @cached_property
    def key(self) -> str:
        return f"without {self.heads} {self.inner.key}"

    def edit(self, name: str, layer: int, value: Tensor, b: int, q: int) -> Tensor:
        off = [head - 1 for at, head in self.heads if at == layer]
        if name != "attention" or not off:
            return value
        return value.index_fill(1, torch.tensor(off), 0.0)


class Pushed(Intervened):
    """A fixed vector is added to the hidden state of some tokens after one layer."""

    def __init__(self, inner: Learner, layer: int, vector: Tensor, tokens: Tokens) -> None:
        super().__init__(inner, f"{inner.label} pushed after layer {layer}")
        self.layer, self.vector, self.tokens = layer, vector, tokens

    @cached_property
    def key(self) -> str:
        return f"pushed {self.layer} {self.tokens} {digest({'': self.vector})} {self.inner.key}"

    def require_width(self, width: int) -> None:
        require(
            len(self.vector) == width,
            f"The hidden state of {self.inner.label} has {width} coordinates, but the direction "
            f"has {len(self.vector)}. Give one number for each coordinate.",
        )

    def edit(self, name: str, layer: int, value: Tensor, b: int, q: int) -> Tensor:
        if name != "residual" or layer != self.layer:
            return value
        self.require_width(value.shape[-1])  # a construction's width follows the prompt's d
        push = value.new_zeros(value.shape[1:])
        push[token_slice(self.tokens, len(value), b, q)] = self.vector.to(value.dtype)
        return value + push


def without_heads(learner: Any, heads: Iterable[tuple[int, int]]) -> Learner:
    """The learner with these (layer, head) pairs switched off. Both count from 1."""
    model = as_learner(learner)
    return WithoutHeads(model, checked_heads(model, heads))


def checked_heads(model: Learner, heads: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    parts, pairs = anatomy(model), []
    wanted = "heads must be a list of (layer, head) pairs, such as [(1, 2), (2, 1)]."
    require(np.iterable(heads) and not isinstance(heads, str), wanted)
    for pair in np.asarray(heads) if hasattr(heads, "shape") else heads:
        require(isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2, wanted)
        layer = whole(pair[0], f"A layer of {model.label}", most=parts.depth)
        pairs.append(
            (layer, whole(pair[1], f"A head of layer {layer}", most=parts.heads[layer - 1]))
        )
    return sorted(set(pairs))


def pushed(learner: Any, layer: int, direction: Any, tokens: Tokens = "queries") -> Learner:
    """The learner with `direction` added to the hidden state of `tokens` after `layer`."""
    model, vector = as_learner(learner), as_numbers(direction, "direction")
    parts = anatomy(model)
    require(vector.ndim == 1, f"direction must be one vector, not of shape {vector.shape}.")
    at = whole(layer, f"A layer of {model.label}", least=0, most=parts.depth)
    result = Pushed(model, at, basic.tensors(vector)[0], checked(tokens, Tokens, "tokens"))
    if model.traits.dimension is not None:
        result.require_width(parts.width)
    return result
