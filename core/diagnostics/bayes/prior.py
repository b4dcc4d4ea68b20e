"""A prior over functions as users read it: covariance, eigenvalues, eigenfunctions and draws."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from ...inputs import Array, as_numbers
from ...settings import require, whole
from .processes import MAX_ROWS, GaussianPrior

NODES = 256
VISIBLE, NEGLIGIBLE = 0.1, 0.05  # an eigenvalue; a share of the largest
MOST_EIGENVALUES = 128


def nodes_of(inputs: Array) -> Array:
    """A few inputs that stand for many in averages over x: quantiles, or a matched sample."""
    if inputs.shape[1] == 1:
        return np.quantile(inputs, (np.arange(NODES) + 0.5) / NODES, axis=0)
    # Given the mean and covariance of the whole sample, they are exact for a linear kernel.
    centre, spread = inputs.mean(0), np.where(np.ptp(inputs, axis=0) > 0, inputs.std(0), 1.0)
    standard = (inputs - centre) / spread
    few = standard[np.linspace(0, len(inputs) - 1, 2 * NODES).astype(int)]
    few = few - few.mean(0)
    return np.asarray(centre + spread * (few @ linalg.pinvh(_root(few)) @ _root(standard)))


def _root(centred: Array) -> Array:
    values, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
    return np.asarray((vectors * np.sqrt(values * (values > 1e-12))) @ vectors.T)


def correlation_of(kernel: Array) -> Array:
    """It is 0 at an input where f does not vary."""
    deviations = np.sqrt(np.where(kernel.diagonal() > 0, kernel.diagonal(), np.inf))
    return np.asarray((kernel + kernel.T) / 2 / np.outer(deviations, deviations))


@dataclass(frozen=True, eq=False, repr=False)
class Prior:
    """Methods take x as (m,) or (m, d). Eigenvalues are those of K/σ² under the law of x."""

    process: GaussianPrior
    noise: float  # σ
    nodes: Array
    on_nodes: Array = field(init=False)  # K/σ²
    eigenvalues: Array = field(init=False)  # largest first

    def __post_init__(self) -> None:
        kernel = self.process.kernel(self.nodes, self.nodes)
        values = np.linalg.eigvalsh(kernel / len(self.nodes))[::-1][:MOST_EIGENVALUES]
        object.__setattr__(self, "on_nodes", kernel)
        object.__setattr__(self, "eigenvalues", values * (values > 1e-12 * values[0]) + 0.0)

    def __repr__(self) -> str:
        return f"<a prior of rank {self.rank}>"

    @property
    def rank(self) -> int:
        """The effective rank: how many eigenvalues exceed 0.1, or a twentieth of the largest.

        Ten rows learn half of an eigenfunction whose eigenvalue is 0.1.
        """
        return int(np.sum(self.eigenvalues > min(VISIBLE, NEGLIGIBLE * self.eigenvalues[0])))

    @property
    def signal_to_noise(self) -> float:
        """The mean of Var f(x)/σ² over x: the ratio of prior to noise."""
        return float(self.on_nodes.diagonal().mean())

    def covariance(self, x: Any) -> Array:
        """Cov(f(xᵢ), f(xⱼ)), (m, m), in the units of y squared."""
        at = self._inputs(x)
        kernel = self.process.kernel(at, at)
        return self.noise**2 * (kernel + kernel.T) / 2

    def correlation(self, x: Any) -> Array:
        """Corr(f(xᵢ), f(xⱼ)), (m, m): the prior's shape, whatever its scale."""
        at = self._inputs(x)
        return correlation_of(self.process.kernel(at, at))

    def mean(self, x: Any) -> Array:
        """E f(x), (m,)."""
        return self.process.mean(self._inputs(x))

    def sample(self, x: Any, count: int = 5, seed: int = 0) -> Array:
        """Functions drawn from it, (count, m)."""
        at, rng = self._inputs(x), np.random.default_rng(whole(seed, "seed", least=0))
        count = whole(count, "count", most=2**27 // len(at))
        return self.process.mean(at) + self.noise * self.process.deviations(at, rng, count)

    def eigenfunctions(self, x: Any, count: int = 5) -> Array:
        """The leading ones, (count, m), each of mean square 1. Those of eigenvalue 0 are 0.

        Equal eigenvalues leave their eigenfunctions free to rotate, so compare spans.
        """
        at, count = self._inputs(x), whole(count, "count", most=len(self.eigenvalues))
        values = self.eigenvalues[:count]
        scale = np.divide(1, values * np.sqrt(len(self.nodes)), np.zeros(count), where=values > 0)
        return (self.process.kernel(at, self.nodes) @ self.directions(count) * scale).T

    def directions(self, count: int) -> Array:
        """The leading eigenvectors on the nodes, as columns whose largest entry is positive."""
        vectors = self._eigenvectors[:, :count]
        return np.asarray(vectors * np.sign(vectors[np.abs(vectors).argmax(0), np.arange(count)]))

    @cached_property
    def _eigenvectors(self) -> Array:
        return np.linalg.eigh(self.on_nodes)[1][:, ::-1]

    def _inputs(self, x: Any) -> Array:
        at, d = as_numbers(x, "x"), self.nodes.shape[1]
        at = at.reshape(-1, d) if at.ndim < 2 and (d == 1 or at.size == d) else at
        require(
            at.ndim == 2 and at.shape[1] == d,
            f"This prior is over x of dimension {d}, so x needs shape (m, {d}), not {at.shape}.",
        )
        require(0 < len(at) <= MAX_ROWS, f"Give from 1 to {MAX_ROWS:,} inputs, not {len(at):,}.")
        return at
