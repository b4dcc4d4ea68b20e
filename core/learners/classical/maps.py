"""The linear map from labels to predictions, in forms that need not hold the whole matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs import Array
from ...progress import track
from ..tensors import chunks

BLOCK = 2**18  # entries of S that are held at once


class Smoother(ABC):
    """J (q, n) on one prompt. For a linear smoother that is S, and ŷ = Sy."""

    @abstractmethod
    def times(self, labels: Array) -> Array:
        """J·labels, from (n, b) to (q, b)."""

    @abstractmethod
    def transposed_times(self, weights: Array) -> Array:
        """Jᵀ·weights, from (q, b) to (n, b)."""

    @abstractmethod
    def matrix(self) -> Array: ...

    def prediction(self, y: Array) -> Array:
        return self.times(y[:, None])[:, 0]

    def fit_and_df(self, y: Array) -> tuple[Array, float]:
        """ŷ and tr J, when the queries are the context's own x."""
        return self.prediction(y), float(np.trace(self.matrix()))


@dataclass(frozen=True)
class LowRank(Smoother):
    """J = left·rightᵀ. A nonlinear learner adds the prediction at which J was found."""

    left: Array  # (q, r)
    right: Array  # (n, r)
    predicted: Array | None = None

    def times(self, labels: Array) -> Array:
        return self.left @ (self.right.T @ labels)

    def transposed_times(self, weights: Array) -> Array:
        return self.right @ (self.left.T @ weights)

    def matrix(self) -> Array:
        return self.left @ self.right.T

    def prediction(self, y: Array) -> Array:
        return super().prediction(y) if self.predicted is None else self.predicted

    def fit_and_df(self, y: Array) -> tuple[Array, float]:
        return self.prediction(y), float(np.vdot(self.left, self.right))


@dataclass(frozen=True)
class ByRows(Smoother):
    """S from a function that gives the rows of a few queries at a time."""

    rows: Callable[[Array], Array]
    x_query: Array
    n: int

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        for part in track(chunks(len(self.x_query), max(BLOCK // self.n, 1))):
            yield part, self.rows(self.x_query[part])

    def times(self, labels: Array) -> Array:
        return np.concatenate([block @ labels for _, block in self._blocks()])

    def transposed_times(self, weights: Array) -> Array:
        total = np.zeros((self.n, weights.shape[1]))
        for part, block in self._blocks():
            total += block.T @ weights[part]
        return total

    def matrix(self) -> Array:
        whole = np.empty((len(self.x_query), self.n))
        for part, block in self._blocks():
            whole[part] = block
        return whole

    def fit_and_df(self, y: Array) -> tuple[Array, float]:
        pieces = [(block @ y, np.trace(block[:, part])) for part, block in self._blocks()]
        return np.concatenate([fit for fit, _ in pieces]), float(sum(df for _, df in pieces))


class Applied(torch.autograd.Function):
    """A NumPy linear map on the last axis of a tensor, differentiable by way of its transpose."""

    @staticmethod
    def forward(values: Tensor, times: Callable, transposed: Callable) -> Tensor:
        columns = values.detach().reshape(-1, values.shape[-1]).numpy().T
        return torch.tensor(times(columns).T).reshape(*values.shape[:-1], -1).clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        _, ctx.times, ctx.transposed = inputs

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None, None]:
        return Applied.apply(weights, ctx.transposed, ctx.times), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: None) -> Tensor:
        return Applied.apply(tangent, ctx.times, ctx.transposed)

    @staticmethod
    def vmap(_: Any, axes: tuple, values: Tensor, *maps: Callable) -> tuple[Tensor, int]:
        return Applied.apply(values.movedim(axes[0], 0), *maps), 0
