"""A user's function with a batch axis, in either of two signatures.

    (x (b, n, d), y (b, n), x_query (b, q, d)) -> (b, q)
    (xs (b, n, d), ys (b, n)) -> (b, n), where output i reads only the labels before i

A sequence model answers a query as the last row of a sequence of its own.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from ...errors import InputError
from ...progress import track
from ..tensors import chunks, differentiating
from .functions import Answers, Function
from .outputs import Output

Prompts = tuple[Tensor, Tensor, Tensor]

WITH_QUERIES = "x (b, n, d), y (b, n) and x_query (b, q, d)"
SEQUENCES = "xs (b, n, d) and ys (b, n)"
ACTIVATIONS = 2**24  # roughly the numbers that one call may keep


@dataclass(frozen=True)
class Signature:
    sequence: bool
    together: bool = False  # the queries of a prompt do not affect each other
    separate: bool = True  # nor do the prompts of a batch


@dataclass(frozen=True)
class Batch:
    function: Function
    signature: Signature

    classifier = False

    def given(self, x: Tensor, y: Tensor) -> Answers:
        return lambda x_query: self.predict(x[None], y[None], x_query[None])[0]

    def predict(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q) in the model's precision, without their derivatives."""
        with differentiating():  # some models use autograd to fit
            parts = self.parts(x, y.detach(), x_query, not self.signature.together)
            fits = [self.answer(*part).detach() for part in parts]
        return torch.cat(fits).reshape(x_query.shape[:2])

    def gradients(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor] | None:
        """Predictions (b, q), and weights·J (b, 1, n) or, without weights, J (b, q, n).

        For J each query gets its own copy of y, so that one backward pass serves them all.
        None if the model gives no gradient.
        """
        fits: list[Tensor] = []
        rows = []
        # The graph may be cut, or the model may refuse labels that carry one, in any way.
        with suppress(InputError, RuntimeError), differentiating():
            for inputs, labels, queries in self.parts(x, y.detach(), x_query, weights is None):
                output = self.answer(inputs, labels.requires_grad_(), queries)
                done = sum(map(len, fits))
                own = torch.ones(()) if weights is None else weights[done : done + len(labels)]
                rows.append(torch.autograd.grad((output * own.clone()).sum(), labels)[0])
                fits.append(output.detach())
            b, n = y.shape
            return torch.cat(fits).reshape(b, -1), torch.cat(rows).reshape(b, -1, n)
        return None

    def predict_next(self, xs: Tensor, ys: Tensor) -> Tensor:
        """A sequence model's own output (b, n), with 0 for the first row."""
        with differentiating():
            parts = track(chunks(len(ys), self.size(ys.shape[1], 0)))
            fits = torch.cat([self.on_sequences(xs[b], ys[b]).fit.detach() for b in parts])
        return torch.cat([torch.zeros_like(fits[:, :1]), fits[:, 1:]], 1)

    def outputs(self, x: Tensor, y: Tensor, x_query: Tensor) -> list[Output]:
        """Its whole answers to the queries of one prompt."""
        parts = self.parts(x[None], y[None], x_query[None], not self.signature.together)
        with differentiating():
            return [self._output(*part) for part in parts]

    def parts(self, x: Tensor, y: Tensor, x_query: Tensor, alone: bool) -> Iterator[Prompts]:
        """Copies of the prompts, as many as suit one call. If `alone`, a prompt for each query."""
        b, q = x_query.shape[:2]
        for part in track(chunks(b * q if alone else b, self.size(y.shape[1], 1 if alone else q))):
            index = torch.arange(part.start, part.stop)
            prompt = index // q if alone else index
            queries = x_query[prompt, index % q, None] if alone else x_query[prompt]
            yield x[prompt], y[prompt], queries

    def size(self, n: int, q: int) -> int:
        """The prompts in one call. A row's activations grow as the root of the weights."""
        per_row = 10 * math.sqrt(self.function.weights) + 16 * (n + q)
        return max(1, int(ACTIVATIONS / (per_row * (n + q)))) if self.signature.separate else 1

    def answer(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q) from one call. For a sequence model, q is 1."""
        b, q = x_query.shape[:2]
        try:
            return self._output(x, y, x_query).fit[:, -q:]
        except InputError as error:
            if b > 1 and (q > 1 or self.signature.sequence):
                raise
            with suppress(InputError):  # a stray squeeze() breaks on one row, but not on two
                copies = 2 if b == 1 else 1
                asked = 2 if q == 1 and not self.signature.sequence else 1
                more = x.repeat(copies, 1, 1), y.repeat(copies, 1), x_query.repeat(copies, asked, 1)
                return self._output(*more).fit[:b, -q:]
            raise error

    def _output(self, x: Tensor, y: Tensor, x_query: Tensor) -> Output:
        if self.signature.sequence:
            # The query's label is never read. If it were, this detached copy of a real label
            # would make autograd disagree with a finite difference.
            unread = y[:, -1:].detach()
            return self.on_sequences(torch.cat([x, x_query], 1), torch.cat([y, unread], 1))
        return self.function.call((x, y, x_query), tuple(x_query.shape[:2]), WITH_QUERIES)

    def on_sequences(self, xs: Tensor, ys: Tensor) -> Output:
        return self.function.call((xs, ys), tuple(ys.shape), SEQUENCES)
