"""The settings that all constructions share, and the way from settings to weights."""

import dataclasses
from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

from torch import Tensor

from ..errors import InputError
from ..learners.base import Batched, Learner
from ..learners.traits import Traits
from ..settings import require, whole
from ..tasks import Task
from .learner import RunsWeights, like
from .plain import Algorithm
from .shortcuts import Shortcuts
from .weights import Weights

MAX_STEPS = 100_000
MAX_SAVED_BYTES = 2**30


@dataclass(frozen=True, kw_only=True)
class Construction(RunsWeights):
    """Weights depend on the settings, n and d, never on a prompt's values.

    `rate` defaults to 1/L for a standard Gaussian design of the prompt's shape.
    `bound` is the size of the masks: residuals and fitted values must stay under it.
    """

    steps: int = 20
    rate: float | None = None
    bound: float = 1e6
    d: int | None = None
    n: int | None = None
    usual_d: ClassVar[int] = 5
    linear_in_y: ClassVar[bool] = False

    def __post_init__(self) -> None:
        whole(self.steps, "steps", most=MAX_STEPS)
        for name in ("rate", "bound"):
            value = getattr(self, name)
            require(value is None or value > 0, f"{name} must be above 0, not {value}.")
        for name in ("d", "n"):
            if getattr(self, name) is not None:
                whole(getattr(self, name), name)

    @abstractmethod
    def write(self, n: int, d: int) -> Weights:
        """The weights for n rows of d columns."""

    @abstractmethod
    def algorithm(self, n: int, d: int) -> Algorithm:
        """The plain loop that those weights imitate."""

    def step_error(self, x: Tensor) -> float | None:
        """ε: the most that one step can differ from the plain loop's, if that is known."""
        return 0.0

    @abstractmethod
    def prior(self) -> Task:
        """The task that it is shown on."""

    def limit(self) -> Learner | None:
        """The estimator that its algorithm converges to, if we have it in closed form."""
        return None

    @cached_property
    def traits(self) -> Traits:
        return Traits(
            self.prior(), self.limit() or PlainLoop(self), self.d, linear=self.linear_in_y
        )

    @property
    def task_d(self) -> int:
        """The dimension of its task's prompts."""
        return self.d or self.usual_d

    @property
    def construction(self) -> "Construction":
        return self

    def shortcuts(self, n: int, d: int) -> Shortcuts:
        return _written(self, n, d)

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self.d is None:  # the size of a batch depends on it
            return dataclasses.replace(self, d=x.shape[-1]).pullback(x, y, x_query, weights)
        return super().pullback(x, y, x_query, weights)

    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        if self.n is None or self.d is None:
            raise InputError(
                "The weights of a construction fit one shape of prompt, so saving needs d and n. "
                f"Set them, as in load({self.name!r}, d=5, n=64)."
            )
        weights = self.shortcuts(self.n, self.d).weights
        tensors = {
            f"layers.{index}.{name}": matrix
            for index, layer in enumerate(weights.layers)
            for name, matrix in layer.matrices().items()
        }
        size = sum(matrix.nbytes for matrix in tensors.values())
        require(
            size <= MAX_SAVED_BYTES,
            f"The file would take {size / 1e9:.1f} GB. Use fewer steps, heads or columns.",
        )
        return {name: matrix.clone() for name, matrix in tensors.items()}, {
            "kind": "construction",
            "name": self.name,
            "settings": dataclasses.asdict(self),
            "held_out": weights.held_out,
            "slots": {name: [place.start, place.stop] for name, place in weights.slots.items()},
        }


@lru_cache(maxsize=8)
def _written(construction: Construction, n: int, d: int) -> Shortcuts:
    """In a thread of its own, so that a caller's torch.func does not end up in the cache."""
    with ThreadPoolExecutor(1) as apart:
        return apart.submit(lambda: Shortcuts(construction.write(n, d))).result()


def require_penalty(*penalties: float) -> None:
    require(min(penalties) >= 0, f"A penalty cannot be negative, but one is {min(penalties)}.")


class PlainLoop(Batched):
    """The algorithm of a construction, run directly."""

    name = "plain loop"

    def __init__(self, construction: Construction) -> None:
        self._of = construction

    @property
    def key(self) -> str:
        return f"plain loop of {self._of.key}"

    @cached_property
    def traits(self) -> Traits:
        return Traits(binary=self._of.traits.binary)

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        algorithm = self._of.algorithm(*x.shape[1:])
        prompt = x.double(), y.double()
        last = algorithm.iterates(*prompt)[:, -1]
        return like(y, algorithm.predict(last, *prompt, x_query.double()))

    def batch_size(self, n: int, q: int) -> int:
        return 64
