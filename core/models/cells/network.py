"""A transformer with a token for each cell. Nothing marks a row's or a column's place."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...settings import require
from ..transformer import Hook
from .attention import Attention, Memory, fused_attention, watched_attention
from .features import FEATURES, Rows, describe, squashed
from .pilots import ALTERNATIVES

MAX_COLUMNS = 12
CONTENT, VALUES = 13, 7  # per head; with 3 and 9 more channels, both fill a head of 16
COMPONENTS = 3  # of the mixture of Gaussians for a new label
MAX_LOG_RATE = 5.8  # beyond it, float32 cannot hold squared distances as dot products


@dataclass(frozen=True)
class CellArchitecture:
    layout: Literal["cells"] = "cells"
    depth: int = 4
    width: int = 64
    heads: int = 4  # the first compares whole rows; the others each look down a column
    hidden: int = 128
    prepares: bool = False  # whether the steps of learners/prepared run in front of the network

    def __post_init__(self) -> None:
        for name in ("depth", "width", "hidden"):
            require(getattr(self, name) >= 1, f"The model's {name} must be at least 1.")
        require(self.heads >= 2, "The cells layout needs at least 2 heads.")

    @property
    def mlp_width(self) -> int:
        return self.hidden


class Prediction(NamedTuple):
    """For each of t rows: a mean, and a mixture around it."""

    mean: Tensor  # (b, t)
    log_weights: Tensor  # (b, t, COMPONENTS)
    offsets: Tensor  # from the mean
    deviations: Tensor


class CellBlock(nn.Module):
    def __init__(self, design: CellArchitecture) -> None:
        super().__init__()
        width, heads = design.width, design.heads
        self.before_heads, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.ask = nn.Linear(width, heads * (CONTENT + 1), bias=False)
        self.offer = nn.Linear(width, heads * (CONTENT + VALUES), bias=False)
        self.combine = nn.Linear(heads * (2 * VALUES + 2), width, bias=False)
        # The log of a head's inverse bandwidth is level + slope·log df + a term from the token.
        self.level, self.slope = nn.Parameter(torch.empty(heads)), nn.Parameter(torch.empty(heads))
        self.up = nn.Linear(width, design.hidden)
        self.across = nn.Linear(width, design.hidden, bias=False)
        self.down = nn.Linear(design.hidden, width, bias=False)

    def keys_and_values(self, stream: Tensor, rows: Rows) -> Memory:
        """Of the context's cells."""
        heads, there = len(self.level), rows.place[..., None]
        offered = self.offer(self.before_heads(stream)).to(there.dtype).unflatten(3, (heads, -1))
        key, value = offered.split([CONTENT, VALUES], 4)
        there = there.expand(-1, -1, -1, heads, -1)
        ones = torch.ones_like(there)
        key = torch.cat([key, there, there.square(), ones], 4)
        value = torch.cat([value, there * value, rows.partial[..., None] * ones, 0 * ones], 4)
        # An empty key of score 0. Its weight tells a token how few neighbours it has.
        empty = torch.zeros_like(value[:, :, :1])
        flagged = functional.pad(empty[..., 1:], (0, 1), value=1)
        return Memory(torch.cat([empty, key], 2), torch.cat([flagged, value], 2))

    def forward(self, stream: Tensor, rows: Rows, memory: Memory, attend: Attention) -> Tensor:
        query, rate = self.queries(stream, rows)
        mixed, gain = attend(query, memory)
        found = head_outputs(mixed, rate, rows.effect[..., None], rows.place[..., None])
        stream = stream + self.combine((found if gain is None else gain * found).flatten(3))
        return stream + self.down(functional.gelu(self.hidden(stream)))

    def queries(self, stream: Tensor, rows: Rows) -> tuple[Tensor, Tensor]:
        """Each head's query, and its inverse bandwidth r.

        Scores are q·k − ½r²(xᵢ − xⱼ)², written as one dot product for the fused kernel.
        """
        here = rows.place[..., None]
        asked = self.ask(self.before_heads(stream)).to(here.dtype)
        content, rate = asked.unflatten(3, (len(self.level), -1)).split([CONTENT, 1], 4)
        log_rate = rate + (self.level + self.slope * rows.log_df)[..., None]
        rate = math.exp(MAX_LOG_RATE) * torch.sigmoid(log_rate - MAX_LOG_RATE)
        powers = torch.cat([here, torch.full_like(here, -0.5), -0.5 * here.square()], 4)
        return torch.cat([content * CONTENT**-0.5, rate.square() * powers], 4), rate

    def hidden(self, stream: Tensor) -> Tensor:
        """The MLP's units before their activation. Each cell also reads the rest of its row."""
        read, d = self.before_mlp(stream), stream.shape[1]
        if d == 1:
            return self.up(read)
        return self.up(read) + self.across(read.sum(1, keepdim=True) * row_weight(d))


def row_weight(d: int) -> float:
    return float((d - 1) / d**1.5)


def head_outputs(mixed: Tensor, rate: Tensor, effect: Tensor, here: Tensor) -> Tensor:
    """Each head's output, from its weighted mean of the values."""
    mean, moment, label, empty = mixed.split([VALUES, VALUES, 1, 1], 4)
    found = [
        mean,
        (rate + 1) * (moment - here * mean),  # lets a head fit a local line
        squashed(label - (1 - empty) * effect),
        0.4 * (empty + 1e-4).log() + 1,
    ]
    return torch.cat(found, 4)


class CellNetwork(nn.Module):
    """All tokens read the whole context, and none reads a query.

    It takes x and y in any units, as float64 on the CPU, and answers likewise.
    """

    def __init__(self, architecture: CellArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.read_in = nn.Linear(FEATURES, architecture.width)
        self.blocks: Any = nn.ModuleList(CellBlock(architecture) for _ in range(architecture.depth))
        self.final_norm = nn.LayerNorm(architecture.width)
        self.read_out = nn.Linear(architecture.width, 4 + ALTERNATIVES + 3 * COMPONENTS)

    def forward(
        self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None
    ) -> Prediction:
        """For the context's rows and then the queries, in one pass."""
        rows, context = describe(x, y, x_query, self.read_in.weight), slice(y.shape[1])
        stream = _shown(self._embedded(rows), 0, hook)
        for layer, block in enumerate(self.blocks, 1):
            attend: Attention = fused_attention
            if hook is not None:
                attend = partial(watched_attention, watch=partial(hook, "attention", layer))
            memory = block.keys_and_values(stream[:, :, context], rows.take(context))
            stream = _shown(block(stream, rows, memory, attend), layer, hook)
        return self._prediction(stream, rows)

    def read(self, x: Tensor, y: Tensor, x_query: Tensor) -> tuple[Rows, list[Memory]]:
        """What `answer` needs: the queries' rows, and each layer's keys and values."""
        rows, n = describe(x, y, x_query, self.read_in.weight), y.shape[1]
        context = rows.take(slice(n))
        stream = self._embedded(context)
        memories = [self.blocks[0].keys_and_values(stream, context)]
        for block, following in pairwise(self.blocks):
            stream = block(stream, context, memories[-1], fused_attention)
            memories.append(following.keys_and_values(stream, context))
        return rows.take(slice(n, None)), memories

    def answer(
        self, queries: Rows, memories: list[Memory], attend: Attention = fused_attention
    ) -> Prediction:
        stream = self._embedded(queries)
        for block, memory in zip(self.blocks, memories, strict=True):
            stream = block(stream, queries, memory, attend)
        return self._prediction(stream, queries)

    def _embedded(self, rows: Rows) -> Tensor:
        return self.read_in(rows.features).to(rows.features.dtype)

    def _prediction(self, stream: Tensor, rows: Rows) -> Prediction:
        """The pilot fit, shifted, with weak effects rescaled, and blended with the other fits."""
        with torch.autocast(stream.device.type, enabled=False):
            output = self.read_out(self.final_norm(stream)).cpu().double()
        shift, own, gates, mixture = output.split([1, 3, ALTERNATIVES, 3 * COMPONENTS], 3)
        d = stream.shape[1]
        mean = (
            rows.fit[:, 0, :, 0]
            + (rows.unit * shift).sum((1, 3)) * (0.5 / d**0.5)
            + (rows.parts * own).sum((1, 3)) * 0.3
            + (rows.others * gates).sum((1, 3)) / d
        )
        centre, spread, two_values, low, high = rows.labels[:, 0].unbind(2)
        mean = mean + two_values * (mean.clamp(low, high) - mean)  # a probability stays one

        logits, offsets, log_deviations = mixture.mean(1).chunk(3, 2)
        log_weights = logits.log_softmax(2)
        offsets = offsets - (log_weights.exp() * offsets).sum(2, keepdim=True)
        deviations = 0.03 + (log_deviations + torch.linspace(-0.5, 0.3, COMPONENTS)).exp()
        unit = spread[..., None] * rows.unit[:, 0]
        return Prediction(centre + spread * mean, log_weights, unit * offsets, unit * deviations)


def initialised(architecture: CellArchitecture, seed: int) -> CellNetwork:
    """A network that answers with the pilot fit, and whose heads look at spread-out scales."""
    generator = torch.Generator().manual_seed(seed)
    with torch.device("meta"):
        network = CellNetwork(architecture)
    network.to_empty(device="cpu")
    narrow = architecture.heads - 2
    for name, weight in network.state_dict().items():
        if name.endswith("level"):
            weight.copy_(torch.tensor([-0.3, -1.5, *torch.linspace(0, 1.7, narrow)]))
        elif name.endswith("slope"):
            weight.copy_(torch.tensor([0.7, 0.0] + [1.0] * narrow))
        elif name.endswith(("bias", "read_out.weight", "combine.weight", "down.weight")):
            weight.zero_()
        elif weight.ndim == 1:
            weight.fill_(1)
        else:
            weight.normal_(std=(3 * weight.shape[1]) ** -0.5, generator=generator)
    return network


def _shown(stream: Tensor, layer: int, hook: Hook | None) -> Tensor:
    """A hook sees a row's cells side by side, as one state."""
    if hook is None:
        return stream
    rows = hook("residual", layer, stream.transpose(1, 2).flatten(2))
    return rows.unflatten(2, (stream.shape[1], -1)).transpose(1, 2)
