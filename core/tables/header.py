"""Where a table starts: its comments, titles, column names and units."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from ..inputs import Indices
from .cells import BARE_NUMBER, is_missing, is_text, is_value
from .grid import Grid, Mask, Row, matching
from .options import OptionNeeded, Reading
from .text import COMMENTS

_SAMPLE_ROWS, _SAMPLE_CELLS = 500, 2_000
_NUMERIC_TITLES = 5  # lines above a header that may look like data
_YEAR = re.compile(r"(?:18|19|20)\d\d|2100")
_UNIT = re.compile(
    r"[(\[<].*[)\]>]|in .+|.*[/°%$€£²³^].*|[kmcµμn]?(?:m|g|s|l|v|a|w|j|n|pa|hz|wh|mol)|units?|-"
    r"|h|hrs?|min|sec|(?:second|minute|hour|day|week|month|year)s?|ft|in|mi|mph|lbs?|[cfk]|deg ?\w?"
    r"|ppm|bar|usd|eur|gbp|y+-m+-d+|count|text|date",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Top:
    """What the start of a grid says about the table in it."""

    headings: list[list[str]]  # the column names, then other rows that may name a column too
    header: int | None  # the grid's row of names
    start: int  # the grid's first row below the headings
    valued: list[int]  # the columns that hold numbers, dates or times
    width: int  # the usual number of cells in a row
    comments: Mask  # for each row of the grid


def find_top(grid: Grid, reading: Reading) -> Top:
    chosen = reading.includes(grid.lines) & (grid.lines > (reading.header or 0))
    marked = _starts_with_mark(grid)
    valued, width = _usual_row(grid, chosen & ~marked)
    if not valued:
        valued, width = _usual_row(grid, chosen)
    comments = marked.copy()
    if 0 not in valued:  # then a row may well start with a name such as #12
        full = (grid.widths[marked] == width) & (grid.separator != " ")
        comments[marked] = [
            not (is_data(row, valued) or (fits and any(map(is_value, row[valued]))))
            for row, fits in zip(grid[marked], full, strict=True)
        ]
        if comments.any():  # in a file that has comments, "# a,1,2" is a row that was struck out
            comments |= matching(grid.first_column, "^#+( |$)")
    if reading.header:
        if reading.header not in grid.lines:
            said = f"Line {reading.header} is blank. Set header to the line of names."
            raise OptionNeeded(said)
        header = int(np.searchsorted(grid.lines, reading.header))
        return Top([_names(grid, header)], header, header + 1, valued, width, comments)
    rows = np.flatnonzero(chosen & ~comments)[:_SAMPLE_ROWS]
    if not len(rows):
        return Top([], None, len(grid.lines), valued, width, comments)
    first = _first_data_row(grid[rows], valued)
    if reading.header == 0:
        return Top([], None, int(rows[first]), valued, width, comments)
    if first == 0:  # the names may stand above the lines that were asked for
        above = _headings_above(grid, np.flatnonzero(~comments[: rows[0]]), valued)
        rows, first = np.r_[above, rows], len(above)
    found, below = _find_headings(grid, rows, first, valued)
    start = int(rows[below]) if below < len(rows) else len(grid.lines)
    headers = [int(rows[index]) for index in found]
    commented = _commented_header(grid, comments, start) if valued else None
    if commented is not None and (not headers or "" in grid[headers[0], valued]):
        headers.insert(0, commented)
    headings = [_names(grid, index) for index in headers]
    return Top(headings, headers[0] if headers else None, start, valued, width, comments)


def is_data(row: Row, valued: list[int]) -> bool:
    """The value columns hold no text, and most of them hold a value."""
    cells = row[valued]
    return 2 * sum(map(is_value, cells)) > len(cells) and not any(map(is_text, cells))


def are_names(cells: Row) -> bool:
    """Two or more different words, and no value."""
    words = {cell for cell in cells if is_text(cell) and any(map(str.isalpha, cell))}
    return len(words) > 1 and not any(map(is_value, cells))


def _starts_with_mark(grid: Grid) -> Mask:
    first = grid.first_column
    marked: Mask = np.logical_or.reduce([pc.starts_with(first, mark) for mark in COMMENTS])
    # A spreadsheet's error, such as #N/A, is a missing value.
    marked[marked] = [not (cell.strip("#") and is_missing(cell)) for cell in grid[marked, 0]]
    return marked


def _usual_row(grid: Grid, among: Mask) -> tuple[list[int], int]:
    """The columns that hold values in the typical row, and its number of cells."""
    rows = np.flatnonzero(among)[
        : max(20, min(_SAMPLE_ROWS, _SAMPLE_CELLS // grid.places.shape[1]))
    ]
    patterns = [
        tuple(column for column, cell in enumerate(row) if is_value(cell))
        for row in grid[rows].tolist()
    ]
    counts = Counter(patterns)
    valued = max(counts, key=lambda each: counts[each] * len(each) ** 2, default=())
    widths = grid.widths[rows][[pattern == valued for pattern in patterns]]
    return list(valued), int(np.bincount(widths, minlength=1).argmax())


def _first_data_row(rows: Row, valued: list[int]) -> int:
    """The first full row, or an earlier one that only lacks some of its values."""
    first = next((index for index, row in enumerate(rows) if is_data(row, valued)), 0)
    while first > 0:
        cells = rows[first - 1][valued]
        if any(map(is_text, cells)) or not any(map(is_value, cells)):
            break
        if np.count_nonzero(rows[first - 1] != "") == 1:  # a year or a date as a title
            break
        first -= 1
    return first


def _headings_above(grid: Grid, rows: Indices, valued: list[int]) -> Indices:
    """The nearest lines among `rows` that hold a name over every value column."""
    for index in range(len(rows) - 1, -1, -1):
        cells = grid[rows[index], valued]
        if valued and not any(map(is_value, cells)) and 2 * sum(map(is_text, cells)) > len(cells):
            above = index > 0 and not is_data(grid[rows[index - 1]], valued)
            return rows[index - above : index + 1]
    return rows[:0]


def _find_headings(
    grid: Grid, indices: Indices, first: int, valued: list[int]
) -> tuple[list[int], int]:
    """Among `indices`: the rows that name the columns, best first, and the first row below them."""
    if not valued:
        return [0], 1
    rows, widths = grid[indices], grid.widths[indices]

    def fullness(index: int) -> tuple[int, int]:
        cells = [cell for cell in rows[index][valued] if cell]
        return len(cells), len({c for c in cells if not (is_value(c) or c.startswith(("<", ">")))})

    def lacks_row_name(index: int) -> bool:
        names = rows[index][: widths[index]]
        one_short = index == first - 1 and len(names) == widths[first] - 1
        return one_short and 0 not in valued and all(map(is_text, names))

    def fits(index: int) -> bool:
        """Between spaces, a line with another number of words is a sentence."""
        return grid.separator != " " or widths[index] in (widths[first] - 1, *widths[first:])

    def has_level(index: int) -> bool:
        """Or a name such as S1 above S2. Then it is a row whose values are unreadable."""
        words = [k for k in range(widths[index]) if k not in valued and rows[index][k]]
        stems = {k: _stem(rows[index][k]) for k in words}
        alike = (row for k in words for row in rows[first:] if _stem(row[k]) == stems[k])
        return any(is_data(row, valued) for row in alike)

    prose = [index for index in range(first) if not fits(index) and not _are_units(rows[index])]
    candidates = [
        index
        for index in range(max(prose, default=0), first)
        if 2 * fullness(index)[0] >= len(valued)
        and any(map(is_text, rows[index]))
        and (len(valued) == 1 or any(rows[index][valued[0] + 1 :]) or lacks_row_name(index))
        and fits(index)
    ]
    if not candidates:
        if _are_numbered_names(rows[first], rows[first + 1 :], valued):
            return [first], first + 1
        for index in range(first + 1, min(first + _NUMERIC_TITLES, len(rows) - 2) + 1):
            if are_names(rows[index][valued]):
                return [index], index + 1
        partial = (k for k in range(first) if widths[k] > 1 and any(map(is_value, rows[k])))
        return [], first if grid.separator == " " else next(partial, first)
    named = [k for k in candidates if not (k - 1 in candidates and _are_units(rows[k]))]
    named = [k for k in named if not all(map(is_missing, rows[k][valued]))] or named
    named = [k for k in named if not has_level(k)] or named
    header = max(reversed(named), key=fullness)
    start = header + 1
    while start < first and not any(map(is_value, cells := rows[start][valued])):
        if not any(map(is_text, cells)) or has_level(start):
            break
        start += 1
    return [header, *(k for k in candidates if k != header and header - 1 <= k < start)], start


def _stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _commented_header(grid: Grid, comments: Mask, start: int) -> int | None:
    """NumPy and many instruments write the names as the last comment, perhaps over their units."""
    fitting = [
        index
        for index in range(max(0, start - 2), start if start < len(comments) else 0)
        if comments[index]
        and not (grid.separator == " " and grid.row(index)[0].startswith("@"))  # a plot's settings
        and len(names := _names(grid, index)) == grid.widths[start]
        and 2 * sum(name == "#" or is_text(name) for name in names) > len(names)
    ]
    if len(fitting) == 2 and _are_units(_names(grid, fitting[1])):
        return fitting[0]
    last_is_empty = start > 0 and not any(_names(grid, start - 1))
    return fitting[-1] if fitting and (fitting[-1] == start - 1 or last_is_empty) else None


def _names(grid: Grid, index: int) -> list[str]:
    """A row without its comment mark. In a delimited file, % may be part of the first name."""
    first, *rest = grid.row(index)
    name = first.lstrip("#%/! " if grid.separator == " " else "#/! ")
    return rest if grid.separator == " " and first and not name else [name or first, *rest]


def _are_units(row: Iterable[str]) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in cells) > len(cells)


def _are_numbered_names(row: Row, below: Row, valued: list[int]) -> bool:
    """A word and then years; 0h and 24h over bare numbers; or pandas' 0, 1, 2 for no names."""
    names = [cell for cell in row[valued] if cell]
    cells = [cell for cell in below[:20, valued].ravel().tolist() if is_value(cell)]
    if len(names) < 2:
        return False
    if not any(map(BARE_NUMBER.fullmatch, names)):
        worded = {name for name in names if re.search(r"[A-Za-z]|\d[-/:]\d", name)}
        return len(worded) == len(names) < len(cells) and all(map(BARE_NUMBER.fullmatch, cells))
    if not all(name.isdecimal() and len(name) <= 4 for name in names):
        return False
    steps = np.diff([int(name) for name in names])
    if is_text(row[0]) and all(map(_YEAR.fullmatch, names)):
        in_order = (steps > 0).all() or (steps < 0).all()
        alike = [cell for cell in cells if re.fullmatch(r"[12]\d{3}", cell)]
        return bool((steps == 1).all() or (in_order and 5 * len(alike) < len(cells)))
    return bool((steps == 1).all()) and int(names[0]) == 0 and len(row) > 2
