"""A task's own prior, to compare an implied prior with. The fit never sees it."""

import math
from collections.abc import Sized
from dataclasses import dataclass

import numpy as np

from ...inputs import Array
from ...learners.bayes_rules import GaussianBayes
from ...tasks import Task
from .. import basic
from .bases import Basis, bases
from .designs import STREAM
from .processes import Expansion, GaussianPrior, WithMean

DRAWS, ROWS = 2048, 128


@dataclass(frozen=True, eq=False)
class Features(GaussianPrior):
    """f = φ(x)·w for standard normal w, with the features of a task's Bayes rule."""

    rule: GaussianBayes
    noise: float

    def kernel(self, a: Array, b: Array) -> Array:
        left, right = (self.rule.features(part).numpy() for part in basic.tensors(a, b))
        return np.asarray(left @ right.swapaxes(-1, -2) / self.noise**2)


@dataclass(frozen=True, eq=False)
class _Draws(Expansion):
    """A task's own functions, projected on a basis. Its draws are those, not Gaussian ones."""

    def deviations(self, x: Array, rng: np.random.Generator, count: int) -> Array:
        total = self.factor.shape[1]
        chosen = self.factor[:, rng.choice(total, count, replace=count > total)]
        return np.asarray(math.sqrt(total) * (self.basis(x) @ chosen).T)


def from_draws(task: Task, noise: float, seed: int, draws: int) -> tuple[GaussianPrior, float]:
    """The mean and covariance of its functions, and the relative error of that covariance.

    The error is that of sampling, and of what the basis cannot hold.
    """
    count = min(draws, len(task)) if isinstance(task, Sized) else draws  # a bank has only so many
    rng = np.random.default_rng([seed, STREAM, 3])
    x, f = task.functions(rng, count, min(ROWS, task.max_n or ROWS))
    options = list(bases(x[:256].reshape(-1, task.d)))
    options = [options[0], *(basis for basis in options[1:] if basis.size <= x.shape[1] / 2)]

    def missed(basis: Basis) -> float:
        """The share of f that is missed at the last rows, by a projection of the others."""
        rows = rng.permutation(x.shape[1])
        seen, new = rows[len(rows) // 8 + 1 :], rows[: len(rows) // 8 + 1]
        weights = _projected(basis, x[:32, seen], f[:32, seen])
        misses = np.einsum("bnk,kb->bn", basis(x[:32, new]), weights) - f[:32, new]
        return float(np.mean(misses**2) / (f.var() or 1.0))

    lost, basis = min(((missed(basis), basis) for basis in options), key=lambda pair: pair[0])
    weights = _projected(basis, x, f)
    centred = weights - weights.mean(1, keepdims=True)
    size = float(np.square(centred @ centred.T / count).sum())
    variance = (np.mean(np.square(centred).sum(0) ** 2) / size - 1) / count if size else 0.0
    process = _Draws(basis, centred / (noise * math.sqrt(count)))
    return WithMean(process, basis, weights.mean(1)), math.hypot(math.sqrt(max(variance, 0)), lost)


def _projected(basis: Basis, x: Array, f: Array) -> Array:
    """The coefficients (size, b) of functions that are known at x (b, n, d)."""
    if x.shape[2] > 1:
        return np.array([np.linalg.lstsq(basis(a), b)[0] for a, b in zip(x, f, strict=True)]).T
    # Straight lines between the rows keep a function from swinging in a gap.
    grid, order = np.quantile(x, np.linspace(0, 1, 4 * x.shape[1])), x[..., 0].argsort(1)
    along, values = (np.take_along_axis(part, order, 1) for part in (x[..., 0], f))
    lines = np.array([np.interp(grid, *pair) for pair in zip(along, values, strict=True)])
    return np.asarray(np.linalg.pinv(basis(grid[:, None])) @ lines.T)
