"""k nearest neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...inputs import Array
from ...progress import track
from ...settings import require
from ..tensors import chunks
from .base import Classical, Gcv, require_at_least
from .distances import distances
from .maps import BLOCK, ByRows, Smoother
from .search import EPS, Path, size_of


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
        k = int(self.k)
        require(k <= len(x), f"k = {k} neighbours need {k} rows, but there are {len(x)}. Lower k.")

        def rows(queries: Array) -> Array:
            gaps = distances(queries, x)
            last = np.partition(gaps, k - 1, axis=1)[:, k - 1 : k]
            rounding = _rounding(queries, x, last)
            gaps -= last
            inside, tied = gaps < -rounding, np.abs(gaps) <= rounding
            share = (k - inside.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)
            return (inside + tied * share) / k

        return ByRows(rows, x_query, len(x))

    def path(self, setting: str, x: Array, y: Array) -> Path:
        grid = np.arange(len(x), 0, -1)
        return _EveryCount(grid, int, lambda k: self.having(k=k).smoother(x, y, x), x)


def _rounding(queries: Array, x: Array, gaps: Array) -> Array:
    """How far tied distances may differ: 0.3 − 0.2 is not 0.2 − 0.1 in floating point."""
    varies = (x != x[0]).any(0)
    return 2 * EPS * np.abs(queries[:, varies]).sum(1, keepdims=True) + 1e-12 * gaps


class _Ranked:
    """Some rows' neighbours from near to far. Column k − 1 of each result is for k neighbours."""

    def __init__(self, queries: Array, x: Array) -> None:
        gaps, self.counts = distances(queries, x), np.arange(1, len(x) + 1)
        self.order = gaps.argsort(1)
        gaps = np.take_along_axis(gaps, self.order, 1)
        first = np.diff(gaps, prepend=-np.inf) > _rounding(queries, x, gaps)
        ends = np.where(np.roll(first, -1, 1), self.counts, len(x))
        # How many are strictly nearer than the k-th, and how many are as near.
        self.nearer = np.maximum.accumulate(first * (self.counts - 1), 1)
        self.tied = np.minimum.accumulate(ends[:, ::-1], 1)[:, ::-1] - self.nearer

    def means(self, values: Array) -> Array:
        """Each row of S times its own row of `values`."""
        sums = np.pad(np.take_along_axis(values, self.order, 1).cumsum(1), ((0, 0), (1, 0)))
        low, high = (
            np.take_along_axis(sums, at, 1) for at in (self.nearer, self.nearer + self.tied)
        )
        return (low + (high - low) * (self.counts - self.nearer) / self.tied) / self.counts

    def own_weights(self) -> Array:
        return 1 / np.maximum(self.counts, self.tied[:, :1])

    def squared_norms(self) -> Array:
        return (self.nearer + (self.counts - self.nearer) ** 2 / self.tied) / self.counts**2


@dataclass(frozen=True)
class _EveryCount(Path):
    """Criteria are not smooth in k, so every k is tried, from one sort of the distances."""

    x: Array

    def _blocks(self) -> Iterator[tuple[slice, _Ranked]]:
        for part in track(chunks(len(self.x), max(BLOCK // len(self.x), 1))):
            yield part, _Ranked(self.x[part], self.x)

    def rss_and_df(self, y: Array) -> Callable[[Any], tuple[float, float]]:
        labels, (rss, df) = (y - y[0]) / size_of(y), np.zeros((2, len(y)))
        for part, ranked in self._blocks():
            rss += np.square(labels[part, None] - ranked.means(labels[None])).sum(0)
            df += ranked.own_weights().sum(0)
        return lambda k: (rss[k - 1], df[k - 1])

    def distance(self, target: Array) -> Callable[[Any], float]:
        total = np.full(len(target), np.vdot(target, target))
        for part, ranked in self._blocks():
            total += (ranked.squared_norms() - 2 * ranked.means(target[part])).sum(0)
        return lambda k: total[k - 1]
