"""Several ridges in parallel, chosen on held-out rows (Bai et al. 2023)."""

import math
from dataclasses import dataclass

import numpy as np

from ..settings import require, whole
from ..tasks import Task
from ..tasks.base import require_noise
from ..tasks.linear import Linear
from ..tasks.mixture import Mixture
from .base import Construction, require_penalty
from .cost import Sizes
from .plain import Descent, Validation, gaussian_rate
from .slots import Head, Slots, Units
from .squared_loss import SIGNS, add, inner_product, squared_loss_step
from .weights import HELD_OUT, ReluLayer, ReluTransformer

MAX_CANDIDATES = 32


def score(s: Slots) -> ReluLayer:
    """L_k = mean of r² on the held-out rows, where r = f_k − y and r² = σ(r)·r − σ(−r)·r.

    The MLP then forms c_k = Σ_l σ(L_k − L_l), which is 0 for a minimiser.
    """
    heads = [
        Head(query=[sign * s.one], key=[f - s.y], value=sign * (f - s.y), into=loss)
        for f, loss in zip(s.f[:, None], s.loss[:, None], strict=True)
        for sign in SIGNS
    ]
    behind = [
        Units(loss - s.loss, into=c, mix=np.ones((1, len(s.loss))))
        for loss, c in zip(s.loss[:, None], s.behind[:, None], strict=True)
    ]
    return s.layer("score on the held-out rows", heads, mlp=behind, over=HELD_OUT)


def rank(s: Slots, tolerance: float) -> ReluLayer:
    """u_k = σ(1 − c_k/γ) flags the near-minimisers, which take from a total weight of 1 in turn:
    λ_k = σ(1 − Σ_{l<k} u_l) − σ(1 − Σ_{l≤k} u_l)."""
    heads = [
        Head(query=[s.one - c / tolerance], key=[s.one], value=s.one, into=u)
        for c, u in zip(s.behind[:, None], s.flag[:, None], strict=True)
    ]
    so_far = s.flag.cumsum(0)
    mlp = [Units(s.one - (so_far - s.flag), into=s.mix), Units(s.one - so_far, s.mix, mix=-1.0)]
    return s.layer("rank", heads, mlp)


def mix(s: Slots) -> ReluLayer:
    """y_i += Σ_k λ_k·f_k(x_i)."""
    heads = [
        Head(query=[f], key=[sign * s.one], value=sign * weight, into=s.y)
        for f, weight in zip(s.f[:, None], s.mix[:, None], strict=True)
        for sign in SIGNS
    ]
    return s.layer("mix", heads)


@dataclass(frozen=True, kw_only=True)
class ConstructedValidation(Construction):
    """One ridge for each of `noises`, with the Bayes penalty d·σ²/(training rows).

    `penalties` replaces those. The last `held_out` rows score them, by default
    n^(2/3)·(log K)^(1/3). Only losses within `tolerance` of the least get any weight.
    """

    steps: int = 60
    noises: tuple[float, ...] = (0.1, 0.5)
    penalties: tuple[float, ...] | None = None
    held_out: int | None = None
    tolerance: float = 1e-3
    name = "constructed-validation"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, values in (("noises", self.noises), ("penalties", self.penalties)):
            if values is not None:
                whole(len(values), f"The number of {name}", most=MAX_CANDIDATES)
        require_noise(*self.noises)
        require_penalty(0.0, *self.penalties or ())
        require(self.tolerance >= 1e-9, f"tolerance must be at least 1e-9, not {self.tolerance}.")
        if self.held_out is not None:
            whole(self.held_out, "held_out")

    def prior(self) -> Task:
        parts = tuple(Linear(self.task_d, noise) for noise in self.noises)
        return Mixture(parts) if len(parts) > 1 else parts[0]

    def algorithm(self, n: int, d: int) -> Validation:
        count = len(self.penalties or self.noises)
        held_out = self.held_out or min(round(n ** (2 / 3) * math.log(count) ** (1 / 3)), n - 1)
        rows = n - held_out
        require(
            rows > 0,
            f"{self.label} holds out {held_out} rows, so it needs more than this context's {n}. "
            "Add rows, or lower held_out.",
        )
        ridges = tuple(
            Descent(self.steps, self.rate or gaussian_rate(rows, d, p), p, held_out=held_out)
            for p in self.penalties or [d * noise**2 / rows for noise in self.noises]
        )
        return Validation(ridges, held_out, self.tolerance)

    def sizes(self, d: int) -> Sizes:
        k = len(self.penalties or self.noises)
        closing = (2 * k, 0), (2 * k, k * k), (k, 2 * k), (2 * k, 0)
        return Sizes((k + 1) * d + 5 * k + 3, k * d, self.steps, ((2 * k + 1, 0),), closing)

    def write(self, n: int, d: int) -> ReluTransformer:
        plan = self.algorithm(n, d)
        k = len(plan.ridges)
        s = Slots(n, d, self.bound, plan.held_out, w=k * d, f=k, loss=k, behind=k, flag=k, mix=k)
        steps, fits, decay = [], [], []
        for w, f, ridge in zip(np.split(s.w, k), s.f[:, None], plan.ridges, strict=True):
            steps += squared_loss_step(s, w, ridge.rate)
            fits += inner_product(s, w, s.one, into=f)
            decay.append(-ridge.rate * ridge.ridge * w)
        step = s.layer("gradient step of every ridge", [*steps, add(s, np.vstack(decay), s.w)])
        closing = [s.layer("fit every token", fits), score(s), rank(s, self.tolerance), mix(s)]
        return s.weights([step], self.steps, closing)
