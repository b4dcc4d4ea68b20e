"""Which rows of a long table to use. The same table always gives the same rows."""

import numpy as np
from numpy.typing import NDArray


def subsample(x: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The indices of at most `count` rows of x (n, d), in the table's order.

    The rows are sorted by x and cut into `count` runs, and one is drawn from each. The first and
    the last are always taken, so that the rows left out need no extrapolation.
    """
    if count >= len(x):
        return np.arange(len(x))
    edges = np.arange(count + 1) * len(x) // count
    ranks = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    ranks[0], ranks[-1] = 0, len(x) - 1
    return np.sort(np.lexsort(x.T[::-1])[ranks])
