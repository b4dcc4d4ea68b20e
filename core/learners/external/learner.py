"""A user's function, module or estimator as a learner."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...errors import InputError
from ...inputs import Array, Columns
from ...progress import track
from ...settings import require
from ...statistics import Estimate
from ...subsample import subsample
from ..base import Capability, Learner
from ..capabilities import Budgeted, Checkable, Predictive, ReadsColumns
from ..classical.maps import Applied
from ..derivatives import Derivatives, require_room_for_jacobian
from ..distributions import LabelDistribution
from ..tensors import answer_type, differentiating, values_of
from ..traits import Traits
from . import guard, survey
from .adapter import Adapter
from .batches import Batch
from .checks import Checks, examine
from .declared import attribute, declared_by
from .functions import CannotFit, Function
from .routes import Routes

CHECKED_ROWS = 512


class OutsideLearner(Learner, Derivatives, Predictive, Checkable, ReadsColumns, Budgeted):
    has_gradients = True  # False where finite differences are the expected route

    def __init__(
        self,
        model: Any,
        name: str | None = None,
        settings: Mapping[str, Any] | None = None,
        prefer_batch: bool = False,
    ) -> None:
        self.declared = declared = declared_by(model, settings or {})
        self.name = declared.name or name or _name_of(model)
        self.adapter = Adapter(model, self.name, declared, prefer_batch)
        own = attribute(model, "jacobian")
        self._routes = Routes(self.adapter, own if callable(own) else None, self.has_gradients)
        self.traits = Traits(
            declared.task,
            declared.reference,
            dimension=declared.dimension,
            max_n=declared.max_n,
            trained_n=declared.trained_n,
            binary=self.adapter.model.classifier or bool(declared.binary),
            forecasts=bool(declared.forecasts),
            wants_rescaling=bool(declared.wants_rescaling),
            by_differences=not self._routes.tries_autograd,
            portable=False,
        )

    def __repr__(self) -> str:
        return f"<{self.name}: a user's model>"

    def measure_limits(self) -> None:
        """For a network: check it now, and find the columns and the rows that it takes."""
        device = getattr(self.adapter.model, "device", torch.device("cpu"))
        self.traits = survey.with_limits(self.adapter, self.traits, device.type == "cpu")
        if self.adapter.findings.signature and self.declared.wants_rescaling is None:
            self.traits = replace(self.traits, wants_rescaling=True)

    def capability(self, kind: type[Capability]) -> Capability | None:
        model = self.adapter.model
        absent: dict[type, Callable[[], bool]] = {
            Predictive: lambda: not survey.gives_distribution(self.adapter, self.traits),
            Budgeted: lambda: self.declared.max_calls is None,
            ReadsColumns: lambda: isinstance(getattr(model, "model", None), nn.Module),
        }
        return None if kind in absent and absent[kind]() else super().capability(kind)

    def with_columns(self, columns: Columns) -> Learner:
        learner = copy.copy(self)
        vars(learner).pop("key", None)
        learner._routes = copy.copy(self._routes)
        learner.adapter = learner._routes.adapter = self.adapter.with_columns(columns)
        return learner

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return _Checked.apply(y if y.is_floating_point() else y.double(), self, x, x_query)

    def fit(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions in float64, without their derivatives."""
        return torch.from_numpy(self.adapter.trial(*self._plain(x, y, x_query), False).fitted)

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        return self.adapter.distribution(*self._plain(x, y, x_query))

    def batch_size(self, n: int, q: int) -> int:
        signature = self.adapter.findings.signature
        if signature is None or not isinstance(self.adapter.model, Function):
            return super().batch_size(n, q)
        prompts = Batch(self.adapter.model, signature).size(n, q)
        return min(prompts, 16) if signature.together else max(1, min(prompts // q, 4))

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        if not y.requires_grad:  # otherwise each call carries its checked gradient
            inputs, labels, queries = self._plain(x, y, x_query)
            if batch := self.adapter.batch(inputs[0], labels[0], queries[0]):
                return batch.predict(inputs, labels, queries).to(answer_type(y))
        return super().predict_batch(x, y, x_query)

    def predict_next(self, x: Tensor, y: Tensor) -> Tensor:
        if y.shape[1] > 1 and not (y.requires_grad or self.traits.forecasts):
            self.require_shape(y.shape[1] - 1, x.shape[2])
            xs, ys = _copies(x, y)
            batch = self.adapter.batch(xs[0, :-1], ys[0, :-1], xs[0, -1:])
            if batch and batch.signature.sequence:
                return batch.predict_next(xs, ys).to(answer_type(y))
        return super().predict_next(x, y)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return _answer(self._routes.jacobian(*self._plain(x, y, x_query)), y)

    def trace_within_budget(self, x: Tensor, y: Tensor, rng: np.random.Generator) -> Estimate:
        require_room_for_jacobian(len(y), len(y))
        inputs, labels, _ = self._plain(x, y, x)
        return self._routes.trace(inputs, labels, rng)

    def degrees_of_freedom(self, x: Tensor, y: Tensor) -> Tensor:
        trace = self.trace_within_budget(x, y, np.random.default_rng(0))
        self._routes.warn_if_estimated(trace)
        return torch.tensor(trace.value, dtype=torch.float64)

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        fits, products = self._routes.pullback(*self._plain(x, y, x_query), *_copies(weights))
        return _answer(fits, y), _answer(products, y)

    def probe_trace(
        self, x: Tensor, y: Tensor, left: Tensor, right: Tensor
    ) -> tuple[Tensor, Tensor]:
        inputs, labels, _ = self._plain(x, y, x)
        fits, forms = self._routes.probe_trace(inputs, labels, *_copies(left, right))
        return _answer(fits, y), _answer(forms, y)

    def df_curve(self, x: Tensor, y: Tensor, lengths: Sequence[int]) -> Tensor:
        """NaN where the model refuses the rows. A model that is at fault raises instead."""
        self._plain(x[:1], y[:1], x[:1])
        curve = y.new_full((len(lengths),), math.nan)
        # The longest first, since the checks of a model tell most on many rows.
        for index in track(np.argsort(lengths)[::-1].tolist()):
            k = lengths[index]
            try:
                if k <= (self.traits.max_n or k):
                    curve[index] = self.degrees_of_freedom(x[:k], y[:k])
            except InputError as error:
                if k > 1 and not isinstance(error, CannotFit):  # a stray squeeze() fails on one row
                    raise
        return curve

    def checks(self, x: Tensor, y: Tensor) -> Checks:
        notes = [self.adapter.model.preparation] if self.adapter.model.preparation else []
        if len(y) > CHECKED_ROWS:
            notes.append(f"These checks use {CHECKED_ROWS} of the {len(y):,} rows.")
            rows = torch.from_numpy(subsample(values_of(x), CHECKED_ROWS))
            x, y = x[rows], y[rows]
        queries = survey.next_places(x) if self.traits.forecasts else x
        x, y, queries = self._plain(x, y, queries)
        batch, q = self.adapter.batch(x, y, queries), len(queries)
        if self.declared.difference_step or (batch and not batch.signature.together):
            queries = queries[guard.watched_queries(q, 8)]
        trial = self.adapter.trial(x, y, queries)
        return examine(trial, self._routes.claims(trial), q, self.declared.max_calls, notes)

    def jumps(self, x: Tensor, y: Tensor) -> bool:
        x, y, queries = self._plain(x, y, x)
        if self.adapter.batch(x, y, queries) or self.declared.difference_step:
            queries = queries[guard.watched_queries(len(x), 8)]
        return self.adapter.trial(x, y, queries, recheck=False).differences.jumps

    def _plain(self, x: Tensor, y: Tensor, x_query: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One prompt or a batch, in float64, once it is known to be within the model's limits."""
        self.require_shape(*x.shape[-2:])
        inputs, labels, queries = _copies(x, y, x_query)
        require(
            not self.traits.forecasts or (queries[..., 0].amin(-1) > inputs[..., 0].amax(-1)).all(),
            f"{self.name} is a forecaster, so every x_query must lie beyond the last x.",
        )
        return inputs, labels, queries


class _Checked(torch.autograd.Function):
    """Predictions whose gradient in y takes the checked route too."""

    @staticmethod
    def forward(y: Tensor, learner: OutsideLearner, x: Tensor, x_query: Tensor) -> Tensor:
        return learner.fit(x, y, x_query).to(y.dtype)

    @staticmethod
    def setup_context(state: Any, inputs: tuple, output: Tensor) -> None:
        y, state.learner, x, x_query = inputs
        state.prompt = [values_of(part).copy() for part in (x, y, x_query)]

    @staticmethod
    def backward(state: Any, weights: Tensor) -> tuple[Tensor, None, None, None]:
        def jacobian() -> Array:
            return values_of(state.learner.jacobian(*map(torch.from_numpy, state.prompt)))

        def pull_back(columns: Array) -> Array:
            if columns.shape[1] > 1:
                return jacobian().T @ columns
            batch = (torch.tensor(part)[None] for part in (*state.prompt, columns[:, 0]))
            with differentiating():
                return values_of(state.learner.pullback(*batch)[1]).T

        products = Applied.apply(weights.double(), pull_back, lambda moves: jacobian() @ moves)
        return products.to(weights.dtype), None, None, None


def _copies(*tensors: Tensor) -> list[Tensor]:
    with torch.inference_mode(False):
        return [tensor.detach().cpu().to(torch.float64, copy=True) for tensor in tensors]


def _answer(values: Array, y: Tensor) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values)).to(answer_type(y))


def _name_of(model: Any) -> str:
    name = getattr(getattr(model, "func", model), "__name__", type(model).__name__)
    return "your function" if name == "<lambda>" else str(name)
