"""One outside model on one prompt: its fit, and the evidence on whether to trust its J."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ...inputs import Array
from ...progress import track
from ..tensors import chunks, differentiating
from .adapters import Answers, CannotFit, Estimator, Function
from .differences import SETTLED, Differences

QUERIES_PER_GRAPH = 16  # each backward pass runs through every query that shares its graph
ROUGH_J = (
    "Small steps do not find its slope, so J is a rough average over a wide step. "
    "If it computes in half precision, run it in float32."
)


class Trial:
    """The model always runs with gradients on, since some use autograd to fit."""

    def __init__(
        self,
        adapter: Function | Estimator,
        x: Tensor,
        y: Tensor,
        x_query: Tensor,
        together: bool | None,  # whether queries may share a call; None to find out
    ) -> None:
        self.adapter, self.name = adapter, adapter.name
        with differentiating():
            self.x, self.x_query = (v.detach().cpu().double().clone() for v in (x, x_query))
            self.y = y.detach().cpu().double().numpy().copy()
            self.together = together is not False
            answers = adapter.given(self.x, torch.tensor(self.y))
            output = self._answered(answers, self.x_query)
            self.fitted, self._epsilon = _array(output), torch.finfo(output.dtype).eps
            if together is None and len(x_query) > 1 and not self._independent(answers):
                self.together = False
                self.fitted = _array(self._answered(answers, self.x_query))

    @property
    def is_telling(self) -> bool:
        """Whether the prompt is rich enough for dependent queries to have shown."""
        return min(len(self.y), len(self.x_query)) >= 8 and bool(np.ptp(self.fitted) > 0)

    def fit(self, y: Array) -> Array:
        with differentiating():
            return _array(self._answered(self.adapter.given(self.x, torch.tensor(y)), self.x_query))

    @cached_property
    def differences(self) -> Differences:
        return Differences(self.fit, self.y, self.fitted)

    def _answered(self, answers: Answers, queries: Tensor) -> Tensor:
        if self.together and len(queries) > 1:
            return answers(queries)
        return torch.cat([_alone(answers, query) for query in queries.split(1)])

    def _independent(self, answers: Answers) -> bool:
        if not np.isfinite(self.fitted).all():
            return True
        ends = sorted({0, len(self.fitted) // 2, len(self.fitted) - 1})
        alone = np.concatenate([_array(_alone(answers, self.x_query[i, None])) for i in ends])
        gap, size = np.abs(alone - self.fitted[ends]).max(), np.abs(self.fitted).max()
        if gap <= max(1e-10, 8 * self._epsilon) * size:
            return True
        # Batching changes the order of sums. A tiny second difference measures that rounding.
        move = 1e-5 * np.abs(self.y).max() * np.random.default_rng(0).standard_normal(len(self.y))
        with suppress(InputError):
            bend = self.fit(self.y + move) + self.fit(self.y - move) - 2 * self.fitted
            return bool(gap <= min(10 * np.abs(bend).max(), 1e-3 * size))
        return bool(gap <= 1e-4 * size)

    def drift(self) -> float:
        """The largest change in the fit on two more calls, or 0 if that is only rounding."""
        if not np.isfinite(self.fitted).all():
            alone = "" if self.together else " when asked one query at a time"
            raise CannotFit(
                f"{self.name} gave NaN or infinity on this prompt{alone}. Check that it can "
                "answer a single query, and that the prompt suits it."
            )
        drift = float(np.abs([self.fit(self.y) - self.fitted for _ in range(2)]).max())
        # Threads and GPUs add in no fixed order.
        rounding = max(4 * min(self._epsilon, 1e-6), 1e-13) * np.abs(self.fitted).max()
        return 0.0 if drift <= rounding + 1e-6 * self.fitted.std() else drift

    def require_repeatable(self) -> None:
        if drift := self.drift():
            raise InputError(self.refusal(drift))

    def refusal(self, drift: float) -> str:
        return (
            f"{self.name} is not repeatable: its predictions moved by {drift:.2g} between calls "
            "on the same prompt, so it has no Jacobian. Fix its random seed inside each call, "
            "and turn off dropout with eval()."
        )

    def confirms(self, jacobian: Array) -> bool:
        return self.differences.confirms(jacobian @ self.differences.direction)

    def confirms_product(self, product: Array, weights: Array) -> bool:
        return self.differences.confirms(product @ self.differences.direction, weights)

    def repeats_jacobian(self, jacobian: Array) -> bool:
        """Whether a J found for other labels holds for these, to the last digits."""
        if self.adapter.classifier:
            return False
        return self.differences.gap(jacobian @ self.differences.direction) < 10 * SETTLED

    def declared_jacobian(self, adapter: Function, method: Callable[..., Any]) -> Array | None:
        with suppress(InputError), differentiating():
            y = torch.tensor(self.y)
            return _array(adapter.call(method, self.x, y, lambda q: (q, len(y)), self.x_query))
        return None

    def autograd_jacobian(self) -> Array | None:
        rows = []
        size = QUERIES_PER_GRAPH if self.together else 1
        for part in track(chunks(len(self.x_query), size)):
            found = self._gradients(self.x_query[part], np.eye(part.stop - part.start))
            if found is None:
                return None
            rows.append(found)
        return np.concatenate(rows)

    def autograd_product(self, weights: Array) -> Array | None:
        """weights·J by one backward pass."""
        found = self._gradients(self.x_query, weights[None])
        return None if found is None else found[0]

    def _gradients(self, queries: Tensor, weights: Array) -> Array | None:
        if not isinstance(self.adapter, Function):
            return None
        # The graph may be cut, or the model may refuse labels that carry one, in any way.
        with suppress(Exception), differentiating():
            y = torch.tensor(self.y, requires_grad=True)
            output = self._answered(self.adapter.given(self.x, y), queries)
            rows = torch.tensor(weights).to(output)
            found = [torch.autograd.grad(output, y, row, retain_graph=True)[0] for row in rows]
            return _array(torch.stack(found))
        return None

    def fallback_warning(self) -> str:
        step = self.differences.step
        if step.size is None:
            return (
                f"{self.name} takes only 0/1 labels, so J comes from finite differences "
                "across a whole flip of each label. It is not a derivative."
            )
        warning = (
            f"{self.name} gives no gradients in y that agree with its predictions, "
            "so J comes from central finite differences."
        )
        if self.differences.is_rough:
            warning += f" {ROUGH_J}"
        if self.jumps:
            warning += (
                " Its fit jumps as y moves, which derivatives miss: use the covariance df, "
                "from smootherlab.covariance_df or smootherlab.check."
            )
        return warning

    @cached_property
    def jumps(self) -> bool:
        with suppress(InputError):  # it may refuse labels that far from these
            return self.differences.jumps()
        return False


def _alone(answers: Answers, query: Tensor) -> Tensor:
    try:
        return answers(query)
    except InputError as error:
        with suppress(InputError):  # a stray squeeze() breaks on one row, but not on two copies
            return answers(query.repeat(2, 1))[:1]
        raise error


def _array(values: Tensor) -> Array:
    return values.detach().double().numpy().copy()
