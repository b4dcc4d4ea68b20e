"""A construction as a learner: its settings, the weights that they give, and running them."""

import dataclasses
import threading
from abc import abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import torch
from cachetools import LRUCache, cached
from torch import Tensor

from ..errors import InputError
from ..formatting import number
from ..labels import DIFFERENCE_STEP
from ..learners.base import Batched, Learner
from ..learners.capabilities import Activations, Saveable
from ..learners.tensors import chunks
from ..learners.traits import Cost, Traits
from ..models.transformer import Hook
from ..progress import track
from ..settings import require, whole
from ..tasks import Task
from .cost import Sizes
from .plain import Algorithm
from .shortcuts import OutOfBoundsError, Shortcuts
from .weights import ReluTransformer, forward

MAX_STEPS = 100_000
MAX_SAVED_BYTES = 2**30
MAX_CACHED_BYTES = 2**25


def in_precision_of(y: Tensor, answer: Tensor) -> Tensor:
    """Constructions run in float64, and answer in the precision of the labels."""
    return answer.to(y.dtype) if y.is_floating_point() else answer


@dataclass(frozen=True, kw_only=True)
class Construction(Batched, Activations, Saveable):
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
    def write(self, n: int, d: int) -> ReluTransformer:
        """The weights for n rows of d columns."""

    @abstractmethod
    def sizes(self, d: int) -> Sizes:
        """The shape of those weights, without writing them."""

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
        reference = self.limit() or PlainLoop(self)
        return Traits(self.prior(), reference, self.d, linear=self.linear_in_y)

    def cost(self, n: int, d: int) -> Cost:
        return Cost(super().cost(n, d).fit, *self.sizes(d).jacobian_cost(n))

    @property
    def task_d(self) -> int:
        """The dimension of its task's prompts."""
        return self.d or self.usual_d

    def shortcuts(self, n: int, d: int) -> Shortcuts:
        """The weights for n rows of d columns, ready to run."""
        return _written(self, n, d)

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        with self.running(x, y) as model:
            parts = chunks(len(y), model.batch_size(x_query.shape[1], kept=False))
            outputs = [model.predict(x[part], y[part], x_query[part]) for part in track(parts)]
        return in_precision_of(y, torch.cat(outputs))

    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        """The plain pass over a batch, with a hook on the named activations.

        The keys are the n rows of the context, since the masks silence every query.
        """
        with self.running(x, y) as model, torch.no_grad():
            model.predict(x, y, x_query)  # check the bounds before any hook changes the pass
        weights = model.weights
        h = forward(weights, weights.embed(x, y, x_query), weights.n, hook)
        return in_precision_of(y, h[:, weights.n :, weights.d])

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        with self.running(x, y) as model:
            return in_precision_of(y, model.jacobian(x, y, x_query))

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self.d is None:  # the size of a batch depends on it
            return dataclasses.replace(self, d=x.shape[-1]).pullback(x, y, x_query, weights)
        with self.running(x, y):  # keeps weights that are too large to cache between batches
            return super().pullback(x, y, x_query, weights)

    def batch_size(self, n: int, q: int) -> int:
        return self.shortcuts(n, self.task_d).batch_size(q)

    @contextmanager
    def running(self, x: Tensor, y: Tensor) -> Iterator[Shortcuts]:
        """The weights for this prompt. If it exceeds their bound, the error names the cause."""
        n, d = x.shape[-2:]
        self.require_shape(n, d)
        require(n and d, "The context is empty. Give at least one row and one column.")
        require(
            not self.traits.binary or ((y - 0.5).abs() <= 0.5 + DIFFERENCE_STEP).all(),
            f"{self.label} is a classifier, so its labels must be 0 or 1. "
            "Recode them, or choose a construction for regression.",
        )
        try:
            yield self.shortcuts(n, d)
        except OutOfBoundsError:
            raise InputError(self._why_outside(x.detach().double())) from None

    def _why_outside(self, x: Tensor) -> str:
        start = f"This prompt takes {self.label} outside its bound of {number(self.bound)}"
        plan = self.algorithm(*x.shape[-2:])
        if x.isfinite().all() and (excess := plan.excessive_rate(x)):
            rate, limit = map(number, excess)
            return (
                f"{start}: gradient descent diverges, because the rate {rate} is above "
                f"2/L = {limit}, where L grows with the scale of x. Lower the rate."
            )
        return f"{start}. Lower the rate, or raise the setting bound. It suits x and y of size 1."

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
            f"The file would take {number(size / 1e9, 2)} GB. Use fewer steps, heads or columns.",
        )
        return {name: matrix.clone() for name, matrix in tensors.items()}, {
            "kind": "construction",
            "name": self.name,
            "settings": dataclasses.asdict(self),
            "held_out": weights.held_out,
            "slots": {name: [place.start, place.stop] for name, place in weights.slots.items()},
        }


_in_use: WeakValueDictionary[tuple[Construction, int, int], Shortcuts] = WeakValueDictionary()


@cached(LRUCache(MAX_CACHED_BYTES, getsizeof=lambda kept: kept.nbytes), lock=threading.Lock())
def _written(construction: Construction, n: int, d: int) -> Shortcuts:
    """Weights that are too large for the cache are shared only while a caller holds them."""
    if (model := _in_use.get((construction, n, d))) is None:
        # In another thread, or a caller's torch.func transform would wrap the cached tensors.
        with ThreadPoolExecutor(1) as apart:
            model = apart.submit(lambda: Shortcuts(construction.write(n, d))).result()
        _in_use[construction, n, d] = model
    return model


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
        return in_precision_of(y, algorithm.predict(last, *prompt, x_query.double()))

    def batch_size(self, n: int, q: int) -> int:
        return 64
