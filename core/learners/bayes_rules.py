"""The tasks' Bayes rules: posterior means under a Gaussian prior, or over a pool of functions."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from ..inputs import LARGEST_SQUARABLE, Array
from ..settings import require
from ..tasks import Task
from ..tasks.legendre import Legendre, LegendreUnknownNoise, legendre_features
from ..tasks.linear import Linear
from ..tasks.mixture import Mixture
from ..tasks.pooled import Pooled
from .base import Batched
from .capabilities import Predictive
from .distributions import Gaussian, GaussianMixture, LabelDistribution
from .tensors import answer_type, chunks, values_of
from .traits import Traits


@dataclass(frozen=True)
class _InSingularBasis:
    """In the singular basis Φ = U·diag(s)·Vᵀ, for k noise levels and r singular values."""

    left: Tensor  # U, (…, n, r)
    queries: Tensor  # Φ_q·V, (…, q, r)
    gains: Tensor  # s/(s² + σ²), (…, k, r)
    coefficients: Tensor  # (…, k, r)
    probabilities: Tensor  # (…, k)
    singular: Tensor  # (…, r)


class GaussianBayes(Batched, Predictive):
    """y = φ(x)·w + σε with w ~ N(0, I), and σ one of several levels.

    ŷ = Σ_k P(σ_k | y)·Φ_q(ΦᵀΦ + σ_k²I)⁻¹Φᵀy: a mixture of ridge fits. With one level
    it is a linear smoother, and at σ = 0 the least-squares fit of least norm.
    """

    def __post_init__(self) -> None:
        self.prior()  # checks the settings

    @cached_property
    def traits(self) -> Traits:
        task, levels = self.prior(), self.noise_prior()[0]
        return Traits(
            task, self, task.d, linear=len(levels) == 1, ignores_order=True, wants_rescaling=True
        )

    @abstractmethod
    def prior(self) -> Task:
        """The task that it is the Bayes rule of."""

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """φ for x (…, n, d), as (…, n, p)."""

    @abstractmethod
    def noise_prior(self) -> tuple[Tensor, Tensor]:
        """The noise levels (k,) and their prior probabilities (k,), in float64."""

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        p = self._posterior(x, y.double(), x_query)
        mean = (p.probabilities[..., None] * p.coefficients).sum(-2)
        return (p.queries @ mean[..., None])[..., 0].to(answer_type(y))

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        """At each σ, a new label has the variance σ² + φᵀ(ΦᵀΦ/σ² + I)⁻¹φ."""
        p, levels = self._posterior(x, y.double(), x_query), self.noise_prior()[0]
        seen = p.queries.square()  # the rest of φ keeps its prior variance
        unseen = (self.features(x_query.double()).square().sum(-1) - seen.sum(-1)).clamp(min=0)
        variances = levels[:, None] ** 2 + unseen + (1 - p.gains * p.singular).abs() @ seen.T
        means, deviations = p.coefficients @ p.queries.T, variances.sqrt()  # (k, q)
        if len(levels) == 1:
            return Gaussian(means[0], deviations[0])
        likely = p.probabilities > 1e-12
        weights, means, deviations = p.probabilities[likely], means[likely].T, deviations[likely].T
        mean = means @ weights
        return GaussianMixture(mean, weights.log(), means - mean[:, None], deviations)

    def batch_size(self, n: int, q: int) -> int:
        return 256

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """The mean ridge smoother, plus the covariance of the fits with the evidence's slope."""
        y = y.double()
        p = self._posterior(x, y, x_query)
        inner = (p.probabilities @ p.gains)[:, None] * p.left.T  # (r, n)
        levels = self.noise_prior()[0]
        if len(levels) > 1:
            slopes = ((p.coefficients * p.singular) @ p.left.T - y) / levels[:, None] ** 2  # (k, n)
            centred = p.coefficients - p.probabilities @ p.coefficients
            inner = inner + (centred.T * p.probabilities) @ slopes
        return p.queries @ inner

    def _posterior(self, x: Tensor, y: Tensor, x_query: Tensor) -> _InSingularBasis:
        self.require_shape(*x.shape[-2:])
        levels, prior = self.noise_prior()
        features = self.features(x.double())
        require(
            (features.abs() < LARGEST_SQUARABLE).all(),
            f"x is too large for {self.label}, or not finite. Use smootherlab.rescaled(learner).",
        )
        left, singular, right = torch.linalg.svd(features, full_matrices=False)
        singular = singular * (singular > 1e-13 * singular[..., :1])
        variances = singular[..., None, :] ** 2 + levels[:, None] ** 2  # (…, k, r)
        gains = torch.where(variances > 0, singular[..., None, :] / variances, 0.0)
        along = y[..., None, :] @ left  # (…, 1, r)
        probabilities = torch.ones_like(gains[..., 0])
        if len(levels) > 1:
            outside = (y - (along @ left.mT)[..., 0, :]).square().sum(-1, keepdim=True)
            deviance = (along**2 / variances + variances.log()).sum(-1) + outside / levels**2
            deviance = deviance + 2 * (left.shape[-2] - left.shape[-1]) * levels.log()
            probabilities = (prior.log() - deviance / 2).softmax(-1)
        queries = self.features(x_query.double()) @ right.mT
        return _InSingularBasis(left, queries, gains, gains * along, probabilities, singular)


def equally_likely(*levels: float) -> tuple[Tensor, Tensor]:
    values = torch.tensor(levels, dtype=torch.float64)
    return values, torch.full_like(values, 1 / len(levels))


class _PolynomialBayes(GaussianBayes):
    terms: int

    def features(self, x: Tensor) -> Tensor:
        return torch.from_numpy(legendre_features(values_of(x[..., 0]), self.terms))


@dataclass(frozen=True)
class LegendreBayes(_PolynomialBayes):
    """S = Φ_q(ΦᵀΦ + σ²I)⁻¹Φᵀ, whose trace rises to the number of terms."""

    noise: float = 0.1
    terms: int = 5
    name = "bayes"

    def prior(self) -> Task:
        return Legendre(self.terms, self.noise)

    def noise_prior(self) -> tuple[Tensor, Tensor]:
        return equally_likely(self.noise)


@dataclass(frozen=True)
class LegendreBayesMixture(_PolynomialBayes):
    """The Bayes rule when log σ is uniform, by Gauss–Legendre quadrature over it."""

    noise_low: float = 0.03
    noise_high: float = 1.0
    terms: int = 5
    name = "bayes-mixture"

    def prior(self) -> Task:
        return LegendreUnknownNoise(self.terms, self.noise_low, self.noise_high)

    def noise_prior(self) -> tuple[Tensor, Tensor]:
        nodes, weights = _quadrature()
        levels = self.noise_low * (self.noise_high / self.noise_low) ** ((nodes + 1) / 2)
        return torch.tensor(levels), torch.tensor(weights / 2)


@cache
def _quadrature() -> tuple[Array, Array]:
    """The posterior of log σ is about (2n)^−½ wide; these nodes resolve it to n ≈ 2,000."""
    return np.polynomial.legendre.leggauss(384)


@dataclass(frozen=True)
class LinearBayes(GaussianBayes):
    """Ridge with d·σ²/scale² added to XᵀX, or the posterior mixture over several σ."""

    d: int = 5
    noise: float | tuple[float, ...] = 0.1
    scale: float = 1.0
    name = "bayes-linear"

    def __post_init__(self) -> None:
        require(self.levels, "Give at least one noise level.")
        super().__post_init__()

    @property
    def levels(self) -> tuple[float, ...]:
        return self.noise if isinstance(self.noise, tuple) else (self.noise,)

    def prior(self) -> Task:
        parts = tuple(Linear(self.d, level, self.scale) for level in self.levels)
        return parts[0] if len(parts) == 1 else Mixture(parts)

    def features(self, x: Tensor) -> Tensor:
        return x * self.scale / self.d**0.5

    def noise_prior(self) -> tuple[Tensor, Tensor]:
        """Beside others, a level of 0 is taken as a limit, since it has no density."""
        least = 1e-5 * self.scale if len(self.levels) > 1 else 0.0
        return equally_likely(*(level or least for level in self.levels))


@dataclass(frozen=True)
class PoolBayes(Batched, Predictive):
    """ŵ = Σₘ softmax(−‖y − Φwₘ‖²/2σ²)·wₘ over a pool of M functions (Raventós et al. 2023).

    The pool is that of `linear`, or with `terms` that of `legendre`. J = Φ_q·Cov(w | y)·Φᵀ/σ²,
    so df is 0 once the labels have singled out one function.
    """

    d: int | None = None  # 5, unless there are terms
    terms: int | None = None
    noise: float = 0.1
    scale: float = 1.0
    functions: int = 16
    name = "bayes-pool"

    def __post_init__(self) -> None:
        require(
            self.terms is None or (self.d in (None, 1) and self.scale == 1),
            "terms is a setting of the legendre pool, and d and scale of the linear one. Keep one.",
        )
        object.__setattr__(
            self, "d", 1 if self.terms is not None else 5 if self.d is None else self.d
        )
        self.prior()  # checks the settings

    def prior(self) -> Pooled:
        if self.terms is not None:
            return Pooled(Legendre(self.terms, self.noise), self.functions)
        return Pooled(Linear(self.d or 0, self.noise, self.scale), self.functions)

    @property
    def label(self) -> str:
        return self.prior().reference()

    @cached_property
    def traits(self) -> Traits:
        return Traits(self.prior(), self, self.d, ignores_order=True, wants_rescaling=True)

    def batch_size(self, n: int, q: int) -> int:
        return max(1, 2**21 // self._pool.numel())

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        parts = chunks(len(y), self.batch_size(*y.shape))
        mean = torch.cat([self._posterior(x[part], y[part]) @ self._pool for part in parts])
        return (self._features(x_query) @ mean[..., None])[..., 0].to(answer_type(y))

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        weights = self._posterior(x, y)
        likely = weights > 1e-12
        weights, values = weights[likely], self._features(x_query) @ self._pool[likely].T
        mean, deviations = values @ weights, torch.full_like(values, self._variance**0.5)
        return GaussianMixture(mean, weights.log(), values - mean[:, None], deviations)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        weights = self._posterior(x, y)
        centred = self._pool - weights @ self._pool
        covariance = (centred.T * weights) @ centred
        return self._features(x_query) @ covariance @ self._features(x).T / self._variance

    @cached_property
    def _pool(self) -> Tensor:
        with torch.inference_mode(False):
            return torch.from_numpy(self.prior().pool)

    @property
    def _variance(self) -> float:
        """Without noise, the rule is the limit in which the nearest function takes all."""
        return max(self.noise, 1e-6 * self.scale) ** 2

    def _features(self, x: Tensor) -> Tensor:
        return torch.tensor(self.prior().base.features(values_of(x.double())))

    def _posterior(self, x: Tensor, y: Tensor) -> Tensor:
        """Over the pool, (…, M). ‖y − Φw‖² = ‖y‖² − 2w·Φᵀy + wᵀΦᵀΦw costs no more on more rows."""
        self.require_shape(*x.shape[-2:])
        features = self._features(x)
        along = (y.double()[..., None, :] @ features @ self._pool.T)[..., 0, :]
        squares = (self._pool @ (features.mT @ features) * self._pool).sum(-1)
        return ((along - squares / 2) / self._variance).softmax(-1)
