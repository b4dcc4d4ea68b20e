"""The decoder's weights, rearranged so that its passes do less work."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..transformer import Block

# On processors with AVX-512, torch's own BLAS can run at half the rate of its oneDNN kernels.
_ONEDNN = (
    torch.backends.cpu.get_cpu_capability() == "AVX512"
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_WORTH_ONEDNN = 2**20  # multiplications; below this its overhead outweighs its speed


def product(
    rows: Tensor, weight: Tensor, bias: Tensor | None = None, onto: Tensor | None = None
) -> Tensor:
    """rows·weightᵀ + bias + onto, for contiguous rows (r, in) and weight (out, in)."""
    if _ONEDNN and rows.dtype == torch.float32 and rows.shape[0] * weight.numel() > _WORTH_ONEDNN:
        if onto is None:
            return torch.ops.mkldnn._linear_pointwise.default(rows, weight, bias, "none", [], "")
        return torch.ops.mkldnn._linear_pointwise.binary(rows, onto, weight, bias, "add")
    result = nn.functional.linear(rows, weight, bias)
    return result if onto is None else result.add_(onto)


class Affine:
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        self.weight, self.bias = weight.to(dtype).contiguous(), bias.to(dtype)
        self.transposed = self.weight.T.contiguous()

    def __call__(self, rows: Tensor, onto: Tensor | None = None) -> Tensor:
        return product(rows, self.weight, self.bias, onto)

    def push(self, tangents: Tensor, onto: Tensor | None = None) -> Tensor:
        return product(tangents, self.weight, None, onto)

    def pull(self, gradients: Tensor, onto: Tensor | None = None) -> Tensor:
        return product(gradients, self.transposed, None, onto)


def _parts(linear: nn.Linear) -> tuple[Tensor, Tensor]:
    weight = linear.weight.detach().double()
    return weight, weight.new_zeros(
        len(weight)
    ) if linear.bias is None else linear.bias.detach().double()


def reading(norm: nn.LayerNorm, *linears: nn.Linear, scale: float = 1.0) -> Affine:
    """The linear maps side by side, with the norm's gain and shift folded in."""
    weight, bias = (scale * torch.cat(part) for part in zip(*map(_parts, linears), strict=True))
    gain, shift = norm.weight.detach().double(), norm.bias.detach().double()
    return Affine(weight * gain, bias + weight @ shift, norm.weight.dtype)


def writing(linear: nn.Linear) -> Affine:
    """Every norm subtracts the stream's mean, so writes that have none make that step free."""
    weight, bias = _parts(linear)
    return Affine(weight - weight.mean(0), bias - bias.mean(), linear.weight.dtype)


@dataclass(frozen=True)
class FoldedLayer:
    query: Affine
    key_value: Affine
    all_three: Affine
    out: Affine
    mlp_in: Affine
    mlp_out: Affine
    heads: int


def folded(block: Block) -> FoldedLayer:
    design = block.architecture
    assert isinstance(block.out, nn.Linear)
    scale = (design.width // design.heads) ** -0.5 if design.scale_scores else 1.0
    query = reading(block.attention_norm, block.query, scale=scale)
    key_value = reading(block.attention_norm, block.key, block.value)
    weight, bias = (
        torch.cat([query.weight, key_value.weight]),
        torch.cat([query.bias, key_value.bias]),
    )
    return FoldedLayer(
        query=query,
        key_value=key_value,
        all_three=Affine(weight, bias, weight.dtype),
        out=writing(block.out),
        mlp_in=reading(block.mlp_norm, block.mlp_in),
        mlp_out=writing(block.mlp_out),
        heads=design.heads,
    )
