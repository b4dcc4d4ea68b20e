"""Attention among cells, on tensors (b, d, t, heads, e).

The first head's scores are summed over the columns, so it compares whole rows. Each other head
looks down its own column.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Memory(NamedTuple):
    """An empty key, and then the context's rows."""

    key: Tensor
    value: Tensor


# Gives each head's weighted mean of the values, and a factor on its output if a hook has set one.
Attention = Callable[[Tensor, Memory], tuple[Tensor, Tensor | None]]


def fused_attention(query: Tensor, memory: Memory) -> tuple[Tensor, None]:
    b, d = query.shape[:2]

    def attend(parts: list[Tensor]) -> Tensor:
        asking, key, value = (part.transpose(1, 2) for part in parts)
        with torch.autocast(query.device.type, enabled=False):  # distances need float32
            mixed = functional.scaled_dot_product_attention(asking, key, value, scale=1.0)
        return mixed.transpose(1, 2)

    if d == 1:
        return attend([part[:, 0] for part in (query, *memory)])[:, None], None
    split = [part.split([1, part.shape[3] - 1], 3) for part in (query, *memory)]
    rows = [first.permute(0, 2, 3, 1, 4).flatten(3) for first, _ in split]
    by_row = attend([rows[0] * d**-0.5, *rows[1:]]).unflatten(3, (d, -1)).permute(0, 3, 1, 2, 4)
    by_column = attend([others.flatten(0, 1) for _, others in split]).unflatten(0, (b, d))
    return torch.cat([by_row, by_column], 3), None


def watched_attention(
    query: Tensor, memory: Memory, watch: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """The same, written out. `watch` sees the weights averaged over the columns."""
    scores = torch.einsum("bdthe,bdkhe->bdhtk", query, memory.key)
    by_row = scores[:, :, :1].sum(1, keepdim=True) * query.shape[1] ** -0.5
    weights = torch.cat([by_row.expand_as(scores[:, :, :1]), scores[:, :, 1:]], 2).softmax(4)
    gain = watch(weights.mean(1)).sum(3).mT[:, None, :, :, None]
    return torch.einsum("bdhtk,bdkhe->bdthe", weights, memory.value), gain
