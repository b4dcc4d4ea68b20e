"""Descent on a smooth loss, with its derivative as a sum of ReLUs (Bai et al. 2023)."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from ..catalog import named
from ..inputs import Array
from ..learners.base import Learner
from ..settings import whole
from ..tasks import Task
from ..tasks.linear import Classification
from .base import Construction, require_penalty
from .plain import Descent, gaussian_rate
from .relus import SumOfRelus, link_as_relus
from .ridge import SIGNS, shrink
from .slots import Head, Slots
from .weights import Weights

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

    def write(self, n: int, d: int) -> Weights:
        s, link = Slots(n, d, self.bound, w=d), link_as_relus(self.link, self.heads)
        rate = self.algorithm(n, d).rate
        step = s.layer("gradient step", glm_step(s, s.w, link, rate, self.penalty))
        read_out = s.layer("read-out", probability(s, s.w, link, s.one))
        return s.weights([step], self.steps, [read_out])
