"""The one transformer. An `Architecture` picks its attention, norms and token layout."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from .architecture import Architecture
from .layouts import LAYOUTS, Tokens, interleaved_next, with_waves

Hook = Callable[[str, int, Tensor], Tensor]
"""`hook(name, layer, value)` sees a named activation and returns it, changed or not.

"attention" is (b, heads, t, keys) in layers 1..depth. "residual" is (b, t, width) after
that layer, and layer 0 is the embedding. The queries are the last tokens.
"""

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu-tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
}


class Block(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width = architecture.width
        square = partial(nn.Linear, width, width, bias=architecture.attention_bias)
        norm = nn.Identity if architecture.norm == "none" else partial(nn.LayerNorm, width)
        self.attention_norm = norm()
        self.query, self.key, self.value = square(), square(), square()
        self.out = square() if architecture.output_projection else nn.Identity()
        if architecture.mlp_width:
            self.mlp_norm = norm()
            self.mlp_in = nn.Linear(width, architecture.mlp_width)
            self.mlp_out = nn.Linear(architecture.mlp_width, width)

    def forward(
        self,
        h: Tensor,  # (b, t, width)
        keys: int,
        visible: Tensor | None,
        rows: slice,  # the tokens to update
        on_attention: Callable[[Tensor], Tensor] | None,
    ) -> Tensor:
        pre = self.architecture.norm == "pre"
        read = self.attention_norm(h) if pre else h
        visible = None if visible is None else visible[rows]
        h = h[:, rows] + self._attend(read[:, rows], read[:, :keys], visible, on_attention)
        h = h if pre else self.attention_norm(h)
        if not self.architecture.mlp_width:
            return h
        return h + self._mlp(self.mlp_norm(h)) if pre else self.mlp_norm(h + self._mlp(h))

    def _mlp(self, h: Tensor) -> Tensor:
        return self.mlp_out(ACTIVATIONS[self.architecture.activation](self.mlp_in(h)))

    def _attend(
        self,
        readers: Tensor,
        sources: Tensor,
        visible: Tensor | None,
        on_attention: Callable[[Tensor], Tensor] | None,
    ) -> Tensor:
        design = self.architecture
        query, key, value = (
            part.unflatten(-1, (design.heads, -1)).transpose(1, 2)  # (b, heads, t, head width)
            for part in (self.query(readers), self.key(sources), self.value(sources))
        )
        if design.scale_scores:
            query = query * query.shape[-1] ** -0.5
        weights = query @ key.mT
        if design.attention == "linear":
            weights = weights if visible is None else weights * visible
        else:
            if visible is not None:
                weights = weights + torch.where(visible, 0.0, -torch.inf).to(weights.dtype)
            weights = weights.softmax(-1) if design.attention == "softmax" else weights.relu()
        if design.average:
            weights = weights / (key.shape[2] if visible is None else visible.sum(-1, keepdim=True))
        if on_attention is not None:
            weights = on_attention(weights)
        return self.out((weights @ value).transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    """Maps a batch of prompts to raw outputs: values, or logits under the logistic link."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width = architecture.width
        self.embed = nn.Linear(architecture.token_size, width)
        if architecture.layout == "prefix":
            # Without it, softmax attention with no positions cannot count its context.
            self.start = nn.Parameter(torch.zeros(width))
        if architecture.positions:
            self.positions = nn.Parameter(torch.zeros(architecture.positions, width))
        self.blocks = nn.ModuleList(Block(architecture) for _ in range(architecture.depth))
        self.final_norm = nn.LayerNorm(width) if architecture.norm == "pre" else nn.Identity()
        self.read_out = nn.Linear(width, 1)

    def forward(
        self,
        x: Tensor,  # (b, n, d)
        y: Tensor,  # (b, n)
        x_query: Tensor,  # (b, q, d)
        seen: Tensor | None = None,  # (q,) rows that each query reads; all by default
        hook: Hook | None = None,
    ) -> Tensor:  # (b, q)
        if seen is None:
            seen = torch.full(x_query.shape[1:2], x.shape[1], device=x.device)
        layout = LAYOUTS[self.architecture.layout]
        tokens = layout(self.features(x), self.labels(y), self.features(x_query), seen)
        return self._run(tokens, hook).reshape(x_query.shape[:2])

    def predict_next(self, x: Tensor, y: Tensor) -> Tensor:
        """Predict each row from the rows before it, in one pass. Causal layouts only."""
        if self.architecture.layout == "interleaved":
            return self._run(interleaved_next(self.features(x), self.labels(y)), None)
        return self.forward(x, y, x, torch.arange(x.shape[1], device=x.device))

    def features(self, x: Tensor) -> Tensor:
        return with_waves(x, self.architecture.frequencies)

    def labels(self, y: Tensor) -> Tensor:
        return 2 * y - 1 if self.architecture.link == "logistic" else y

    def embedded(self, tokens: Tokens) -> Tensor:
        with torch.autocast(tokens.values.device.type, enabled=False):  # keep every digit of x
            h = self.embed(tokens.values)
        if self.architecture.layout == "prefix":
            h = torch.cat([self.start.expand(len(h), 1, -1), h], 1)
        return h if tokens.positions is None else h + self.positions[tokens.positions]

    def _run(self, tokens: Tokens, hook: Hook | None) -> Tensor:
        h = self.embedded(tokens)
        everyone = slice(None)
        if hook is None:
            for layer, block in enumerate(self.blocks, 1):
                rows = tokens.queries if layer == len(self.blocks) else everyone
                h = block(h, tokens.keys, tokens.visible, rows, None)
        else:
            h = hook("residual", 0, h)
            for layer, block in enumerate(self.blocks, 1):
                on_attention = partial(hook, "attention", layer)
                h = block(h, tokens.keys, tokens.visible, everyone, on_attention)
                h = hook("residual", layer, h)
            h = h[:, tokens.queries]
        with torch.autocast(h.device.type, enabled=False):
            return self.read_out(self.final_norm(h))[..., 0]


def initialised(architecture: Architecture, seed: int) -> Transformer:
    """A network whose blocks start as the identity. It draws on no global random state."""
    generator = torch.Generator().manual_seed(seed)
    with torch.device("meta"):
        network = Transformer(architecture)
    network.to_empty(device="cpu")
    for name, weight in network.named_parameters():
        if name.endswith("norm.weight"):
            nn.init.ones_(weight)
        elif name in ("start", "positions", "embed.bias"):
            nn.init.normal_(weight, std=0.5, generator=generator)
        elif name.endswith(("bias", "out.weight")):
            nn.init.zeros_(weight)
        else:
            nn.init.normal_(weight, std=(2 * weight.shape[1]) ** -0.5, generator=generator)
    return network
