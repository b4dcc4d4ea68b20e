"""Weights written by formula as a learner, whether just written or read from a file."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..errors import InputError
from ..labels import DIFFERENCE_STEP
from ..learners.base import Batched
from ..learners.capabilities import Activations, Saveable
from ..learners.tensors import chunks
from ..models.transformer import Hook
from ..progress import track
from ..settings import require
from .shortcuts import OutOfBoundsError, Shortcuts
from .weights import forward

if TYPE_CHECKING:
    from .base import Construction


class RunsWeights(Batched, Activations, Saveable):
    @property
    @abstractmethod
    def construction(self) -> "Construction":
        """The settings that the weights were written from."""

    @abstractmethod
    def shortcuts(self, n: int, d: int) -> Shortcuts:
        """The weights for n rows of d columns, ready to run."""

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        with self.running(x, y) as model:
            parts = chunks(len(y), model.batch_size(x_query.shape[1], kept=False))
            outputs = [model.predict(x[part], y[part], x_query[part]) for part in track(parts)]
        return like(y, torch.cat(outputs))

    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        """The plain pass over a batch, with a hook on the named activations.

        The keys are the n rows of the context, since the masks silence every query.
        """
        with self.running(x, y) as model, torch.no_grad():
            model.predict(x, y, x_query)  # the bounds concern the prompt, not what a hook does
        weights = model.weights
        h = forward(weights, weights.embed(x, y, x_query), weights.n, hook)
        return like(y, h[:, weights.n :, weights.d])

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        with self.running(x, y) as model:
            return like(y, model.jacobian(x, y, x_query))

    def batch_size(self, n: int, q: int) -> int:
        return self.shortcuts(n, self.traits.dimension or self.construction.task_d).batch_size(q)

    @contextmanager
    def running(self, x: Tensor, y: Tensor) -> Iterator[Shortcuts]:
        """The weights for this prompt. Leaving their bounds becomes a message with the cause."""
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
        start = f"This prompt takes {self.label} outside its bound of {self.construction.bound:g}"
        parts = self.construction.algorithm(*x.shape[-2:]).parts().values()
        for part in parts if x.isfinite().all() else ():
            limit = part.stable_rate(x)
            if limit is not None and part.rate > limit:
                return (
                    f"{start}: gradient descent diverges, because the rate {part.rate:.3g} is "
                    f"above 2/L = {limit:.3g}. Lower the rate, or standardise x."
                )
        return f"{start}. Standardise x and y, lower the rate, or raise the setting bound."


def like(y: Tensor, answer: Tensor) -> Tensor:
    """Constructions run in float64, and answer in the precision of the labels."""
    return answer.to(y.dtype) if y.is_floating_point() else answer
