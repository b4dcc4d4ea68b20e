"""A task's own prior, to compare an implied prior with. The fit never sees it."""

import math
from dataclasses import dataclass

import numpy as np

from ...inputs import Array
from ...learners.bayes_rules import GaussianBayes
from ...tasks import Prompts
from .. import basic
from ..prompts import Design
from .bases import bases
from .designs import bayes_rule
from .processes import Expansion, GaussianPrior


def task_prior(design: Design, drawn: Prompts) -> tuple[GaussianPrior, bool]:
    """The prior, and whether it is exact. Without a Bayes rule it is estimated from the draws."""
    task, noise = design.task, design.noise or 0.0
    if rule := bayes_rule(design):
        return _Features(rule, noise), True
    n = drawn.f.shape[1]
    options = list(bases(drawn.x.reshape(-1, task.d)))
    basis = [options[0], *(option for option in options if option.size <= n / 2)][-1]
    if task.d == 1:  # straight lines between the rows keep a function from swinging in a gap
        grid = np.quantile(drawn.x, np.linspace(0, 1, 8 * n))
        order = drawn.x[..., 0].argsort(1)
        x, f = (np.take_along_axis(part, order, 1) for part in (drawn.x[..., 0], drawn.f))
        values = np.array([np.interp(grid, *pair) for pair in zip(x, f, strict=True)])
        weights = np.linalg.lstsq(basis(grid[:, None]), values.T)[0]
    else:
        weights = (np.linalg.pinv(basis(drawn.x)) @ drawn.f[..., None])[..., 0].T
    centre = weights.mean(1)
    factor = (weights - centre[:, None]) / (noise * math.sqrt(len(drawn)))
    return _Draws(basis, factor, centre), False


@dataclass(frozen=True, eq=False)
class _Features(GaussianPrior):
    """f = φ(x)·w for standard normal w, with the features of a task's Bayes rule."""

    rule: GaussianBayes
    noise: float

    def kernel(self, a: Array, b: Array) -> Array:
        left, right = (self.rule.features(part).numpy() for part in basic.tensors(a, b))
        return np.asarray(left @ right.T / self.noise**2)

    def mean(self, x: Array) -> Array:
        return np.zeros(len(x))


@dataclass(frozen=True, eq=False)
class _Draws(Expansion):
    """A task's own functions, projected on a basis. Its draws are those, not Gaussian ones."""

    def deviations(self, x: Array, rng: np.random.Generator, count: int) -> Array:
        total = self.factor.shape[1]
        chosen = self.factor[:, rng.choice(total, count, replace=count > total)]
        return np.asarray(math.sqrt(total) * (self.basis(x) @ chosen).T)
