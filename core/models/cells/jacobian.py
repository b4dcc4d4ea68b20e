"""J of a cell network, in reverse mode, so that threads can share it.

Nothing reads a query. So one backward pass through the queries serves all of them, if each has
its own copy of the context's memory. Only the context needs a pass per query, and those passes
run as a batch.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...progress import track
from .attention import Memory, dot_product, fused_attention
from .features import Rows
from .network import CellNetwork

MOST_QUERIES, CELL_BUDGET = 48, 2**14  # in one batch: queries, and queries times context cells


def jacobian(network: CellNetwork, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
    """J (q, n), for a batch of one prompt."""
    y = y.detach().requires_grad_()
    rows, memories = network.read(
        x, y, x_query, partial(fused_attention, kernel=_BatchableAttention.apply)
    )
    size = min(max(CELL_BUDGET // x.numel(), 1), MOST_QUERIES)
    parts = [
        _rows_of_jacobian(network, y, rows.take(slice(start, start + size)), memories)
        for start in track(range(0, x_query.shape[1], size))
    ]
    return torch.cat(parts)


def _rows_of_jacobian(
    network: CellNetwork, y: Tensor, queries: Rows, memories: list[Memory]
) -> Tensor:
    q = queries.fit.shape[2]
    apart = Rows(*(part.transpose(0, 2) for part in queries))  # each query as its own prompt
    copies = [Memory(*(part.expand(q, -1, -1, -1, -1) for part in memory)) for memory in memories]
    moving = [index for index, part in enumerate(queries) if part.requires_grad]
    gradients = torch.autograd.grad(
        network.answer(apart, copies).mean.sum(),
        [apart[index] for index in moving] + [part for copy in copies for part in copy],
        materialize_grads=True,
    )
    own = torch.eye(q)[:, None, None, :, None]
    cotangents = [gradient[:, None] * own for gradient in gradients[: len(moving)]]
    cotangents += [gradient[:, None] for gradient in gradients[len(moving) :]]
    shared = [queries[index] for index in moving] + [part for memory in memories for part in memory]

    def pull_back(*cotangent: Tensor) -> Tensor:
        return torch.autograd.grad(shared, y, cotangent, retain_graph=True)[0][0]

    return torch.func.vmap(pull_back)(*cotangents)


class _BatchableAttention(torch.autograd.Function):
    """Fused attention on (b, heads, t, e), with a backward pass that `vmap` can batch."""

    @staticmethod
    def forward(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return dot_product(query, key, value)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs, output)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> Any:
        return _AttentionBackward.apply(*cotangents, *ctx.saved_tensors)


class _AttentionBackward(torch.autograd.Function):
    """Only ever called under `vmap`, whose own rule would copy the weights for each cotangent."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """Nothing to save: it is not differentiated again."""

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], *inputs: Tensor) -> Any:
        cotangents, *saved = inputs
        b, heads = saved[0].shape[:2]
        by_head = zip(
            cotangents.movedim(axes[0], 2).flatten(0, 1),
            *(part.flatten(0, 1) for part in saved),
            strict=True,
        )
        gradients = zip(*(_head_backward(*head) for head in by_head), strict=True)
        return tuple(torch.stack(part).unflatten(0, (b, heads)) for part in gradients), (2, 2, 2)


def _head_backward(
    cotangents: Tensor, query: Tensor, key: Tensor, value: Tensor, output: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """With weights P and a cotangent G, the scores get P ∘ (G Vᵀ − rowsum(G ∘ output))."""
    weights = (query @ key.T).softmax(1)
    # The row sums ride along as one more channel, which saves a pass over the scores.
    extended = torch.cat([cotangents, (cotangents * output).sum(2, keepdim=True)], 2)
    scores = (extended @ torch.nn.functional.pad(value, (0, 1), value=-1).T).mul_(weights)
    to_values = weights.T @ cotangents.transpose(0, 1).flatten(1)
    return (
        scores @ key,
        torch.bmm(query.T.expand(len(scores), -1, -1), scores).mT,
        to_values.unflatten(1, (len(scores), -1)).transpose(0, 1),
    )
