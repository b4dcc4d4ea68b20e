"""A learner averaged over orders of the rows, since a Bayes rule cannot depend on their order."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..progress import track
from ..settings import require
from .base import Learner
from .capabilities import Predictive
from .distributions import LabelDistribution
from .tensors import values_of
from .traits import Cost, Traits
from .wrapper import Wrapper


class OrderAveraged(Wrapper, Predictive):
    """The mean of the inner learner's fits on fixed shuffles of the rows.

    The rows are sorted before they are shuffled, so the order in which they came has no effect.
    """

    def __init__(self, inner: Learner, orders: int, seed: int) -> None:
        require(
            not inner.traits.forecasts,
            f"{inner.label} forecasts a series, so the order of its rows is part of the data. "
            "Use it as it is.",
        )
        super().__init__(inner, f"{inner.label}, order-averaged")
        self.orders, self.seed = 1 if inner.traits.ignores_order else orders, seed

    def __repr__(self) -> str:
        return f"order_averaged({self.inner!r}, orders={self.orders})"

    @cached_property
    def key(self) -> str:
        return f"{self.orders} orders from seed {self.seed} of {self.inner.key}"

    @cached_property
    def traits(self) -> Traits:
        inner = self.inner.traits
        return dataclasses.replace(
            inner,
            ignores_order=True,
            snapshots={
                step: OrderAveraged(earlier, self.orders, self.seed)
                for step, earlier in inner.snapshots.items()
            },
        )

    def cost(self, n: int, d: int) -> Cost:
        fit, jacobian, memory = self.inner.cost(n, d)
        return Cost(self.orders * fit, self.orders * jacobian, memory)

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        each = torch.arange(len(y))[:, None]
        fits = [
            self.inner.derivatives.predict_batch(x[each, rows], y[each, rows], x_query)
            for rows in track(self._shuffles(x, y))
        ]
        return torch.stack(fits).mean(0)

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        each, fits, products = torch.arange(len(y))[:, None], [], []
        for rows in track(self._shuffles(x, y)):
            fit, product = self.inner.derivatives.pullback(
                x[each, rows], y[each, rows], x_query, weights
            )
            fits.append(fit)
            products.append(product[each, rows.argsort()])
        return torch.stack(fits).mean(0), torch.stack(products).mean(0)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        total = y.new_zeros(())
        for (rows,) in track(self._shuffles(x[None], y[None])):
            shuffled = self.inner.derivatives.jacobian(x[rows], y[rows], x_query)
            total = total + shuffled[:, rows.argsort()]
        return total / self.orders

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        inner, shuffles = self._inner_as(Predictive), self._shuffles(x[None], y[None])
        parts = [inner.distribution(x[rows], y[rows], x_query) for (rows,) in track(shuffles)]
        return parts[0] if len(parts) == 1 else _MeanQuantiles(parts)

    def _shuffles(self, x: Tensor, y: Tensor) -> list[Tensor]:
        """Row indices (b, n) for each order. Every second one reverses the one before it."""
        keys = np.concatenate([values_of(y)[None], values_of(x).transpose(2, 0, 1)[::-1]])
        ranked = np.lexsort(keys)
        rng = np.random.RandomState(self.seed)  # its stream is the same in every NumPy release
        orders: list[np.ndarray] = []
        for index in range(self.orders):
            orders.append(orders[-1][::-1] if index % 2 else rng.permutation(y.shape[1]))
        return [torch.from_numpy(ranked[:, order]) for order in orders]


@dataclass(frozen=True)
class _MeanQuantiles(LabelDistribution):
    parts: list[LabelDistribution]

    def quantile(self, level: float) -> Tensor:
        return torch.stack([part.quantile(level) for part in self.parts]).mean(0)
