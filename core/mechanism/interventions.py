"""A transformer with something changed inside. Each is a learner that every instrument takes."""

import dataclasses
from abc import abstractmethod
from collections.abc import Collection
from functools import cached_property

import torch
from torch import Tensor

from ..diagnostics.prompts import task_of
from ..learners.base import Learner
from ..learners.capabilities import Activations
from ..learners.tensors import chunks, digest
from ..learners.traits import Traits
from ..learners.wrapper import Wrapper
from ..models.transformer import Hook
from ..progress import track
from ..settings import require
from .activations import Anatomy, Tokens, activations_of, anatomy, token_slice

QUERIES_AT_ONCE = 128  # in some layouts each query costs a whole sequence


class Derived(Wrapper):
    """A learner computed from a transformer's activations, with that model's task and limits."""

    def __init__(self, inner: Learner, name: str) -> None:
        super().__init__(inner, name)
        self._inside = activations_of(inner)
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


class Intervened(Derived, Activations):
    @abstractmethod
    def edit(self, name: str, layer: int, value: Tensor, b: int, q: int) -> Tensor:
        """A named activation as changed, in a batch of b prompts with q queries each."""

    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        def edited(name: str, layer: int, value: Tensor) -> Tensor:
            value = self.edit(name, layer, value, *x_query.shape[:2])
            return value if hook is None else hook(name, layer, value)

        return self._inside.run(x, y, x_query, edited)

    def answer(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self.run(x, y, x_query)

    def as_read(self, states: Tensor) -> Tensor:
        return self._inside.as_read(states)

    def label_units(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return self._inside.label_units(y)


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
