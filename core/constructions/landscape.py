"""The objective that a construction descends: its conditioning, and its contours."""

import math
from dataclasses import dataclass, replace

import torch

from ..diagnostics.basic import tensors
from ..inputs import Array
from .unrolled import Unrolled

POINTS = 41  # along each side of the grid


@dataclass(frozen=True)
class Landscape:
    """The objective of the descent with the largest weight in the answer."""

    name: str
    columns: slice  # its place in the iterates
    condition: float | None  # L over the least curvature that is guaranteed, if it is convex
    grid: tuple[Array, Array] | None = None  # its first two parameters, if x has two columns
    loss: Array | None = None


def landscape(run: Unrolled) -> Landscape:
    parts, shares = run.algorithm.parts(), run.selection or {"w": 1.0}
    name = max(shares, key=lambda candidate: shares[candidate])
    part, count = parts[name], run.iterates.shape[1] // len(parts)
    first = list(parts).index(name) * count
    columns = slice(first, first + count)
    x, y, path = tensors(run.x, run.y, run.iterates[:, columns])
    limit = part.stable_rate(x)
    flattest = part.ridge + (float(part.spectrum(x)[0]) if part.link == "identity" else 0.0)
    condition = None if limit is None else 2 / limit / flattest if flattest > 1e-12 else math.inf
    found = Landscape(name, columns, condition)
    if x.shape[1] != 2:
        return found
    shown = path[:, :2]
    if limit is not None and math.isfinite(limit):  # keep the minimum in view
        bottom = replace(part, steps=400, rate=limit / 2).iterates(x[None], y[None])[0, -1:]
        shown = torch.cat([shown, bottom])
    low, high = shown.amin(0), shown.amax(0)
    reach = 0.75 * float((high - low).max()) or 1.0
    axes = [middle + torch.linspace(-reach, reach, POINTS).double() for middle in (low + high) / 2]
    points = path[-1].repeat(POINTS, POINTS, 1)
    points[..., 0], points[..., 1] = axes[0], axes[1][:, None]
    loss = part.loss(points, x, y).numpy()
    return replace(found, grid=(axes[0].numpy(), axes[1].numpy()), loss=loss)
