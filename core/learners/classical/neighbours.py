"""k nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from ...inputs import Array
from ...settings import require
from .base import Classical, Gcv, require_at_least
from .distances import distances
from .maps import ByRows, Smoother
from .search import EPS, Path, refitting


@dataclass(frozen=True)
class NearestNeighbours(Classical):
    """The mean of the k nearest labels. A context point is its own neighbour.

    Points tied for the last place share it, so the order of the rows does not matter.
    """

    k: int | Gcv = 5
    name = "knn"
    tunable = ("k",)

    def __post_init__(self) -> None:
        require_at_least(self, "k", 1)

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        k, varies = int(self.k), (x != x[0]).any(0)
        require(k <= len(x), f"k = {k} neighbours need {k} rows, but there are {len(x)}. Lower k.")

        def rows(queries: Array) -> Array:
            gaps = distances(queries, x)
            last = np.partition(gaps, k - 1, axis=1)[:, k - 1 : k]
            # 0.3 − 0.2 and 0.2 − 0.1 differ in floating point, yet are a tie.
            rounding = 2 * EPS * np.abs(queries[:, varies]).sum(1, keepdims=True) + 1e-12 * last
            gaps -= last
            inside, tied = gaps < -rounding, np.abs(gaps) <= rounding
            share = (k - inside.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)
            return (inside + tied * share) / k

        return ByRows(rows, x_query, len(x))

    def path(self, setting: str, x: Array, y: Array) -> Path:
        counts = np.unique(np.geomspace(1, len(x), 40).round().astype(int))
        return refitting(self, setting, counts[::-1], x, y, int)
