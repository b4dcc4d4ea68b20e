"""Totals and subtotals, which would be wild outliers if they were fitted."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from ..inputs import Array
from .grid import Texts, filled, matching
from .numbers import bare_numbers

_SUMS = "totals?|totale|totaal|sum|summe|suma|gesamt|insgesamt|ergebnis|итого|合计|合計"
_MEANS = "mean|average|avg|mittelwert|moyenne"
_STATISTICS: dict[str, Callable[[Array], float]] = {
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "count": len,
    **dict.fromkeys(("sd", "std", "stdev"), lambda values: float(np.std(values, ddof=1))),
}
_ALONE = rf"(?:(?:grand|sub|overall)[ -]?)?({_SUMS}|{_MEANS}|{'|'.join(_STATISTICS)})"
_SUMMARY = re.compile(_ALONE + r"\.?(?: ?\(.*\))? ?:?", re.IGNORECASE)
_MENTION = rf"(?i)(?:^|[ (])(?:sub-?|zwischen)?({_SUMS}|{_MEANS}|all)(?:$|[ :.)])"
_ROUNDING = 0.02  # of the sum: totals are often computed before their parts are rounded
_NEIGHBOURS = 30  # subtotals on each side that a total may cover
_CHECKED = 50  # rows of one label


def is_summary(cell: str) -> bool:
    """Nothing but a word such as Total or Mean."""
    return _SUMMARY.fullmatch(cell) is not None


def totals(
    words: list[Texts], numbers: Callable[[], Iterable[Array]]
) -> tuple[list[int], list[int]]:
    """The rows that sum up others, and those that only their label says to.

    `words` are the columns that may hold a label. A blank in the first may stand for one.
    """
    labelled: dict[str, list[int]] = defaultdict(list)
    for cells in words:
        rows = np.flatnonzero(np.isnan(bare_numbers(cells)))
        rows = rows[matching(cells.take(rows), f"{_MENTION}|^{_SUMMARY.pattern}$")]
        for row, label in zip(rows.tolist(), cells.take(rows).to_pylist(), strict=True):
            labelled[label.casefold()].append(row)
    first = words[0]
    blank = np.flatnonzero(~filled(first)).tolist()
    if len(blank) > 1 and blank[-1] == len(first) - 1:
        labelled[""] = blank
    with np.errstate(over="ignore", invalid="ignore"):
        columns = list(numbers()) if labelled else []
        found = _labelled_totals(labelled, np.stack(columns, 1)) if columns else []
        found = found or _unlabelled_total(numbers(), blank[-1:] == [len(first) - 1])
    lone = {rows[0]: label for label, rows in labelled.items() if len(rows) == 1}
    said = {
        row
        for row, label in lone.items()
        if _says_sum(label) or (is_summary(label) and row == len(first) - 1)
    }
    return found, sorted(said - set(found))


def _labelled_totals(labelled: dict[str, list[int]], values: Array) -> list[int]:
    """A label that recurs is a level of a category, unless most of its rows are sums."""
    words = {label: _word_of(label) for label in labelled}
    candidates = {
        label: rows for label, rows in labelled.items() if len(rows) == 1 or _is_sum(words[label])
    }
    marked = np.unique([row for rows in candidates.values() for row in rows]).astype(np.intp)
    parts = values.copy()
    parts[marked] = np.nan
    sums, counts = (np.nancumsum(np.vstack([0 * v[0], v]), 0) for v in (parts, ~np.isnan(parts)))
    others = np.setdiff1d(np.arange(len(values)), marked)

    def agrees(row: int, word: str, plain: bool) -> bool:
        at_foot, known = len(others) > 0 and row > others[-1], ~np.isnan(values[row])
        if _is_sum(word):
            place = np.searchsorted(marked, row)
            ends = [0, *marked[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS], len(values)]
            expected, count = abs(sums[ends] - sums[row]), abs(counts[ends] - counts[row])
            close = (abs(abs(values[row]) - expected) <= _ROUNDING * expected) & (expected > 0)
            # One column will do under a label that is seen once and says total.
            enough = plain & (count.max(1) > 1)
            needed = np.where(enough, 1, known.sum() // 2 + 1)
            if word == "all":  # which may mean anything, so it must cover two rows
                close &= count > 1
            return bool((close.sum(1) >= needed).any())
        if not at_foot or (word not in _STATISTICS and not re.fullmatch(_MEANS, word)):
            return False
        columns = [column[~np.isnan(column)] for column in parts.T[known]]
        statistic = _STATISTICS.get(word, np.mean)
        expected = np.array([statistic(v) if len(v) > 1 else np.nan for v in columns])
        return 2 * _equal_when_rounded(values[row, known], expected).sum() > known.sum()

    found: list[int] = []
    for label, rows in candidates.items():
        closing = len(rows) == 1 and len(others) > 0 and rows[0] > others[-1]
        plain = len(rows) == 1 and _says_sum(label)
        agreeing = sum(agrees(row, words[label], plain) for row in rows[:_CHECKED])
        if 2 * agreeing > len(rows[:_CHECKED]) or (plain and closing and is_summary(label)):
            found += rows
    return sorted(set(found))


def _word_of(label: str) -> str:
    found = _SUMMARY.fullmatch(label) or re.search(_MENTION, label)
    return found[1] if found else "all"


def _is_sum(word: str) -> bool:
    return re.fullmatch(f"{_SUMS}|all", word) is not None


def _says_sum(label: str) -> bool:
    return re.fullmatch(_SUMS, _word_of(label)) is not None


def _equal_when_rounded(written: Array, exact: Array) -> Array:
    places = np.array([len(f"{value:.6f}".rstrip("0").partition(".")[2]) for value in written])
    equal: Array = abs(written - exact) <= 0.51 * 10.0**-places
    return equal


def _unlabelled_total(columns: Iterable[Array], blank: bool) -> list[int]:
    """The last row, if each of its numbers is exactly the sum of those above it.

    Unless its first cell is `blank`, that takes two columns that are not in proportion.
    """
    summed = []
    for values in columns:
        if blank and np.isnan(values[-1]):
            continue
        if len(values) <= 4 - blank or not np.isclose(values[-1], np.nansum(values[:-1]), 1e-6, 0):
            return []
        summed.append(np.nan_to_num(values))
    stands_out = any(abs(values[-1]) > abs(values[:-1]).max() for values in summed)
    return (
        [len(summed[0]) - 1] if stands_out and (blank or np.linalg.matrix_rank(summed) > 1) else []
    )
