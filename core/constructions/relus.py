"""Smooth functions as sums of ReLUs, and the links of the generalised linear models."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..inputs import Array


@dataclass(frozen=True)
class Link:
    """The mean g of a model whose loss is G(s) − y·s, with G′ = g."""

    mean: Callable[[Tensor], Tensor]
    integral: Callable[[Tensor], Tensor]
    steepest: float  # max g′


LINKS = {
    "identity": Link(lambda s: s, lambda s: s**2 / 2, 1.0),
    "logistic": Link(torch.sigmoid, functional.softplus, 0.25),
    "probit": Link(
        torch.special.ndtr,
        lambda s: s * torch.special.ndtr(s) + torch.exp(-(s**2) / 2) / math.sqrt(2 * math.pi),
        1 / math.sqrt(2 * math.pi),
    ),
}


@dataclass(frozen=True, eq=False)
class SumOfRelus:
    """Σ_m slopes_m·relu(s − knots_m), which is within `error` of its target on the whole line."""

    knots: Array
    slopes: Array
    error: float


def through(knots: Array, values: Array) -> Array:
    """The slopes that join the points by lines, from values[0] on, flat beyond both ends."""
    return np.diff(np.diff(values) / np.diff(knots), prepend=0, append=0)


@lru_cache(maxsize=64)
def link_as_relus(name: str, count: int) -> SumOfRelus:
    """A link that rises from 0 to 1, with knots dense where it bends: the error is O(1/count²).

    The tails are flat, so the sum needs no bound on s.
    """
    grid = np.linspace(-20, 20, 40_001)
    target = LINKS[name].mean(torch.from_numpy(grid)).numpy()
    inner = np.abs(target - 0.5) < 0.5 - 1 / (2 * count**2)
    bend = np.cumsum(np.abs(np.gradient(np.gradient(target)))[inner] ** 0.5)
    knots = np.interp(np.linspace(bend[0], bend[-1], count), bend, grid[inner])
    knots = (knots - knots[::-1]) / 2
    values = np.interp(knots, grid, target)
    values[0], values[-1] = 0, 1 - 1e-9  # round-off must not lift a probability above 1
    error = np.abs(np.interp(grid, knots, values) - target).max()
    return SumOfRelus(knots, through(knots, values), max(float(error), 1 / (2 * count**2)))
