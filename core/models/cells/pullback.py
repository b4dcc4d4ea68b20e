"""A block's backward pass for many queries at once, by explicit formulas.

The context is the same for every query, so whatever depends on it alone is found once. A gradient
has an axis q for the queries: the stream's is (d, n, q, width), a head's (d, heads, n, q, e).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..tuned.passes import activation_slope
from .attention import Memory, fused_attention
from .features import Rows
from .network import CONTENT, MAX_LOG_RATE, VALUES, CellBlock, head_outputs, row_weight


class RowGradients(NamedTuple):
    """Gradients (d, n, q) in the parts of `Rows` that the blocks read, summed in place."""

    log_df: Tensor
    effect: Tensor
    partial: Tensor


class Head(NamedTuple):
    """Attention weights: of the first head over all columns, or of another within one."""

    columns: slice
    number: int
    scale: float  # of the scores
    query: Tensor  # (t, columns·e)
    key: Tensor  # (1 + n, columns·e)
    value: Tensor

    def weights(self) -> Tensor:
        return (self.query @ self.key.T).softmax(1)

    def joined(self, by_head: Tensor) -> Tensor:
        """Its part of (d, heads, t, q, e), as (t, q, columns·e)."""
        return by_head[self.columns, self.number].permute(1, 2, 0, 3).flatten(2)

    def apart(self, joined: Tensor) -> Tensor:
        """The inverse of `joined`: (columns, t, q, e)."""
        return joined.unflatten(2, (self.columns.stop - self.columns.start, -1)).permute(2, 0, 1, 3)

    def to_scores(self, to_mixed: Tensor, weights: Tensor) -> Tensor:
        """With weights P and a gradient G (t, q, ·), the scores get P ∘ (G Vᵀ − G·mixed)."""
        # The second term rides along as one more channel, which saves a pass over the scores.
        both = torch.cat([to_mixed, to_mixed @ (weights @ self.value)[..., None]], 2)
        scores = both @ functional.pad(self.value, (0, 1), value=-1).T
        return scores.mul_(weights[:, None])


def heads_of(query: Tensor, memory: Memory) -> Iterator[Head]:
    _, d, _, count, _ = query.shape
    within = [(slice(c, c + 1), number, 1.0) for c in range(d) for number in range(1, count)]
    for columns, number, scale in [(slice(0, d), 0, d**-0.5), *within]:
        asking, key, value = (
            part[0, columns, :, number].transpose(0, 1).flatten(1) for part in (query, *memory)
        )
        yield Head(columns, number, scale, scale * asking, key.contiguous(), value.contiguous())


class _Norm:
    """A layer norm at the context's stream, with its gain left to the maps that read it."""

    def __init__(self, norm: nn.LayerNorm, stream: Tensor) -> None:
        centred = (stream - stream.mean(3, keepdim=True))[0, :, :, None]
        self.scale = (centred.square().mean(3, keepdim=True) + norm.eps).rsqrt()
        self.unit, self._gain = centred * self.scale, norm.weight
        self._along = -self.scale * self.unit / stream.shape[3]

    def folded(self, weight: Tensor) -> Tensor:
        """A map that reads the norm, with its gain. The gradient that it hands back has mean 0."""
        weight = weight * self._gain
        return weight - weight.mean(1, keepdim=True)

    def pull(self, to_unit: Tensor, onto: Tensor) -> Tensor:
        return onto.addcmul_(to_unit, self.scale).addcmul_(to_unit @ self.unit.mT, self._along)


class KeyValuePullback:
    """How a block's keys and values depend on the context. Of the last block, that is all."""

    def __init__(self, block: CellBlock, stream: Tensor, rows: Rows) -> None:
        self.memory, self._place = (
            block.keys_and_values(stream, rows),
            rows.place[0, :, :, None, None],
        )
        self._norm = _Norm(block.before_heads, stream)
        self._offer = self._norm.folded(block.offer.weight)

    def pull(self, to_stream: Tensor, to_memory: Memory, to_rows: RowGradients) -> Tensor:
        """From the gradients after the block and in its memory, that before it."""
        return self._norm.pull(self._to_unit(to_memory, to_rows), to_stream)

    def _to_unit(self, to_memory: Memory, to_rows: RowGradients) -> Tensor:
        key, value = (part[:, :, 1:].permute(0, 2, 3, 1, 4) for part in to_memory)
        to_rows.partial.add_(to_memory.value[:, :, 1:, :, 2 * VALUES].sum(1))
        offered = key.new_empty(*key.shape[:4], CONTENT + VALUES)
        offered[..., :CONTENT] = key[..., :CONTENT]
        plain, placed = value[..., :VALUES], value[..., VALUES : 2 * VALUES]
        torch.addcmul(plain, placed, self._place, out=offered[..., CONTENT:])
        return offered.flatten(3) @ self._offer


class BlockPullback(KeyValuePullback):
    """A block that the context passes through, to give the stream `after`."""

    def __init__(self, block: CellBlock, stream: Tensor, rows: Rows) -> None:
        super().__init__(block, stream, rows)
        query, rate = block.queries(stream, rows)
        mixed, _ = fused_attention(query, self.memory)
        found, self._output_slopes = _outputs_and_slopes(mixed, rate, rows)
        stream = stream + block.combine(found.flatten(3))
        hidden = block.hidden(stream)
        self.after = stream + block.down(functional.gelu(hidden))

        self._heads, self._slope = list(heads_of(query, self.memory)), block.slope
        # The slope of log r in the token's own term, and so that of r and of the query, in r².
        rate, query = (part[0].transpose(1, 2)[..., None] for part in (rate, query))
        growth = 1 - rate / math.exp(MAX_LOG_RATE)
        self._output_slopes[..., -2:-1] *= rate * growth
        self._query_slope = functional.pad(2 * growth * query[..., CONTENT:, :], (0, 0, CONTENT, 0))
        ask = block.ask.weight.unflatten(0, (len(block.slope), -1)).clone()
        ask[:, :CONTENT] *= CONTENT**-0.5
        self._ask = self._norm.folded(ask.flatten(0, 1))
        self._mlp_norm = _Norm(block.before_mlp, stream)
        self._up = self._mlp_norm.folded(block.up.weight)
        self._across = self._mlp_norm.folded(block.across.weight * row_weight(stream.shape[1]))
        self._gelu = activation_slope("gelu", hidden)[0, :, :, None]
        self._down, self._combine = block.down.weight, block.combine.weight

    def pull(self, to_stream: Tensor, to_memory: Memory, to_rows: RowGradients) -> Tensor:
        to_stream = self._through_mlp(to_stream)
        to_found = (to_stream @ self._combine).unflatten(3, (len(self._slope), -1))
        back = to_found.permute(0, 3, 1, 2, 4) @ self._output_slopes
        to_query = self._through_attention(back[..., :-2], to_memory)
        to_rate = back[..., -2:-1] + to_query @ self._query_slope
        to_rows.effect.add_(back[..., -1].sum(1))
        to_rows.log_df.add_(to_rate[..., 0].movedim(1, 3) @ self._slope)
        to_query[..., CONTENT : CONTENT + 1] = to_rate
        to_asked = to_query[..., : CONTENT + 1].permute(0, 2, 3, 1, 4).flatten(3)
        to_unit = self._to_unit(to_memory, to_rows).add_(to_asked @ self._ask)
        return self._norm.pull(to_unit, to_stream)

    def _through_mlp(self, to_stream: Tensor) -> Tensor:
        to_hidden = (to_stream @ self._down).mul_(self._gelu)
        to_unit = to_hidden @ self._up
        if len(to_stream) > 1:
            to_unit.add_(to_hidden.sum(0, keepdim=True) @ self._across)
        return self._mlp_norm.pull(to_unit, to_stream)

    def _through_attention(self, to_mixed: Tensor, to_memory: Memory) -> Tensor:
        """The gradient in the queries of the context's own cells. The rest joins `to_memory`."""
        to_query, q = to_mixed.new_empty(to_mixed.shape), to_mixed.shape[3]
        for head in self._heads:
            own, place = head.joined(to_mixed).contiguous(), (head.columns, head.number)
            weights = head.weights()
            scores = head.to_scores(own, weights)
            to_query[place] = head.apart(scores @ (head.scale * head.key))
            keys = (scores.flatten(1).T @ head.query).unflatten(0, (q, -1)).transpose(0, 1)
            values = (weights.T @ own.flatten(1)).unflatten(1, (q, -1))
            to_memory.key[place].add_(head.apart(keys))
            to_memory.value[place].add_(head.apart(values))
        return to_query


def _outputs_and_slopes(mixed: Tensor, rate: Tensor, rows: Rows) -> tuple[Tensor, Tensor]:
    """Each head's outputs, and their slopes (d, heads, n, e, e + 2) in mixed, rate and effect."""
    e = mixed.shape[4]
    inputs = torch.cat([mixed, rate, rows.effect[..., None].expand_as(rate)], 4)
    with torch.enable_grad():  # a copy of the inputs for each output, and one backward pass
        copies = inputs.repeat(e, 1, 1, 1, 1).requires_grad_()
        mixed, rate, effect = copies.split([e, 1, 1], 4)
        found = head_outputs(mixed, rate, effect, rows.place[..., None])
        (slopes,) = torch.autograd.grad(found.diagonal(0, 0, 4).sum(), copies)
    return found[:1].detach(), slopes.permute(1, 3, 2, 0, 4).contiguous()
