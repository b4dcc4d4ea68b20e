"""What the classical smoothers share: a subclass gives its J on one prompt, in NumPy."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor

from ...inputs import Array, as_numbers
from ...progress import track
from ...settings import require
from ..base import Batched
from ..capabilities import Tunes
from ..tensors import answer_type, values_of
from ..traits import Cost, Traits, smoother_seconds
from .choice import through_choice
from .maps import Applied, Smoother
from .search import Path, best_setting, gcv

Gcv = Literal["gcv"]

SEARCH_FITS = 25  # spent on each setting that is left to choose


class Classical(Batched, Tunes):
    """A setting given as "gcv" is chosen anew on every prompt, and J holds that choice fixed."""

    tunable: ClassVar[tuple[str, ...]] = ()  # its smoothing settings; the first is the usual one
    when_fixed: ClassVar[Traits] = Traits(linear=True)  # its traits if no setting is "gcv"

    @abstractmethod
    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        """J on one prompt, once no setting is left to choose."""

    def path(self, setting: str, x: Array, y: Array) -> Path:
        """The values of one tunable setting that are worth trying on this context."""
        raise NotImplementedError

    def having(self, **settings: Any) -> Self:
        return dataclasses.replace(self, **settings)  # type: ignore[type-var]

    @property
    def undecided(self) -> tuple[str, ...]:
        return tuple(name for name in self.tunable if getattr(self, name) == "gcv")

    @cached_property
    def traits(self) -> Traits:
        return dataclasses.replace(
            self.when_fixed,
            linear=self.when_fixed.linear and not self.undecided,
            tunes=bool(self.undecided),
        )

    def cost(self, n: int, d: int) -> Cost:
        if self.undecided:
            return Cost(smoother_seconds(n) * SEARCH_FITS ** len(self.undecided))
        return super().cost(n, d)

    @property
    def label(self) -> str:
        """It shows the amount of smoothing even at the default, to tell two of a family apart."""
        label = super().label
        if not self.tunable or f"{self.tunable[0]}=" in label:
            return label
        rest = label.removeprefix(self.name).replace(":", ",", 1)
        return f"{self.name}:{self.tunable[0]}={getattr(self, self.tunable[0])}{rest}"

    def choice(self, x: Array, y: Array) -> tuple["Classical", Array, Array]:
        chosen = best_setting(self, self.undecided, x, y, gcv(y))[0]
        smooth = [name for name in self.undecided if isinstance(getattr(chosen, name), float)]
        if not (smooth and self.when_fixed.linear):  # the lasso's penalty jumps from knot to knot
            return chosen, np.zeros((len(y), 0)), np.zeros((len(y), 0))
        return chosen, *through_choice(chosen, smooth, x, y)

    def batch_size(self, n: int, q: int) -> int:
        return 256

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        labels, parts = y.double(), []
        for rows, smoother in self._smoothers(x, y, x_query):
            moved = labels[rows] if self.traits.linear else labels[rows] - labels[rows].detach()
            part = Applied.apply(moved, partial(_times, smoother), smoother.transposed_times)
            if not self.traits.linear:  # `part` is 0 in value, and carries the gradient
                part = part + torch.from_numpy(smoother.prediction(values_of(labels[rows][0])))
            parts.append(part)
        return torch.cat(parts).to(answer_type(y))

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        [(_, smoother)] = self._smoothers(*self.as_batch(x, y, x_query))
        return torch.from_numpy(smoother.matrix())

    def degrees_of_freedom(self, x: Tensor, y: Tensor) -> Tensor:
        """Without the whole of J, so a table may be long."""
        [(_, smoother)] = self._smoothers(*self.as_batch(x, y, x))
        return torch.tensor(smoother.fit_and_df(values_of(y))[1], dtype=torch.float64)

    def _smoothers(self, x: Tensor, y: Tensor, x_query: Tensor) -> Iterator[tuple[slice, Smoother]]:
        """A smoother for each prompt of a batch, or one for all where they share it."""
        self.require_shape(*x.shape[1:])
        shared = self.traits.linear and _all_alike(x) and _all_alike(x_query)
        for index in track(range(1 if shared else len(y))):
            inputs = _finite(values_of(x[index]), "x")
            queries = _finite(values_of(x_query[index]), "x_query")
            labels = (
                np.zeros(len(inputs)) if self.traits.linear else _finite(values_of(y[index]), "y")
            )
            fixed = best_setting(self, self.undecided, inputs, labels, gcv(labels))[0]
            rows = slice(None) if shared else slice(index, index + 1)
            yield rows, fixed.smoother(inputs, labels, queries)


@dataclasses.dataclass(frozen=True)
class Penalised(Classical):
    """A linear model with a penalty on its slopes. An intercept is not penalised.

    `standardise` centres and scales each column first, so the fit does not depend on its units.
    """

    penalty: float | Gcv = 0.1
    intercept: bool = False
    standardise: bool = False
    tunable = ("penalty",)

    def __post_init__(self) -> None:
        require_at_least(self, "penalty", 0)

    @cached_property
    def traits(self) -> Traits:
        raw = not self.standardise and self.penalty != 0
        return dataclasses.replace(super().traits, penalises_raw_x=raw)


def _all_alike(batch: Tensor) -> bool:
    return len(batch) == 1 or batch.stride(0) == 0 or bool((batch == batch[0]).all())


def _finite(values: Array, name: str) -> Array:
    return values if np.isfinite(values).all() else as_numbers(values, name)  # which raises


def _times(smoother: Smoother, labels: Array) -> Array:
    """Linear smoothers read y only here, so that torch.func.vmap can batch it."""
    return smoother.times(_finite(labels, "y"))


def require_at_least(learner: Classical, setting: str, least: float, strict: bool = False) -> None:
    value = getattr(learner, setting)
    require(
        isinstance(value, str) or (value > least if strict else value >= least),
        f"The {setting} of {learner.name} must be {'above' if strict else 'at least'} {least}, "
        f"not {value}.",
    )
