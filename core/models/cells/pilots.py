"""Closed-form pilot fits, which the network reads, blends and corrects.

All work in float64 on a batch. x (b, t, d) holds the n context rows and then the queries, with
each column of the context in [−1, 1]; y (b, n) is standardised. All are smooth functions of y.
"""

from typing import NamedTuple

import torch
from torch import Tensor

ALTERNATIVES = 5


class Pilot(NamedTuple):
    fit: Tensor  # (b, t)
    alternatives: Tensor  # (b, t, ALTERNATIVES): other fits, smoother or rougher
    leverage: Tensor  # (b, t): the variance of the fit over that of the noise
    noise: Tensor  # (b, 1): a standard deviation
    effects: Tensor  # (b, t, d, 3): each column's linear, curved and interacting part of the fit
    df: Tensor  # (b, d, 3): the degrees of freedom of those parts


def noise_variance(squares: Tensor, freedom: Tensor) -> Tensor:
    """Residual variance. With few residuals to go by, it stays near that of the labels."""
    freedom = freedom.clamp(min=0)
    return (squares + 0.5 * torch.exp(-freedom)) / (freedom + 0.5) + 1e-9


def standard_columns(x: Tensor, n: int) -> Tensor:
    """Mean 0 and variance 1 over the context. A constant column becomes 0."""
    centred = x - x[:, :n].mean(1, keepdim=True)
    return centred / (centred[:, :n].square().mean(1, keepdim=True) + 1e-12).sqrt()
