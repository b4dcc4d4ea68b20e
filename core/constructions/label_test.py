"""Test whether the labels are binary, then branch (Bai et al. 2023, Proposition 19)."""

from dataclasses import dataclass

from torch import Tensor

from ..settings import whole
from ..tasks import Task
from ..tasks.linear import Classification, Linear
from ..tasks.mixture import Mixture
from .base import Construction, require_penalty
from .glm import MAX_HEADS, MIN_HEADS, glm_step, glm_step_error, probability
from .plain import TENT_WIDTH, Descent, LabelTest, gaussian_rate
from .relus import link_as_relus
from .ridge import inner_product, squared_loss_step
from .slots import Head, Slots, Units
from .weights import Layer, Weights


def binary_test(s: Slots) -> Layer:
    """Ψ = mean_j ψ(y_j), for ψ a tent at 0 and one at 1. The gate is σ(4Ψ − 2) − σ(4Ψ − 3).

    It saturates at Ψ = ¾, so the round-off in Ψ does not reach it.
    """
    tents = [
        Head(
            query=[s.one],
            key=[s.y - (centre + offset * TENT_WIDTH) * s.one],
            value=slope / TENT_WIDTH * s.one,
            into=s.psi,
        )
        for centre in (0, 1)
        for offset, slope in ((-1, 1), (0, -2), (1, 1))
    ]
    gate = [
        Units(4 * s.psi - 2 * s.one, into=s.gate),
        Units(4 * s.psi - 3 * s.one, into=s.gate, mix=-1.0),
    ]
    return s.layer("label test and gate", tents, mlp=gate)


@dataclass(frozen=True, kw_only=True)
class ConstructedLabelTest(Construction):
    """Runs logistic regression and least squares side by side; a gate picks the answer.

    `penalty` and `heads` belong to the logistic regression.
    """

    steps: int = 40
    penalty: float = 0.01
    heads: int = 32
    name = "constructed-label-test"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_penalty(self.penalty)
        whole(self.heads, "heads", least=MIN_HEADS, most=MAX_HEADS)

    def prior(self) -> Task:
        return Mixture((Linear(self.task_d, noise=0.25), Classification(self.task_d)))

    def algorithm(self, n: int, d: int) -> LabelTest:
        rate = self.rate or gaussian_rate(n, d, self.penalty, "logistic")
        return LabelTest(
            Descent(self.steps, rate, self.penalty, link="logistic"),
            Descent(self.steps, self.rate or gaussian_rate(n, d)),
        )

    def step_error(self, x: Tensor) -> float:
        link = link_as_relus("logistic", self.heads)
        return glm_step_error(link, self.algorithm(*x.shape).logistic.rate, x)

    def write(self, n: int, d: int) -> Weights:
        s = Slots(n, d, self.bound, w=2 * d, psi=1, gate=1)
        link, plan = link_as_relus("logistic", self.heads), self.algorithm(n, d)
        for_classes, for_numbers = s.w[:d], s.w[d:]
        step = s.layer(
            "gradient step of both",
            glm_step(s, for_classes, link, plan.logistic.rate, self.penalty)
            + squared_loss_step(s, for_numbers, plan.squares.rate),
        )
        read_out = s.layer(
            "gated read-out",
            probability(s, for_classes, link, times=s.gate)
            + inner_product(s, for_numbers, times=s.one - s.gate, into=s.y),
        )
        return s.weights([step], self.steps, [read_out], opening=[binary_test(s)])
