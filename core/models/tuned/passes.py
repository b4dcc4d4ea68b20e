"""One layer forward and backward, for the context's tokens or the queries'.

The stream is (b·t, width) and has mean 0. Per-head arrays are (b·heads, t, e), and keys
and values are stacked as (2, b·heads, keys, e).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..transformer import ACTIVATIONS
from .weights import FoldedLayer

EPSILON = 1e-5  # LayerNorm's
ALL = slice(None)


class Norm:
    """u = h/√(mean h² + ε). Its Jacobian is symmetric: δ ↦ scale·(δ − u·mean(u·δ)).

    Every write to the stream has mean 0, so a tangent has none, and a gradient's is never read.
    """

    def __init__(self, stream: Tensor) -> None:
        length = torch.linalg.vector_norm(stream, dim=1, keepdim=True)
        self.scale = length.square_().div_(stream.shape[1]).add_(EPSILON).rsqrt_()
        self.stream, self.unit = stream, stream * self.scale

    def pull(self, gradient: Tensor) -> Tensor:
        along = (gradient * self.unit).mean(1, keepdim=True)
        return torch.addcmul(gradient, along, self.unit, value=-1).mul_(self.scale)

    def push(self, tangents: Tensor, tokens: slice) -> Tensor:
        """For tangents (tokens·labels, width)."""
        unit, scale = self.unit[tokens, None], self.scale[tokens, None]
        change = tangents.view(len(unit), -1, unit.shape[2])
        across = torch.addcmul(change, change @ unit.mT, unit, value=-1 / unit.shape[2])
        return across.mul_(scale).view_as(tangents)


class Pattern(NamedTuple):
    weights: Tensor  # (b·heads, t, keys), and a last column for a reader's own key
    slopes: Tensor  # ∂weight/∂score; for softmax, before it is normalised again


@dataclass(frozen=True)
class Record:
    """What a layer's forward pass leaves for its derivatives."""

    attention_norm: Norm
    query: Tensor
    key_value: Tensor
    own: Tensor | None  # each reader's own key and value, if it reads itself after the keys
    mask: Tensor | None
    pattern: Pattern | None  # None on a long context, where it is found again when needed
    mixed: Tensor  # weights·value
    mlp_norm: Norm
    hidden: Tensor  # before the activation

    def attention(self, layer: FoldedLayer, readers: slice = ALL, keys: slice = ALL) -> Pattern:
        """Of some readers. `keys` must hold every key that they see."""
        if self.pattern is not None:
            return Pattern(*(part[:, readers, keys] for part in self.pattern))
        scores = torch.bmm(self.query[:, readers], self.key_value[0, :, keys].mT)
        return _pattern(
            layer, scores if self.mask is None else scores.add_(self.mask[readers, keys])
        )


@dataclass(frozen=True)
class Sensitivity:
    """The gradient in a layer's keys and values, in low rank: leftᵀ·right for each of the two.

    Row i alone gives the gradient of query i's prediction, since no query reads another.
    """

    left: tuple[Tensor, Tensor]  # gradient of the scores, and the attention weights
    right: tuple[Tensor, Tensor]  # the query, and the gradient of `mixed`

    def summed(self, keys: int) -> Tensor:
        pairs = zip(self.left, self.right, strict=True)
        return torch.stack([left[..., :keys].mT @ right for left, right in pairs])


def split(rows: Tensor, batch: int, heads: int, parts: int = 1) -> Tensor:
    """(b·t, parts·width) as (parts, b·heads, t, e)."""
    t = len(rows) // batch
    by_head = rows.view(batch, t, parts, heads, -1).permute(2, 0, 3, 1, 4)
    return by_head.reshape(parts, batch * heads, t, -1)


def merge(by_head: Tensor, heads: int) -> Tensor:
    """The inverse of `split`."""
    parts, sequences, t, e = by_head.shape
    rows = by_head.view(parts, -1, heads, t, e).permute(1, 3, 0, 2, 4)
    return rows.reshape(sequences // heads * t, -1).contiguous()


def activation_slope(activation: str, h: Tensor) -> Tensor:
    if activation == "relu":
        return h.sign().relu_()
    if activation == "gelu":  # Φ(h) + h·φ(h)
        below = torch.erf(h * math.sqrt(0.5)).add_(1).mul_(0.5)
        return below.addcmul_(h, h.square().mul_(-0.5).exp_(), value=(2 * math.pi) ** -0.5)
    # GPT-2's form is h·s, with s = sigmoid(rate·(h + cubic·h³)).
    rate, cubic, square = 2 * math.sqrt(2 / math.pi), 0.044715, h.square()
    s = (square * (rate * cubic)).add_(rate).mul_(h).sigmoid_()
    inner = square.mul_(3 * rate * cubic).add_(rate).mul_(h)
    return inner.addcmul_(inner, s, value=-1).add_(1).mul_(s)


def keys_and_values(layer: FoldedLayer, norm: Norm, batch: int) -> Tensor:
    return split(layer.key_value(norm.unit), batch, layer.design.heads, parts=2)


def forward(
    layer: FoldedLayer,
    norm: Norm,
    key_value: Tensor,
    mask: Tensor | None,  # (t, keys), added to the scores
    reads_itself: bool = False,
) -> tuple[Norm, Record]:
    """The next layer's input, and this layer's record."""
    heads, (key, value) = layer.design.heads, key_value
    query = split(layer.query(norm.unit), len(key) // heads, heads)[0]
    scores = torch.bmm(query, key.mT)
    if mask is not None:
        scores.add_(mask)
    own = keys_and_values(layer, norm, len(key) // heads) if reads_itself else None
    if own is not None:
        scores = torch.cat([scores, (query * own[0]).sum(-1, keepdim=True)], -1)
    pattern = _pattern(layer, scores)
    mixed = _weighted(pattern.weights, value, None if own is None else own[1])
    mlp_norm = Norm(layer.out(merge(mixed[None], heads), onto=norm.stream))
    hidden = layer.mlp_in(mlp_norm.unit)
    stream = layer.mlp_out(ACTIVATIONS[layer.design.activation](hidden), onto=mlp_norm.stream)
    record = Record(norm, query, key_value, own, mask, pattern, mixed, mlp_norm, hidden)
    return Norm(stream), record


def backward_to_scores(
    layer: FoldedLayer, record: Record, gradient: Tensor
) -> tuple[Tensor, Sensitivity]:
    """From the gradient after the layer: that before its MLP, and the sensitivity."""
    heads, (weights, slopes) = layer.design.heads, record.attention(layer)
    slope = activation_slope(layer.design.activation, record.hidden)
    hidden = layer.mlp_out.pull(gradient).mul_(slope)
    gradient = record.mlp_norm.pull(layer.mlp_in.pull(hidden)).add_(gradient)
    mixed = split(layer.out.pull(gradient), len(record.query) // heads, heads)[0]
    scores = torch.bmm(mixed, record.key_value[1].mT)
    if record.own is not None:
        scores = torch.cat([scores, (mixed * record.own[1]).sum(-1, keepdim=True)], -1)
    scores.mul_(slopes)
    if layer.design.attention == "softmax":
        scores.addcmul_(weights, scores.sum(-1, keepdim=True), value=-1)
    return gradient, Sensitivity((scores, weights), (record.query, mixed))


def backward_to_unit(layer: FoldedLayer, record: Record, sensitivity: Sensitivity) -> Tensor:
    """The gradient that reaches the attention norm's output through the readers' own tokens."""
    heads, (scores, weights) = layer.design.heads, sensitivity.left
    if record.own is None:
        return layer.query.pull(merge(torch.bmm(scores, record.key_value[0])[None], heads))
    query = _weighted(scores, record.key_value[0], record.own[0])
    key, value = scores[..., -1:] * record.query, weights[..., -1:] * sensitivity.right[1]
    return layer.all_three.pull(merge(torch.stack([query, key, value]), heads))


def _pattern(layer: FoldedLayer, scores: Tensor) -> Pattern:
    if layer.design.attention == "softmax":
        weights = torch.softmax(scores, -1)  # slower in place
        return Pattern(weights, weights)
    keys = scores[0].isfinite().sum(-1, keepdim=True) if layer.design.average else 1
    weights = scores.relu_().div_(keys)
    return Pattern(weights, weights.sign().div_(keys))


def _weighted(weights: Tensor, of_keys: Tensor, own: Tensor | None) -> Tensor:
    if own is None:
        return torch.bmm(weights, of_keys)
    return torch.bmm(weights[..., :-1], of_keys).addcmul_(weights[..., -1:], own)
