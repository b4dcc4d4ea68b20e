"""Logistic regression with its link as a sum of ReLUs, alone or behind a test of the labels.

Source: Bai et al. (2023). The test is their Proposition 19.
"""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from ..catalog import named
from ..inputs import Array
from ..learners.base import Learner
from ..settings import whole
from ..tasks import Task
from ..tasks.linear import Classification, Linear
from ..tasks.mixture import Mixture
from .base import Construction, require_penalty
from .cost import Sizes
from .plain import TENT_WIDTH, Descent, LabelTest, gaussian_rate
from .relus import SumOfRelus, link_as_relus
from .slots import Head, Slots, Units
from .squared_loss import SIGNS, inner_product, shrink, squared_loss_step
from .weights import ReluLayer, ReluTransformer

MIN_HEADS, MAX_HEADS = 2, 1024


def glm_step(s: Slots, w: Array, link: SumOfRelus, rate: float, penalty: float) -> list[Head]:
    """w ← w − rate·(mean_j (g⟨w, x_j⟩ − y_j)·x_j + penalty·w), with a head for each ReLU of g."""
    for_link = [
        Head(query=[w, -knot * s.one], key=[s.x, s.one], value=-rate * slope * s.x, into=w)
        for knot, slope in zip(link.knots, link.slopes, strict=True)
    ]
    for_labels = [
        Head(query=[sign * s.one], key=[s.y], value=sign * rate * s.x, into=w) for sign in SIGNS
    ]
    return for_link + for_labels + shrink(s, w, rate * penalty)


def probability(s: Slots, w: Array, link: SumOfRelus, times: Array) -> list[Head]:
    """y_i += g⟨w, x_i⟩·times."""
    return [
        Head(query=[s.x, s.one], key=[w, -knot * s.one], value=slope * times, into=s.y)
        for knot, slope in zip(link.knots, link.slopes, strict=True)
    ]


def glm_step_error(link: SumOfRelus, rate: float, x: Tensor) -> float:
    """The link's error enters a step as rate·mean_j error_j·x_j."""
    return rate * link.error * float(x.norm(dim=-1).mean())


@dataclass(frozen=True, kw_only=True)
class ConstructedLogistic(Construction):
    """Descends mean(G(s) − y·s) + (penalty/2)|w|² from w = 0, and predicts g(s), s = ⟨w, x⟩.

    g = G′ is the `link`, built from `heads` ReLUs. The sigmoid gives logistic regression.
    """

    penalty: float = 0.01
    heads: int = 64
    link: Literal["logistic", "probit"] = "logistic"
    name = "constructed-logistic"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_penalty(self.penalty)
        whole(self.heads, "heads", least=MIN_HEADS, most=MAX_HEADS)

    def prior(self) -> Task:
        return Classification(self.task_d)

    def limit(self) -> Learner | None:
        if self.link == "logistic" and self.penalty > 0:  # else separable labels have no optimum
            return named("logistic", penalty=self.penalty)
        return None

    def algorithm(self, n: int, d: int) -> Descent:
        rate = self.rate or gaussian_rate(n, d, self.penalty, self.link)
        return Descent(self.steps, rate, self.penalty, link=self.link)

    def step_error(self, x: Tensor) -> float:
        link = link_as_relus(self.link, self.heads)
        return glm_step_error(link, self.algorithm(*x.shape).rate, x)

    def sizes(self, d: int) -> Sizes:
        step = self.heads + 2 + (self.penalty > 0), 0
        return Sizes(2 * d + 3, d, self.steps, (step,), ((self.heads, 0),))

    def write(self, n: int, d: int) -> ReluTransformer:
        s, link = Slots(n, d, self.bound, w=d), link_as_relus(self.link, self.heads)
        rate = self.algorithm(n, d).rate
        step = s.layer("gradient step", glm_step(s, s.w, link, rate, self.penalty))
        read_out = s.layer("read-out", probability(s, s.w, link, s.one))
        return s.weights([step], self.steps, [read_out])


def binary_test(s: Slots) -> ReluLayer:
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

    def sizes(self, d: int) -> Sizes:
        step = self.heads + 4 + (self.penalty > 0), 0
        return Sizes(3 * d + 5, 2 * d, self.steps, (step,), ((6, 2), (self.heads + 2, 0)))

    def write(self, n: int, d: int) -> ReluTransformer:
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
