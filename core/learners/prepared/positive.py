"""The distribution of a new label, where labels are skewed and never negative."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..distributions import GaussianMixture, LabelDistribution

LEAST_ROWS = 20
SCORED_ROWS = 100  # on which the two scales are compared


@dataclass(frozen=True)
class AtLeastZero(LabelDistribution):
    """`inner`, with its mass below 0 moved to 0, except where the fit itself goes lower."""

    inner: GaussianMixture

    def quantile(self, level: float) -> Tensor:
        return torch.maximum(self.inner.quantile(level), self.inner.mean.clamp(max=0))

    def prediction(self) -> Tensor:
        return self.inner.mean

    def log_density(self, labels: Tensor) -> Tensor | None:
        return self.inner.log_density(labels)


@dataclass(frozen=True)
class OnLogScale(LabelDistribution):
    fit: Tensor
    of_logs: GaussianMixture

    def quantile(self, level: float) -> Tensor:
        return self.of_logs.quantile(level).clamp(max=700).exp()

    def prediction(self) -> Tensor:
        return self.fit

    def log_density(self, labels: Tensor) -> Tensor | None:
        logs = labels.clamp(min=1e-300).log()
        density = self.of_logs.log_density(logs)
        return None if density is None else density - logs


def is_amount(y: Tensor) -> bool:
    """Whether the labels crowd against 0 from above, as prices, counts and durations do."""
    if len(y) < LEAST_ROWS or y.min() < 0:
        return False
    low, middle, high = y.quantile(y.new_tensor([0.05, 0.5, 0.95]))
    return bool(high - middle > 1.3 * (middle - low) and low < (high - low) / 2)


def of_amounts(
    mixture: Callable[[Tensor, Tensor], GaussianMixture], x: Tensor, y: Tensor, x_query: Tensor
) -> LabelDistribution:
    """On the log scale, if that explains most rows better. `mixture` takes labels and queries."""
    if y.min() == 0:
        return AtLeastZero(mixture(y, x_query))
    rows = y.argsort()[torch.linspace(0, len(y) - 1, min(len(y), SCORED_ROWS)).long()]
    asked, own, later = torch.cat([x[rows], x_query]), slice(len(rows)), slice(len(rows), None)
    plain, of_logs = mixture(y, asked), mixture(y.log(), asked)

    def at(part: slice) -> tuple[LabelDistribution, LabelDistribution]:
        first, second = (
            GaussianMixture(*(field[part] for field in vars(each).values()))
            for each in (plain, of_logs)
        )
        return AtLeastZero(first), OnLogScale(first.mean, second)

    first, second = (each.log_density(y[rows]) for each in at(own))
    assert first is not None and second is not None
    # Clipped, so that a wild label does not decide.
    return at(later)[bool((second - first).clamp(-3, 3).mean() > 0)]
