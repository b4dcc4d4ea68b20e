"""Predictive distributions: what a learner expects of a new label at each of q queries."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor


class LabelDistribution(ABC):
    @abstractmethod
    def quantile(self, level: float) -> Tensor:
        """(q,), for a level strictly between 0 and 1."""

    def prediction(self) -> Tensor | None:
        """The learner's own fit (q,), if it is at hand. That saves a second pass."""
        return None

    def log_density(self, labels: Tensor) -> Tensor | None:
        """At one label for each query, (q,). None if it has no density."""
        return None


@dataclass(frozen=True)
class Gaussian(LabelDistribution):
    mean: Tensor
    deviation: Tensor

    def quantile(self, level: float) -> Tensor:
        return self.mean + self.deviation * torch.special.ndtri(self.mean.new_tensor(level))

    def prediction(self) -> Tensor:
        return self.mean

    def log_density(self, labels: Tensor) -> Tensor:
        scores = (labels - self.mean) / self.deviation
        return -(scores**2 + math.log(2 * math.pi)) / 2 - self.deviation.log()


@dataclass(frozen=True)
class GaussianMixture(LabelDistribution):
    """Component k has mean `mean + offsets[:, k]`. The offsets average to 0."""

    mean: Tensor  # (q,)
    log_weights: Tensor  # (q, k), or (k,) for all queries
    offsets: Tensor  # (q, k)
    deviations: Tensor

    def quantile(self, level: float) -> Tensor:
        """By bisection, between the least and the greatest of the components' quantiles."""
        each = self.offsets + self.deviations * torch.special.ndtri(self.mean.new_tensor(level))
        low, high = each.amin(1), each.amax(1)
        for _ in range(50):
            middle = (low + high) / 2
            shares = torch.special.ndtr((middle[:, None] - self.offsets) / self.deviations)
            below = (self.log_weights.exp() * shares).sum(1) < level
            low, high = torch.where(below, middle, low), torch.where(below, high, middle)
        return self.mean + (low + high) / 2

    def prediction(self) -> Tensor:
        return self.mean

    def log_density(self, labels: Tensor) -> Tensor | None:
        if (self.deviations == 0).any():  # the context's labels were all equal
            return None
        each = Gaussian(self.offsets, self.deviations).log_density((labels - self.mean)[:, None])
        return (self.log_weights + each).logsumexp(1)


@dataclass(frozen=True)
class InOtherUnits(LabelDistribution):
    """The distribution of centre + spread·z, where z follows `inner`."""

    inner: LabelDistribution
    centre: float
    spread: float

    def quantile(self, level: float) -> Tensor:
        return self.centre + self.spread * self.inner.quantile(level)

    def prediction(self) -> Tensor | None:
        inner = self.inner.prediction()
        return None if inner is None else self.centre + self.spread * inner

    def log_density(self, labels: Tensor) -> Tensor | None:
        if self.spread == 0:
            return None
        density = self.inner.log_density((labels - self.centre) / self.spread)
        return None if density is None else density - math.log(self.spread)
