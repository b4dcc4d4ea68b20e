"""Three ways to bring a model. Copy this file and change it.

smootherlab serve examples/my_model.py::learner examples/my_model.py::forest
smootherlab inspect examples/my_model.py::attention
"""

import torch
from sklearn.ensemble import RandomForestRegressor
from torch import Tensor, nn


def learner(x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
    """A Gaussian-kernel average: x (n, d), y (n,) and x_query (q, d) give predictions (q,)."""
    distances = (x_query[:, None] - x).square().sum(-1)  # (q, n)
    return (-distances / (2 * 0.15**2)).softmax(-1) @ y


class Attention(nn.Module):
    """One untrained head in float32. The attributes below are optional."""

    task = "legendre:noise=0.1"
    dimension = 1

    def __init__(self) -> None:
        super().__init__()
        self.rates = nn.Parameter(torch.linspace(1, 6, 8)[None])

    def forward(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        keys, queries = (
            torch.cat([(at @ self.rates).sin(), (at @ self.rates).cos()], 1) for at in (x, x_query)
        )
        return (queries @ keys.T).softmax(-1) @ y


attention = Attention()

# It has no gradients and its fit jumps, so it gets finite differences and a covariance df.
forest = RandomForestRegressor(n_estimators=20, min_samples_leaf=3)
