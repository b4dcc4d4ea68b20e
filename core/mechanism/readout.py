"""The estimator that a transformer has reached after some layer, read from its hidden state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from ..errors import InputError
from ..inputs import Array
from ..labels import is_binary
from ..learners.base import Learner
from ..learners.tensors import digest, values_of
from ..tasks.legendre import legendre_features
from .activations import hidden_states, original
from .interventions import Derived

Kind = Literal["linear", "bilinear"]
KINDS: tuple[Kind, ...] = ("linear", "bilinear")


@dataclass(frozen=True)
class Basis:
    """The features φ(x) in which a task is linear, scaled so that its weights are N(0, I)."""

    terms: int | None = None  # of Legendre polynomials; None for x itself
    scale: float = 1.0

    def __str__(self) -> str:
        return "x itself" if self.terms is None else f"the first {self.terms} Legendre polynomials"

    def __call__(self, x: Array) -> Array:
        return self.scale * (x if self.terms is None else legendre_features(x[..., 0], self.terms))

    def multipliers(self, x: Array, kind: Kind) -> Array:
        """What multiplies the hidden state: 1, and for a bilinear read-out also φ(x)."""
        ones = np.ones((*x.shape[:-1], 1))
        if kind == "linear":
            return ones
        return self(x) if self.terms else np.concatenate([ones, self(x)], -1)


def as_read(learner: Learner, states: Tensor) -> Tensor:
    """Hidden states in float64, normalised if the model's own layers read them so."""
    if getattr(getattr(original(learner), "architecture", None), "norm", None) == "pre":
        return layer_norm(states.double(), states.shape[-1:])
    return states.double()


class Readout(Derived):
    """ŷ = (hᵀA + aᵀ)·m(x), with h the query's hidden state and m its multipliers.

    For a classifier that is the logit.
    """

    def __init__(
        self, inner: Learner, layer: int, kind: Kind, basis: Basis, matrix: Array, offset: Array
    ) -> None:
        super().__init__(inner, f"{inner.label}, {kind} read-out of layer {layer}")
        self.layer, self.kind, self.basis = layer, kind, basis
        with torch.inference_mode(False):
            self.matrix, self.offset = torch.tensor(matrix), torch.tensor(offset)

    @cached_property
    def key(self) -> str:
        weights = digest({"matrix": self.matrix, "offset": self.offset})
        return f"read-out {self.layer} {self.basis} {weights} {self.inner.key}"

    def answer(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        states = hidden_states(self.inner, [self.layer], x, y, x_query)
        return self.read(states[self.layer], y, x_query)

    def read(self, states: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q) from the queries' hidden states (b, q, width)."""
        multipliers = self.basis.multipliers(values_of(x_query), self.kind)
        if (states.shape[-1], multipliers.shape[-1]) != self.matrix.shape:
            raise InputError(
                f"{self.label} was fitted on prompts of another dimension than this x, "
                f"which has {x_query.shape[-1]} column(s). Fit it again on a task of that d."
            )
        weights = as_read(self.inner, states) @ self.matrix + self.offset
        output = (weights * torch.from_numpy(multipliers)).sum(-1)
        if self.traits.binary:
            return output.sigmoid()
        if self.traits.task is not None and self.traits.task.has_binary_part:
            classes = torch.tensor([is_binary(labels) for labels in y])
            return torch.where(classes[:, None], output.clamp(0, 1), output)
        return output
