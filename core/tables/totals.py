"""Totals and subtotals, which would be wild outliers if they were fitted."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from ..inputs import Array, Indices
from .cells import is_value
from .grid import Texts, filled, matching
from .numbers import bare_numbers

_SUMS = "totals?|totale|totaal|sum|summe|suma|gesamt|insgesamt|ergebnis|итого|合计|合計"
_STATISTICS: dict[str, Callable[[Array], float]] = {
    **dict.fromkeys(("mean", "average", "avg", "mittelwert", "moyenne"), np.mean),
    **dict.fromkeys(("sd", "std", "stdev"), lambda values: float(np.std(values, ddof=1))),
    "median": np.median,
    "min": np.min,
    "max": np.max,
    **dict.fromkeys(("count", "n"), len),
}
_MENTION = rf"(?i)(?:^|[ (])(?:sub-?|zwischen)?({_SUMS}|all|{'|'.join(_STATISTICS)})(?:$|[ :.)])"
_WHOLE = r"(?:grand |overall )?"
_TOTAL = re.compile(_WHOLE + r"(total[se]?|totaal|summe|(ins)?gesamt) ?(\(.*\))? ?:?")
_FOOT = 10  # rows at the end, where means and the like may stand
_NEIGHBOURS = 30  # subtotals on each side that a total may cover
_CHECKED = 50  # rows of one label

Verdict = Literal["total", "either"]


def totals(
    labels: list[Texts], numbers: Callable[[], Iterator[Array]]
) -> tuple[list[int], list[int]]:
    """The rows that plainly sum up others, and those that are as likely to be observations.

    `labels` are the columns that may hold a word such as Total. The first may be blank instead.
    """
    rows_of: dict[str, list[int]] = defaultdict(list)
    for cells in labels:
        rows = np.flatnonzero(np.isnan(bare_numbers(cells)))
        rows = rows[matching(cells.take(rows), _MENTION)]
        for row, label in zip(rows.tolist(), cells.take(rows).to_pylist(), strict=True):
            rows_of[label.casefold()].append(row)
    blank, last = np.flatnonzero(~filled(labels[0])).tolist(), len(labels[0]) - 1
    if last in blank and not any(last in rows for rows in rows_of.values()):
        rows_of[""] = blank
    verdicts: dict[int, Verdict] = {}
    with np.errstate(over="ignore", invalid="ignore"):
        if rows_of and (columns := list(numbers())):
            verdicts = _labelled(rows_of, np.stack(columns, 1))
        named = not is_value(labels[0][last].as_py())
        if last > 2 and "total" not in verdicts.values():
            verdicts |= _unlabelled_sums(numbers(), named)
    found = sorted(row for row, verdict in verdicts.items() if verdict == "total")
    return found, sorted(row for row, verdict in verdicts.items() if verdict == "either")


def _labelled(rows_of: dict[str, list[int]], values: Array) -> dict[int, Verdict]:
    """A label that recurs is a level of a category, unless most of its rows are sums."""
    words = {label: found[1] if (found := re.search(_MENTION, label)) else "" for label in rows_of}
    sums = {label: rows for label, rows in rows_of.items() if words[label] not in _STATISTICS}
    marked = np.array(sorted(row for rows in sums.values() for row in rows), np.intp)
    is_sum = _sum_test(values, marked)
    verdicts: dict[int, Verdict] = {}
    for label, rows in sums.items():
        strict = words[label] in ("", "all") or (len(rows) > 1 and not label.startswith("sub"))
        if 2 * sum(is_sum(row, strict) for row in rows[:_CHECKED]) > len(rows[:_CHECKED]):
            verdicts |= dict.fromkeys(rows, "total")
    lone = {rows[0]: label for label, rows in rows_of.items() if len(rows) == 1}
    foot = {
        row: words[label]
        for row, label in sorted(lone.items())
        if row >= len(values) - _FOOT and label and re.match(_WHOLE + words[label], label)
    }
    verdicts = _summary_rows(foot, values, [*verdicts]) | verdicts
    others = np.setdiff1d(np.arange(len(values)), [*lone, *verdicts])
    for row, label in lone.items():  # a Total that does not add up: of rates, or of unlisted rows
        if len(others) and verdicts.get(row) != "total" and _TOTAL.fullmatch(label):
            largest = (abs(values[row]) > 1.5 * np.fmax.reduce(abs(values[others]))).any()
            if row > others[-1] or (row == 0 and largest):
                verdicts[row] = "total" if largest and row else "either"
    return verdicts


def _sum_test(values: Array, marked: Indices) -> Callable[[int, bool], bool]:
    """Whether a row sums the unmarked rows from itself to an end of the table, or to a marked row.

    It takes most of its columns. Unless `strict`, one column will do if its sum is exact.
    """
    parts = values.copy()
    parts[marked] = np.nan
    sums, counts = (np.nancumsum(np.vstack([0 * v[0], v]), 0) for v in (parts, ~np.isnan(parts)))
    steps = np.array([_last_place(column) for column in values[:_CHECKED].T])

    def is_sum(row: int, strict: bool) -> bool:
        place = np.searchsorted(marked, row)
        ends = [0, *marked[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS], len(values)]
        expected, count = abs(sums[ends] - sums[row]), abs(counts[ends] - counts[row])
        error = np.where(expected > 0, abs(abs(values[row]) - expected), np.inf)
        # A total is often computed before its parts are rounded.
        close = error <= np.minimum(0.02 * expected, steps * np.sqrt(count))
        known = np.count_nonzero(~np.isnan(values[row]))
        if strict or known < 2:
            close &= count > 1
        exact = not strict and ((error < steps / 2) & (count > 1)).any()
        return bool(exact or 2 * close.sum(1).max() > known)

    return is_sum


def _summary_rows(words: dict[int, str], values: Array, found: list[int]) -> dict[int, Verdict]:
    """Means and the like of the rows above. A person named Max may hold the maximum by chance."""
    agreeing: list[int] = []
    likely = False
    for row, word in words.items():
        above = values[np.setdiff1d(np.arange(row), [*found, *agreeing])]
        known, statistic = ~np.isnan(values[row]), _STATISTICS.get(word, np.sum)
        columns = [column[~np.isnan(column)] for column in above.T[known]]
        exact = [statistic(column) if len(column) > 1 else np.nan for column in columns]
        written = values[row, known]
        steps = np.array([_last_place(value[None]) for value in written])
        agree = abs(written - exact) <= 0.51 * steps
        if row not in found and 2 * agree.sum() > len(agree):
            agreeing.append(row)
            digits = np.log10(abs(written) / steps + 1).sum()
            may_tie = word in ("min", "max", "median") and (len(agree) < 2 or digits < 4)
            likely |= agree.all() and digits > 2 and not may_tie
    if not (likely or len(agreeing) > 1):
        return {row: "either" for row in agreeing if row == len(values) - 1}
    below = range(agreeing[0], len(values))  # such as a standard error
    certain = 1 < len(agreeing) == len(below) or {*map(words.get, agreeing)} - {"min", "max"}
    return {row: "total" if certain and row in agreeing else "either" for row in below}


def _last_place(values: Array) -> float:
    """0.01 for numbers that are written with two decimals."""
    return 10.0 ** -max(len(f"{value:.6f}".rstrip("0").partition(".")[2]) for value in values)


def _unlabelled_sums(columns: Iterator[Array], named: bool) -> dict[int, Verdict]:
    """The last row, if it is exactly the sum in each column, and they are not all in step.

    A `named` row may hold rates too. Small counts can then add up by chance.
    """
    summed, has_rates = [], False
    for values in columns:
        if np.isclose(values[-1], np.nansum(values[:-1]), 1e-6, 0):
            summed.append(np.nan_to_num(values))
        elif named:
            has_rates = True
        else:
            return {}
    if has_rates:
        summed = [values for values in summed if np.count_nonzero(values[:-1]) >= 4]
    stands_out = any(abs(values[-1]) > abs(values[:-1]).max() for values in summed)
    if not (stands_out and len(summed[0]) > 4 and np.linalg.matrix_rank(summed) > 1):
        return {}
    digits = max(np.log10(abs(values[-1]) / _last_place(values[-1:]) + 1) for values in summed)
    return {len(summed[0]) - 1: "either" if has_rates and digits < 2 else "total"}
