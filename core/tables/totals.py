"""Totals and subtotals, which would be wild outliers if they were fitted."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..inputs import Array

_SUMS = "totals?|totale|totaal|sum|summe|suma|gesamt|insgesamt|ergebnis|итого|合计|合計"
_MEANS = "mean|average|avg|mittelwert|moyenne"
_SUMMARY = re.compile(
    rf"(?:(?:grand|sub|overall)[ -]?)?(?:{_SUMS}|{_MEANS}|median|std|sd|stdev|min|max|count)"
    r"\.?(?: ?\(.*\))? ?:?",
    re.IGNORECASE,
)
_SAYS_TOTAL = re.compile(rf"\b(?:sub-?|zwischen)?(?:{_SUMS}|(?P<mean>{_MEANS}))\b", re.IGNORECASE)
_ROUNDING = 0.02  # of the sum: totals are often computed before their parts are rounded
_LONGEST_GROUP = 400  # rows under a subtotal that has no label
_NEIGHBOURS = 30  # subtotals on each side that a total may cover


def summary_column(row: Iterable[str]) -> int | None:
    """The place of a cell that holds nothing but a word such as Total or Mean."""
    return next((place for place, cell in enumerate(row) if _SUMMARY.fullmatch(cell)), None)


def labelled_totals(columns: Iterable[NDArray[np.object_]]) -> dict[int, str]:
    """The rows in which some cell mentions a total or a mean, each with that cell."""
    found: dict[int, str] = {}
    for cells in columns:
        if labels := set(filter(_SAYS_TOTAL.search, set(cells.tolist()))):
            found |= {row: cell for row, cell in enumerate(cells.tolist()) if cell in labels}
    return dict(sorted(found.items()))


def confirmed_totals(labels: dict[int, str], values: Array) -> list[int]:
    """The labelled rows of `values` (rows, columns) that sum up the rows above or below them."""
    marked, uses, found = list(labels), Counter(labels.values()), []
    parts = np.nan_to_num(values)
    parts[marked] = 0
    counted = ~np.isnan(values)
    counted[marked] = False
    sums, counts = (np.cumsum(np.vstack([0 * v[0], v]), 0) for v in (parts, counted))
    for place, row in enumerate(marked):
        ends = [0, *marked[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS], len(values)]
        total, count = abs(sums[ends] - sums[row]), abs(counts[ends] - counts[row])
        said = _SAYS_TOTAL.search(labels[row])
        expected = total / np.maximum(count, 1) if said and said["mean"] else total
        agrees = (abs(abs(values[row]) - expected) <= _ROUNDING * expected) & (expected > 0)
        # A label that recurs may be a category, so more of its columns must agree.
        known = np.count_nonzero(~np.isnan(values[row]))
        needed = np.where((uses[labels[row]] > 1) | (count.max(1) < 2), known // 2 + 1, 1)
        if (agrees.sum(1) >= needed).any():
            found.append(row)
    return found


def unlabelled_totals(values: Array) -> list[int]:
    """Rows that each sum the rows since the last such row, if the table ends with one.

    Every column must agree: to within rounding for several subtotals, and exactly for one total.
    """
    if len(values) <= 4 or values.shape[1] < 2:
        return []
    parts, last = np.nan_to_num(values), len(values) - 1
    found: list[int] = []
    start = 0
    while start < last:
        group = parts[start : start + _LONGEST_GROUP]
        sums = np.cumsum(group, 0) - group
        agrees = np.isclose(group, sums, rtol=_ROUNDING, atol=0).all(1) & group.any(1)
        agrees = agrees & (np.arange(len(group)) >= 2)
        if not agrees.any():
            break
        found.append(start + int(agrees.argmax()))
        start = found[-1] + 1
    if len(found) > 1 and start >= last:
        grand = start == last and np.allclose(parts[last], parts[found].sum(0), _ROUNDING, 0)
        if grand or start > last:
            return [*found, last] if grand else found
    total = parts[:last].sum(0)
    stands_out = (abs(total) > abs(parts[:last]).max(0)).any()
    return [last] if stands_out and np.allclose(values[last], total, 1e-6, 0) else []
