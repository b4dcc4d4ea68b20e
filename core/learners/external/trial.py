"""A user's model on one prompt: its fit, and the evidence on whether to trust its J."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ...formatting import number
from ...inputs import Array
from ...progress import track
from ..tensors import chunks, differentiating
from .batches import Batch
from .differences import ROUGH, SETTLED, Differences, differences_at, label_scale
from .estimators import Estimator
from .functions import ONE_PROMPT, Answers, CannotFit, Function
from .guard import FLOAT32
from .outputs import read_output

QUERIES_PER_GRAPH = 16  # each backward pass runs through every query that shares its graph
NUDGE = 0.005  # of the labels' spread: enough to clear a kink, and too little to change J much


class Trial:
    """The model always runs with gradients on, since some use autograd to fit.

    A call is one context with its queries, or with one query where they must be asked alone.
    """

    def __init__(
        self,
        model: Function | Estimator | Batch,
        name: str,
        prompt: tuple[Tensor, Tensor, Tensor],
        together: bool | None,  # whether queries may share a call; None to find out
        step: float | None = None,
    ) -> None:
        self.model, self.name, self._step = model, name, step
        self.calls, self.refusal = 0, ""
        with differentiating():
            self.x, y, self.x_query = (part.detach().cpu().double().clone() for part in prompt)
            self.y, self.together = y.numpy().copy(), together is not False
            started = time.perf_counter()
            answers = model.given(self.x, y)
            output = self._answered(answers, self.x_query)
            self.seconds_per_call = (time.perf_counter() - started) / self.calls
            self.fitted, self._epsilon = _array(output), torch.finfo(output.dtype).eps
            if together is None and len(output) > 1 and not self._independent(answers):
                self.together = False
                self.fitted = _array(self._answered(answers, self.x_query))

    @property
    def is_telling(self) -> bool:
        """Whether the prompt is rich enough for dependent queries to have shown."""
        return min(len(self.y), len(self.x_query)) >= 8 and bool(np.ptp(self.fitted) > 0)

    @property
    def calls_per_fit(self) -> int:
        return 1 if self.together else len(self.x_query)

    def fit(self, y: Array, x_query: Tensor | None = None) -> Array:
        with differentiating():
            answers = self.model.given(self.x, torch.tensor(y))
            return _array(self._answered(answers, self.x_query if x_query is None else x_query))

    def fits(self, labels: Array, queries: Tensor | None = None) -> Array:
        """Fits (m, q) to labels (m, n), or NaN where it refuses them. Queries are (m, q, d)."""
        queries = self.x_query.expand(len(labels), -1, -1) if queries is None else queries
        if isinstance(self.model, Batch):
            with suppress(InputError):
                inputs = self.x.expand(len(labels), -1, -1)
                fits = _array(self.model.predict(inputs, torch.tensor(labels), queries))
                self.calls += len(fits) if self.together else fits.size
                return fits
        fits = np.full(queries.shape[:2], np.nan)
        for i in track(range(len(labels))):
            try:
                fits[i] = self.fit(labels[i], queries[i])
            except InputError as error:
                self.refusal = str(error)
        return fits

    @cached_property
    def differences(self) -> Differences:
        return differences_at(self.fits, self.y, self.fitted, self._step)

    def complete(self, derivatives: Array) -> Array:
        """Finite differences, once it is known that the model took every moved label."""
        if not np.isfinite(derivatives).all():
            raise CannotFit(
                f"J needs fits to labels near these, and {self.name} gives none. {self.refusal}"
            )
        return derivatives

    def _answered(self, answers: Answers, queries: Tensor) -> Tensor:
        self.calls += 1 if self.together else len(queries)
        if (self.together and len(queries) > 1) or isinstance(self.model, Batch):
            return answers(queries)
        return torch.cat([_alone(answers, query) for query in queries.split(1)])

    def _independent(self, answers: Answers) -> bool:
        if not np.isfinite(self.fitted).all():
            return True
        ends = sorted({0, len(self.fitted) // 2, len(self.fitted) - 1})
        alone = np.concatenate([_array(self._answered(answers, self.x_query[[i]])) for i in ends])
        gap, size = np.abs(alone - self.fitted[ends]).max(), np.abs(self.fitted).max()
        if gap <= max(1e-10, 8 * self._epsilon) * size:
            return True
        # Batching changes the order of sums. A tiny second difference measures that rounding,
        # except in a model that rounds its labels.
        move = 1e-5 * np.abs(self.y).max() * np.random.default_rng(0).standard_normal(len(self.y))
        if self._step is None:
            with suppress(InputError):
                bend = self.fit(self.y + move) + self.fit(self.y - move) - 2 * self.fitted
                return bool(gap <= min(10 * np.abs(bend).max(), 1e-3 * size))
        return bool(gap <= 1e-4 * size)

    def require_finite(self) -> None:
        if not np.isfinite(self.fitted).all():
            alone = "" if self.together else " when asked one query at a time"
            raise CannotFit(
                f"{self.name} gave NaN or infinity on this prompt{alone}. Check that it can "
                "answer a single query, and that the prompt suits it."
            )

    def drift(self) -> float:
        """The largest change in the fit on two more calls, or 0 if that is only rounding."""
        self.require_finite()
        drift = float(np.abs([self.fit(self.y) - self.fitted for _ in range(2)]).max())
        # Threads and GPUs add in no fixed order.
        rounding = max(4 * min(self._epsilon, 1e-6), 1e-13) * np.abs(self.fitted).max()
        return 0.0 if drift <= rounding + 1e-6 * self.fitted.std() else drift

    def require_repeatable(self) -> None:
        if drift := self.drift():
            raise InputError(self.not_repeatable(drift))

    def not_repeatable(self, drift: float) -> str:
        return (
            f"{self.name} is not repeatable: its predictions moved by {number(drift, 2)} between "
            "calls on the same prompt, so it has no Jacobian. Fix its random seed inside each "
            "call, and turn off dropout with eval()."
        )

    def confirms(self, jacobian: Array, weights: Array | None = None) -> bool:
        """Whether a finite difference agrees with J, or with weights·J if they are given."""
        claim = jacobian @ self.differences.direction
        # With few queries the claim may be near 0 by chance, and float32 then drowns it.
        usual = float(np.linalg.norm(jacobian) + np.linalg.norm(claim))
        return self.differences.confirms(claim, weights, self._is_single * FLOAT32[1] * usual)

    def confirms_autograd(self, jacobian: Array, weights: Array | None = None) -> bool:
        """As `confirms`, or else whether much the same J is confirmed at nudged labels.

        In float32 no usable step fits between the labels and a ReLU's kink that lies close by.
        That spoils the difference only there, but a cut gradient spoils it all around.
        """
        if (confirmed := self.confirms(jacobian, weights)) or not self._is_single:
            return confirmed
        nudge = NUDGE * label_scale(self.y) * np.random.default_rng(2).standard_normal(len(self.y))
        with suppress(InputError):
            prompt = self.x, torch.tensor(self.y + nudge), self.x_query
            nearby = Trial(self.model, self.name, prompt, self.together)
            if (other := nearby.autograd_jacobian()) is not None:
                other = other if weights is None else weights @ other
                close = np.linalg.norm(other - jacobian) < 2 * ROUGH * np.linalg.norm(jacobian)
                return bool(close) and nearby.confirms(other, weights)
        return False

    @property
    def _is_single(self) -> bool:
        return self._epsilon == torch.finfo(torch.float32).eps

    def repeats_jacobian(self, jacobian: Array) -> bool:
        """Whether a J found for other labels holds for these, to the last digits."""
        if self.model.classifier or self._step:
            return False
        return self.differences.gap(jacobian @ self.differences.direction) < 10 * SETTLED

    def declared_jacobian(self, function: Function, method: Callable[..., Any]) -> Array | None:
        with suppress(InputError), differentiating():
            output = function.run(method, (self.x, torch.tensor(self.y), self.x_query), ONE_PROMPT)
            shape = len(self.x_query), len(self.y)
            return _array(read_output(output, shape, None, self.name).fit)
        return None

    def autograd_jacobian(self) -> Array | None:
        if isinstance(self.model, Batch):
            y = torch.tensor(self.y)
            whole = self.model.gradients(self.x[None], y[None], self.x_query[None])
            return None if whole is None else _array(whole[1][0])
        rows = []
        size = QUERIES_PER_GRAPH if self.together else 1
        for part in track(chunks(len(self.x_query), size)):
            found = self._gradients(self.x_query[part], np.eye(part.stop - part.start))
            if found is None:
                return None
            rows.append(found)
        return np.concatenate(rows)

    def autograd_product(self, weights: Array) -> Array | None:
        """weights·J by one backward pass, for a function of one prompt."""
        found = self._gradients(self.x_query, weights[None])
        return None if found is None else found[0]

    def _gradients(self, queries: Tensor, weights: Array) -> Array | None:
        if not isinstance(self.model, Function):
            return None
        # The graph may be cut, or the model may refuse labels that carry one, in any way.
        with suppress(Exception), differentiating():
            y = torch.tensor(self.y, requires_grad=True)
            output = self._answered(self.model.given(self.x, y), queries)
            rows = torch.tensor(weights).to(output)
            found = [torch.autograd.grad(output, y, row, retain_graph=True)[0] for row in rows]
            return _array(torch.stack(found))
        return None


def _alone(answers: Answers, query: Tensor) -> Tensor:
    try:
        return answers(query)
    except InputError as error:
        with suppress(InputError):  # a stray squeeze() breaks on one row, but not on two copies
            return answers(query.repeat(2, 1))[:1]
        raise error


def _array(values: Tensor) -> Array:
    return values.detach().double().numpy().copy()
