"""Which rows under the header are observations, and which are totals or remarks."""

import re

import numpy as np

from ..inputs import Array
from .cells import TRUTH, is_text, is_value
from .grid import Cell, Grid, cells_at, on_lines

_SUMMARY = re.compile(
    r"(?:(?:grand|sub|overall)[ -]?)?(?:totals?|totale|totaal|sum|summe|suma|gesamt|insgesamt|mean"
    r"|average|avg|median|mittelwert|moyenne|std|sd|stdev|min|max|count|итого|合计|合計)"
    r"\.?(?: ?\(.*\))? ?:?",
    re.IGNORECASE,
)
_ALSO_NAMES = {"max", "min", "sd", "std", "count"}  # of a person, a state or a variable
_TOTAL = re.compile(
    r"\b(?:(?:sub-?)?totals?|sum|(?:zwischen)?summe|gesamt|ergebnis)\b", re.IGNORECASE
)


def body_rows(
    grid: Grid, start: int, header: list[Cell] | None, valued: list[int], notes: list[str]
) -> list[int]:
    """The rows of observations: without repeated headers, a second table or a foot."""
    rows, lines = grid.rows, grid.lines
    kept: list[int] = []
    repeated = []
    for index in range(start, len(rows)):
        after_gap = lines[index] - lines[max(index - 2, 0)] > 2
        if rows[index] == header:
            repeated.append(lines[index])
        elif (
            kept
            and after_gap
            and len(valued) > 1
            and all(map(is_text, cells_at(rows[index], valued)))
        ):
            notes.append(
                f"The table was taken to end before line {lines[index]}, where other text starts; "
                f"{len(rows) - index:,} row(s) from there on were not read."
            )
            break
        else:
            kept.append(index)
    if repeated:
        notes.append(f"Skipped as repeats of the header: {on_lines(repeated)}.")
    end = len(kept)
    while end > 1 and valued and _is_foot(rows[kept[end - 1]], valued):
        end -= 1
    # A word such as "total" that labels earlier rows too is a category.
    while end < len(kept) and _is_category(rows[kept[end]], [rows[k] for k in kept[:end]], valued):
        end += 1
    if end < len(kept) and _is_a_name([rows[index] for index in kept[end:]], valued):
        end += 1
    if end < len(kept):
        foot = [lines[index] for index in kept[end:]]
        notes.append(f"Skipped as totals or footnotes: {on_lines(foot)}.")
    return kept[:end]


def _summary_column(row: list[Cell]) -> int | None:
    return next((k for k, cell in enumerate(row) if _SUMMARY.fullmatch(str(cell))), None)


def _is_foot(row: list[Cell], valued: list[int]) -> bool:
    filled, cells = [cell for cell in row if cell != ""], cells_at(row, valued)
    words = [cell for cell in cells if is_text(cell) and str(cell).casefold() not in TRUTH]
    remark = is_text(filled[0]) and (len(filled) == 1 or bool(words))
    few_values = 2 * sum(map(is_value, cells)) <= len(cells)
    return (remark and few_values) or _summary_column(row) is not None


def _is_category(row: list[Cell], earlier: list[list[Cell]], valued: list[int]) -> bool:
    column = _summary_column(row)
    if column is None or column in valued:
        return False
    return any(other[column : column + 1] == [row[column]] for other in earlier)


def _is_a_name(foot: list[list[Cell]], valued: list[int]) -> bool:
    """A lone Max under Ann and Bob is no maximum; beside a Min it is."""
    column = _summary_column(foot[0])
    if column is None or column in valued:
        return False
    doubtful = [str(cells_at(row, [column])[0]).casefold() in _ALSO_NAMES for row in foot]
    return doubtful[0] and sum(doubtful) == 1


def sum_rows(values: Array, columns: list[list[Cell]]) -> list[int]:
    """Rows of `values` (rows, chosen columns) that add up those above: wild outliers if kept.

    One must say "total" in some column, or else be the last of a table of several rows.
    """
    count, found = len(values), []
    labelled = {
        row
        for cells in columns
        if any(map(is_text, cells[:50])) or "" in cells[:50]
        for row, cell in enumerate(cells)
        if isinstance(cell, str) and _TOTAL.search(cell)
    }
    with np.errstate(over="ignore", invalid="ignore"):
        numbers, start = np.nan_to_num(values), 0
        group, whole = np.zeros((2, values.shape[1]))
        for row in sorted(labelled | {count - 1}) if values.shape[1] > 1 else []:
            added, start = numbers[start:row].sum(0), row + 1
            group, whole = group + added, whole + added
            adds_up = any(np.allclose(values[row], s, rtol=1e-6, atol=0) for s in (group, whole))
            if adds_up and (
                row in labelled or (count > 4 and (abs(whole) > abs(numbers[:row]).max(0)).any())
            ):
                found.append(row)
                group = np.zeros_like(group)
            else:
                group, whole = group + numbers[row], whole + numbers[row]
    return found
