"""A user's model as one batched callable, whatever its signature. `resolve.py` makes it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Literal

import torch
from torch import Tensor

from ...errors import InputError
from ...formatting import counted
from ...inputs import Columns
from ...progress import track
from ..tensors import chunks, differentiating
from .declared import Declared
from .outputs import CannotFit, Joined, Output, logits_of, read_output

Prompt = tuple[Tensor, Tensor, Tensor]  # x, y and x_query, with or without the batch axis
Form = Literal["tensor", "array", "frame"]

ACTIVATIONS = 2**24  # roughly the numbers that one call may keep
QUERIES_PER_GRAPH = 16  # each backward pass runs through every query that shares its graph


class Signature(Enum):
    BATCH = "x (b, n, d), y (b, n) and x_query (b, q, d)"
    SINGLE = "x (n, d), y (n,) and x_query (q, d)"
    SEQUENCE = "xs (b, n, d) and ys (b, n)"


class OverLimit(InputError):
    """The model was stopped at a limit of time or memory, so no other call is tried."""


@dataclass(frozen=True)
class Model:
    """It takes float64 tensors on the CPU, and answers in the model's own precision.

    A sequence model answers a query as the last row of a sequence of its own. Gradients are
    always on during a call, since some models use autograd to fit.
    """

    function: Callable[..., Any]
    name: str
    declared: Declared
    own_jacobian: Callable[..., Any] | None = None
    is_estimator: bool = False
    is_graph: bool = False
    dtype: torch.dtype = torch.float64
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    weights: int = 0
    columns: Columns | None = None

    signature: Signature = Signature.SINGLE
    form: Form = "tensor"
    rows_first: bool = False  # it takes (n, b, …), as torch's own layers do by default
    precision: torch.dtype = torch.float64  # of its answers
    shares_queries: bool = False  # the queries of a prompt can go in one call
    shares_prompts: bool = False  # and so can several prompts

    @property
    def is_sequence(self) -> bool:
        return self.signature is Signature.SEQUENCE

    @property
    def expects_differences(self) -> bool:
        """Then using them needs no warning."""
        return self.is_graph or self.declared.difference_step is not None

    @property
    def tries_autograd(self) -> bool:
        return not (self.expects_differences or self.is_estimator)

    def predict(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q), without their derivatives."""
        with differentiating():
            fits = [self.answer(*part).detach() for part in self._parts(x, y.detach(), x_query)]
        return torch.cat(fits).reshape(x_query.shape[:2])

    def predict_next(self, xs: Tensor, ys: Tensor) -> Tensor:
        """A sequence model's own output (b, n), with 0 for the first row."""
        with differentiating():
            parts = track(chunks(len(ys), self.batch_size(ys.shape[1], 0)))
            fits = torch.cat([self.call(xs[b], ys[b]).fit.detach() for b in parts])
        return torch.cat([torch.zeros_like(fits[:, :1]), fits[:, 1:]], 1)

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> Joined:
        """For one prompt."""
        with differentiating():
            model = replace(self, shares_prompts=False) if self.rows_first else self  # see `call`
            parts = model._parts(x[None], y[None], x_query[None])
            return Joined([self.output(*part) for part in parts], self.is_sequence)

    def gradients(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor] | None:
        """Predictions (b, q), and weights·J (b, 1, n) by autograd; None if it gives no gradient.

        Where each query has a call of its own, its row of J comes free, so all of J (b, q, n) does.
        """
        fits: list[Tensor] = []
        rows, done = [], 0
        # The graph may be cut, or the model may refuse labels that carry one.
        with suppress(CannotFit, RuntimeError), differentiating():
            for inputs, labels, queries in self._parts(x, y.detach(), x_query):
                fit = self.answer(inputs, labels.requires_grad_(), queries)
                own = weights[done : done + len(fit)].clone() if self.shares_queries else 1.0
                rows.append(torch.autograd.grad((fit * own).sum(), labels)[0])
                fits.append(fit.detach())
                done += len(fit)
            b, n = y.shape
            return torch.cat(fits).reshape(b, -1), torch.cat(rows).reshape(b, -1, n)
        return None

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor | None:
        """J (q, n) of one prompt by autograd; None if it gives no gradient."""
        q = len(x_query)
        if self.shares_prompts or not self.shares_queries:  # a copy of y for each query
            copies = x.expand(q, -1, -1), y.expand(q, -1), x_query[:, None]
            found = self.gradients(*copies, torch.ones(q, 1))
            return None if found is None else found[1][:, 0]
        rows = []
        with suppress(CannotFit, RuntimeError), differentiating():
            for part in track(chunks(q, QUERIES_PER_GRAPH)):
                labels = y.clone().requires_grad_()
                fits = self.answer(x[None], labels[None], x_query[None, part])[0]
                rows += [torch.autograd.grad(fit, labels, retain_graph=True)[0] for fit in fits]
            return torch.stack(rows)
        return None

    def batch_size(self, n: int, q: int) -> int:
        """The prompts in one call. A row's activations grow as the root of the weights."""
        per_row = 10 * math.sqrt(self.weights) + 16 * (n + q)
        return max(1, int(ACTIVATIONS / (per_row * (n + q)))) if self.shares_prompts else 1

    def _parts(self, x: Tensor, y: Tensor, x_query: Tensor) -> Iterator[Prompt]:
        """Copies of the prompts, as many as suit one call."""
        (b, n), q = y.shape, x_query.shape[1]
        each = 1 if self.shares_queries else q  # the copies of a prompt
        for part in track(chunks(b * each, self.batch_size(n, q // each))):
            index = torch.arange(part.start, part.stop)
            prompt = index // each
            queries = x_query[prompt] if each == 1 else x_query[prompt, index % q, None]
            yield x[prompt], y[prompt], queries

    def answer(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q) from one call."""
        return self.output(x, y, x_query).fit[:, -x_query.shape[1] :]

    def output(self, x: Tensor, y: Tensor, x_query: Tensor) -> Output:
        if not self.is_sequence:
            return self.call(x, y, x_query)
        # The query's label is never read. If it were, this detached copy of a real label
        # would make autograd disagree with a finite difference.
        return self.call(torch.cat([x, x_query], 1), torch.cat([y, y[:, -1:].detach()], 1))

    def call(self, *arguments: Tensor) -> Output:
        """The function itself, on arguments with a batch axis."""
        shape = tuple(arguments[-1].shape[:2])
        if self.signature is Signature.SINGLE:
            arguments = tuple(part[0] for part in arguments)
        elif self.rows_first:
            arguments = tuple(part.transpose(0, 1) for part in arguments)
        returned, levels = self.run(self.function, arguments), self.declared.quantiles
        task = self.declared.task
        if logits_of(returned) is not None and (self.declared.binary or (task and task.binary)):
            raise InputError(
                f"{self.name} reads 0/1 labels and returns logits, which may or may not be "
                "probabilities. Return output.logits.sigmoid(), or output.logits if they are."
            )
        if not self.rows_first or shape[0] == 1:
            return read_output(returned, shape, levels, self.name)
        output = read_output(returned, shape[::-1], levels, self.name)
        return replace(output, fit=output.fit.T)  # a distribution keeps the model's own axes

    def run(self, function: Callable[..., Any], arguments: Sequence[Tensor]) -> Any:
        try:
            return function(*map(self._converted, arguments))
        except OverLimit:
            raise
        except InputError as error:
            raise CannotFit(str(error)) from None
        except Exception as error:
            rows = counted(arguments[1].shape[-1] - self.is_sequence, "row")
            raise CannotFit(
                f"{self.name} failed on a context of {rows}, given as {self.signature.value}, "
                f"with {type(error).__name__}: {str(error).strip()[:400].rstrip('.')}."
            ) from error

    def _converted(self, values: Tensor) -> Any:
        """A copy, so that a model that overwrites its arguments does no harm."""
        if self.form == "tensor":
            # In two steps, so that the gradient is not made float64 on a GPU that has none.
            copy = values.to(self.dtype, copy=True, memory_format=torch.contiguous_format)
            return copy.to(self.device)
        array = values.detach().to(self.dtype).numpy().copy()
        as_frame = self.form == "frame" and array.ndim == 2
        return self.columns.frame(array) if self.columns and as_frame else array
