"""A learner built around another."""

from typing import TYPE_CHECKING

from torch import Tensor

from .base import Learner

if TYPE_CHECKING:
    from ..tasks.base import Task


class Wrapper(Learner):
    """It keeps the inner learner's task and limits. A subclass writes `predict_batch`."""

    def __init__(self, inner: Learner, name: str) -> None:
        self.inner, self.name = inner, name

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self.predict_batch(*self.as_batch(x, y, x_query))[0]

    @property
    def task(self) -> "Task | None":
        return self.inner.task

    @property
    def reference(self) -> Learner | None:
        return self.inner.reference

    @property
    def binary(self) -> bool:
        return self.inner.binary

    @property
    def dimension(self) -> int | None:
        return self.inner.dimension

    @property
    def trained_n(self) -> int | None:
        return self.inner.trained_n

    @property
    def shortest_trained_n(self) -> int:
        return self.inner.shortest_trained_n

    @property
    def max_n(self) -> int | None:
        return self.inner.max_n
