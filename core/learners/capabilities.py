"""What a learner may offer besides its call. It declares each by inheriting from it.

Ask with `learner.capability(Predictive)`, which also looks through wrappers. The fourth
capability, faster derivatives, is in `derivatives.py`.
"""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from ..models.transformer import Hook
from .distributions import LabelDistribution


class Predictive(ABC):
    @abstractmethod
    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        """The distribution of a new label at each query."""


class Activations(ABC):
    @abstractmethod
    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        """Predictions (b, q) for a batch, with a hook that reads or edits named activations."""

    def as_read(self, states: Tensor) -> Tensor:
        """Hidden states (…, width) as its own layers read them, such as after a layer norm."""
        return states

    def label_units(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """The centre and scale (b, 1) by which it standardises the labels y (b, n), if it does."""
        return torch.zeros_like(y[:, :1]), torch.ones_like(y[:, :1])


class Saveable(ABC):
    @abstractmethod
    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and the header that `save` writes."""
