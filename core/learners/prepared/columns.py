"""The steps that read x alone. Each is decided by the context, and queries follow it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...encoding import Category, Encoding
from ...inputs import Array, Indices

Mask = NDArray[np.bool_]

FAR_SHARE = 0.05  # of the rows, at each end, that may lie apart from the rest
FAR_GAP = 2  # an empty stretch of this many times the range of the rest sets them apart
CROWDED = 14  # `_crowding` of a column that is worth a log. Uniform x has 2, lognormal x 7


@dataclass(frozen=True)
class Table:
    """The n rows of the context, and then the queries: t in all."""

    n: int
    x: Array  # (t, d): the numeric columns that vary, as the network gets them
    gaps: Mask  # (t, d): where x was filled in
    predicted: Array  # (t, d): each cell by its row's other cells, if its column has a gap
    categories: list[Array]  # indicators (t, levels + 1); the last is for levels that are new
    extras: list[Array]  # features (t, k) for what `x` no longer shows
    alone: Mask  # (n,): rows far from all others in some column, whose labels nothing can check


def prepared(rows: Array, n: int, encoding: Encoding | None) -> Table:
    gaps = np.zeros(rows.shape, bool) if encoding is None else encoding.gaps(rows)
    columns, categories, extras = list[Array](), list[Array](), list[Array]()
    kept, alone = list[int](), np.zeros(n, bool)
    for j, column in enumerate(rows.T):
        seen = np.flatnonzero(~gaps[:n, j])
        if encoding is not None and isinstance(encoding.columns[j], Category):
            categories.append(_indicators(column, n))
            continue
        if 0 < len(seen) < n:  # that a cell is empty may itself say something
            extras.append(gaps[:, j, None].astype(float))
        earlier = (rows[seen, k] for k in kept if np.array_equal(gaps[:n, k], gaps[:n, j]))
        if _is_constant(column[seen]) or any(_is_copy(column[seen], other) for other in earlier):
            continue
        column, bends, line = _spread_out(column, seen)
        extras += bends + line
        for hats in bends:
            alone |= hats[:n, hats[:n].sum(0) == 1].any(1)
        if not _is_constant(column[seen]):
            columns.append(column)
            kept.append(j)
    x, gaps = np.reshape(columns, (-1, len(rows))).T, gaps[:, kept]
    predicted = _predicted(x, gaps, n)
    categories = [each for each in categories if each.shape[1] > 2]
    return Table(n, np.where(gaps, predicted, x), gaps, predicted, categories, extras, alone)


def _indicators(codes: Array, n: int) -> Array:
    known = codes[:, None] == np.unique(codes[:n])
    return np.column_stack([known, ~known.any(1)]).astype(float)


def _is_constant(values: Array) -> bool:
    """Up to rounding: that of float64, or that of float32 if it has left only a few values."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return True
    rounded = len(distinct) <= 3 and (distinct % 1).any()
    return bool(np.ptp(distinct / np.abs(distinct).max()) <= (3e-7 if rounded else 1e-14))


def _is_copy(values: Array, other: Array) -> bool:
    """In any units, up to the rounding of float32. A few rows may agree by chance."""
    if len(values) < 16:
        return False
    one, two = ((v - v[0]) / np.ptp(v) for v in (values, other))
    return bool(min(np.abs(one - two).max(), np.abs(one + two).max()) < 1e-6)


def _spread_out(column: Array, seen: Indices) -> tuple[Array, list[Array], list[Array]]:
    """The column on a scale that the network can resolve, and features for what that hides.

    The fit may bend at each far value, and may still be a straight line in the original x.
    """
    moved = _on_log_scale(column, column[seen])
    low, high = _bulk(np.sort(moved[seen]))
    bends, ends = [], [-np.inf, np.inf]
    for side, beyond in enumerate((low - moved, moved - high)):
        if len(knots := np.unique(beyond[seen].clip(min=0))) > 1:
            hats = [np.interp(beyond, knots, hat) for hat in np.eye(len(knots))[1:]]
            bends.append(np.column_stack(hats))
            ends[side] = (low, high)[side]
    line = (column[:, None] - column[seen[0]]) / np.ptp(column[seen])
    return moved.clip(ends[0], ends[1]), bends, [line] if bends or moved is not column else []


def _bulk(ordered: Array) -> tuple[float, float]:
    """The ends of sorted values, without the few that an empty stretch sets far apart."""
    most = math.ceil(FAR_SHARE * len(ordered)) if len(ordered) >= 10 else 0

    def upper_end(values: Array) -> float:
        for last in range(len(values) - 1 - most, len(values) - 1):
            if values[last + 1] - values[last] > FAR_GAP * (values[last] - values[most]):
                return float(values[last])
        return float(values[-1])

    return -upper_end(-ordered[::-1]), upper_end(ordered)


def _crowding(ordered: Array) -> float:
    """The range of nearly all values, over the shortest range that holds half of them."""
    half, trimmed = len(ordered) // 2, math.ceil(0.03 * len(ordered))
    shortest = (ordered[half:] - ordered[:-half]).min()
    return float((ordered[-1 - trimmed] - ordered[trimmed]) / max(shortest, 1e-300))


def _on_log_scale(column: Array, seen: Array) -> Array:
    """log x, or else asinh about an end or the middle, if that spreads out a crowded column."""
    distinct = np.unique(seen)
    if len(distinct) < 12:
        return column
    low, high = _bulk(distinct)
    before = _crowding(distinct[(low <= distinct) & (distinct <= high)])
    if before < CROWDED:
        return column
    sizes = np.sort(np.abs(distinct))
    if distinct[0] * distinct[-1] > 0 and _crowding(np.log(sizes)) < 5:
        ratio = column * np.sign(distinct[0]) / sizes[0]
        return np.asarray(np.log(ratio.clip(min=1)) + (ratio - 1).clip(max=0))
    choices = [
        (centre, scale)
        for centre in np.quantile(distinct, [0, 0.5, 1], method="nearest")
        for scale in np.quantile(np.abs(distinct - centre), [0.1, 0.3], method="higher")
    ]
    if distinct[0] < 0 < distinct[-1]:
        choices.append((0.0, sizes[len(sizes) // 10]))
    after = [_crowding(np.arcsinh((distinct - centre) / scale)) for centre, scale in choices]
    centre, scale = choices[np.argmin(after)]
    return np.arcsinh((column - centre) / scale) if 3 * min(after) < before else column


def _predicted(x: Array, gaps: Mask, n: int) -> Array:
    """By ridge regression on the other columns, whose own gaps count as their means."""
    if not gaps.any():
        return x
    context = np.where(gaps[:n], np.nan, x[:n])
    mean, spread = np.nanmean(context, 0), np.nanstd(context, 0)
    scores, predicted = np.where(gaps, 0, (x - mean) / spread), x.copy()
    for j in np.flatnonzero(gaps.any(0)):
        others, seen = np.delete(scores, j, 1), np.flatnonzero(~gaps[:n, j])
        gram = others[seen].T @ others[seen] + 2 * x.shape[1] * np.eye(others.shape[1])
        fit = others @ np.linalg.solve(gram, others[seen].T @ scores[seen, j])
        predicted[:, j] = (mean[j] + spread[j] * fit).clip(x[seen, j].min(), x[seen, j].max())
    return predicted
