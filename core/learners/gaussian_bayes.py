"""The posterior mean of a linear model with a Gaussian prior, at known or unknown noise."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from ..inputs import LARGEST_SQUARABLE
from ..settings import require
from .base import Learner


@dataclass(frozen=True)
class _Posterior:
    """In the singular basis Φ = U·diag(s)·Vᵀ, for k noise levels and r singular values."""

    left: Tensor  # U, (…, n, r)
    queries: Tensor  # Φ_q·V, (…, q, r)
    gains: Tensor  # s/(s² + σ²), (…, k, r)
    coefficients: Tensor  # (…, k, r)
    probabilities: Tensor  # (…, k)
    singular: Tensor  # (…, r)


class GaussianBayes(Learner):
    """y = φ(x)·w + σε with w ~ N(0, I), and σ one of several levels.

    ŷ = Σ_k P(σ_k | y)·Φ_q(ΦᵀΦ + σ_k²I)⁻¹Φᵀy: a mixture of ridge fits. With one level
    it is a linear smoother, and at σ = 0 the least-squares fit of least norm.
    """

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """φ for x (…, n, d), as (…, n, p)."""

    @abstractmethod
    def noise_prior(self) -> tuple[Tensor, Tensor]:
        """The noise levels (k,) and their prior probabilities (k,), in float64."""

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self.predict_batch(*self.as_batch(x, y, x_query))[0]

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        p = self._posterior(x, y.double(), x_query)
        mean = (p.probabilities[..., None] * p.coefficients).sum(-2)
        prediction = (p.queries @ mean[..., None])[..., 0]
        return prediction.to(y.dtype) if y.is_floating_point() else prediction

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

    def _posterior(self, x: Tensor, y: Tensor, x_query: Tensor) -> _Posterior:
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
        return _Posterior(left, queries, gains, gains * along, probabilities, singular)


def equally_likely(*levels: float) -> tuple[Tensor, Tensor]:
    values = torch.tensor(levels, dtype=torch.float64)
    return values, torch.full_like(values, 1 / len(levels))
