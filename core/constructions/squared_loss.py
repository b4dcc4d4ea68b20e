"""Least squares, ridge and the lasso by (proximal) gradient, a layer a step (Bai et al. 2023)."""

from dataclasses import dataclass

import numpy as np

from ..catalog import named
from ..inputs import Array
from ..learners.base import Learner
from ..tasks import Task
from ..tasks.linear import Linear, Sparse
from .base import Construction, require_penalty
from .cost import Sizes
from .plain import Descent, gaussian_rate
from .slots import Head, Slots, Units
from .weights import ReluTransformer

SIGNS = (+1, -1)  # two heads pass a number through, since r = relu(r) − relu(−r)


def squared_loss_step(s: Slots, w: Array, rate: float, penalty: float = 0.0) -> list[Head]:
    """w ← w − rate·(mean_j (⟨w, x_j⟩ − y_j)·x_j + penalty·w)."""
    heads = [
        Head(query=[sign * w, -sign * s.one], key=[s.x, s.y], value=-sign * rate * s.x, into=w)
        for sign in SIGNS
    ]
    return heads + shrink(s, w, rate * penalty)


def shrink(s: Slots, w: Array, share: float) -> list[Head]:
    """w ← w − share·w, which takes a head unless the share is 0."""
    return [add(s, -share * w, into=w)] if share else []


def add(s: Slots, value: Array, into: Array) -> Head:
    """A head whose score is 1, for a value that all tokens share."""
    return Head(query=[s.one], key=[s.one], value=value, into=into)


def inner_product(s: Slots, w: Array, times: Array, into: Array) -> list[Head]:
    """Each token adds ⟨w, x_i⟩·times: its own x in the score, the shared factor in the value."""
    return [Head(query=[s.x], key=[sign * w], value=sign * times, into=into) for sign in SIGNS]


@dataclass(frozen=True, kw_only=True)
class ConstructedRidge(Construction):
    """Descends (1/2n)|y − Xw|² + (penalty/2)|w|² from w = 0, with no error but round-off."""

    penalty: float = 0.01
    name = "constructed-ridge"
    linear_in_y = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_penalty(self.penalty)

    def prior(self) -> Task:
        return Linear(self.task_d)

    def limit(self) -> Learner | None:
        if self.penalty == 0:
            return named("ols", intercept=False)
        return named("ridge", penalty=self.penalty, intercept=False)

    def algorithm(self, n: int, d: int) -> Descent:
        return Descent(self.steps, self.rate or gaussian_rate(n, d, self.penalty), self.penalty)

    def sizes(self, d: int) -> Sizes:
        return Sizes(2 * d + 3, d, self.steps, ((2 + (self.penalty > 0), 0),), ((2, 0),))

    def write(self, n: int, d: int) -> ReluTransformer:
        s, rate = Slots(n, d, self.bound, w=d), self.algorithm(n, d).rate
        step = s.layer("gradient step", squared_loss_step(s, s.w, rate, self.penalty))
        read_out = s.layer("read-out", inner_product(s, s.w, s.one, into=s.y))
        return s.weights([step], self.steps, [read_out])


@dataclass(frozen=True, kw_only=True)
class ConstructedLasso(Construction):
    """Descends (1/2n)|y − Xw|² + penalty·|w|₁ from w = 0, with no error but round-off."""

    steps: int = 40
    penalty: float = 0.05
    name = "constructed-lasso"
    usual_d = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        require_penalty(self.penalty)

    def prior(self) -> Task:
        return Sparse(self.task_d, active=min(2, self.task_d))

    def limit(self) -> Learner | None:
        if self.penalty == 0:
            return named("ols", intercept=False)
        return named("lasso", penalty=self.penalty, intercept=False)

    def algorithm(self, n: int, d: int) -> Descent:
        return Descent(self.steps, self.rate or gaussian_rate(n, d), lasso=self.penalty)

    def sizes(self, d: int) -> Sizes:
        return Sizes(2 * d + 3, d, self.steps, ((3, 2 * d),), ((2, 0),))

    def write(self, n: int, d: int) -> ReluTransformer:
        """With τ = rate·penalty and z = u + τ, the soft threshold of u is z − σ(z) + σ(z − 2τ).

        A third head adds the constant τ, so the MLP has width 2d and its zeros are exact.
        """
        s, rate = Slots(n, d, self.bound, w=d), self.algorithm(n, d).rate
        tau = np.full((d, 1), rate * self.penalty) * s.one
        step = s.layer(
            "gradient step and soft threshold",
            [*squared_loss_step(s, s.w, rate), add(s, tau, into=s.w)],
            mlp=[Units(s.w, into=s.w, mix=-1.0), Units(s.w - 2 * tau, into=s.w)],
        )
        read_out = s.layer("read-out", inner_product(s, s.w, s.one, into=s.y))
        return s.weights([step], self.steps, [read_out])
