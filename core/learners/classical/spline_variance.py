"""The posterior variance of a smoothing spline, in O(n + q).

The spline is the posterior mean if f″ is white noise and f's line is flat a priori (Wahba 1978).
Then (f, f′) is a Markov process, so what the rows to the left and to the right of a point say about
it adds up. Each is an information matrix [[a, b], [b, c]], kept with its determinant.
"""

from typing import Any

import numpy as np

from ...inputs import Array


def posterior_variance(knots: Array, counts: Array, at: Array, length: float) -> Array:
    """Var f/σ² at `at`, for sorted knots with these counts of rows, and λ = length³."""
    a, b, c, det = _from_the_left(knots, counts, at, length, "right")
    A, B, C, DET = _from_the_left(-knots[::-1], counts[::-1], -at, length, "left")
    return np.asarray((c + C) / (det + DET + a * C + A * c + 2 * b * B))


def _from_the_left(knots: Array, counts: Array, at: Array, length: float, side: Any) -> Any:
    """`side` is "right" to count the rows at the point itself."""
    states, gaps = [(0.0, 0.0, 0.0, 0.0)], np.diff(knots, prepend=knots[0]) / length
    for gap, count in zip(gaps.tolist(), counts.tolist(), strict=True):
        a, b, c, det = _carried(*states[-1], gap)
        states.append((a + count, b, c, det + count * c))
    passed = np.searchsorted(knots, at, side)
    a, b, c, det = np.array(states)[passed].T
    return _carried(a, b, c, det, (at - knots[passed - 1]).clip(0) / length)


def _carried(a: Any, b: Any, c: Any, det: Any, h: Any) -> tuple[Any, Any, Any, Any]:
    """Across a gap h: (M⁻¹ + Q)⁻¹ for the shifted matrix M, and Q = [[h³/3, h²/2], [h²/2, h]]."""
    scale = 1 + a * h**3 / 3 - b * h**2 + c * h + det * h**4 / 12
    b, c = b - h * a, c - 2 * h * b + h**2 * a
    return (
        (a + det * h) / scale,
        (b - det * h**2 / 2) / scale,
        (c + det * h**3 / 3) / scale,
        det / scale,
    )
