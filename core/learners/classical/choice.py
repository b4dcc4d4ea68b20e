"""The part of ∂ŷ/∂y that passes through a setting which GCV chose from y.

The log settings θ solve ∇G(θ, y) = 0, with G the log of GCV. Differentiating that equation
gives ∂θ/∂y = −H⁻¹·∂²G/∂θ∂y, where H is the Hessian of G in θ.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...inputs import Array
from .search import size_of

if TYPE_CHECKING:
    from .base import Classical

STEP = 0.01  # in θ, for central differences
STATIONARY = 0.05  # a longer Newton step means that the search stopped at the end of its range


def through_choice(
    chosen: "Classical", names: Sequence[str], x: Array, y: Array
) -> tuple[Array, Array]:
    """V = ∂ŷ/∂θ and W = (∂θ/∂y)ᵀ, for a linear smoother whose settings `names` minimise GCV."""
    labels, k = y / size_of(y), len(names)

    def at(steps: Array) -> tuple[float, Array, Array]:
        """G, its gradient in y, and the fit."""
        moved = {
            name: getattr(chosen, name) * math.exp(STEP * step)
            for name, step in zip(names, steps, strict=True)
        }
        smoother = chosen.having(**moved).smoother(x, labels, x)
        fitted, df = smoother.fit_and_df(labels)
        residual = labels - fitted
        rss = residual @ residual
        if not (rss > 1e-24 and df < len(y)):
            raise InputError("An exact fit has no choice to differentiate.")
        gradient = 2 * (residual - smoother.transposed_times(residual[:, None])[:, 0]) / rss
        return math.log(rss / (1 - df / len(y)) ** 2), gradient, fitted

    axes, hessian, slopes = np.eye(k), np.zeros((k, k)), np.zeros(k)
    fits, mixed, free = np.zeros((len(y), k)), np.zeros((len(y), k)), []
    with suppress(InputError):
        centre = at(np.zeros(k))[0]
        for i in range(k):
            with suppress(InputError):  # the setting is at a limit, such as a spline's df of 2
                up, down = at(axes[i]), at(-axes[i])
                hessian[i, i] = (up[0] - 2 * centre + down[0]) / STEP**2
                slopes[i], mixed[:, i], fits[:, i] = (
                    (np.asarray(a) - b) / (2 * STEP) for a, b in zip(up, down, strict=True)
                )
                if abs(slopes[i]) < STATIONARY * hessian[i, i]:
                    free.append(i)
        for i, j in ((i, j) for i in free for j in free if i < j):
            both, apart = axes[i] + axes[j], axes[i] - axes[j]
            corners = at(both)[0] + at(-both)[0] - at(apart)[0] - at(-apart)[0]
            hessian[i, j] = hessian[j, i] = corners / (4 * STEP**2)
    # Along a flat valley the settings move but the fit does not, so that direction is dropped.
    values, vectors = np.linalg.eigh(hessian[np.ix_(free, free)])
    curved = values > 1e-4 * values.max(initial=0)
    inverse = vectors[:, curved] / values[curved] @ vectors[:, curved].T
    return fits[:, free], -mixed[:, free] @ inverse
