"""How a block of labels moves the context's keys and values, layer by layer.

In a causal layout a label reaches only the tokens from its own on, so a block works on the last
m tokens alone. Tangents of the stream are (m·labels, width), token by token.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from .passes import Norm, Record, activation_slope
from .weights import FoldedLayer

# Tokens whose attention is differentiated at once. Causal ones skip the later keys.
READERS, CAUSAL_READERS = 128, 48
SCORES = 2**22  # tangents of attention scores held at once, which limits the readers further
NARROW = 32  # up to this head width, an e × e matrix for each token is less work than the keys


@dataclass(frozen=True)
class LabelBlock:
    rows: range  # of the prompt
    tokens: slice  # that hold those rows' labels
    first: int  # the first token that they can move


class Linearised:
    """What all blocks of labels share of one layer of a single context."""

    def __init__(self, layer: FoldedLayer, record: Record) -> None:
        self.layer, self.record = layer, record
        self.mlp_slope = activation_slope(layer.design.activation, record.hidden)
        # Softmax normalises, so a raised score pulls the output from where it was to that value.
        self.centre = record.mixed if layer.design.attention == "softmax" else None
        self.covariance = _covariance(layer, record, self.centre)

    def push(self, stream: Tensor, mixed: Tensor, first: int) -> Tensor:
        """The stream's tangent after the layer, from that before it and that of its attention."""
        layer, slope = self.layer, self.mlp_slope[first:, None]
        stream = layer.out.push(mixed, onto=stream)
        hidden = layer.mlp_in.push(self.record.mlp_norm.push(stream, slice(first, None)))
        hidden.view(len(slope), -1, hidden.shape[1]).mul_(slope)
        return layer.mlp_out.push(hidden, onto=stream)

    def first_attention(self, own: Tensor, block: LabelBlock) -> Tensor:
        """`attention` for the first layer, where a label has moved only its own token so far.

        `own` (3, heads, labels, e) is the change in that token's query, key and value.
        """
        record, (key, value) = self.record, self.record.key_value
        readers, tokens = slice(block.first, None), block.tokens
        weights, slopes = record.attention(self.layer, readers)
        as_key = (record.query[:, readers] @ own[1].mT).mul_(slopes[..., tokens])
        change = weights[..., tokens, None] * own[2, :, None]  # (heads, m, labels, e)
        change.addcmul_(as_key[..., None], value[:, None, tokens])
        as_reader = (own[0] @ key.mT).mul_(record.attention(self.layer, tokens).slopes)
        of_reader = as_reader @ value
        if self.centre is not None:
            change.addcmul_(as_key[..., None], self.centre[:, readers, None], value=-1)
            of_reader.addcmul_(as_reader.sum(-1, keepdim=True), self.centre[:, tokens], value=-1)
        _own_tokens(change.permute(1, 2, 0, 3), block).add_(of_reader.permute(0, 2, 1))
        return change.permute(1, 2, 0, 3).reshape(change.shape[1] * len(block.rows), -1)

    def attention(self, projected: Tensor, first: int) -> Tensor:
        """δo_t = Σ_s p_ts·δv_s + Σ_s slope_ts·(δq_t·k_s + q_t·δk_s)·(v_s − centre_t)."""
        record, (key, value) = self.record, self.record.key_value
        d_query, d_key, d_value = projected
        heads, m, labels, e = d_query.shape
        result = d_query.new_empty(m, labels, heads, e)
        if self.covariance is not None:
            covariance = self.covariance[:, first:].reshape(-1, e, e)
            through_queries = torch.bmm(d_query.view(-1, labels, e), covariance).view_as(d_query)
        most = CAUSAL_READERS if self.layer.design.causal else READERS
        most = min(most, max(1, SCORES // (heads * labels * m)))
        step = -(-m // -(-m // most))
        for start in range(0, m, step):
            stop = min(start + step, m)
            seen = stop if self.layer.design.causal else m
            readers, keys = slice(first + start, first + stop), slice(first, first + seen)
            weights, slopes = record.attention(self.layer, readers, slice(keys.stop))
            moved = torch.bmm(weights[..., keys], d_value[:, :seen].flatten(2))
            moved = moved.view(heads, -1, labels, e)
            scores = torch.bmm(d_key[:, :seen].flatten(1, 2), record.query[:, readers].mT)
            scores = scores.view(heads, seen, labels, -1)
            if self.covariance is not None:
                moved.add_(through_queries[:, start:stop])
            else:  # a query's change also moves its scores with the keys that stand still
                keys, asking = slice(first + seen), d_query[:, start:stop].transpose(1, 2)
                scores = pad(scores, (0, 0, 0, 0, first, 0)) if first else scores
                scores.flatten(2).baddbmm_(key[:, keys], asking.reshape(heads, -1, e).mT)
            scores.mul_(slopes[..., keys].mT.contiguous()[:, :, None])
            shifted = torch.bmm(scores.flatten(2).mT, value[:, keys]).view(heads, labels, -1, e)
            if self.centre is not None:
                shifted.addcmul_(scores.sum(1)[..., None], self.centre[:, None, readers], value=-1)
            torch.add(
                moved.permute(1, 2, 0, 3), shifted.permute(2, 1, 0, 3), out=result[start:stop]
            )
        return result.view(m * labels, -1)


def key_value_tangents(
    layers: Sequence[FoldedLayer],
    linearised: Sequence[Linearised],  # every layer but the last, whose output no query reads
    norms: Sequence[Norm],
    direction: Tensor,  # the embedding of a unit label
    block: LabelBlock,
) -> Iterator[tuple[slice, Tensor]]:
    """For each layer: the tokens that move, and their tangents (2, heads, tokens, labels, e)."""
    first, labels, heads = block.first, len(block.rows), layers[0].design.heads
    m = len(norms[0].stream) - first
    stream = direction.new_zeros(m * labels, len(direction))
    _own_tokens(stream.view(m, labels, -1), block).copy_(direction[:, None])

    unit = norms[0].push(direction.repeat(labels, 1), block.tokens)
    own = _by_head(layers[0].all_three.push(unit), 1, heads, 3)[:, :, 0]
    yield block.tokens, torch.diag_embed(own[1:].mT, dim1=2, dim2=3)
    if not linearised:
        return
    stream = linearised[0].push(stream, linearised[0].first_attention(own, block), first)
    yield from tangents_from(stream, layers[-1], linearised[1:], norms[1:], first)


def tangents_from(
    stream: Tensor,  # its tangent before the first of `linearised`, for the tokens from `first` on
    last: FoldedLayer,
    linearised: Sequence[Linearised],
    norms: Sequence[Norm],
    first: int,
) -> Iterator[tuple[slice, Tensor]]:
    """As `key_value_tangents`, for any change of the stream."""
    end, heads = len(norms[0].stream), last.design.heads
    m, moving = end - first, slice(first, end)
    for layer, norm in zip(linearised, norms, strict=False):
        unit = norm.push(stream, moving)
        projected = _by_head(layer.layer.all_three.push(unit), m, heads, 3)
        yield moving, projected[1:]
        stream = layer.push(stream, layer.attention(projected, first), first)
    unit = norms[-1].push(stream, moving)
    yield moving, _by_head(last.key_value.push(unit), m, heads, 2)


def _covariance(layer: FoldedLayer, record: Record, centre: Tensor | None) -> Tensor | None:
    """(heads, t, e, e): an output moves with its query by Σ_s slope_ts·k_s·(v_s − centre_t)ᵀ."""
    key, value = record.key_value
    heads, t, e = key.shape
    if e > NARROW:
        return None
    slopes = record.attention(layer).slopes
    moments = slopes @ (key[..., None] * value[..., None, :]).flatten(2)
    if centre is not None:
        moments.sub_(((slopes @ key)[..., None] * centre[..., None, :]).flatten(2))
    return moments.view(heads, t, e, e)


def _own_tokens(tangent: Tensor, block: LabelBlock) -> Tensor:
    """Of tangents (m, labels, …), a view (…, labels) of each label's own token."""
    tokens = block.tokens
    return tangent[tokens.start - block.first : tokens.stop - block.first : tokens.step].diagonal()


def _by_head(rows: Tensor, m: int, heads: int, parts: int) -> Tensor:
    return rows.view(m, len(rows) // m, parts, heads, -1).permute(2, 3, 0, 1, 4).contiguous()
