"""One layer forward and backward, for the context's tokens or the queries'.

The stream is (b·t, width) and has mean 0. Per-head arrays are (b·heads, t, e), and keys
and values are stacked as (2, b·heads, keys, e).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from .weights import FoldedLayer

EPSILON = 1e-5  # LayerNorm's


class Norm:
    """u = h/√(mean h² + ε). Its Jacobian is symmetric, so one formula pushes and pulls."""

    def __init__(self, stream: Tensor) -> None:
        length = torch.linalg.vector_norm(stream, dim=1, keepdim=True)
        self.scale = length.square_().div_(stream.shape[1]).add_(EPSILON).rsqrt_()
        self.stream, self.unit = stream, stream * self.scale

    def pull(self, gradient: Tensor) -> Tensor:
        return norm_derivative(gradient, self.stream, self.scale)


def norm_derivative(change: Tensor, stream: Tensor, scale: Tensor) -> Tensor:
    """scale·(δ − u·mean(u·δ)), by LayerNorm's fused kernel."""
    mean, only_input = torch.zeros_like(scale), [True, False, False]
    result: Tensor = torch.ops.aten.native_layer_norm_backward.default(
        change, stream, stream.shape[-1:], mean, scale, None, None, only_input
    )[0]
    return result


def through_gelu(change: Tensor, hidden: Tensor) -> Tensor:
    """change·gelu′(hidden), written over `change`."""
    result: Tensor = torch.ops.aten.gelu_backward.grad_input(change, hidden, grad_input=change)
    return result


@dataclass(frozen=True)
class Record:
    """What a layer's forward pass leaves for its derivatives."""

    attention_norm: Norm
    query: Tensor
    key_value: Tensor
    weights: Tensor  # (b·heads, t, keys)
    mixed: Tensor  # weights·value
    mlp_norm: Norm
    hidden: Tensor  # before the activation


@dataclass(frozen=True)
class Sensitivity:
    """The gradient in a layer's keys and values, in low rank: leftᵀ·right for each of the two.

    Row i alone gives the gradient of query i's prediction, since no query reads another.
    """

    left: tuple[Tensor, Tensor]  # gradient of the scores, and the attention weights
    right: tuple[Tensor, Tensor]  # the query, and the gradient of `mixed`

    def summed(self) -> Tensor:
        return torch.stack([a.mT @ b for a, b in zip(self.left, self.right, strict=True)])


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


def keys_and_values(layer: FoldedLayer, norm: Norm, batch: int) -> Tensor:
    return split(layer.key_value(norm.unit), batch, layer.heads, parts=2)


def forward(
    layer: FoldedLayer, norm: Norm, key_value: Tensor, mask: Tensor | None
) -> tuple[Norm, Record]:
    """`mask` (t, keys) is added to the scores. Returns the next layer's input."""
    key, value = key_value
    query = split(layer.query(norm.unit), len(key) // layer.heads, layer.heads)[0]
    scores = torch.bmm(query, key.mT)
    weights = torch.softmax(scores if mask is None else scores.add_(mask), -1)  # slower in place
    mixed = torch.bmm(weights, value)
    mlp_norm = Norm(layer.out(merge(mixed[None], layer.heads), onto=norm.stream))
    hidden = layer.mlp_in(mlp_norm.unit)
    stream = layer.mlp_out(torch.nn.functional.gelu(hidden), onto=mlp_norm.stream)
    return Norm(stream), Record(norm, query, key_value, weights, mixed, mlp_norm, hidden)


def backward_to_scores(
    layer: FoldedLayer, record: Record, gradient: Tensor
) -> tuple[Tensor, Sensitivity]:
    """From the gradient after the layer: that before its MLP, and the sensitivity."""
    hidden = through_gelu(layer.mlp_out.pull(gradient), record.hidden)
    gradient = record.mlp_norm.pull(layer.mlp_in.pull(hidden)).add_(gradient)
    mixed = split(layer.out.pull(gradient), len(record.query) // layer.heads, layer.heads)[0]
    scores = torch.bmm(mixed, record.key_value[1].mT)
    torch._softmax_backward_data(scores, record.weights, -1, scores.dtype, grad_input=scores)
    return gradient, Sensitivity((scores, record.weights), (record.query, mixed))


def backward_to_unit(layer: FoldedLayer, record: Record, sensitivity: Sensitivity) -> Tensor:
    """The gradient that reaches the attention norm's output through the layer's queries."""
    query = torch.bmm(sensitivity.left[0], record.key_value[0])
    return layer.query.pull(merge(query[None], layer.heads))
