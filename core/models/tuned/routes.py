"""J, the df curve and products with J, for every layout in which nothing reads a query.

The context runs once. One backward pass through the queries gives each one's sensitivity to
every layer's keys and values. The labels' tangents run through the context, and the two are
contracted.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ...progress import track
from ..architecture import Architecture
from ..layouts import LAYOUTS
from ..transformer import Transformer
from . import passes
from .passes import Norm, Record, Sensitivity
from .tangents import LabelBlock, Linearised, key_value_tangents, tangents_from
from .weights import folded, reading, writing

BLOCK = 16  # tokens whose labels are pushed through the context at once
TOKENS = 640  # in one batched pass: enough to outweigh a call's overhead, few enough to cache
KEPT = 2**23  # numbers that a pass of queries may keep for its way back
PATTERNS = 2**25  # attention weights that a context may keep; a longer one finds them again
HEAP_BYTES = 30 * 2**20  # just under the largest block that glibc adapts to

# layout: the first label's token, the tokens of a row, and the label's place in its token
_LABELS = {"prefix": (1, 1, -2), "interleaved": (1, 2, 0), "encoder": (0, 1, -2)}
_Factors = tuple[Tensor, Tensor]  # of a `Sensitivity`, with its keys' and values' heads in one axis
_Tangents = Iterable[tuple[slice, Tensor]]  # as from `key_value_tangents`


def suits(design: Architecture) -> bool:
    return (
        design.layout in _LABELS
        and design.norm == "pre"
        and design.attention != "linear"
        and design.mlp_width > 0
        and design.output_projection
        and not (design.average and design.attention == "softmax")
    )


@dataclass(frozen=True)
class _Context:
    n: int
    norms: list[Norm]  # each layer's input
    key_values: list[Tensor]
    records: list[Record]  # of every layer but the last


class TunedTransformer:
    """Shapes are those of the methods of `Derivatives`, in the network's dtype."""

    def __init__(self, network: Transformer) -> None:
        assert isinstance(network.final_norm, nn.LayerNorm)
        self.network, self.design = network, network.architecture
        self.offset, self.stride, place = _LABELS[self.design.layout]
        self.logistic = self.design.link == "logistic"
        self.label_direction = writing(network.embed).weight[:, place] * (2 if self.logistic else 1)
        self.layers = [folded(block) for block in network.blocks]  # type: ignore[arg-type]
        self.read_out = reading(network.final_norm, network.read_out)
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
        # pass faults its pages in afresh, which can take a quarter of the time.
        torch.empty(HEAP_BYTES, dtype=torch.uint8)

    @torch.inference_mode()
    def predict(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        fits = []
        for inputs, labels, queries in self._batches(2 * TOKENS, x, y, x_query):  # no records kept
            context = self._context(inputs, labels, keep=False)
            parts = track(queries.split(TOKENS, 1))
            fits.append(
                torch.cat([self._forward(context, q)[0].view(len(q), -1) for q in parts], 1)
            )
        return torch.cat(fits)

    @torch.inference_mode()
    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        n, q = len(y), len(x_query)
        if (6 if self.design.causal else 3) * q < n:  # a backward pass a query is then less work
            return self.pullback(
                x.expand(q, -1, -1), y.expand(q, -1), x_query[:, None], y.new_ones(q, 1)
            )[1]
        context = self._context(x[None], y[None])
        linearised, times = self._linearised(context), self._times_tangents(context, x_query)
        result = y.new_empty(q, n)
        for block in self._blocks(n):
            tangents = self._tangents(context, linearised, block)
            result[:, block.rows.start : block.rows.stop] = times(tangents)
        return result

    @torch.inference_mode()
    def pushforward(self, x: Tensor, y: Tensor, x_query: Tensor, moves: Tensor) -> Tensor:
        context = self._context(x[None], y[None])
        stream = y.new_zeros(self._tokens(len(y)), len(moves), self.design.width)
        stream[self.offset :: self.stride] = moves.T[..., None] * self.label_direction
        tangents = tangents_from(
            stream.flatten(0, 1), self.layers[-1], self._linearised(context), context.norms, 0
        )
        return self._times_tangents(context, x_query)(tangents).T

    @torch.inference_mode()
    def df_curve(self, x: Tensor, y: Tensor, lengths: Sequence[int]) -> Tensor:
        """Causal layouts only, where one set of tangents serves every length."""
        wanted, places = torch.tensor(list(lengths)).unique(return_inverse=True)
        n = int(wanted[-1])
        context = self._context(x[None, :n], y[None, :n])
        linearised = self._linearised(context)
        curve, at_once = y.new_zeros(len(wanted)), max(TOKENS // 2, self._queries_at_once(n))
        for block in self._blocks(n):
            tangents = [
                (tokens, tangent.transpose(2, 3).contiguous())
                for tokens, tangent in self._tangents(context, linearised, block)
            ]
            reaching = torch.nonzero(wanted > block.rows.start)[:, 0]
            for group in reaching.split(max(1, at_once // len(block.rows))):
                curve[group] += self._leverages(context, tangents, block, x, wanted[group])
        return curve[places]

    @torch.inference_mode()
    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        parts = [self._pullback(*batch) for batch in self._batches(TOKENS, x, y, x_query, weights)]
        predictions, products = zip(*parts, strict=True)
        return torch.cat(predictions), torch.cat(products)

    def _tokens(self, rows: int | Tensor) -> Any:
        """How many tokens hold this many rows."""
        return self.stride * rows + (self.design.layout == "prefix")

    def _queries_at_once(self, n: int, numbers: int = KEPT) -> int:
        design = self.design
        each = design.depth * (design.heads * self._tokens(n) + design.mlp_width + 8 * design.width)
        return max(1, numbers // each)

    def _batches(self, tokens: int, x: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """The prompts in equal passes. The second of `others` is the queries."""
        size = max(1, tokens // max(self._tokens(x.shape[1]), others[1].shape[1]))
        count = -(-len(x) // size)
        return track(list(zip(*(part.tensor_split(count) for part in (x, *others)), strict=True)))

    def _blocks(self, n: int) -> Iterator[LabelBlock]:
        size = BLOCK // self.stride
        for start in track(range(0, n, size)):
            rows = range(start, min(start + size, n))
            first, last = (self.offset + self.stride * row for row in (rows[0], rows[-1]))
            tokens = slice(first, last + 1, self.stride)
            yield LabelBlock(rows, tokens, first if self.design.causal else 0)

    def _context(self, x: Tensor, y: Tensor, keep: bool = True) -> _Context:
        network, (batch, n) = self.network, y.shape
        inputs, no_queries = network.features(x), torch.arange(0)
        tokens = LAYOUTS[self.design.layout](inputs, network.labels(y), inputs[:, :0], no_queries)
        mask = None if tokens.visible is None else _mask(tokens.visible, y)
        norms, key_values = [_centred(network.embedded(tokens))], []
        records: list[Record] = []
        is_long = batch * self.design.depth * self.design.heads * self._tokens(n) ** 2 > PATTERNS
        for layer in self.layers:
            key_values.append(passes.keys_and_values(layer, norms[-1], batch))
            if layer is not self.layers[-1]:
                norm, record = passes.forward(layer, norms[-1], key_values[-1], mask)
                record = replace(record, pattern=None) if is_long else record
                norms, records = ([*norms, norm], [*records, record]) if keep else ([norm], [])
        return _Context(n, norms, key_values, records)

    def _forward(
        self,
        context: _Context,
        x_query: Tensor,  # (b, q, d)
        seen: Tensor | None = None,  # (q,) rows that each query reads; all by default
        records: list[Record] | None = None,  # filled, if given
    ) -> tuple[Tensor, Norm]:
        """Predictions (b·q,), and the final norm."""
        features, positioned = self.network.features(x_query), self.design.layout == "interleaved"
        stream = self.network.embed(pad(features, (0, self.design.token_size - features.shape[-1])))
        ends = self._tokens(context.n if seen is None else seen)
        norm = _centred(stream + self.network.positions[ends] if positioned else stream)
        keys = ends if seen is None else int(ends.max())
        mask = None if seen is None else _mask(torch.arange(keys) < ends[:, None], stream)
        for layer, key_value in zip(self.layers, context.key_values, strict=True):
            norm, record = passes.forward(layer, norm, key_value[:, :, :keys], mask, positioned)
            if records is not None:
                records.append(record)
        output = self.read_out(norm.unit)[:, 0]
        return output.sigmoid() if self.logistic else output, norm

    def _queries(
        self, context: _Context, x_query: Tensor, weights: Tensor, seen: Tensor | None = None
    ) -> tuple[Tensor, list[Sensitivity]]:
        """Predictions (b·q,), and each layer's sensitivity times `weights` (b·q,)."""
        records: list[Record] = []
        predictions, norm = self._forward(context, x_query, seen, records)
        if self.logistic:
            weights = weights * predictions * (1 - predictions)
        gradient = norm.pull(weights[:, None] * self.read_out.weight)
        sensitivities = []
        for layer in reversed(self.layers):
            record = records.pop()
            gradient, sensitivity = passes.backward_to_scores(layer, record, gradient)
            sensitivities.append(sensitivity)
            if records:
                unit = passes.backward_to_unit(layer, record, sensitivity)
                gradient.add_(record.attention_norm.pull(unit))
        return predictions, sensitivities[::-1]

    def _linearised(self, context: _Context) -> list[Linearised]:
        return [Linearised(*pair) for pair in zip(self.layers, context.records, strict=False)]

    def _tangents(
        self, context: _Context, linearised: list[Linearised], block: LabelBlock
    ) -> _Tangents:
        return key_value_tangents(
            self.layers, linearised, context.norms, self.label_direction, block
        )

    def _times_tangents(self, context: _Context, x_query: Tensor) -> Callable[[_Tangents], Tensor]:
        """The map from the tangents of some labels to those of the predictions, (q, labels)."""

        def factors(queries: Tensor) -> list[_Factors]:
            _, found = self._queries(context, queries[None], queries.new_ones(len(queries)))
            return [(torch.cat(each.left), torch.cat(each.right)) for each in found]

        def in_parts(tangents: _Tangents) -> Tensor:
            """The sensitivities are too large to keep, so each block of labels finds them again."""
            kept = [(tokens, view.clone()) for tokens, view in tangents]  # frees the queries' third
            parts = track(x_query.split(max(1, at_once // 4)))
            return torch.cat([_contracted(factors(queries), kept) for queries in parts])

        at_once = self._queries_at_once(context.n, PATTERNS)
        return partial(_contracted, factors(x_query)) if len(x_query) <= at_once else in_parts

    def _leverages(
        self,
        context: _Context,
        tangents: list[tuple[slice, Tensor]],
        block: LabelBlock,
        x: Tensor,
        lengths: Tensor,
    ) -> Tensor:
        """For each length, the sum of J's diagonal over a block of labels."""
        rows, keys = torch.tensor(block.rows), self._tokens(int(lengths[-1]))
        inside = rows[:, None] < lengths  # (labels, lengths)
        label, length = inside.nonzero().T
        _, sensitivities = self._queries(
            context, x[None, rows[label]], x.new_ones(len(label)), lengths[length]
        )
        # Only pairs inside their context were run. The rest borrow a row, and are dropped below.
        pairs = (inside.flatten().cumsum(0) - 1).clamp_(min=0)
        heads, _, e = sensitivities[0].right[0].shape
        total = x.new_zeros(heads, len(pairs), e)
        for sensitivity, (tokens, tangent) in zip(sensitivities, tangents, strict=True):
            for left, right, part in zip(sensitivity.left, sensitivity.right, tangent, strict=True):
                if len(label) < len(pairs):
                    left, right = left.index_select(1, pairs), right.index_select(1, pairs)
                reached = left.view(-1, len(lengths), left.shape[2])[..., :keys][..., tokens]
                met = torch.bmm(reached, part.flatten(0, 1)[:, : reached.shape[2]])
                total.addcmul_(met.view_as(total), right)
        return (total.sum((0, 2)).view_as(inside) * inside).sum(0)

    def _pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        context = self._context(x, y)
        predictions, sensitivities = self._queries(context, x_query, weights.flatten())
        gradient = torch.zeros_like(context.norms[0].stream)
        for index, layer in reversed(list(enumerate(self.layers))):
            key_value, unit = sensitivities.pop().summed(self._tokens(context.n)), None
            if index < len(context.records):
                record = context.records.pop()
                gradient, own = passes.backward_to_scores(layer, record, gradient)
                for total, left, right in zip(key_value, own.left, own.right, strict=True):
                    total.baddbmm_(left.mT, right)
                unit = passes.backward_to_unit(layer, record, own)
                del own, left  # which are as large as the layer's attention
            unit = layer.key_value.pull(passes.merge(key_value, self.design.heads), onto=unit)
            gradient.add_(context.norms[index].pull(unit))
        by_token = (gradient @ self.label_direction).view(len(y), -1)
        return predictions.view(weights.shape), by_token[:, self.offset :: self.stride]


def _contracted(factors: list[_Factors], tangents: _Tangents) -> Tensor:
    """[i, j] = Σ over layers, heads and keys s of left[i, s]·(right[i]·tangent[s, j])."""
    total = None
    for (left, right), (tokens, tangent) in zip(factors, tangents, strict=True):
        met = torch.bmm(left[..., tokens], tangent.flatten(0, 1).flatten(2))
        met, right = met.unflatten(2, tangent.shape[3:]), right[:, :, None]
        total = met.mul_(right) if total is None else total.addcmul_(met, right)
    assert total is not None
    return total.sum(0).sum(-1)


def _centred(stream: Tensor) -> Norm:
    return Norm((stream - stream.mean(-1, keepdim=True)).flatten(0, 1))


def _mask(visible: Tensor, like: Tensor) -> Tensor:
    return torch.where(visible, 0.0, -torch.inf).to(like.dtype)
