"""A learner built around another."""

import copy
from functools import cached_property
from typing import TYPE_CHECKING

from torch import Tensor

from ..inputs import Columns
from .base import Batched, Capability, Learner
from .capabilities import Checkable, ReadsColumns
from .traits import Cost, Traits

if TYPE_CHECKING:
    from .external.checks import Checks


class Wrapper(Batched, Checkable, ReadsColumns):
    """It has the inner learner's traits and cost. A subclass writes `predict_batch`."""

    def __init__(self, inner: Learner, name: str) -> None:
        self.inner, self.name = inner, name

    @cached_property
    def traits(self) -> Traits:
        return self.inner.traits

    def cost(self, n: int, d: int) -> Cost:
        return self.inner.cost(n, d)

    def capability(self, kind: type[Capability]) -> Capability | None:
        """A wrapper offers a capability if it knows how to pass it on, and the inner one has it."""
        return super().capability(kind) if self.inner.capability(kind) else None

    def batch_size(self, n: int, q: int) -> int:
        return self.inner.derivatives.batch_size(n, q)

    def inner_context(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The context as the inner learner gets it."""
        return x, y

    def prepare(self, x: Tensor, y: Tensor) -> None:
        self._inner_as(Checkable).prepare(*self.inner_context(x, y))

    def checks(self, x: Tensor, y: Tensor) -> "Checks":
        return self._inner_as(Checkable).checks(*self.inner_context(x, y))

    def jumps(self, x: Tensor, y: Tensor) -> bool:
        return self._inner_as(Checkable).jumps(*self.inner_context(x, y))

    def with_columns(self, columns: Columns) -> Learner:
        wrapper = copy.copy(self)
        vars(wrapper).pop("key", None)
        wrapper.inner = self._inner_as(ReadsColumns).with_columns(columns)
        return wrapper

    def _inner_as(self, kind: type[Capability]) -> Capability:
        inner = self.inner.capability(kind)
        assert inner is not None
        return inner
