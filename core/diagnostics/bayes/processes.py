"""Gaussian priors over functions, and the Bayes rule of one.

J identifies only K/σ², the prior's covariance over the noise's variance, so that is what they hold.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...inputs import Array
from ...learners.base import Batched, Learner
from ...learners.capabilities import Predictive
from ...learners.distributions import Gaussian, LabelDistribution
from ...learners.tensors import chunks, values_of
from ...learners.traits import Traits
from ...progress import track
from ...settings import require
from ...tasks import Task
from .. import basic
from .bases import Basis

MAX_ROWS = 4096
AT_ONCE = 128  # inputs


class GaussianPrior(ABC):
    @abstractmethod
    def kernel(self, a: Array, b: Array) -> Array:
        """K(a, b)/σ², as (len(a), len(b))."""

    @abstractmethod
    def mean(self, x: Array) -> Array:
        """In the units of y."""

    def deviations(self, x: Array, rng: np.random.Generator, count: int) -> Array:
        """`count` draws of (f − mean)/σ at x."""
        normal = rng.standard_normal((count, len(x)))
        # With the symmetric root of K, similar priors turn one seed into similar functions.
        vectors, sizes = self._root(x)
        return normal @ (vectors * sizes) @ vectors.T

    def _root(self, x: Array) -> tuple[Array, Array]:
        """The eigenvectors of K(x, x)/σ², and the square roots of its eigenvalues."""
        kernel = self.kernel(x, x)
        values, vectors = np.linalg.eigh((kernel + kernel.T) / 2)
        return vectors, np.sqrt(values.clip(0))

    def smoother(self, x: Array, x_query: Array) -> Array:
        """Its Bayes rule's J, which is K(x_query, x)·(K(x, x) + σ²I)⁻¹."""
        kernel = self.kernel(np.vstack([x, x_query]), x)
        return np.asarray(
            np.linalg.solve(kernel[: len(x)].T + np.eye(len(x)), kernel[len(x) :].T).T
        )


@dataclass(frozen=True, eq=False)
class Expansion(GaussianPrior):
    """f = B(x)·(centre + σ·factor·z) for a basis B and standard normal z."""

    basis: Basis
    factor: Array  # (size, r)
    centre: Array  # (size,)

    def kernel(self, a: Array, b: Array) -> Array:
        return (self.basis(a) @ self.factor) @ (self.basis(b) @ self.factor).T

    def mean(self, x: Array) -> Array:
        return self.basis(x) @ self.centre

    def _root(self, x: Array) -> tuple[Array, Array]:
        return np.linalg.svd(self.basis(x) @ self.factor, full_matrices=False)[:2]


@dataclass(frozen=True, eq=False)
class OneRowReading(GaussianPrior):
    """The prior of a learner that is exactly a Gaussian prior's Bayes rule, with no basis.

    On the single row b, such a rule has J(a) = K(a, b)/(K(b, b) + σ²), so K(a, b)/σ² is
    J(a)/(1 − J(b)). The division magnifies any error, which is why other learners need a fit.
    """

    learner: Learner
    step: float  # in the label; for a linear rule a difference of any size gives J

    def kernel(self, a: Array, b: Array) -> Array:
        slopes = np.vstack([self._lines(b[part], a)[1] for part in track(chunks(len(b), AT_ONCE))])
        return (slopes[:, 1:] / self._shrinkage(slopes[:, :1])).T

    def mean(self, x: Array) -> Array:
        at_zero, slopes = self._lines(x, x[:0])
        return at_zero[:, 0] / self._shrinkage(slopes[:, 0])

    def _lines(self, rows: Array, queries: Array) -> tuple[Array, Array]:
        """Fit each row alone: the intercepts and slopes in its label, at it and the queries."""
        x, labels = rows[:, None], np.zeros((len(rows), 1))
        asked = np.concatenate([x, np.broadcast_to(queries, (len(rows), *queries.shape))], 1)
        low, high = (
            basic.predict_batch(self.learner, x, labels + y, asked) for y in (0, self.step)
        )
        return low, (high - low) / self.step

    def _shrinkage(self, leverage: Array) -> Array:
        require(
            (leverage < 1 - 1e-12).all(),
            f"{self.learner.label} passes through a single row at some of these x, so its prior "
            "has no finite variance there. Choose x nearer to the task's.",
        )
        return 1 - leverage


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
