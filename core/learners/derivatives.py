"""Batched predictions and derivatives in y, by routes that are correct for any learner."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor

from ..errors import InputError
from ..progress import track
from ..settings import require
from .tensors import chunks, differentiating

MAX_JACOBIAN = 2**28  # entries, which take 2 GB


def require_room_for_jacobian(q: int, n: int) -> None:
    require(
        q * n <= MAX_JACOBIAN,
        f"J for {q:,} queries and {n:,} rows would take {8e-9 * q * n:,.0f} GB. Use fewer of "
        "either, or smootherlab.inspect, which estimates what it needs on a long table.",
    )


class Derivatives(ABC):
    """A learner with a faster route inherits from this, and overrides that route alone.

    `learner.derivatives` gives these methods for every learner.
    """

    @abstractmethod
    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor: ...

    @abstractmethod
    def require_shape(self, n: int, d: int) -> None: ...

    def batch_size(self, n: int, q: int) -> int:
        """How many prompts to differentiate at once, within a modest amount of memory."""
        return 16

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q) for prompts of shapes (b, n, d), (b, n) and (b, q, d)."""
        return torch.stack([self(x[i], y[i], x_query[i]) for i in track(range(len(y)))])

    def predict_only(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """`predict_batch`, for a caller that will not differentiate the result."""
        return self.predict_batch(x, y, x_query)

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

    def probe_trace(
        self, x: Tensor, y: Tensor, left: Tensor, right: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For one x, and labels and probes of shape (b, n): the fits (b, n), and left·J·right."""
        inputs = x.expand(len(y), -1, -1)
        fitted, products = self.pullback(inputs, y, inputs, left)
        return fitted, (products * right).sum(1)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """J (q, n). Each query gets its own copy of y, so one backward pass serves many."""
        q = len(x_query)
        return self.pullback(
            x.expand(q, -1, -1), y.expand(q, -1), x_query[:, None], y.new_ones(q, 1)
        )[1]

    def pushforward(self, x: Tensor, y: Tensor, x_query: Tensor, moves: Tensor) -> Tensor:
        """J times each of a few changes (k, n) of the labels: (k, q)."""
        return moves @ self.jacobian(x, y, x_query).to(moves).T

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
