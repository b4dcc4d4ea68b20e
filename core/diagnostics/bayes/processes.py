"""Gaussian priors over functions, and the Bayes rule of one.

J identifies only K/σ², the prior's covariance over the noise's variance, so that is what they hold.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...inputs import Array
from ...learners.base import Batched
from ...learners.capabilities import Predictive
from ...learners.distributions import Gaussian, LabelDistribution
from ...learners.tensors import chunks, values_of
from ...learners.traits import Traits
from ...tasks import Task
from .bases import Basis

MAX_ROWS = 4096
AT_ONCE = 128  # inputs


class GaussianPrior(ABC):
    @abstractmethod
    def kernel(self, a: Array, b: Array) -> Array:
        """K(a, b)/σ² for a (…, m, d) and b (…, k, d), as (…, m, k)."""

    def mean(self, x: Array) -> Array:
        """In the units of y."""
        return np.zeros(x.shape[:-1])

    def deviations(self, x: Array, rng: np.random.Generator, count: int) -> Array:
        """`count` draws of (f − mean)/σ at x."""
        normal = rng.standard_normal((count, len(x)))
        kernel = self.kernel(x, x)
        values, vectors = np.linalg.eigh((kernel + kernel.T) / 2)
        # With the symmetric root of K, similar priors turn one seed into similar functions.
        return normal @ (vectors * np.sqrt(values * (values > 1e-14 * values[-1]))) @ vectors.T

    def smoother(self, x: Array, x_query: Array) -> Array:
        return smoother_of(self.kernel(np.concatenate([x, x_query], -2), x))


def smoother_of(kernel: Array) -> Array:
    """J = K(x_query, x)·(K(x, x) + σ²I)⁻¹, from K/σ² (…, n + q, n) with the rows' own first."""
    n, columns = kernel.shape[-1], kernel.swapaxes(-1, -2)
    solved: Array = np.asarray(np.linalg.solve(columns[..., :n] + np.eye(n), columns[..., n:]))
    return solved.swapaxes(-1, -2)


@dataclass(frozen=True, eq=False)
class Expansion(GaussianPrior):
    """f = σ·B(x)·factor·z for a basis B and standard normal z."""

    basis: Basis
    factor: Array  # (size, r)

    def kernel(self, a: Array, b: Array) -> Array:
        return self.basis(a) @ (self.factor @ self.factor.T) @ self.basis(b).swapaxes(-1, -2)


@dataclass(frozen=True, eq=False)
class Scaled(GaussianPrior):
    process: GaussianPrior
    factor: float  # of the variance

    def kernel(self, a: Array, b: Array) -> Array:
        return self.factor * self.process.kernel(a, b)


@dataclass(frozen=True, eq=False)
class WithMean(GaussianPrior):
    centred: GaussianPrior
    basis: Basis
    weights: Array

    def kernel(self, a: Array, b: Array) -> Array:
        return self.centred.kernel(a, b)

    def mean(self, x: Array) -> Array:
        return self.basis(x) @ self.weights

    def deviations(self, x: Array, rng: np.random.Generator, count: int) -> Array:
        return self.centred.deviations(x, rng, count)


class BayesRule(Batched, Predictive):
    """ŷ = m(x_query) + S·(y − m(x)), for a process with the mean m and the smoother matrix S."""

    def __init__(
        self, process: GaussianPrior, noise: float, task: Task, name: str, key: str
    ) -> None:
        self.process, self.noise, self.name, self.key = process, noise, name, key
        self.traits = Traits(
            task,
            dimension=task.d,
            max_n=MAX_ROWS,
            linear=True,
            ignores_order=True,
            wants_rescaling=True,
        )

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        self.require_shape(*x.shape)
        return torch.from_numpy(self.process.smoother(values_of(x), values_of(x_query)))

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        fits = [
            self._fit(*prompt, self.jacobian(*prompt)) for prompt in zip(x, y, x_query, strict=True)
        ]
        return torch.stack(fits).to(y.dtype if y.is_floating_point() else torch.float64)

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        smoother, at = self.jacobian(x, y, x_query), values_of(x_query)
        before = [self.process.kernel(at[k], at[k]).diagonal() for k in chunks(len(at), AT_ONCE)]
        learnt = np.sum(smoother.numpy() * self.process.kernel(at, values_of(x)), 1)
        deviation = self.noise * np.sqrt(1 + np.concatenate(before) - learnt)
        return Gaussian(self._fit(x, y, x_query, smoother), torch.from_numpy(deviation))

    def _fit(self, x: Tensor, y: Tensor, x_query: Tensor, smoother: Tensor) -> Tensor:
        at_rows, at_queries = (
            torch.from_numpy(self.process.mean(values_of(v))) for v in (x, x_query)
        )
        return at_queries + smoother @ (y.double() - at_rows)
