"""A cheap check of autograd on every prompt, since a cut gradient may show only on some."""

from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from .batches import Batch
from .differences import label_scale, mixed_direction

QUERIES = 3
# By precision: the steps to try, in units of the labels' spread, and the gap that is allowed.
FLOAT64, FLOAT32 = ((1e-5, 2e-3), 1e-4), ((2e-3, 3e-4), 5e-3)


def watched_queries(q: int, most: int = QUERIES) -> Tensor:
    return torch.linspace(0, q - 1, min(q, most)).round().long()


def passes(
    batch: Batch,
    prompts: tuple[Tensor, Tensor, Tensor],
    gradients: Tensor,
    weights: Tensor | None,
    precision: torch.dtype,
) -> Tensor:
    """For each prompt (b,), whether one central difference agrees with `Batch.gradients`."""
    x, y, x_query = prompts
    if weights is None:
        watched = watched_queries(x_query.shape[1])
        x_query, gradients = x_query[:, watched], gradients[:, watched]
    moves = torch.tensor(np.array([label_scale(v) * mixed_direction(v) for v in y.numpy()]))
    claims = (gradients * moves[:, None]).sum(2)
    # A claim may be near 0 by chance, so it is judged against the usual size of such a claim.
    sizes = gradients.flatten(1).norm(dim=1) * moves.square().mean(1).sqrt() + claims.norm(dim=1)
    steps, tolerance = FLOAT64 if precision == torch.float64 else FLOAT32
    passed = torch.zeros(len(y), dtype=torch.bool)
    for step in steps:
        if len(left := (~passed).nonzero()[:, 0]):
            both = left.repeat(2)
            labels = y[both] + step * torch.cat([moves[left], -moves[left]])
            with suppress(InputError):  # labels at the edge of its range
                up, down = batch.predict(x[both], labels, x_query[both]).double().chunk(2)
                slopes = (up - down) / (2 * step)
                if weights is not None:
                    slopes = (slopes * weights[left]).sum(1, keepdim=True)
                passed[left] = (slopes - claims[left]).norm(dim=1) < tolerance * sizes[left]
    return passed
