"""What every diagnostic may ask of a learner. Only `__call__` is required."""

import dataclasses
import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..inputs import Array
from ..progress import track
from ..settings import format_spec, require

if TYPE_CHECKING:
    from ..tasks.base import Task

MAX_JACOBIAN = 2**28  # entries, which take 2 GB


@contextmanager
def differentiating() -> Iterator[None]:
    """Gradients on, even when the caller turned them off."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def values_of(tensor: Tensor) -> Array:
    """Its numbers in float64, without their derivatives."""
    try:
        return tensor.detach().double().numpy()
    except RuntimeError:  # inside torch.func, tensors show no memory
        return np.array(tensor.tolist(), dtype=np.float64)


def chunks(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def is_binary(y: Tensor) -> bool:
    return bool(((y == 0) | (y == 1)).all())


def require_room_for_jacobian(q: int, n: int) -> None:
    require(
        q * n <= MAX_JACOBIAN,
        f"J for {q:,} queries and {n:,} rows would take {8e-9 * q * n:,.0f} GB. Use fewer of "
        "either, or smootherlab.inspect, which estimates what it needs on a long table.",
    )


class Learner(ABC):
    """Maps x (n, d), y (n,) and x_query (q, d) to predictions (q,), differentiably in y.

    Each query is answered from the whole context, independently of the others. A prompt
    that it cannot fit raises `InputError`. Learners never change, so threads share them.
    The other methods are correct for any learner; override one where there is a faster way.

    A named learner is a frozen dataclass whose fields are its settings (see `catalog.py`).
    """

    name: str = "learner"
    linear: bool = False  # J does not depend on y
    wants_rescaling: bool = False  # trained on one range of x and y, so real data needs mapping

    @abstractmethod
    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor: ...

    @property
    def task(self) -> "Task | None":
        """The prior that it was trained on or derived from."""
        return None

    @property
    def dimension(self) -> int | None:
        """The number of columns of x, if it takes only one number."""
        return None

    @property
    def trained_n(self) -> int | None:
        return None

    @property
    def shortest_trained_n(self) -> int:
        return 1

    @property
    def max_n(self) -> int | None:
        """The longest context that it accepts."""
        return None

    @property
    def binary(self) -> bool:
        """Whether it takes only 0/1 labels, and predicts probabilities."""
        return self.task is not None and self.task.binary

    @property
    def reference(self) -> "Learner | None":
        """What to hold it against: a Bayes rule, a best baseline or an exact algorithm."""
        return None if self.task is None else self.task.reference()

    @property
    def label(self) -> str:
        """Its name in tables and plots. For a named learner, `load` takes this text."""
        return format_spec(self.name, self) if dataclasses.is_dataclass(self) else self.name

    @cached_property
    def key(self) -> str:
        """Equal only for learners that give equal answers. Caches use it."""
        return repr(self) if dataclasses.is_dataclass(self) else uuid.uuid4().hex

    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and the header that `save` writes."""
        if not dataclasses.is_dataclass(self):
            raise InputError(f"{self.label} cannot be saved. Keep the code that makes it.")
        return {}, {"kind": "named", "name": self.name, "settings": dataclasses.asdict(self)}

    def batch_size(self, n: int, q: int) -> int:
        """How many prompts to differentiate at once, within a modest amount of memory."""
        return 16

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q) for prompts of shapes (b, n, d), (b, n) and (b, q, d)."""
        return torch.stack([self(x[i], y[i], x_query[i]) for i in track(range(len(y)))])

    def predict_next(self, x: Tensor, y: Tensor) -> Tensor:
        """For a batch, each row's prediction (b, n) from the rows before it; 0 for the first."""
        later = [
            self.predict_batch(x[:, :t], y[:, :t], x[:, t : t + 1])
            for t in track(range(1, y.shape[1]))
        ]
        return torch.cat([torch.zeros_like(y[:, :1]), *later], 1)

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For a batch of prompts and weights (b, q): predictions (b, q), and weights·J (b, n)."""
        predictions, products = [], []
        with differentiating():
            for part in track(chunks(len(y), self.batch_size(y.shape[1], weights.shape[1]))):
                labels = y[part].detach().clone().requires_grad_()
                output = self.predict_batch(x[part].clone(), labels, x_query[part].clone())
                products.append(torch.autograd.grad(output, labels, weights[part].clone())[0])
                predictions.append(output.detach())
        return torch.cat(predictions), torch.cat(products)

    def probe_trace(self, x: Tensor, y: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        """For one x, and labels and signs z of shape (b, n): the fits (b, n), and zᵀJz (b,)."""
        inputs = x.expand(len(y), -1, -1)
        fitted, products = self.pullback(inputs, y, inputs, signs)
        return fitted, (products * signs).sum(1)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """J (q, n). Each query gets its own copy of y, so one backward pass serves many."""
        q = len(x_query)
        return self.pullback(
            x.expand(q, -1, -1), y.expand(q, -1), x_query[:, None], y.new_ones(q, 1)
        )[1]

    def degrees_of_freedom(self, x: Tensor, y: Tensor) -> Tensor:
        """tr J, with the context's own x as the queries."""
        require_room_for_jacobian(len(y), len(y))
        return self.jacobian(x, y, x).double().trace()

    def df_curve(self, x: Tensor, y: Tensor, lengths: Sequence[int]) -> Tensor:
        """tr J on the first k rows for each k in `lengths`; NaN where it cannot fit them."""
        self.require_shape(1, x.shape[1])
        curve = y.new_full((len(lengths),), math.nan)
        for index, k in enumerate(track(lengths)):
            with suppress(InputError):
                curve[index] = self.degrees_of_freedom(x[:k], y[:k])
        return curve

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

    def require_shape(self, n: int, d: int) -> None:
        """Refuse a prompt that is outside `dimension` or `max_n`."""
        if self.dimension not in (None, d):
            raise InputError(
                f"{self.label} takes x of dimension {self.dimension}, but this x has {d} "
                "column(s). Choose as many columns, or another learner."
            )
        if self.max_n is not None and n > self.max_n:
            raise InputError(
                f"{self.label} reads at most {self.max_n} rows, but this context has {n}. "
                "Use fewer rows."
            )
