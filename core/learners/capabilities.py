"""What a learner may offer besides its call. It declares each by inheriting from it.

Ask with `learner.capability(Predictive)`, which also looks through wrappers. The fourth
capability, faster derivatives, is in `derivatives.py`.
"""

from abc import ABC, abstractmethod
from typing import Any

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


class Saveable(ABC):
    @abstractmethod
    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and the header that `save` writes."""
