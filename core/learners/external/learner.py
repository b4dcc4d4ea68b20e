"""A user's model as a learner. Nothing that it claims is used before it is checked."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...catalog import named
from ...errors import InputError
from ...inputs import Array
from ...progress import track
from ...settings import parse_spec
from ...tasks import Task, task_from
from ..base import Learner
from ..classical.maps import Applied
from ..derivatives import Derivatives
from ..tensors import differentiating, values_of
from ..traits import Traits
from .adapters import CannotFit, Function, adapted
from .differences import ROUGH
from .evidence import Trial


class OutsideLearner(Learner, Derivatives):
    """J comes from the model's own `jacobian`, else autograd, else finite differences.

    The first two are held against a finite difference on every prompt, because a cut
    gradient may show on some prompts only.
    """

    def __init__(self, model: Any, name: str | None = None) -> None:
        declared = partial(_declared, model)
        self.name = declared("name", str) or name or _name_of(model)
        self.adapter = adapted(model, self.name)
        self._own_jacobian = declared("jacobian", Callable)
        task, reference = None, declared("reference", str | Learner)
        with suppress(InputError):  # the attribute may mean something else to its owner
            task = task_from(declared("task", str | Task))
        if isinstance(reference, str):
            name, settings = parse_spec(reference)
            reference = named(name, **settings)
        self.traits = Traits(
            task,
            reference,
            binary=self.adapter.classifier or bool(declared("binary", bool)),
            wants_rescaling=bool(declared("wants_rescaling", bool)),
            **{
                size: declared(size, numbers.Integral)
                for size in ("dimension", "trained_n", "max_n")
            },
        )
        self._together: bool | None = None  # whether queries may share a call, once known

    def __repr__(self) -> str:
        return f"<{self.name}: an outside model>"

    def trial(self, x: Tensor, y: Tensor, x_query: Tensor, recheck: bool = True) -> Trial:
        """The model on one prompt. One sign of dependent queries counts for ever after."""
        self.require_shape(*x.shape)
        settled = self._together is False or not recheck
        trial = Trial(self.adapter, x, y, x_query, self._together if settled else None)
        if not trial.together or (self._together is None and trial.is_telling):
            self._together = trial.together
        return trial

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return _Checked.apply(y if y.is_floating_point() else y.double(), self, x, x_query)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return torch.from_numpy(self._jacobian(self.trial(x, y, x_query))).to(_precision(y))

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        fitted, products, last = [], [], None
        for i in track(range(len(y))):
            trial = self.trial(x[i], y[i], x_query[i], recheck=False)
            trial.require_repeatable()
            row = weights[i].detach().double().numpy()
            product = trial.autograd_product(row) if last is None else None
            if product is None or not trial.confirms_product(product, row):
                # A linear model has one J for all labels, which saves 2n fits a prompt.
                if last is None or not trial.repeats_jacobian(last):
                    last = self._jacobian(trial)
                product = row @ last
            fitted.append(trial.fitted)
            products.append(product)
        dtype = _precision(y)
        return torch.from_numpy(np.stack(fitted)).to(dtype), torch.tensor(
            np.stack(products), dtype=dtype
        )

    def probe_trace(self, x: Tensor, y: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        """Where the fit is smooth, a difference along z takes two fits, and a whole J 2n."""
        trial = self.trial(x, y[0], x)
        trial.require_repeatable()
        step = trial.differences.step
        if step.size is None or step.error >= ROUGH or trial.jumps:
            return super().probe_trace(x, y, signs)
        moves = step.size * np.array([0, 1, -1])[:, None]
        fits = torch.tensor(
            np.array(
                [
                    [trial.fit(labels) for labels in y[i].numpy() + moves * signs[i].numpy()]
                    for i in track(range(len(y)))
                ]
            )
        )
        return fits[:, 0], ((fits[:, 1] - fits[:, 2]) * signs).sum(1) / (2 * step.size)

    def df_curve(self, x: Tensor, y: Tensor, lengths: Sequence[int]) -> Tensor:
        """NaN where the model refuses the rows. A model that is at fault raises instead."""
        self.require_shape(1, x.shape[1])
        curve, fault = y.new_full((len(lengths),), math.nan), None
        for index, k in enumerate(track(lengths)):
            try:
                if k <= (self.traits.max_n or k):
                    curve[index] = self.jacobian(x[:k], y[:k], x[:k]).trace()
            except CannotFit:
                continue
            except InputError as error:  # a stray squeeze() fails on one row alone
                fault = error if k > 1 else fault
            if fault is not None:
                raise fault
        return curve

    def claims(self, trial: Trial) -> Iterator[tuple[str, Array | None]]:
        """Each fast route to J that the model offers, and its answer; None if it fails."""
        if not isinstance(self.adapter, Function):
            return
        if self._own_jacobian is not None:
            yield "jacobian", trial.declared_jacobian(self.adapter, self._own_jacobian)
        yield "autograd", trial.autograd_jacobian()

    def _jacobian(self, trial: Trial) -> Array:
        trial.require_repeatable()
        for route, claim in self.claims(trial):
            if claim is not None and trial.confirms(claim):
                return claim
            if route == "jacobian":
                _warn(
                    f"{self.name}.jacobian fails or disagrees with a finite difference, "
                    "so it is not used."
                )
        jacobian = trial.differences.jacobian()
        trial.require_repeatable()  # a model may drift as it is called
        _warn(trial.fallback_warning())
        return jacobian


class _Checked(torch.autograd.Function):
    """Predictions whose gradient in y takes the checked route too."""

    @staticmethod
    def forward(y: Tensor, learner: OutsideLearner, x: Tensor, x_query: Tensor) -> Tensor:
        return torch.from_numpy(learner.trial(x, y, x_query, recheck=False).fitted).to(y.dtype)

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


def _precision(y: Tensor) -> torch.dtype:
    return y.dtype if y.is_floating_point() else torch.float64


def _declared(model: Any, attribute: str, kind: Any) -> Any:
    with suppress(Exception):  # a property of an unfitted model may raise anything
        if isinstance(value := getattr(model, attribute), kind):
            return value
    return None


def _name_of(model: Any) -> str:
    name = getattr(getattr(model, "func", model), "__name__", type(model).__name__)
    return "your function" if name == "<lambda>" else str(name)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
