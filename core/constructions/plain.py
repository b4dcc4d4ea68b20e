"""The algorithms that the constructions imitate, as ordinary loops to compare them with.

No construction's forward pass calls these. Everything is batched: x (b, n, d), y (b, n),
and parameters w (b, p), laid out like the slot `w` of the construction.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from .relus import LINKS

TENT_WIDTH = 0.05


def _scores(x: Tensor, w: Tensor) -> Tensor:
    return (x @ w[..., None])[..., 0]


class Algorithm(ABC):
    @abstractmethod
    def parts(self) -> "dict[str, Descent]":
        """The descents that run side by side, by name."""

    @abstractmethod
    def predict(self, w: Tensor, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor: ...

    def as_least_squares(self) -> "Descent | None":
        """Itself, if it is one descent on the squared loss of a linear model."""
        return None

    def excessive_rate(self, x: Tensor) -> tuple[float, float] | None:
        """A rate that is above its descent's 2/L, and that limit: the lowest, if several are."""
        limits = [(part.rate, part.stable_rate(x) or math.inf) for part in self.parts().values()]
        return min((p for p in limits if p[0] > p[1]), key=lambda pair: pair[1], default=None)

    def iterates(self, x: Tensor, y: Tensor) -> Tensor:
        """The parameters before the first step and after each, (b, steps + 1, p)."""
        return torch.cat([part.iterates(x, y) for part in self.parts().values()], -1)


@dataclass(frozen=True)
class Descent(Algorithm):
    """Proximal gradient from 0 on mean(G(s) − y·s) + (ridge/2)|w|² + lasso·|w|₁, s = ⟨w, x⟩."""

    steps: int
    rate: float
    ridge: float = 0.0
    lasso: float = 0.0
    link: str = "identity"
    held_out: int = 0  # rows at the end that it does not see

    def parts(self) -> "dict[str, Descent]":
        return {"w": self}

    def as_least_squares(self) -> "Descent | None":
        return self if self.link == "identity" else None

    def start(self, d: int) -> Tensor:
        return torch.zeros(d, dtype=torch.float64)

    def predict(self, w: Tensor, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return LINKS[self.link].mean(_scores(x_query, w))

    def gradient(self, w: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return _scores(x.mT, self.predict(w, x, y, x) - y) / y.shape[-1] + self.ridge * w

    def iterates(self, x: Tensor, y: Tensor) -> Tensor:
        x, y = self._seen(x), self._seen(y[..., None])[..., 0]
        path = [self.start(x.shape[-1]).expand(len(y), -1)]
        for _ in range(self.steps):
            w = path[-1] - self.rate * self.gradient(path[-1], x, y)
            path.append(w - w.clamp(-self.rate * self.lasso, self.rate * self.lasso))
        return torch.stack(path, 1)

    def loss(self, w: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The objective, up to a constant."""
        s, y = _scores(self._seen(x), w), self._seen(y[..., None])[..., 0]
        penalty = self.ridge / 2 * w.square().sum(-1) + self.lasso * w.abs().sum(-1)
        return (LINKS[self.link].integral(s) - y * s).mean(-1) + penalty

    def spectrum(self, x: Tensor) -> Tensor:
        """The eigenvalues of XᵀX/n, ascending."""
        x = self._seen(x)
        values = torch.linalg.svdvals(x).square().flip(-1) / x.shape[-2]
        return torch.nn.functional.pad(values, (x.shape[-1] - values.shape[-1], 0))

    def stable_rate(self, x: Tensor) -> float | None:
        """2/L, for the worst prompt of a batch. Up to it, no step moves two points apart."""
        smoothness = LINKS[self.link].steepest * float(self.spectrum(x).max()) + self.ridge
        return 2 / smoothness if smoothness else math.inf

    def condition(self, x: Tensor) -> float:
        """κ of the squared loss: its greatest curvature over its least."""
        curvatures = self.spectrum(x) + self.ridge
        return float(curvatures[-1] / curvatures[0]) if curvatures[0] > 1e-12 else math.inf

    def _seen(self, rows: Tensor) -> Tensor:
        return rows[..., : rows.shape[-2] - self.held_out, :]


def gaussian_rate(n: int, d: int, ridge: float = 0.0, link: str = "identity") -> float:
    """1/L for a standard Gaussian design, whose top singular value is near √n + √d.

    The extra 1 keeps the rate under 2/L on the shortest prompts, where L varies most.
    """
    return 1 / (LINKS[link].steepest * (math.sqrt(n) + math.sqrt(d) + 1) ** 2 / n + ridge)


@dataclass(frozen=True)
class NetworkDescent(Descent):
    """Gradient descent on mean (f − y)²/2, for f(x) = Σ_k u_k tanh⟨v_k, x⟩ and w = (v, u)."""

    units: int = 3

    def as_least_squares(self) -> None:
        return

    def start(self, d: int) -> Tensor:
        """Fixed, and different for each unit, because 0 is stationary."""
        v = torch.sin(torch.arange(1.0, self.units * d + 1, dtype=torch.float64) ** 2) / d**0.5
        u = (-1.0) ** torch.arange(self.units, dtype=torch.float64) / self.units**0.5
        return torch.cat([v, u])

    def _hidden(self, w: Tensor, x: Tensor) -> Tensor:
        return torch.tanh(x @ w[..., : -self.units].unflatten(-1, (self.units, -1)).mT)

    def predict(self, w: Tensor, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return _scores(self._hidden(w, x_query), w[..., -self.units :])

    def gradient(self, w: Tensor, x: Tensor, y: Tensor) -> Tensor:
        hidden, u = self._hidden(w, x), w[..., -self.units :]  # (b, n, units), (b, units)
        error = (_scores(hidden, u) - y)[..., None] / y.shape[-1]
        for_v = (error * u[..., None, :] * (1 - hidden**2)).mT @ x
        return torch.cat([for_v.flatten(-2), (error * hidden).sum(-2)], -1)

    def loss(self, w: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return (self.predict(w, x, y, x) - y).square().mean(-1) / 2

    def stable_rate(self, x: Tensor) -> None:
        """There is none, because the loss is not convex."""
        return


@dataclass(frozen=True)
class Validation(Algorithm):
    """Ridges fitted on the first rows and mixed by their losses on the last `held_out`."""

    ridges: tuple[Descent, ...]
    held_out: int
    tolerance: float

    def parts(self) -> dict[str, Descent]:
        return {f"ridge {k}, λ = {r.ridge:.3g}": r for k, r in enumerate(self.ridges, 1)}

    def predict(self, w: Tensor, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        fits, first = w.unflatten(-1, (len(self.ridges), -1)).mT, y.shape[1] - self.held_out
        errors = x[:, first:] @ fits - y[:, first:, None]
        losses = errors.square().sum(1) / max(self.held_out, 1)  # (b, K)
        behind = (losses[:, :, None] - losses[:, None]).relu().sum(2)
        flags = (1 - behind / self.tolerance).relu()
        given = flags.cumsum(1).clamp(max=1)
        return _scores(x_query @ fits, given.diff(prepend=torch.zeros_like(given[:, :1])))


@dataclass(frozen=True)
class LabelTest(Algorithm):
    """Logistic regression where most labels are near 0 or 1, and least squares elsewhere."""

    logistic: Descent
    squares: Descent

    def parts(self) -> dict[str, Descent]:
        return {"logistic regression": self.logistic, "least squares": self.squares}

    def predict(self, w: Tensor, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        tents = (1 - torch.minimum(y.abs(), (y - 1).abs()) / TENT_WIDTH).relu()
        gate = (4 * tents.mean(1, keepdim=True) - 2).clamp(0, 1)
        for_classes, for_numbers = w.chunk(2, -1)
        probability = self.logistic.predict(for_classes, x, y, x_query)
        return gate * probability + (1 - gate) * self.squares.predict(for_numbers, x, y, x_query)
