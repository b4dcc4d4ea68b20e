"""J, the df curve and products with J, for the prefix layout.

The context runs once. One backward pass through the queries gives each one's sensitivity to
every layer's keys and values. The labels' tangents run through the context, and the two meet.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ...progress import track
from ..architecture import Architecture
from ..transformer import Transformer
from . import passes
from .passes import Norm, Record, Sensitivity
from .tangents import Linearised, key_value_tangents
from .weights import folded, reading, writing

LABELS = 16  # pushed through the context at once
TOKENS = 640  # in one batched pass: enough to bury the cost of each call, few enough to stay cached
LENGTHS = 48  # of the df curve, that meet a block of labels at once
SCORES = 2**21  # query-key pairs kept for a layer
HEAP_BYTES = 30 * 2**20  # just under the largest block that glibc adapts to


def suits(design: Architecture) -> bool:
    return (
        (design.layout, design.attention, design.norm) == ("prefix", "softmax", "pre")
        and (design.activation, design.link) == ("gelu", "identity")
        and design.output_projection
        and not design.average
    )


@dataclass(frozen=True)
class _Context:
    norms: list[Norm]  # each layer's input
    key_values: list[Tensor]
    records: list[Record]  # of every layer but the last


class TunedDecoder:
    """Shapes are those of `Learner`'s methods, in the network's dtype."""

    def __init__(self, network: Transformer) -> None:
        assert isinstance(network.final_norm, nn.LayerNorm)
        self.features = network.features
        self.embed = writing(network.embed)
        self.start = (network.start - network.start.mean()).detach()
        self.label_direction = self.embed.weight[:, -2].clone()
        self.layers = [folded(block) for block in network.blocks]  # type: ignore[arg-type]
        self.read_out = reading(network.final_norm, network.read_out)
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
        # pass faults its pages in afresh, which can take a quarter of the time.
        torch.empty(HEAP_BYTES, dtype=torch.uint8)

    @torch.inference_mode()
    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        n, q = len(y), len(x_query)
        if 6 * q < n:  # a backward pass for each query is then less work than the tangents
            return self.pullback(
                x.expand(q, -1, -1), y.expand(q, -1), x_query[:, None], y.new_ones(q, 1)
            )[1]
        context = self._context(x[None], y[None])
        linearised = self._linearised(context)
        parts = x_query.split(max(1, SCORES // n))
        return torch.cat([self._rows(context, linearised, queries) for queries in track(parts)])

    @torch.inference_mode()
    def df_curve(self, x: Tensor, y: Tensor, lengths: Sequence[int]) -> Tensor:
        """The context is causal, so one set of tangents serves every length."""
        wanted, places = torch.tensor(list(lengths)).unique(return_inverse=True)
        n = int(wanted[-1])
        context = self._context(x[None, :n], y[None, :n])
        linearised = self._linearised(context)
        curve = y.new_zeros(len(wanted))
        for first, labels in _blocks(n):
            tangents = [
                t.transpose(2, 3).contiguous()
                for t in self._tangents(context, linearised, first, labels)
            ]
            reaching = torch.nonzero(wanted >= first)[:, 0]
            for group in reaching.split(LENGTHS):
                own_x = x[first - 1 : first - 1 + labels]
                curve[group] += self._leverages(context, tangents, first, own_x, wanted[group])
        return curve[places]

    @torch.inference_mode()
    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        size = max(1, TOKENS // max(x.shape[1], x_query.shape[1]))
        batches = list(zip(*(part.split(size) for part in (x, y, x_query, weights)), strict=True))
        predictions, products = zip(
            *(self._pullback(*batch) for batch in track(batches)), strict=True
        )
        return torch.cat(predictions), torch.cat(products)

    def _context(self, x: Tensor, y: Tensor) -> _Context:
        batch, n = y.shape
        tokens = pad(torch.cat([self.features(x), y[..., None]], -1), (0, 1), value=1.0)
        rows = self.embed(tokens.flatten(0, 1)).view(batch, n, -1)
        norms = [Norm(torch.cat([self.start.expand(batch, 1, -1), rows], 1).flatten(0, 1))]
        causal = y.new_full((n + 1, n + 1), -torch.inf).triu_(1)
        key_values, records = [], []
        for layer in self.layers:
            key_values.append(passes.keys_and_values(layer, norms[-1], batch))
            if layer is not self.layers[-1]:
                norm, record = passes.forward(layer, norms[-1], key_values[-1], causal)
                norms.append(norm)
                records.append(record)
        return _Context(norms, key_values, records)

    def _queries(
        self, key_values: list[Tensor], x_query: Tensor, weights: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, list[Sensitivity]]:
        """Predictions for queries (b·q, d), and each layer's sensitivity times `weights`."""
        norm, records = Norm(self.embed(pad(self.features(x_query), (0, 2)))), []
        for layer, key_value in zip(self.layers, key_values, strict=True):
            norm, record = passes.forward(layer, norm, key_value, mask)
            records.append(record)
        gradient = norm.pull(weights[:, None] * self.read_out.weight)
        sensitivities = []
        for layer in reversed(self.layers):
            record = records.pop()
            gradient, sensitivity = passes.backward_to_scores(layer, record, gradient)
            sensitivities.append(sensitivity)
            if records:
                unit = passes.backward_to_unit(layer, record, sensitivity)
                gradient.add_(record.attention_norm.pull(unit))
        return self.read_out(norm.unit)[:, 0], sensitivities[::-1]

    def _linearised(self, context: _Context) -> list[Linearised]:
        return [Linearised(*pair) for pair in zip(self.layers, context.records, strict=False)]

    def _tangents(
        self, context: _Context, linearised: list[Linearised], first: int, labels: int
    ) -> Iterator[Tensor]:
        return key_value_tangents(
            self.layers, linearised, context.norms, self.label_direction, first, labels
        )

    def _rows(self, context: _Context, linearised: list[Linearised], x_query: Tensor) -> Tensor:
        """J[i, j] = Σ over layers, heads and keys s of left[i, s]·(right[i]·tangent[s, j])."""
        q = len(x_query)
        _, sensitivities = self._queries(context.key_values, x_query, x_query.new_ones(q))
        lefts, rights = (
            [torch.cat(s.left) for s in sensitivities],
            [torch.cat(s.right) for s in sensitivities],
        )
        del sensitivities
        columns = []
        for first, labels in _blocks(len(context.norms[0].stream) - 1):
            total = x_query.new_zeros(len(rights[0]), q, labels, rights[0].shape[2])
            tangents = self._tangents(context, linearised, first, labels)
            for left, right, tangent in zip(lefts, rights, tangents, strict=True):
                moved = slice(first, first + tangent.shape[2])
                met = torch.bmm(left[..., moved], tangent.flatten(0, 1).flatten(2))
                total.addcmul_(met.view_as(total), right[:, :, None])
            columns.append(total.sum(0).sum(-1))
        return torch.cat(columns, 1)

    def _leverages(
        self, context: _Context, tangents: list[Tensor], first: int, x: Tensor, lengths: Tensor
    ) -> Tensor:
        """For each length, the sum of J's diagonal over a block of labels, whose inputs are x."""
        count, keys = len(lengths), int(lengths[-1]) + 1
        inside = first + torch.arange(len(x))[:, None] <= lengths  # (labels, count)
        label, length = inside.nonzero().T
        mask = torch.where(torch.arange(keys) <= lengths[:, None], 0.0, -torch.inf).to(x.dtype)
        _, sensitivities = self._queries(
            [key_value[:, :, :keys] for key_value in context.key_values],
            x[label],
            x.new_ones(len(label)),
            mask[length],
        )
        # Only pairs inside their context were run. The rest borrow a row, and are dropped below.
        rows = (inside.flatten().cumsum(0) - 1).clamp_(min=0)
        heads, _, e = sensitivities[0].right[0].shape
        total = x.new_zeros(heads, len(rows), e)
        for sensitivity, tangent in zip(sensitivities, tangents, strict=True):
            for left, right, part in zip(sensitivity.left, sensitivity.right, tangent, strict=True):
                if len(label) < len(rows):
                    left, right = left.index_select(1, rows), right.index_select(1, rows)
                reached = left.view(-1, count, keys)[..., first : first + part.shape[2]]
                met = torch.bmm(reached, part.flatten(0, 1)[:, : reached.shape[2]])
                total.addcmul_(met.view_as(total), right)
        return (total.sum((0, 2)).view_as(inside) * inside).sum(0)

    def _pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        context = self._context(x, y)
        predictions, sensitivities = self._queries(
            context.key_values, x_query.flatten(0, 1), weights.flatten()
        )
        gradient = torch.zeros_like(context.norms[0].stream)
        for index, layer in reversed(list(enumerate(self.layers))):
            key_value, unit = sensitivities.pop().summed(), None
            if index < len(context.records):
                record = context.records.pop()
                gradient, own = passes.backward_to_scores(layer, record, gradient)
                for total, left, right in zip(key_value, own.left, own.right, strict=True):
                    total.baddbmm_(left.mT, right)
                unit = passes.backward_to_unit(layer, record, own)
            unit = layer.key_value.pull(passes.merge(key_value, layer.heads), onto=unit)
            gradient.add_(context.norms[index].pull(unit))
        return predictions.view(weights.shape), (gradient @ self.label_direction).view(len(y), -1)[
            :, 1:
        ]


def _blocks(n: int) -> Iterator[tuple[int, int]]:
    """Each block's first token and its number of labels. Token 0 is the start token."""
    for first in track(range(1, n + 1, LABELS)):
        yield first, min(LABELS, n + 1 - first)
