"""Known answers: exact Bayes rules as plain callables, with their priors, and rules that are not.

Nothing here uses smootherlab's own learners. `GAUSSIAN`, `OTHER` and `NOT_BAYESIAN` map a name to a
`Case`, and `one_percent_wrong` spoils an exact rule.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

import smootherlab as sl


@dataclass(frozen=True)
class Case:
    rule: Callable  # (x, y, x_query), in tensors
    draw: Callable  # (rng, n) -> x, f
    noise: float | tuple[float, float]
    kernel: Callable | None = None  # of a Gaussian prior, on arrays
    named: tuple[str, float] | None = None  # its family and length, if it is stationary

    @cached_property
    def task(self):
        return sl.prior(self.draw, noise=self.noise, name="battery")

    @cached_property
    def learner(self):
        return sl.load(self.rule, task=self.task)


def distances(a, b):
    return np.sqrt(np.square(a[:, None] - b[None]).sum(-1))


def matern(smoothness, length):
    def kernel(a, b):
        r = math.sqrt(2 * smoothness) * distances(a, b) / length
        return {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r**2 / 3}[smoothness] * np.exp(-r)

    return kernel


def gaussian(length):
    return lambda a, b: np.exp(-np.square(distances(a, b) / length) / 2)


def periodic(period, length):
    return lambda a, b: np.exp(-2 * np.square(np.sin(np.pi * (a - b.T) / period) / length))


def gibbs(a, b):
    """Its length grows along x."""
    left, right = 0.35 + 0.2 * a, 0.35 + 0.2 * b.T
    total = left**2 + right**2
    return np.sqrt(2 * left * right / total) * np.exp(-np.square(a - b.T) / total)


def brownian(a, b):
    return np.minimum(a, b.T) + 1.1


def _posterior_mean(kernels, noises):
    """Under an equal mixture of Gaussian priors, each with each level of noise."""
    variances = torch.tensor(noises, dtype=torch.float64)[:, None, None, None] ** 2

    def rule(x, y, x_query):
        rows, n = x.numpy(), len(y)
        both = np.vstack([rows, x_query.numpy()])
        k = torch.tensor(np.stack([kernel(both, rows) for kernel in kernels]))
        lower = torch.linalg.cholesky(k[:, :n] + variances * torch.eye(n, dtype=k.dtype))
        weights = torch.cholesky_solve(y[:, None].expand(*lower.shape[:-1], 1), lower)
        evidence = -(y @ weights)[..., 0] / 2 - lower.diagonal(0, -2, -1).log().sum(-1)
        return evidence.flatten().softmax(0) @ (k[:, n:] @ weights).reshape(-1, len(x_query))

    return rule


def mixture(kernels, noise, d=1):
    def draw(rng, n):
        x = rng.uniform(-1, 1, (n, d))
        covariance = kernels[rng.integers(len(kernels))](x, x) + 1e-10 * np.eye(n)
        return x, np.linalg.cholesky(covariance) @ rng.standard_normal(n)

    noises = [noise]
    if isinstance(noise, tuple):  # log-uniform, by the midpoint rule
        noises = np.geomspace(*noise, 65)[1::2].tolist()
    return Case(_posterior_mean(kernels, noises), draw, noise)


def process(kernel, noise, d=1, named=None):
    return replace(mixture([kernel], noise, d), kernel=kernel, named=named)


def pool(size, noise, d=4, seed=0):
    """One of a few linear functions."""
    slopes = np.random.default_rng(seed).standard_normal((size, d))

    def draw(rng, n):
        x = rng.standard_normal((n, d))
        return x, x @ slopes[rng.integers(size)]

    def rule(x, y, x_query):
        w = torch.tensor(slopes)
        return x_query @ ((-(y - w @ x.T).square().sum(1) / (2 * noise**2)).softmax(0) @ w)

    return Case(rule, draw, noise)


def sparse(d, noise):
    """One column matters."""
    return mixture([lambda a, b, j=j: 3 * np.outer(a[:, j], b[:, j]) for j in range(d)], noise, d)


def steps(noise, places=12):
    """Two independent levels, which meet at one of a few places."""
    cuts = np.linspace(-0.8, 0.8, places)
    return mixture([lambda a, b, t=t: 1.0 * (np.equal(a > t, t < b.T)) for t in cuts], noise)


GAUSSIAN = {
    "smooth": process(gaussian(0.4), 0.1, named=("Gaussian", 0.4)),
    "smooth, high noise": process(gaussian(0.25), 1.0, named=("Gaussian", 0.25)),
    "rough": process(matern(0.5, 0.5), 0.05, named=("Matérn-1/2", 0.5)),
    "Matérn-3/2": process(matern(1.5, 0.3), 0.03, named=("Matérn-3/2", 0.3)),
    "very low noise": process(matern(2.5, 0.25), 0.002, named=("Matérn-5/2", 0.25)),
    "periodic": process(periodic(0.6, 1.0), 0.1, named=("periodic", 1.0)),
    "not stationary": process(gibbs, 0.1),
    "rough, not stationary": process(brownian, 0.03),
    "three columns": process(matern(2.5, 0.9), 0.05, 3, named=("Matérn-5/2", 0.9)),
}
OTHER = {
    "pool": pool(16, 0.5),
    "sparse": sparse(5, 0.1),
    "steps": steps(0.2),
    "unknown noise": mixture([gaussian(0.5)], (0.05, 1.0)),
}


def _local_average(x, y, x_query):
    return (-torch.cdist(x_query, x).square() / 0.02).softmax(1) @ y


def _three_neighbours(x, y, x_query):
    return y[torch.cdist(x_query, x).argsort(dim=1, stable=True)[:, :3]].mean(1)


def _recent_rows(x, y, x_query):
    return (torch.arange(len(y)) / 4 - torch.cdist(x_query, x).square() / 0.05).softmax(1) @ y


def _clipped_labels(x, y, x_query):
    return GAUSSIAN["smooth"].rule(x, y.tanh(), x_query)


def _best_column(x, y, x_query):
    slopes = y @ x / (x.square().sum(0) + 0.01 / 3)
    best = (slopes * (y @ x)).argmax()
    return slopes[best] * x_query[:, best]


NOT_BAYESIAN = {
    name: Case(rule, case.draw, case.noise)
    for name, rule, case in [
        ("local average", _local_average, GAUSSIAN["smooth"]),
        ("three neighbours", _three_neighbours, GAUSSIAN["smooth"]),
        ("recent rows", _recent_rows, GAUSSIAN["smooth"]),
        ("clipped labels", _clipped_labels, GAUSSIAN["smooth"]),
        ("best column", _best_column, OTHER["sparse"]),
    ]
}


def one_percent_wrong(case, how="shrunk"):
    """The rule times 0.99 or 1.01, plus 0.01, or with 1% of the mean label mixed in."""
    factor, shift, mixed = {
        "shrunk": (0.99, 0, 0),
        "stretched": (1.01, 0, 0),
        "shifted": (1, 0.01, 0),
        "mixed": (0.99, 0, 0.01),
    }[how]

    def rule(x, y, x_query):
        return factor * case.rule(x, y, x_query) + shift + mixed * y.mean()

    return replace(case, rule=rule)
