"""A learner built around another."""

from functools import cached_property

from .base import Batched, Capability, Learner
from .traits import Traits


class Wrapper(Batched):
    """It has the inner learner's traits. A subclass writes `predict_batch`."""

    def __init__(self, inner: Learner, name: str) -> None:
        self.inner, self.name = inner, name

    @cached_property
    def traits(self) -> Traits:
        return self.inner.traits

    def capability(self, kind: type[Capability]) -> Capability | None:
        """A wrapper offers a capability if it knows how to pass it on, and the inner one has it."""
        return super().capability(kind) if self.inner.capability(kind) else None
