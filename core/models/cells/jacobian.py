"""J of a cell network, in reverse mode, so that threads can share it.

Nothing reads a query. So one backward pass through the queries gives each one's sensitivity to
the context's memory. Only the context and the pilot fits need a pass for each query, and those
passes run as a batch.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ...progress import track
from .attention import Memory, fused_attention
from .features import Rows, describe
from .network import CellNetwork
from .pullback import BlockPullback, Head, KeyValuePullback, RowGradients, heads_of

# Queries times cells, in one batch: through the pilots, and through the blocks, to stay cached.
PILOT_CELLS, BLOCK_CELLS = 2**16, 2**12


class _Sensitivity(NamedTuple):
    """A query's gradient in a head's keys is scores·query, and in its values weights·to_mixed."""

    head: Head
    scores: Tensor  # (q, 1 + n)
    weights: Tensor
    to_mixed: Tensor  # (q, columns·e)


def jacobian(network: CellNetwork, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
    """J (q, n), for a batch of one prompt."""
    y, n = y.detach().requires_grad_(), y.shape[1]
    rows = describe(x, y, x_query, network.read_in.weight)
    layers = _linearised(network, rows.take(slice(n)))
    parts = [
        _rows_of_jacobian(network, layers, y, rows, n + asked)
        for asked in track(_batches(x_query.shape[1], PILOT_CELLS // rows.place.numel()))
    ]
    return torch.cat(parts)


def _batches(count: int, most: int) -> tuple[Tensor, ...]:
    return torch.arange(count).tensor_split(-(-count // max(most, 1)))


@torch.no_grad()
def _linearised(network: CellNetwork, context: Rows) -> list[KeyValuePullback]:
    stream, layers = network.read_in(context.features), list[KeyValuePullback]()
    for block in network.blocks[:-1]:
        layers.append(layer := BlockPullback(block, stream, context))
        stream = layer.after
    return [*layers, KeyValuePullback(network.blocks[-1], stream, context)]


def _rows_of_jacobian(
    network: CellNetwork, layers: list[KeyValuePullback], y: Tensor, rows: Rows, asked: Tensor
) -> Tensor:
    """`asked` are the places of some queries among `rows`."""
    n, q = y.shape[1], len(asked)
    to_queries, sensitivities = _through_queries(network, layers, rows, asked)
    moving = {name: part for name, part in rows._asdict().items() if part.requires_grad}
    gradients = {name: part.new_zeros(q, *part.shape) for name, part in moving.items()}
    for name, gradient in gradients.items():
        gradient[torch.arange(q), 0, :, asked] = getattr(to_queries, name)[0].transpose(0, 1)
    for batch in track(_batches(q, BLOCK_CELLS // (n * rows.place.shape[1]))):
        these = slice(int(batch[0]), int(batch[-1]) + 1)
        for name, gradient in _through_context(network, layers, sensitivities, these).items():
            gradients[name][these, 0, :, :n] = gradient.permute(2, 0, 1, 3)

    def through_pilots(*gradient: Tensor) -> Tensor:
        return torch.autograd.grad(list(moving.values()), y, gradient, retain_graph=True)[0][0]

    return torch.func.vmap(through_pilots)(*gradients.values())


def _through_queries(
    network: CellNetwork, layers: list[KeyValuePullback], rows: Rows, asked: Tensor
) -> tuple[Rows, list[list[_Sensitivity]]]:
    """The gradient of each query's answer in its own row, and in each layer's memory."""
    queries = Rows(*(part.detach()[:, :, asked].requires_grad_() for part in rows))
    heads, mixed = list[list[Head]](), list[Tensor]()

    def attend(query: Tensor, memory: Memory) -> tuple[Tensor, None]:
        heads.append(list(heads_of(query.detach(), memory)))
        mixed.append(fused_attention(query, memory)[0])
        return mixed[-1], None

    def sensitivity(head: Head, gradient: Tensor) -> _Sensitivity:
        to_mixed, weights = head.joined(gradient[0].transpose(1, 2)[..., None, :]), head.weights()
        return _Sensitivity(head, head.to_scores(to_mixed, weights)[:, 0], weights, to_mixed[:, 0])

    total = network.answer(queries, [layer.memory for layer in layers], attend).mean.sum()
    gradients = torch.autograd.grad(total, [*mixed, *queries], materialize_grads=True)
    return Rows(*gradients[len(mixed) :]), [
        [sensitivity(head, gradient) for head in layer]
        for layer, gradient in zip(heads, gradients, strict=False)
    ]


@torch.no_grad()
def _through_context(
    network: CellNetwork,
    layers: list[KeyValuePullback],
    sensitivities: list[list[_Sensitivity]],
    these: slice,
) -> dict[str, Tensor]:
    """These queries' gradients (d, n, q, k) in the context's rows, by the names in `Rows`."""
    like, q = layers[0].memory.key, these.stop - these.start
    _, d, keys, heads, e = like.shape
    to_stream = like.new_zeros(d, keys - 1, q, network.architecture.width)
    to_rows = RowGradients(*like.new_zeros(3, d, keys - 1, q))
    to_memory = Memory(*like.new_empty(2, d, heads, keys, q, e))
    for layer, by_head in zip(reversed(layers), reversed(sensitivities), strict=True):
        for head, scores, weights, to_mixed in by_head:
            pairs = (scores, head.query), (weights, to_mixed)
            for total, (left, right) in zip(to_memory, pairs, strict=True):
                factors = left[these].T[..., None], head.apart(right[None, these])
                torch.mul(*factors, out=total[head.columns, head.number])
        to_stream = layer.pull(to_stream, to_memory, to_rows)
    by_name = {name: part[..., None] for name, part in to_rows._asdict().items()}
    return by_name | {"features": to_stream @ network.read_in.weight}
