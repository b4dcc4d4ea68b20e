"""A construction as a learner: settings in, weights out, run by the forward pass."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..learners.base import Learner, chunks
from ..models.transformer import Hook
from ..progress import track
from ..settings import require, whole
from .plain import Algorithm
from .shortcuts import OutOfBoundsError, Shortcuts
from .weights import Weights, forward

MAX_STEPS = 100_000
MAX_SAVED_BYTES = 2**30
TASK_D = 5  # the dimension of its task's prompts, unless `d` is set


@dataclass(frozen=True, kw_only=True)
class Construction(Learner):
    """Weights depend on the settings, n and d, never on a prompt's values.

    `rate` defaults to 1/L for a standard Gaussian design of the prompt's shape.
    `bound` is the size of the masks: residuals and fitted values must stay under it.
    """

    steps: int = 20
    rate: float | None = None
    bound: float = 1e6
    d: int | None = None
    n: int | None = None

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

    @property
    def dimension(self) -> int | None:
        return self.d

    @property
    def trained_n(self) -> int | None:
        return self.n

    @property
    def reference(self) -> Learner:
        return PlainLoop(self)

    def shortcuts(self, n: int, d: int) -> Shortcuts:
        self.require_shape(n, d)
        return _written(self, n, d)

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self.predict_batch(x[None], y[None], x_query[None])[0]

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        with self.running(x, y) as model:
            parts = chunks(len(y), model.batch_size(x_query.shape[1], kept=False))
            outputs = [model.predict(x[part], y[part], x_query[part]) for part in track(parts)]
        return like(y, torch.cat(outputs))

    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        """The plain pass over a batch, with a hook on the named activations. The keys are
        the n rows of the context, since the masks silence every query."""
        with self.running(x, y) as model, torch.no_grad():
            model.predict(x, y, x_query)  # the bounds concern the prompt, not what a hook does
        weights = model.weights
        h = forward(weights, weights.embed(x, y, x_query), weights.n, hook)
        return like(y, h[:, weights.n :, weights.d])

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        with self.running(x, y) as model:
            return like(y, model.jacobian(x, y, x_query))

    def batch_size(self, n: int, q: int) -> int:
        return self.shortcuts(n, self.d or TASK_D).batch_size(q)

    @contextmanager
    def running(self, x: Tensor, y: Tensor) -> Iterator[Shortcuts]:
        """The weights for this prompt. Leaving their bounds becomes a message with the cause."""
        model = self.shortcuts(*x.shape[-2:])
        require(
            not self.binary or (((y - 0.5).abs() - 0.5).abs() < 0.05).all(),  # room for a step
            f"{self.label} is a classifier, so its labels must be 0 or 1. "
            "Recode them, or choose a construction for regression.",
        )
        try:
            yield model
        except OutOfBoundsError:
            raise InputError(self._why_outside(x.detach().double())) from None

    def _why_outside(self, x: Tensor) -> str:
        start = f"This prompt takes {self.label} outside its bound of {self.bound:g}"
        for part in self.algorithm(*x.shape[-2:]).parts().values():
            limit = part.stable_rate(x)
            if limit is not None and part.rate > limit:
                return (
                    f"{start}: gradient descent diverges, because the rate {part.rate:.3g} is "
                    f"above 2/L = {limit:.3g}. Lower the rate, or standardise x."
                )
        return f"{start}. Standardise x and y, lower the rate, or raise the setting bound."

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
    return Shortcuts(construction.write(n, d))


def like(y: Tensor, answer: Tensor) -> Tensor:
    """Constructions run in float64, and answer in the precision of the labels."""
    return answer.to(y.dtype) if y.is_floating_point() else answer


def require_penalty(*penalties: float) -> None:
    require(min(penalties) >= 0, f"A penalty cannot be negative, but one is {min(penalties)}.")


class PlainLoop(Learner):
    """The algorithm of a construction, run directly."""

    name = "plain loop"

    def __init__(self, construction: Construction) -> None:
        self.construction = construction

    @property
    def key(self) -> str:
        return f"plain loop of {self.construction.key}"

    @property
    def binary(self) -> bool:
        return self.construction.binary

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self.predict_batch(x[None], y[None], x_query[None])[0]

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        algorithm = self.construction.algorithm(*x.shape[1:])
        prompt = x.double(), y.double()
        last = algorithm.iterates(*prompt)[:, -1]
        return like(y, algorithm.predict(last, *prompt, x_query.double()))

    def batch_size(self, n: int, q: int) -> int:
        return 64
