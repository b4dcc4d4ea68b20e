"""Users' batched modules, and their J by a plain loop."""

import numpy as np
import torch
from torch import nn


def waves(rng, n):
    x = rng.uniform(-1, 1, n)
    return x, np.sin(rng.uniform(2, 6) * x)


class Causal(nn.Module):
    """Tokens x₁, y₁, x₂, y₂, …, with a table of positions and dropout."""

    def __init__(self, d=1, width=16, depth=1, longest=64, masked=True, read_at=0):
        super().__init__()
        torch.manual_seed(0)
        self.masked, self.read_at = masked, read_at
        self.embed_x, self.embed_y = nn.Linear(d, width), nn.Linear(1, width)
        self.positions = nn.Embedding(2 * longest, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 2, 2 * width, batch_first=True) for _ in range(depth)
        )
        self.out = nn.Linear(width, 1)

    def forward(self, xs, ys):
        tokens = torch.stack([self.embed_x(xs), self.embed_y(ys[..., None])], 2).flatten(1, 2)
        places = torch.arange(tokens.shape[1])
        tokens = tokens + self.positions(places)
        for layer in self.layers:
            tokens = layer(tokens, places > places[:, None] if self.masked else None)
        return self.out(tokens[:, self.read_at :: 2])[..., 0]


class Kernel(nn.Module):
    """A Gaussian-kernel average of tanh y. `answer` makes its output from that."""

    def __init__(self, answer=lambda fit: fit):
        super().__init__()
        self.rate, self.answer = nn.Parameter(torch.tensor(8.0)), answer

    def forward(self, x, y, x_query):
        distances = (x_query[:, :, None] - x[:, None]).square().sum(3)
        return self.answer(((-self.rate * distances).softmax(2) * y.tanh()[:, None]).sum(2))


class RowsFirst(nn.Module):
    """A kernel average of the earlier rows, in torch's default layout: (n, b, d) and (n, b)."""

    def forward(self, xs, ys):
        xs, ys = xs.transpose(0, 1), ys.T
        weights = (-8 * (xs[:, :, None] - xs[:, None]).square().sum(3)).exp().tril(-1)
        return ((weights * ys[:, None]).sum(2) / (weights.sum(2) + 1)).T


def kernel_jacobian(x, y, x_query=None):
    weights = np.exp(-8 * (((x if x_query is None else x_query)[:, None] - x) ** 2).sum(2))
    return weights / weights.sum(1, keepdims=True) / np.cosh(y) ** 2


def by_hand(module, x, y):
    """The fit and J of a sequence model, one query at a time."""
    module.eval()
    fits, rows = [], []
    for query in x:
        ys = torch.tensor(np.append(y, 0), dtype=torch.float32, requires_grad=True)
        fit = module(torch.tensor(np.vstack([x, query])).float()[None], ys[None])[0, -1]
        fits.append(fit.item())
        rows.append(torch.autograd.grad(fit, ys)[0][:-1].numpy())
    return np.array(fits), np.array(rows)


def close(got, wanted, tolerance):
    assert np.linalg.norm(got - wanted) <= tolerance * np.linalg.norm(wanted)
