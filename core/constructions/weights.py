"""A transformer with ReLU attention as plain matrices, and the forward pass that defines it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..models.transformer import Hook

TRAINING, HELD_OUT = 1, -1  # the values of t on the context; a query has t = 0


@dataclass(frozen=True, eq=False)
class ReluLayer:
    """h_i += (1/T) Σ_m Σ_j relu(⟨Q_m h_i, K_m h_j⟩) V_m h_j, then h_i += W₂ relu(W₁ h_i).

    The fields after the matrices only describe the layer. While its scores stay under `bound`,
    its masks silence every token whose t is not `keeps`.
    """

    query: Tensor  # (heads, D, D)
    key: Tensor
    value: Tensor
    mlp_in: Tensor | None = None  # (hidden, D)
    mlp_out: Tensor | None = None  # (D, hidden)
    role: str = "stored layer"
    keeps: int = TRAINING
    bound: float = float("inf")
    limited: Tensor | None = None  # (k, D): the MLP is accurate while |limited·h| ≤ 1

    def matrices(self) -> dict[str, Tensor]:
        names = ("query", "key", "value", "mlp_in", "mlp_out")
        return {name: matrix for name in names if (matrix := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False)
class ReluTransformer:
    """A transformer for n rows of d columns: `opening`, `steps` times `step`, then `closing`."""

    n: int
    d: int
    slots: dict[str, slice]  # the named coordinates of a token, in order
    opening: tuple[ReluLayer, ...] = ()
    step: tuple[ReluLayer, ...] = ()
    steps: int = 0
    closing: tuple[ReluLayer, ...] = ()
    held_out: int = 0  # this many rows, the last ones, have t = −1

    @property
    def layers(self) -> tuple[ReluLayer, ...]:
        return self.opening + self.step * self.steps + self.closing

    @property
    def width(self) -> int:
        return self.slots["t"].stop

    def embed(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """Tokens [x, y, 0, …, 0, 1, t] of shape (b, n + q, D). The queries come last."""
        n, d = self.n, self.d
        h = torch.zeros(len(y), n + x_query.shape[1], self.width, dtype=torch.float64)
        h[:, :n, :d], h[:, n:, :d], h[:, :n, d], h[..., -2] = x, x_query, y, 1
        h[:, :n, -1] = TRAINING
        h[:, n - self.held_out : n, -1] = HELD_OUT
        return h


def relu(values: Tensor) -> Tensor:
    """With slope ½ at the kink, so that relu(r) − relu(−r) has slope 1 at r = 0 too."""
    if not values.requires_grad:  # `maximum` gives forward mode the same slope
        return values.maximum(values.new_zeros(()))
    if values.count_nonzero() == values.numel():
        return values.relu()
    return values * values.detach().sign().add_(1).mul_(0.5)


def forward(weights: ReluTransformer, h: Tensor, keys: int, hook: Hook | None = None) -> Tensor:
    """The residual stream after the last layer, with the first `keys` tokens attended to.

    One query and keys = n + 1 is the definition. Where masks silence the query,
    keys = n gives the same numbers, and any number of queries can share the pass.
    """
    see = hook or (lambda name, layer, value: value)
    h = see("residual", 0, h)
    for index, layer in enumerate(weights.layers, 1):
        tokens, heard = h[:, None], h[:, None, :keys]
        scores = (tokens @ layer.query.mT) @ (heard @ layer.key.mT).mT  # (b, heads, t, keys)
        attention = see("attention", index, relu(scores) / (weights.n + 1))
        h = h + (attention @ (heard @ layer.value.mT)).sum(1)
        if layer.mlp_in is not None and layer.mlp_out is not None:
            h = h + relu(h @ layer.mlp_in.T) @ layer.mlp_out.T
        h = see("residual", index, h)
    return h


def one_query_at_a_time(weights: ReluTransformer, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
    """Predictions (b, q) by the definition, which holds for any matrices."""
    tokens = (weights.embed(x, y, query[:, None]) for query in x_query.unbind(1))
    return torch.stack([forward(weights, h, weights.n + 1)[:, -1, weights.d] for h in tokens], 1)
