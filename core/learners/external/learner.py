"""A user's function, module or estimator as a learner."""

import copy
import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...formatting import plus_minus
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
from .checks import Checks, examine
from .declared import declared_by
from .model import OverLimit, Prompt, Signature
from .outputs import CannotFit
from .probes import likely_widths, made_up, next_places, spread_over
from .resolve import resolve, unresolved
from .routes import CHECKED_QUERIES, Resolved
from .trial import Trial

CHECKED_ROWS = 512
LEAST_ROWS, USUAL_ROWS, MANY_ROWS = 4, 8, 512  # of the prompts that it is resolved and measured on


class OutsideLearner(Learner, Derivatives, Predictive, Checkable, ReadsColumns, Budgeted):
    """The model is resolved once, on the first prompt, since only a prompt shows what it takes."""

    is_graph = False

    def __init__(
        self,
        source: Any,
        name: str | None = None,
        settings: Mapping[str, Any] | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        declared = declared_by(source, settings or {})
        self.name = declared.name or name or _name_of(source)
        model, self._notes = unresolved(source, self.name, declared)
        self.model = replace(model, dtype=dtype or model.dtype, is_graph=self.is_graph)
        self.declared = declared = model.declared
        self._resolved: Resolved | None = None
        self.traits = Traits(
            declared.task,
            declared.reference,
            dimension=declared.dimension,
            max_n=declared.max_n,
            trained_n=declared.trained_n,
            binary=bool(declared.binary),
            forecasts=bool(declared.forecasts),
            wants_rescaling=bool(declared.wants_rescaling),
            by_differences=not self.model.tries_autograd,
            portable=False,
        )

    def __repr__(self) -> str:
        return f"<{self.name}: a user's model>"

    def resolved(self, prompt: Prompt | None = None) -> Resolved:
        """`prompt` may be a batch. Without one, a prompt is made up from the traits."""
        if self._resolved is not None:
            return self._resolved
        prompt = prompt or made_up(self.traits, min(USUAL_ROWS, self.traits.max_n or USUAL_ROWS))
        x, y, x_query = _copies(*(part[0] if prompt[1].ndim == 2 else part for part in prompt))
        more = next_places(x) if self.traits.forecasts else x[-CHECKED_QUERIES:]
        found = Resolved(*resolve(self.model, (x, y, torch.cat([x_query, more]))))
        if len(y) >= min(LEAST_ROWS, self.traits.max_n or LEAST_ROWS):  # fewer may hide a fault
            self._resolved = found
        return found

    def prepare(self, x: Tensor, y: Tensor) -> None:
        with suppress(CannotFit):  # the call that needs the answer reports this
            x, y = x[: self.traits.max_n], y[: self.traits.max_n]
            self.resolved(self._plain(x, y, self._usual_queries(x)))

    def measure_limits(self) -> None:
        """Resolve a network now, and find how many rows and columns it takes."""
        found, widths = self.traits, likely_widths(self.model.function, self.traits)
        for d in widths:
            with suppress(CannotFit):
                resolved = self.resolved(
                    made_up(found, min(USUAL_ROWS, found.max_n or USUAL_ROWS), d)
                )
                break
        else:
            return  # a real prompt will show what it takes
        most, batched = len(resolved.probe[1]), resolved.model.signature is not Signature.SINGLE
        if batched and self.declared.wants_rescaling is None:
            found = replace(found, wants_rescaling=True)
        # A model of 5 columns may also take 1, by broadcasting.
        if not (found.dimension or any(self.answers(most, k) for k in {*widths, d + 1} - {d})):
            found = replace(found, dimension=d)
        # On a GPU, too long a context could break every later call.
        if self.model.device.type == "cpu" and not found.max_n:
            found = replace(found, max_n=self._longest(most, d))
        self.traits = found

    def _longest(self, most: int, d: int) -> int | None:
        """The most rows that it takes, going up from `most`; None if it takes MANY_ROWS."""
        too_many = None
        with suppress(OverLimit):  # each further try could take the whole limit again
            while too_many is None or too_many - most > 1:
                if most >= MANY_ROWS:
                    return None
                n = min(4 * most, MANY_ROWS) if too_many is None else (most + too_many) // 2
                most, too_many = (n, too_many) if self.answers(n, d) else (most, n)
        return most

    def answers(self, n: int, d: int | None = None) -> bool:
        """Whether it runs on a made-up prompt of this size."""
        with suppress(CannotFit):
            resolved = self.resolved()
            prompt = made_up(self.traits, n, d or resolved.probe[0].shape[1])
            resolved.model.predict(*(part[None] for part in prompt))
            return True
        return False

    def capability(self, kind: type[Capability]) -> Capability | None:
        absent = (
            (kind is Predictive and not self._gives_distribution())
            or (kind is Budgeted and self.declared.max_calls is None)
            or (kind is ReadsColumns and isinstance(self.model.function, nn.Module))
        )
        return None if absent else super().capability(kind)

    def _gives_distribution(self) -> bool:
        with suppress(CannotFit):
            return not self.model.is_estimator and bool(self.resolved().output.distribution)
        return False

    def with_columns(self, columns: Columns) -> Learner:
        learner = copy.copy(self)
        vars(learner).pop("key", None)
        learner.model = replace(self.model, columns=columns)
        if self._resolved and self._resolved.model.form != "tensor":
            learner._resolved = None
        return learner

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return _Checked.apply(y if y.is_floating_point() else y.double(), self, x, x_query)

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        prompt = self._plain(x, y, x_query)
        return self.resolved(prompt).model.distribution(*prompt)

    def batch_size(self, n: int, q: int) -> int:
        if self._resolved is None or not (model := self._resolved.model).shares_prompts:
            return super().batch_size(n, q)
        prompts = model.batch_size(n, q)
        return min(prompts, 16) if model.shares_queries else max(1, min(prompts // q, 4))

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        if y.requires_grad:  # then each call carries its checked gradient
            return super().predict_batch(x, y, x_query)
        prompts = self._plain(x, y, x_query)
        return self.resolved(prompts).model.predict(*prompts).to(answer_type(y))

    def predict_next(self, x: Tensor, y: Tensor) -> Tensor:
        if y.shape[1] > 1 and not (y.requires_grad or self.traits.forecasts):
            self.require_shape(y.shape[1] - 1, x.shape[2])
            model = self.resolved((x[:, :-1], y[:, :-1], x[:, -1:])).model
            if model.is_sequence:
                return model.predict_next(*_copies(x, y)).to(answer_type(y))
        return super().predict_next(x, y)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        prompt = self._plain(x, y, x_query)
        return _answer(self.resolved(prompt).jacobian(*prompt), y)

    def trace_within_budget(self, x: Tensor, y: Tensor, rng: np.random.Generator) -> Estimate:
        require_room_for_jacobian(len(y), len(y))
        prompt = self._plain(x, y, x)
        return self.resolved(prompt).trace(prompt[0], prompt[1], rng)

    def degrees_of_freedom(self, x: Tensor, y: Tensor) -> Tensor:
        trace = self.trace_within_budget(x, y, np.random.default_rng(0))
        if trace.standard_error:
            warnings.warn(
                f"To stay within max_calls = {self.declared.max_calls}, the df of {self.name} is "
                f"an estimate: {plus_minus(*trace)}. smootherlab.trace_estimate returns both.",
                stacklevel=2,
            )
        return torch.tensor(trace.value, dtype=torch.float64)

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        prompts = self._plain(x, y, x_query)
        fits, products = self.resolved(prompts).pullback(*prompts, *_copies(weights))
        return _answer(fits, y), _answer(products, y)

    def probe_trace(
        self, x: Tensor, y: Tensor, left: Tensor, right: Tensor
    ) -> tuple[Tensor, Tensor]:
        inputs, labels, _ = self._plain(x, y, x)
        resolved = self.resolved((inputs, labels[0], inputs))
        fits, forms = resolved.probe_trace(inputs, labels, *_copies(left, right))
        return _answer(fits, y), _answer(forms, y)

    def df_curve(self, x: Tensor, y: Tensor, lengths: Sequence[int]) -> Tensor:
        """NaN where the model refuses so few or so many rows. Any other fault is raised."""
        most = self.traits.max_n or len(y)
        self.resolved(self._plain(x[:most], y[:most], x[:most]))
        curve = y.new_full((len(lengths),), math.nan)
        for index, k in enumerate(track(lengths)):
            with suppress(CannotFit):
                curve[index] = self.degrees_of_freedom(x[:k], y[:k]) if k <= most else math.nan
        return curve

    def checks(self, x: Tensor, y: Tensor) -> Checks:
        notes = [*self._notes]
        if len(y) > CHECKED_ROWS:
            notes.append(f"These checks use {CHECKED_ROWS} of the {len(y):,} rows.")
            rows = torch.from_numpy(subsample(values_of(x), CHECKED_ROWS))
            x, y = x[rows], y[rows]
        prompt = self._plain(x, y, self._usual_queries(x))
        return examine(self._trial(prompt), len(prompt[2]), notes)

    def jumps(self, x: Tensor, y: Tensor) -> bool:
        return self._trial(self._plain(x, y, x)).differences.jumps

    def _trial(self, prompt: Prompt) -> Trial:
        """With a few of the queries, where each of them is costly."""
        (x, y, queries), model = prompt, self.resolved(prompt).model
        if self.declared.difference_step or not model.shares_queries:
            queries = queries[spread_over(len(queries), CHECKED_QUERIES)]
        return Trial(model, (x, y, queries))

    def _usual_queries(self, x: Tensor) -> Tensor:
        return next_places(x) if self.traits.forecasts else x

    def _plain(self, x: Tensor, y: Tensor, x_query: Tensor) -> Prompt:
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
        return learner.predict_batch(x[None], y.detach()[None], x_query[None])[0].clone()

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
