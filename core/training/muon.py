"""Muon (Jordan et al. 2024): momentum, then the nearest orthogonal matrix as the step."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn


def orthogonalised(matrices: Tensor) -> Tensor:
    """Push the singular values of each wide matrix toward 1 by Newton–Schulz iterations."""
    m = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = m @ m.mT
        m = torch.baddbmm(
            m, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), m, beta=3.4445
        )
    return m


class Muon(torch.optim.Optimizer):
    """Treats matrices of one shape as a batch: `torch.optim.Muon` loops, which doubles a step.

    Steps have the size of AdamW's, so both share one learning rate.
    """

    def __init__(self, matrices: Iterable[nn.Parameter], decay: float, dtype: torch.dtype) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[tuple(sorted(matrix.shape))].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": 0.0})
        self.decay, self.dtype = decay, dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, rate = group["params"], group["lr"]
            gradient = torch.stack([_wide(matrix.grad) for matrix in matrices])
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradient))
            momentum.lerp_(gradient, 0.05)
            steps = orthogonalised(gradient.lerp_(momentum, 0.95).to(self.dtype)).float()
            for matrix, step in zip(matrices, steps, strict=True):
                matrix.mul_(1 - rate * self.decay)
                _wide(matrix).sub_(step, alpha=0.2 * rate * max(matrix.shape) ** 0.5)


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
