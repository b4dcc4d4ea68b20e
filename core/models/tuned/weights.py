"""A transformer's weights, rearranged so that its passes do less work."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..architecture import Architecture
from ..transformer import Block


@dataclass(frozen=True)
class Affine:
    weight: Tensor
    bias: Tensor

    def __getitem__(self, outputs: slice) -> "Affine":
        return Affine(self.weight[outputs], self.bias[outputs])

    def __call__(self, rows: Tensor, onto: Tensor | None = None) -> Tensor:
        return _added(torch.addmm(self.bias, rows, self.weight.T), onto)

    def push(self, tangents: Tensor, onto: Tensor | None = None) -> Tensor:
        return _added(tangents @ self.weight.T, onto)

    def pull(self, gradients: Tensor, onto: Tensor | None = None) -> Tensor:
        return _added(gradients @ self.weight, onto)


def _added(result: Tensor, onto: Tensor | None) -> Tensor:
    return result if onto is None else result.add_(onto)


def _parts(linear: nn.Linear, scale: float = 1.0) -> tuple[Tensor, Tensor]:
    weight = linear.weight.detach().double()
    bias = weight.new_zeros(len(weight)) if linear.bias is None else linear.bias.detach().double()
    return scale * weight, scale * bias


def reading(norm: nn.LayerNorm, first: nn.Linear, *more: nn.Linear, scale: float = 1.0) -> Affine:
    """The linear maps side by side, with the norm's gain and shift folded in.

    `scale` multiplies the first map.
    """
    weight, bias = map(torch.cat, zip(_parts(first, scale), *map(_parts, more), strict=True))
    gain, shift = norm.weight.detach().double(), norm.bias.detach().double()
    return Affine((weight * gain).to(norm.weight), (bias + weight @ shift).to(norm.weight))


def writing(linear: nn.Linear) -> Affine:
    """Every norm subtracts the stream's mean, so writes that have none make that step free."""
    weight, bias = ((part - part.mean(0)).to(linear.weight) for part in _parts(linear))
    return Affine(weight.contiguous(), bias)


@dataclass(frozen=True)
class FoldedLayer:
    design: Architecture
    query: Affine
    key_value: Affine
    all_three: Affine
    out: Affine
    mlp_in: Affine
    mlp_out: Affine


def folded(block: Block) -> FoldedLayer:
    design = block.architecture
    assert isinstance(block.out, nn.Linear)
    assert isinstance(block.attention_norm, nn.LayerNorm)
    assert isinstance(block.mlp_norm, nn.LayerNorm)
    scale = (design.width // design.heads) ** -0.5 if design.scale_scores else 1.0
    all_three = reading(block.attention_norm, block.query, block.key, block.value, scale=scale)
    return FoldedLayer(
        design,
        query=all_three[: design.width],
        key_value=all_three[design.width :],
        all_three=all_three,
        out=writing(block.out),
        mlp_in=reading(block.mlp_norm, block.mlp_in),
        mlp_out=writing(block.mlp_out),
    )
