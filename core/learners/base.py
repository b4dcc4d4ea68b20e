"""The learner contract: a call, one record of traits, and the capabilities that it declares."""

import dataclasses
import uuid
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, TypeVar

from torch import Tensor

from ..encoding import Encoding
from ..errors import InputError
from ..formatting import counted
from ..settings import format_spec, require
from .capabilities import Saveable
from .derivatives import Derivatives
from .tensors import without_autocast
from .traits import Cost, Traits, network_seconds, smoother_seconds

Capability = TypeVar("Capability")

_PACKAGE = __name__.partition(".")[0]


class Learner(ABC):
    """Maps x (n, d), y (n,) and x_query (q, d) to predictions (q,), differentiably in y.

    Each query is answered from the whole context, independently of the others. A prompt
    that it cannot fit raises `InputError`. Learners never change, so threads share them.
    A named learner is a frozen dataclass whose fields are its settings (see `catalog.py`).
    """

    name: str = "learner"
    encoding: Encoding | None = None  # of the categories and gaps in x, where it was told of them

    @abstractmethod
    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor: ...

    @cached_property
    def traits(self) -> Traits:
        """A subclass declares its own, as in `traits = Traits(linear=True)`."""
        return Traits(portable=type(self).__module__.partition(".")[0] == _PACKAGE)

    def cost(self, n: int, d: int) -> Cost:
        """What a prompt of n rows and d columns takes."""
        return Cost(smoother_seconds(n) if self.traits.linear else network_seconds(n))

    @property
    def label(self) -> str:
        """Its name in tables and plots. For a named learner, `load` takes this text."""
        return format_spec(self.name, self) if dataclasses.is_dataclass(self) else self.name

    @cached_property
    def key(self) -> str:
        """Equal only for learners that give equal answers. Caches use it."""
        return repr(self) if dataclasses.is_dataclass(self) else uuid.uuid4().hex

    @property
    def derivatives(self) -> Derivatives:
        """Its own routes to J if it declares any, else autograd through its call."""
        return self if isinstance(self, Derivatives) else _ByAutograd(self)

    def capability(self, kind: type[Capability]) -> Capability | None:
        """Itself as one of the kinds in `capabilities.py`, or None if it is not of that kind."""
        return self if isinstance(self, kind) else None

    def require_shape(self, n: int, d: int) -> None:
        """Refuse a prompt that is outside the limits in its traits."""
        limits = self.traits
        if limits.dimension not in (None, d):
            raise InputError(
                f"{self.label} takes x of dimension {limits.dimension}, but this x has "
                f"{counted(d, 'column')}. Choose as many columns, or another learner."
            )
        if limits.max_columns is not None and d > limits.max_columns:
            raise InputError(
                f"{self.label} takes at most {limits.max_columns} columns, but this x has {d}. "
                "Choose fewer columns, or another learner."
            )
        if limits.max_n is not None and n > limits.max_n:
            raise InputError(
                f"{self.label} reads at most {limits.max_n} rows, but this context has {n}. "
                "Use fewer rows."
            )


class Batched(Learner, Derivatives):
    """A learner that is written for a batch of prompts. Its call is a batch of one."""

    @abstractmethod
    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor: ...

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        with without_autocast():
            return self.predict_batch(*self.as_batch(x, y, x_query))[0]

    def as_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The arguments of a direct call as a batch of one, once their shapes are known to fit."""
        if not (
            all(isinstance(part, Tensor) for part in (x, y, x_query))
            and x.ndim == x_query.ndim == 2
            and y.shape == x.shape[:1]
            and x.shape[1] == x_query.shape[1]
            and x.numel() * x_query.numel()
        ):
            raise InputError(
                f"{self.label} takes tensors x (n, d), y (n,) and x_query (q, d), none of them "
                "empty. smootherlab.predict also takes other shapes."
            )
        return x[None], y[None], x_query[None]


class _ByAutograd(Derivatives):
    """The general routes, for a learner that declares none of its own."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self._learner(x, y, x_query)

    def require_shape(self, n: int, d: int) -> None:
        self._learner.require_shape(n, d)


def checkpoint_of(learner: Learner) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and header to save. A named learner needs only its settings."""
    if saveable := learner.capability(Saveable):
        return saveable.checkpoint()
    require(
        dataclasses.is_dataclass(learner),
        f"{learner.label} cannot be saved. Keep the code that makes it.",
    )
    settings = dataclasses.asdict(learner)  # type: ignore[call-overload]
    return {}, {"kind": "named", "name": learner.name, "settings": settings}
