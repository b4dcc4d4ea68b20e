"""Where the table lies in a grid: its titles, header and units, and its columns."""

import re
from collections import Counter
from dataclasses import dataclass

from ..errors import InputError
from ..settings import require
from .body import body_rows
from .cells import is_missing, is_text, is_value
from .dates import read_clock
from .grid import Cell, Grid, cells_at, on_lines, quoted, require_size
from .numerals import is_currency, read_numeral

_SAMPLE_CELLS = 20_000
_NUMERIC_TITLES = 5  # lines above a header that may look like data
_UNIT = re.compile(
    r"[(\[<].*[)\]>]|in .+|.*[/°%$€£²³^].*|[kmcµμn]?(?:m|g|s|l|v|a|w|j|n|pa|hz|wh|mol)|units?|-"
    r"|h|hrs?|min|sec|(?:second|minute|hour|day|week|month|year)s?|ft|in|mi|mph|lbs?|[cfk]|deg ?\w?"
    r"|ppm|bar|usd|eur|gbp|y+-m+-d+|count|text|date",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    headings: list[list[Cell]]  # the row of names, then other rows that may name a column too
    rows: list[list[Cell]]
    lines: list[int]
    notes: list[str]


def find_layout(grid: Grid, header_line: int | None) -> Layout:
    require(grid.rows, "The table is empty. Give one with a row for each observation.")
    width = max(map(len, grid.rows))
    require_size(len(grid.rows) - 1, width, width * len(grid.rows))
    rows, lines = grid.rows, grid.lines
    valued = _value_columns(rows[: max(20, min(500, _SAMPLE_CELLS // width))])
    if header_line is None:
        headings, start = _find_header(grid, valued)
    elif header_line == 0:
        headings, start = [], _first_data_row(rows, valued)
    else:
        require(header_line in lines, f"Line {header_line} is blank. Give the line of the names.")
        headings, start = [lines.index(header_line)], lines.index(header_line) + 1
    notes = list(grid.notes)
    if skipped := [lines[index] for index in range(start) if index not in headings[:1]]:
        notes.append(f"Skipped as titles, units or remarks: {on_lines(skipped)}.")
    if not headings:
        notes.append("No header was read, so the columns are numbered from the left.")
    names = [rows[index] for index in headings]
    kept = body_rows(grid, start, names[0] if names else None, valued, notes)
    require(kept, "The table has a header but no rows. Add a row for each observation.")
    body, body_lines = [rows[index] for index in kept], [lines[index] for index in kept]
    if grid.separator is not None:
        names, body = _aligned(names, body, body_lines, grid.separator, valued)
    return Layout(names, body, body_lines, notes)


def _value_columns(rows: list[list[Cell]]) -> list[int]:
    """The columns that hold values in the typical row."""
    patterns = Counter(tuple(k for k, cell in enumerate(row) if is_value(cell)) for row in rows)
    return list(max(patterns, key=lambda pattern: patterns[pattern] * len(pattern) ** 2))


def _first_data_row(rows: list[list[Cell]], valued: list[int]) -> int:
    for index, row in enumerate(rows if valued else []):
        cells = cells_at(row, valued)
        if 2 * sum(map(is_value, cells)) > len(cells) and not any(map(is_text, cells)):
            return index
    return 0


def _find_header(grid: Grid, valued: list[int]) -> tuple[list[int], int]:
    """The rows that name the columns, best first, and the first row of the body."""
    rows = grid.rows
    if not valued:
        return [0], 1
    first = _first_data_row(rows, valued)

    def fullness(index: int) -> tuple[int, int]:
        cells = cells_at(rows[index], valued)
        return sum(cell != "" for cell in cells), sum(c != "" and not is_value(c) for c in cells)

    candidates = [
        index
        for index in range(first)
        if 2 * fullness(index)[0] >= len(valued)
        and any(map(is_text, rows[index]))
        and (len(valued) == 1 or any(cell != "" for cell in rows[index][valued[0] + 1 :]))
        and not (grid.separator == " " and _is_sentence(rows[index], rows[first]))
    ]
    if not candidates:
        if _is_numbered_header(rows[first], valued) or _is_measured_header(rows[first:], valued):
            return [first], first + 1
        for index in range(first + 1, min(first + _NUMERIC_TITLES, len(rows) - 2) + 1):
            if len(valued) > 1 and all(map(is_text, cells_at(rows[index], valued))):
                return [index], index + 1
        partial = (k for k in range(first) if len(rows[k]) > 1 and any(map(is_value, rows[k])))
        return [], next(partial, first)
    named = [k for k in candidates if not (k - 1 in candidates and _is_units(rows[k]))]
    named = [k for k in named if not all(map(is_missing, cells_at(rows[k], valued)))] or named
    header = max(reversed(named), key=fullness)
    start = header + 1
    while start < first and _is_heading(rows[start], valued):
        start += 1
    return [header, *(k for k in candidates if k != header and header - 1 <= k < start)], start


def _is_heading(row: list[Cell], valued: list[int]) -> bool:
    return not any(map(is_value, cells_at(row, valued))) and any(
        map(is_text, cells_at(row, valued))
    )


def _is_sentence(row: list[Cell], data: list[Cell]) -> bool:
    return len(row) not in (len(data), len(data) - 1)


def _is_units(row: list[Cell]) -> bool:
    cells = [str(cell) for cell in row if cell != ""]
    return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in cells) > len(cells)


def _is_numbered_header(row: list[Cell], valued: list[int]) -> bool:
    """A word and then successive years, or the 0, 1, 2 that pandas gives to unnamed columns."""
    names = [str(cell).removesuffix(".0") for cell in cells_at(row, valued) if cell != ""]
    if len(names) < 2 or not all(name.isdecimal() and len(name) <= 4 for name in names):
        return False
    start = int(names[0])
    counting = [int(name) for name in names] == list(range(start, start + len(names)))
    years = 1800 <= start <= 2100 and is_text(row[0])
    return counting and (years or (start == 0 and len(row) > 2))


def _is_measured_header(rows: list[list[Cell]], valued: list[int]) -> bool:
    """Names such as 10m and 20m, over bare numbers."""

    def has_unit(cell: Cell) -> bool:
        numeral = read_numeral(cell) if isinstance(cell, str) else None
        return numeral is not None and bool(numeral.unit) and not is_currency(numeral.unit)

    below = (cell for row in rows[1:10] for cell in cells_at(row, valued))
    return all(map(has_unit, cells_at(rows[0], valued))) and not any(map(has_unit, below))


def _aligned(
    names: list[list[Cell]],
    rows: list[list[Cell]],
    lines: list[int],
    separator: str,
    valued: list[int],
) -> tuple[list[list[Cell]], list[list[Cell]]]:
    """Refuse rows whose cells may have slipped into other columns."""
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    if names and separator != "," and len(names[0]) == usual - 1 and _has_row_names(rows, usual):
        names = [["", *row] for row in names]
    width = len(names[0]) if names else usual
    for row, line in zip(rows, lines, strict=True):
        if not any(row[width:]) or not any(map(is_value, row)):
            continue
        # A slip would have pushed the last number out; a remark beside it does no harm.
        if width - 1 not in valued or any(map(is_value, row[width:])):
            raise InputError(
                f"Line {line} has {len(row)} cells, but the table has {width} columns. If a number "
                f"or a text there holds {quoted(separator)}, put it in quotation marks, or save "
                "the file with another separator."
            )
    if separator == " ":  # nothing tells which cell of a short row is the missing one
        rows = [row if len(row) == width else [] for row in rows]
    return names, rows


def _has_row_names(rows: list[list[Cell]], width: int) -> bool:
    """R and pandas print a first column that has no name."""
    if read_clock(str(cells_at(rows[0], [1])[0])) is not None:  # a date and its time, split
        return False
    return len({row[0] for row in rows}) == len(rows) and any(any(row[width - 1 :]) for row in rows)
