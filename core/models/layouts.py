"""How a prompt becomes tokens, and which token may read which.

Every layout puts the queries last, and answers each independently of the others.
Inputs are x (b, n, d), y (b, n), x_query (b, q, d) and `seen` (q,), the number of
context rows that each query reads. Only the causal layouts can read fewer than n.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad


@dataclass(frozen=True)
class Tokens:
    values: Tensor  # (b, t, token_size), without the start token
    keys: int  # only this many leading tokens can be read
    queries: slice  # the tokens that carry a prediction
    visible: Tensor | None = None  # (t, keys); None when everything is
    positions: Tensor | None = None  # (t,)


def with_waves(x: Tensor, frequencies: int) -> Tensor:
    """Append sines and cosines of x, at frequencies that rise by half an octave from π/2."""
    if not frequencies:
        return x
    rates = math.pi / 2 * 2 ** (torch.arange(frequencies, dtype=x.dtype, device=x.device) / 2)
    angles = (x[..., None] * rates).flatten(-2)
    return torch.cat([x, angles.sin(), angles.cos()], -1)


def _flagged(x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
    context = pad(torch.cat([x, y[..., None]], -1), (0, 1), value=1.0)
    return torch.cat([context, pad(x_query, (0, 2))], 1)


def prefix(x: Tensor, y: Tensor, x_query: Tensor, seen: Tensor) -> Tokens:
    """A start token, [x, y, 1] read causally, then queries [x, 0, 0] that nobody reads."""
    keys = torch.arange(x.shape[1] + 1, device=x.device)
    visible = keys <= torch.cat([keys, seen])[:, None]
    return Tokens(_flagged(x, y, x_query), len(keys), slice(len(keys), None), visible)


def encoder(x: Tensor, y: Tensor, x_query: Tensor, seen: Tensor) -> Tokens:
    """[x, y, 1] read by every token, then queries [x, 0, 0] that nobody reads."""
    n = x.shape[1]
    return Tokens(_flagged(x, y, x_query), n, slice(n, None))


def _alternating(x: Tensor, y: Tensor) -> Tensor:
    return torch.stack([x, pad(y[..., None], (0, x.shape[2] - 1))], 2).flatten(1, 2)


def interleaved(x: Tensor, y: Tensor, x_query: Tensor, seen: Tensor) -> Tokens:
    """x₁, (y₁, 0, …), x₂, … with positions (Garg et al. 2022). A query also reads itself."""
    context = 2 * x.shape[1]
    values = torch.cat([_alternating(x, y), x_query], 1)
    index = torch.arange(values.shape[1], device=x.device)
    positions = torch.cat([index[:context], 2 * seen])
    visible = (index < positions[:, None]) | (index == index[:, None])
    return Tokens(values, len(index), slice(context, None), visible, positions)


def interleaved_next(x: Tensor, y: Tensor) -> Tokens:
    """The interleaved layout in which each x is also the query for the rows before it."""
    index = torch.arange(2 * x.shape[1] - 1, device=x.device)
    values = _alternating(x, y)[:, :-1]
    return Tokens(values, len(index), slice(0, None, 2), index <= index[:, None], index)


def joint(x: Tensor, y: Tensor, x_query: Tensor, seen: Tensor) -> Tokens:
    """[x, y] and one query [x, 0], all read by all (Bai et al. 2023).

    The context reads the query, so each query needs a sequence of its own: b·q in all.
    """
    n = x.shape[1]
    context = torch.cat([x, y[..., None]], -1).repeat_interleave(x_query.shape[1], 0)
    query = pad(x_query, (0, 1)).flatten(0, 1)[:, None]
    return Tokens(torch.cat([context, query], 1), n + 1, slice(n, None))


LAYOUTS: dict[str, Callable[[Tensor, Tensor, Tensor, Tensor], Tokens]] = {
    layout.__name__: layout for layout in (prefix, encoder, interleaved, joint)
}
