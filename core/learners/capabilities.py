"""What a learner may offer besides its call. It declares each by inheriting from it.

Ask with `learner.capability(Predictive)`, which also looks through wrappers. One more
capability, faster derivatives, is in `derivatives.py`.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from ..encoding import Encoding
from ..inputs import Array, Columns
from ..models.transformer import Hook
from ..statistics import Estimate
from .distributions import LabelDistribution

if TYPE_CHECKING:
    from .base import Learner
    from .external.checks import Checks


class Predictive(ABC):
    @abstractmethod
    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        """The distribution of a new label at each query."""


class OutputForm(NamedTuple):
    """An answer is offset + scale·Σ g(h)·term, over 1 and the `terms`, with each g linear in h."""

    offset: Tensor  # (b, q) or (b, 1), like the scale
    scale: Tensor
    terms: Tensor  # (b, q, k)


class PosteriorVariance(ABC):
    """It is a Gaussian prior's posterior mean, and finds that posterior's variance in one fit."""

    @abstractmethod
    def relative_variance(self, x: Array, y: Array, x_query: Array) -> Array:
        """Var f/σ² at each query."""


class Activations(ABC):
    caveat = ""  # what a reader of its layers should know first

    @abstractmethod
    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        """Predictions (b, q) for a batch, with a hook that reads or edits named activations."""

    def layers_alone(self) -> "Learner":
        """The learner that `run` computes: without any steps in front of its layers."""
        return cast("Learner", self)

    def as_read(self, states: Tensor) -> Tensor:
        """Hidden states (…, width) as its own layers read them, such as after a layer norm."""
        return states

    def output_form(self, x: Tensor, y: Tensor, x_query: Tensor) -> OutputForm:
        return OutputForm(torch.zeros_like(y[:, :1]), torch.ones_like(y[:, :1]), x_query[..., :0])


class Reorders(ABC):
    """It puts the rows in an order of its own, which hides how much the order matters."""

    @abstractmethod
    def in_given_order(self) -> "Learner":
        """The same learner, reading the rows as they come."""


class Tunes(ABC):
    """It chooses settings from the labels, and its J holds that choice fixed."""

    @abstractmethod
    def choice(self, x: Array, y: Array) -> "tuple[Learner, Array, Array]":
        """The learner fixed at its choice, and V and W (n, k) such that ∂ŷ/∂y = J + VWᵀ.

        k counts the settings that move smoothly with y.
        """


class Checkable(ABC):
    """A user's model, whose J is trusted only after checks."""

    @abstractmethod
    def prepare(self, x: Tensor, y: Tensor) -> None:
        """Show it a prompt, so that it knows its other capabilities before they are asked for."""

    @abstractmethod
    def checks(self, x: Tensor, y: Tensor) -> "Checks": ...

    @abstractmethod
    def jumps(self, x: Tensor, y: Tensor) -> bool:
        """Whether its fit jumps as the labels move."""


class ReadsColumns(ABC):
    @abstractmethod
    def with_columns(self, columns: Columns) -> "Learner":
        """The same learner, for an x that came as a frame with these columns."""


class ReadsEncoding(ABC):
    """It fits categories and gaps itself, and needs no indicators or medians."""

    @abstractmethod
    def with_encoding(self, encoding: Encoding) -> "Learner":
        """The same learner, for an x that was coded in this way."""


class Discounts(ABC):
    @abstractmethod
    def label_weights(self, x: Array, y: Array) -> Array:
        """(n,): 1 for a label that it fits as usual, down to 0 for one that it sets aside."""


class Budgeted(ABC):
    @abstractmethod
    def trace_within_budget(self, x: Tensor, y: Tensor, rng: np.random.Generator) -> Estimate:
        """tr J from no more calls than its user allowed."""


class Saveable(ABC):
    @abstractmethod
    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and the header that `save` writes."""
