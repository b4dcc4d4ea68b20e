"""A learner made fit for data in any units and any order."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ..labels import is_binary
from .base import Capability, Learner, checkpoint_of
from .capabilities import Predictive, Reorders, Saveable
from .distributions import InOtherUnits, LabelDistribution
from .tensors import values_of
from .traits import Traits
from .wrapper import Wrapper


def feeding_order(x: Tensor) -> Tensor:
    """A fixed shuffle of the ranks of x; ties keep their order. A sorted context misleads."""
    ranked = np.lexsort(values_of(x).T[::-1])
    # RandomState's stream is frozen, so the order is the same in every NumPy release.
    return torch.from_numpy(ranked[np.random.RandomState(0).permutation(len(x))])


def _standardising(values: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and standard deviation along the rows. Constant values give exactly 0 for the second."""
    shifted = values - values[0].detach()
    size = shifted.detach().abs().amax(0)
    unit = torch.where(size > 0, size, 1.0)  # so that squares neither overflow nor vanish
    variance = torch.where(size > 0, (shifted / unit).var(0, correction=0), 1.0)
    return values[0].detach() + shifted.mean(0), size * variance.sqrt()


@dataclass(frozen=True)
class Mapped:
    """A prompt as the inner learner sees it, and the way back: ŷ = centre + spread·output."""

    x: Tensor
    y: Tensor
    x_query: Tensor
    order: Tensor
    centre: Tensor | float = 0.0
    spread: Tensor | float = 1.0
    standardised: bool = False
    level: float = 0.0  # the mean of the mapped labels


class Rescaled(Wrapper, Predictive, Reorders, Saveable):
    """ŷ = ȳ + s·g((y − ȳ)/s), with x mapped to the range that g was trained on.

    Standardising is part of the estimator, so J is differentiated through it:
    its rows sum to 1, and df does not depend on the units.
    """

    def __init__(self, inner: Learner, reorders: bool = True) -> None:
        super().__init__(inner, inner.label)
        self.reorders = reorders

    def __repr__(self) -> str:
        return f"rescaled({self.inner!r})"

    @cached_property
    def traits(self) -> Traits:
        inner = self.inner.traits
        return dataclasses.replace(
            inner,
            reference=inner.reference and Rescaled(inner.reference),
            wants_rescaling=False,
            rescaled=True,
            snapshots={step: Rescaled(earlier) for step, earlier in inner.snapshots.items()},
        )

    def capability(self, kind: type[Capability]) -> Capability | None:
        """It is saved whenever the inner learner is, even as a mere name with settings."""
        return cast(Capability, self) if kind in (Saveable, Reorders) else super().capability(kind)

    @cached_property
    def key(self) -> str:
        return f"rescaled {self.inner.key}" + ("" if self.reorders else " in the given order")

    def in_given_order(self) -> Learner:
        return Rescaled(self.inner, reorders=False)

    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors, header = checkpoint_of(self.inner)
        return tensors, header | {"rescaled": True}

    def inner_context(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        seen = self.mapped(x, y, x)
        return seen.x, seen.y

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        prompts = [self.mapped(*prompt) for prompt in zip(x, y, x_query, strict=True)]
        outputs = self.inner.derivatives.predict_batch(*_stacked(prompts))
        return torch.stack([p.centre + p.spread * g for p, g in zip(prompts, outputs, strict=True)])

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        p, inner = self.mapped(x, y, x_query), self._inner_as(Predictive)
        return InOtherUnits(
            inner.distribution(p.x, p.y, p.x_query), float(p.centre), float(p.spread)
        )

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        prompts = [self.mapped(*prompt) for prompt in zip(x, y, x_query, strict=True)]
        outputs, products = self.inner.derivatives.pullback(*_stacked(prompts), weights)
        pairs = [
            (p.centre + p.spread * g, self._chained(p, product[None], w.sum(), w @ g)[0])
            for p, g, product, w in zip(prompts, outputs, products, weights, strict=True)
        ]
        return torch.stack([pair[0] for pair in pairs]), torch.stack([pair[1] for pair in pairs])

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        p = self.mapped(x, y, x_query)
        output = self.inner(p.x, p.y, p.x_query).detach()
        return self._chained(
            p, self.inner.derivatives.jacobian(p.x, p.y, p.x_query), 1.0, output[:, None]
        )

    def _chained(self, p: Mapped, rows: Tensor, total: Tensor | float, output: Tensor) -> Tensor:
        """Rows G of the inner Jacobian, through the standardising and back in the file's order.

        With z the standardised labels: J = G + (1 − G1)1ᵀ/n + (g − Gz)zᵀ/|z|².
        """
        if p.standardised and p.spread == 0:
            return torch.ones_like(rows) * total / len(p.y)
        if p.standardised:
            through_mean = (total - rows.sum(1, keepdim=True)) / len(p.y)
            z = p.y - p.level
            through_spread = (output - total * p.level - rows @ z[:, None]) * z / (z @ z)
            rows = rows + through_mean + through_spread
        return rows[:, p.order.argsort()]

    def mapped(self, x: Tensor, y: Tensor, x_query: Tensor) -> Mapped:
        x, y, x_query = (v if v.is_floating_point() else v.double() for v in (x, y, x_query))
        order = feeding_order(x) if self.reorders else torch.arange(len(x))
        task = self.inner.traits.task
        if x.shape[1] > 1 if task is None else task.gaussian_x:
            middle, reach = _standardising(x)
        else:
            low, high = x.amin(0) / 2, x.amax(0) / 2
            middle, reach = high + low, high - low
        x, x_query = (
            torch.where(reach > 0, (v - middle) / reach, 0.0) for v in (x[order], x_query)
        )
        if task is not None and task.d == x.shape[1]:
            middle, reach = (x.new_tensor(part) for part in task.x_units)
            x, x_query = middle + reach * x, middle + reach * x_query
        if self.traits.binary or (task is not None and task.has_binary_part and is_binary(y)):
            return Mapped(x, y[order], x_query, order)
        level, scale = (0.0, 1.0) if task is None else (task.label_centre, task.label_scale)
        mean, deviation = _standardising(y)
        spread = deviation / scale
        labels = level + (y[order] - mean) / torch.where(spread > 0, spread, 1.0)
        return Mapped(x, labels, x_query, order, mean - spread * level, spread, True, level)


def _stacked(prompts: list[Mapped]) -> tuple[Tensor, Tensor, Tensor]:
    x, y, x_query = (
        torch.stack([getattr(p, part) for p in prompts]) for part in ("x", "y", "x_query")
    )
    return x, y, x_query


def for_real_data(learner: Learner) -> Learner:
    """Trained networks are rescaled; classical smoothers see the raw values."""
    return Rescaled(learner) if learner.traits.wants_rescaling else learner
