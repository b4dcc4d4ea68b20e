"""Gradient descent on a two-layer tanh network, two layers a step (Bai et al. 2023)."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..inputs import Array
from ..settings import whole
from ..tasks import Task
from ..tasks.linear import Linear
from .base import Construction
from .cost import Sizes
from .glm import MAX_HEADS, MIN_HEADS
from .plain import NetworkDescent
from .relus import link_as_relus, through
from .slots import Head, Slots, Units
from .squared_loss import SIGNS, add
from .weights import ReluLayer, ReluTransformer

RATE = 0.2
MASK = 1e6  # here `bound` sets the range of the MLP's squares, and is too small for a mask


def evaluate(s: Slots, v: list[Array], u: Array, count: int, into: Array) -> list[Head]:
    """Each token adds f = Σ_k u_k·tanh z_k to `into`, with z_k = ⟨v_k, x_i⟩. It also keeps
    tanh z_k in `hidden` and u_k·tanh′ z_k in `slope`. A head is one ReLU of one unit."""
    sigmoid = link_as_relus("logistic", count)  # tanh z = 2·sigmoid(2z) − 1
    knots, of_tanh = sigmoid.knots / 2, 4 * sigmoid.slopes
    of_slope = through(knots, np.pad(1 - np.tanh(knots[1:-1]) ** 2, 1))
    heads = [
        Head(
            query=[s.x, s.one],
            key=[v[k], -knot * s.one],
            value=np.vstack([a * u[k], a * s.one, b * u[k]]),
            into=np.vstack([into, s.hidden[k], s.slope[k]]),
        )
        for k in range(len(v))
        for knot, a, b in zip(knots, of_tanh, of_slope, strict=True)
    ]
    lowest = -np.vstack([u.sum(0), *[s.one] * len(v)])
    return [*heads, add(s, lowest, into=np.vstack([into, s.hidden]))]


def product(s: Slots, a: Array, b: Array, into: Array, count: int, reach: float) -> list[Units]:
    """a·b = ((a + b)² − (a − b)²)/4, each square from `count` ReLUs, for |a ± b| ≤ reach."""
    knots = reach * np.linspace(0, 1, count // 2 + 1) ** 2  # dense where most values are
    slopes = through(knots, knots**2)[None, :-1]
    return [
        Units(side * (a + sign * b) - knots[:-1, None] * s.one, into, mix=sign * slopes / 4)
        for sign in SIGNS
        for side in SIGNS
    ]


def update(s: Slots, v: list[Array], u: Array, rate: float) -> ReluLayer:
    """u_k −= rate·mean_j e_j·tanh z_jk and v_k −= rate·mean_j push_jk·x_j, with e = f − y.

    The MLP then clears the scratch slots, since r − σ(r) + σ(−r) = 0.
    """
    factors = [(s.f - s.y, s.hidden, u), *((s.push[[k]], s.x, v[k]) for k in range(len(v)))]
    heads = [
        Head(query=[sign * s.one], key=[weight], value=-sign * rate * direction, into=into)
        for weight, direction, into in factors
        for sign in SIGNS
    ]
    scratch = np.vstack([s.f, s.hidden, s.slope, s.push])
    return s.layer(
        "gradient step", heads, [Units(sign * scratch, scratch, -sign) for sign in SIGNS]
    )


@dataclass(frozen=True, kw_only=True)
class ConstructedNetwork(Construction):
    """Descends mean (f − y)²/2 for f(x) = Σ_k u_k·tanh⟨v_k, x⟩, from a fixed start.

    Each of the `units` takes `heads` ReLUs for tanh, and `knots` for each square in the MLP.
    The squares are accurate while |f − y| + |u_k·tanh′| stays under `bound`.
    """

    bound: float = 16.0
    units: int = 3
    heads: int = 24
    knots: int = 64
    name = "constructed-network"
    usual_d = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        whole(self.units, "units", most=32)
        whole(self.heads, "heads", least=MIN_HEADS, most=MAX_HEADS)
        whole(self.knots, "knots", least=2, most=MAX_HEADS)

    def prior(self) -> Task:
        return Linear(self.task_d)

    def algorithm(self, n: int, d: int) -> NetworkDescent:
        rate = self.rate or RATE * min(1.0, 2 * (n / d) ** 0.5)
        return NetworkDescent(self.steps, rate, units=self.units)

    def step_error(self, x: Tensor) -> None:
        """Errors compound without convexity, so no linear bound holds."""
        return

    def sizes(self, d: int) -> Sizes:
        k, heads = self.units, self.units * self.heads + 1
        step = (heads, 4 * k * (self.knots // 2)), (2 * k + 2, 6 * k + 2)
        return Sizes((k + 1) * d + 4 * k + 4, k * (d + 1), self.steps, step, ((1, 0), (heads, 0)))

    def write(self, n: int, d: int) -> ReluTransformer:
        k, plan = self.units, self.algorithm(n, d)
        s = Slots(n, d, max(MASK, self.bound), w=k * (d + 1), f=1, hidden=k, slope=k, push=k)
        v, u, error = np.split(s.w[:-k], k), s.w[-k:], s.f - s.y
        start = s.layer("start", [add(s, plan.start(d).numpy()[:, None] * s.one, into=s.w)])
        forward = s.layer(
            "evaluate the network",
            evaluate(s, v, u, self.heads, into=s.f),
            mlp=[
                units
                for slope, push in zip(s.slope[:, None], s.push[:, None], strict=True)
                for units in product(s, error, slope, push, self.knots, self.bound)
            ],
            limited=np.vstack([error + s.slope, error - s.slope]) / self.bound,
        )
        read_out = s.layer("read-out", evaluate(s, v, u, self.heads, into=s.y))
        return s.weights([forward, update(s, v, u, plan.rate)], self.steps, [read_out], [start])
