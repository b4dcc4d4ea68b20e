"""Proximal gradient on the lasso, with the MLP as the soft threshold (Bai et al. 2023)."""

from dataclasses import dataclass

import numpy as np

from ..catalog import named
from ..learners.base import Learner
from ..tasks import Task
from ..tasks.linear import Sparse
from .base import Construction, require_penalty
from .plain import Descent, gaussian_rate
from .ridge import add, inner_product, squared_loss_step
from .slots import Slots, Units
from .weights import Weights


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

    def write(self, n: int, d: int) -> Weights:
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
