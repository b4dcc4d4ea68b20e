"""torch's fused kernels, which are private, each with a plain formula that can stand in for it."""

import functools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Kernel = Callable[..., Tensor]

# With AVX-512, torch's own BLAS can run at half the rate of its oneDNN kernels.
_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"
_WORTH_ONEDNN = 2**20  # multiplications; below this its overhead outweighs its speed


def _fused(fast: Kernel, *example: Any) -> Callable[[Kernel], Kernel]:
    """Use `fast` while this torch has it, and it agrees with the plain formula on an example.

    In `example`, a tuple stands for a tensor of that shape.
    """

    def choose(plain: Kernel) -> Kernel:
        def tried(kernel: Kernel) -> Tensor:
            generator = torch.Generator().manual_seed(0)
            draw = functools.partial(torch.rand, generator=generator, dtype=torch.float32)
            return kernel(*(draw(part) if isinstance(part, tuple) else part for part in example))

        @functools.cache
        def agrees() -> bool:
            with suppress(Exception):
                return torch.allclose(tried(fast), tried(plain), atol=1e-4)
            return False

        @functools.wraps(plain)
        def kernel(*arguments: Any) -> Tensor:
            try:
                return (fast if agrees() else plain)(*arguments)
            except (AttributeError, RuntimeError, TypeError):
                return plain(*arguments)

        return kernel

    return choose


def _onednn_product(rows: Tensor, weight: Tensor, bias: Tensor | None, onto: Tensor | None) -> Any:
    if onto is None:
        return torch.ops.mkldnn._linear_pointwise.default(rows, weight, bias, "none", [], "")
    return torch.ops.mkldnn._linear_pointwise.binary(rows, onto, weight, bias, "add")


def _plain_product(
    rows: Tensor, weight: Tensor, bias: Tensor | None, onto: Tensor | None
) -> Tensor:
    result = functional.linear(rows, weight, bias)
    return result if onto is None else result.add_(onto)


_large_product = _fused(_onednn_product, (3, 4), (5, 4), (5,), (3, 5))(_plain_product)


def product(
    rows: Tensor, weight: Tensor, bias: Tensor | None = None, onto: Tensor | None = None
) -> Tensor:
    """rows·weightᵀ + bias + onto, for contiguous rows (r, in) and weight (out, in)."""
    large = _ONEDNN and rows.dtype == torch.float32 and len(rows) * weight.numel() > _WORTH_ONEDNN
    return (_large_product if large else _plain_product)(rows, weight, bias, onto)


def _layer_norm_backward(change: Tensor, stream: Tensor, scale: Tensor) -> Any:
    mean, only_input = torch.zeros_like(scale), [True, False, False]
    return torch.ops.aten.native_layer_norm_backward.default(
        change, stream, stream.shape[-1:], mean, scale, None, None, only_input
    )[0]


@_fused(_layer_norm_backward, (3, 4), (3, 4), (3, 1))
def through_norm(change: Tensor, stream: Tensor, scale: Tensor) -> Tensor:
    """scale·(δ − mean δ − u·mean(u·δ)), where u = scale·stream."""
    unit = stream * scale
    centred = change - change.mean(-1, keepdim=True)
    return scale * (centred - unit * (unit * change).mean(-1, keepdim=True))


def _gelu_backward(change: Tensor, hidden: Tensor, approximate: str) -> Any:
    return torch.ops.aten.gelu_backward.grad_input(
        change, hidden, approximate=approximate, grad_input=change
    )


@_fused(_gelu_backward, (3, 4), (3, 4), "tanh")
def through_gelu(change: Tensor, hidden: Tensor, approximate: str) -> Tensor:
    """change·gelu′(hidden), written over `change`."""
    if approximate == "none":
        density = torch.exp(-(hidden**2) / 2) / math.sqrt(2 * math.pi)
        return change.mul_(torch.special.ndtr(hidden) + hidden * density)
    rate, cubic = math.sqrt(2 / math.pi), 0.044715
    tanh = torch.tanh(rate * (hidden + cubic * hidden**3))
    inner = rate * (1 + 3 * cubic * hidden**2)
    return change.mul_((1 + tanh + hidden * (1 - tanh**2) * inner) / 2)


def _softmax_backward(change: Tensor, weights: Tensor) -> Any:
    return torch._softmax_backward_data(change, weights, -1, change.dtype, grad_input=change)


@_fused(_softmax_backward, (3, 4), (3, 4))
def through_softmax(change: Tensor, weights: Tensor) -> Tensor:
    """p·(δ − Σ p·δ), written over `change`."""
    return change.sub_((change * weights).sum(-1, keepdim=True)).mul_(weights)
