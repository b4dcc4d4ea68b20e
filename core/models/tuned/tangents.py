"""How a block of labels moves the context's keys and values, layer by layer.

Label j reaches only the tokens from its own on, so a block starting at token `first` works
on the last m tokens alone. Tangents of the stream are (m·labels, width), token by token.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from .passes import Norm, Record, norm_derivative, through_gelu
from .weights import FoldedLayer

READERS = 48  # tokens whose attention is differentiated at once; they skip the later keys


class Linearised:
    """What all blocks of labels share of one layer of a single context."""

    def __init__(self, layer: FoldedLayer, record: Record) -> None:
        self.layer, self.record = layer, record
        self.slope = through_gelu(torch.ones_like(record.hidden), record.hidden)
        self.weights_by_key = record.weights.mT.contiguous()
        # An output moves with its query by the weighted covariance of the keys and values.
        key, value = record.key_value
        moments = record.weights @ (key[..., None] * value[..., None, :]).flatten(2)
        means = (record.weights @ key)[..., None] * record.mixed[..., None, :]
        self.covariance = moments.view_as(means).sub_(means)  # (heads, t, e, e)

    def push(self, stream: Tensor, mixed: Tensor, first: int) -> Tensor:
        """The stream's tangent after the layer, from that before it and that of its attention."""
        layer, slope = self.layer, self.slope[first:, None]
        stream = layer.out.push(mixed, onto=stream)
        hidden = layer.mlp_in.push(_through_norm(stream, self.record.mlp_norm, first))
        hidden.view(len(slope), -1, hidden.shape[1]).mul_(slope)
        return layer.mlp_out.push(hidden, onto=stream)

    def first_attention(self, own: Tensor, first: int) -> Tensor:
        """`attention` for the first layer, where a label has moved only its own token so far.

        `own` (3, heads, labels, e) is the change in that token's query, key and value.
        """
        record, labels = self.record, own.shape[2]
        block = slice(first, first + labels)
        weights = record.weights[:, first:, block, None]  # (heads, m, labels, 1)
        scores = (record.query[:, first:] @ own[1].mT)[..., None]
        gaps = record.key_value[1, :, None, block] - record.mixed[:, first:, None]
        change = gaps.mul_(scores).add_(own[2, :, None]).mul_(weights)
        change.diagonal(0, 1, 2).add_((own[0, :, :, None] @ self.covariance[:, block])[:, :, 0].mT)
        return change.permute(1, 2, 0, 3).reshape(change.shape[1] * labels, -1)

    def attention(self, projected: Tensor, first: int) -> Tensor:
        """δo_t = C_t·δq_t + Σ_s p_ts·δv_s + Σ_s p_ts·(q_t·δk_s)·(v_s − o_t)."""
        record = self.record
        d_query, d_key, d_value = projected
        heads, m, labels, e = d_query.shape
        covariance = self.covariance[:, first:].reshape(-1, e, e)
        change = torch.bmm(d_query.view(-1, labels, e), covariance).view(heads, m, labels, e)
        result = change.new_empty(m, labels, heads, e)
        step = -(-m // -(-m // READERS))
        for start in range(0, m, step):
            stop = min(start + step, m)
            readers, keys = slice(first + start, first + stop), slice(first, first + stop)
            moved = torch.bmm(record.weights[:, readers, keys], d_value[:, :stop].flatten(2))
            moved = moved.view(heads, -1, labels, e).add_(change[:, start:stop])
            scores = torch.bmm(d_key[:, :stop].flatten(1, 2), record.query[:, readers].mT)
            scores = scores.view(heads, stop, labels, -1)
            scores.mul_(self.weights_by_key[:, keys, None, readers])
            shifted = torch.bmm(scores.flatten(2).mT, record.key_value[1, :, keys])
            shifted = shifted.view(heads, labels, -1, e)
            shifted.addcmul_(scores.sum(1)[..., None], record.mixed[:, None, readers], value=-1)
            torch.add(
                moved.permute(1, 2, 0, 3), shifted.permute(2, 1, 0, 3), out=result[start:stop]
            )
        return result.view(m * labels, -1)


def key_value_tangents(
    layers: Sequence[FoldedLayer],
    linearised: Sequence[Linearised],  # every layer but the last, whose output no query reads
    norms: Sequence[Norm],
    direction: Tensor,  # the embedding of a unit label
    first: int,
    labels: int,
) -> Iterator[Tensor]:
    """For each layer, (2, heads, tokens, labels, e), from `first` to the last token that moves."""
    m, heads, block = len(norms[0].stream) - first, layers[0].heads, slice(first, first + labels)
    stream = direction.new_zeros(m * labels, len(direction))
    stream[: labels * labels : labels + 1] = direction

    unit = norm_derivative(
        direction.repeat(labels, 1), norms[0].stream[block], norms[0].scale[block]
    )
    own = _by_head(layers[0].all_three.push(unit), 1, heads, 3)[:, :, 0]
    yield torch.diag_embed(own[1:].mT, dim1=2, dim2=3)
    if not linearised:
        return
    stream = linearised[0].push(stream, linearised[0].first_attention(own, first), first)

    for layer, norm in zip(linearised[1:], norms[1:], strict=False):
        unit = _through_norm(stream, norm, first)
        projected = _by_head(layer.layer.all_three.push(unit), m, heads, 3)
        yield projected[1:]
        stream = layer.push(stream, layer.attention(projected, first), first)
    yield _by_head(layers[-1].key_value.push(_through_norm(stream, norms[-1], first)), m, heads, 2)


def _through_norm(tangent: Tensor, norm: Norm, first: int) -> Tensor:
    m = len(norm.stream) - first
    shape = (m, len(tangent) // m, -1)
    stream, scale = (
        part[first:, None].expand(shape).contiguous() for part in (norm.stream, norm.scale)
    )
    return norm_derivative(tangent.view(shape), stream, scale).view_as(tangent)


def _by_head(rows: Tensor, m: int, heads: int, parts: int) -> Tensor:
    return rows.view(m, len(rows) // m, parts, heads, -1).permute(2, 3, 0, 1, 4).contiguous()
