"""Which rows under the header are observations, and whether their cells are in place."""

import re

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .cells import BARE_NUMBER, TRUTH, is_text, is_value
from .dates import read_clock
from .grid import Grid, Indices, Skipped, quoted
from .header import Top, is_data
from .options import OptionNeeded, Reading
from .totals import summary_column

_ALSO_NAMES = {"max", "min", "sd", "std", "count"}  # of a person, a state or a variable
_LOOK_AHEAD = 50  # rows after a blank line that tell whether the table goes on


def body_rows(
    grid: Grid, top: Top, reading: Reading, skipped: Skipped, notes: list[str]
) -> Indices:
    """The grid's rows of observations. The other lines are added to `skipped`."""

    def skip(reason: str, rows: Indices) -> None:
        if len(rows):
            skipped[reason] = grid.lines[rows].tolist()

    rows = np.arange(len(grid.lines))
    rows = rows[rows != top.header]
    chosen = reading.includes(grid.lines[rows])
    skip("outside the lines asked for", rows[~chosen])
    rows = rows[chosen]
    repeats, remarks = _repeats(grid, top), _remarks(grid, top)
    end = None if reading.lines else _end_of_table(grid, top, repeats, remarks)
    if end is not None:
        skip("another table, or text below the table", rows[rows >= end])
        notes.append(
            f"The table was taken to end before line {grid.lines[end]}, "
            f"{quoted(' '.join(grid.row(end)).strip())}. To read other lines, set lines."
        )
        rows = rows[rows < end]
    skip("comments", rows[top.comments[rows]])
    rows = rows[~top.comments[rows]]
    skip("titles or units", rows[rows < top.start])
    rows = rows[rows >= top.start]
    skip("repeats of the header", rows[repeats[rows]])
    rows = rows[~repeats[rows]]
    if not reading.lines:
        end = _start_of_foot(grid, rows, top.valued)
        skip("totals or footnotes", rows[end:])
        rows = rows[:end]
    skip("text between the rows", rows[remarks[rows]])
    return rows[~remarks[rows]]


def _repeats(grid: Grid, top: Top) -> NDArray[np.bool_]:
    """The rows that repeat a line from above the data, as when files are joined."""
    rows = (grid.cells[index] for index in range(max(0, top.start - 1000), top.start))
    above = {tuple(row) for row in rows if any(map(is_text, row))}
    starts = {row[0] for row in above}
    found = np.array([cell in starts for cell in grid.cells[:, 0].tolist()], bool)
    found[found] = [tuple(row) in above for row in grid.cells[found]]
    return found


def _remarks(grid: Grid, top: Top) -> NDArray[np.bool_]:
    """The rows that have words, and no value, where the values belong."""
    rows = np.arange(top.start, len(grid.lines) if top.valued else 0)
    for column in reversed(top.valued):
        rows = rows[[not BARE_NUMBER.fullmatch(cell) for cell in grid.cells[rows, column].tolist()]]
    found = np.zeros(len(grid.lines), bool)
    for index in rows:
        row, cells = grid.cells[index], grid.cells[index, top.valued]
        if not any(map(is_value, cells)):
            words, alone = sum(map(_is_word, cells)), np.count_nonzero(row != "") == 1
            found[index] = words > 1 or (alone and _is_word(row[0]))
    return found


def _is_word(cell: str) -> bool:
    return is_text(cell) and cell.casefold() not in TRUTH


def _end_of_table(
    grid: Grid, top: Top, repeats: NDArray[np.bool_], remarks: NDArray[np.bool_]
) -> int | None:
    """The row at which a second table or a block of text starts."""
    cells, valued = grid.cells, top.valued
    gaps = np.diff(grid.lines, prepend=grid.lines[:1]) > 1
    titles = (remarks | top.comments) & ~repeats
    for index in np.flatnonzero(gaps | remarks | repeats).tolist():
        if index <= top.start or top.comments[index] or not valued or is_data(cells[index], valued):
            continue
        titled = titles[index - 1] and index - 1 > top.start
        names = {cell for cell in cells[index, valued] if _is_word(cell)}
        new_names = remarks[index] and not repeats[index] and len(names) > 1
        if (repeats[index] and titled) or (new_names and (titled or gaps[index])):
            return index - 1 if titled else index
        if gaps[index]:
            ahead = index + np.flatnonzero(~(top.comments | repeats)[index : index + _LOOK_AHEAD])
            data = sum(is_data(row, valued) for row in cells[ahead])
            if 2 * data < len(ahead) and _has_words(cells[ahead], valued):
                return index
    return None


def _has_words(rows: NDArray[np.object_], valued: list[int]) -> bool:
    alone = (rows[:, 1:] == "").all(1)
    return any(map(_is_word, [*rows[:, valued].flat, *rows[alone, 0]]))


def _start_of_foot(grid: Grid, rows: Indices, valued: list[int]) -> int:
    """The position in `rows` of the first of the totals and footnotes that end the table."""
    cells, end = grid.cells, len(rows)
    while end > 1 and valued and _is_foot(cells[rows[end - 1]], valued):
        end -= 1
    # A word such as "total" that labels earlier rows too is a category.
    while end < len(rows) and (column := summary_column(cells[rows[end]])) is not None:
        label = cells[rows[end], column]
        doubtful = [cell.casefold() in _ALSO_NAMES for cell in cells[rows[end:], column]]
        is_a_name = doubtful[0] and sum(doubtful) == 1  # Max is a person, unless Min is there too
        if column in valued or not (is_a_name or label in cells[rows[:end], column]):
            break
        end += 1
    return end


def _is_foot(row: NDArray[np.object_], valued: list[int]) -> bool:
    filled, cells = [cell for cell in row if cell], row[valued]
    remark = is_text(filled[0]) and (len(filled) == 1 or any(map(_is_word, cells)))
    few_values = 2 * sum(map(is_value, cells)) <= len(cells)
    return (remark and few_values) or summary_column(row) is not None


def has_row_names(grid: Grid, rows: Indices, names: list[str], valued: list[int]) -> bool:
    """Whether the header lacks a name for the first column, as R and pandas write it."""
    width, cells = len(names), grid.cells[rows]
    if grid.separator is None or np.median(grid.widths[rows]) != width + 1:
        return False
    if 2 * np.count_nonzero(cells[:, width] != "") <= len(rows) or not names[-1]:
        return False
    first = cells[:, 0].tolist()
    distinct = len(set(first)) == len(first)
    line = grid.text.split("\n", grid.lines[rows[0]])[grid.lines[rows[0]] - 1]
    if distinct and line.startswith('"') and width in valued and not line.rstrip().endswith('"'):
        return True
    looks_like_names = distinct and (is_text(first[0]) or first[0] in ("0", "1"))
    if width not in valued and not looks_like_names:  # a remark beside each row
        return False
    if grid.separator != ",":
        split_time = read_clock(cells[0, 1]) is not None and is_value(first[0])
        certain = distinct and not split_time
    elif width in valued:
        certain = distinct and not _may_be_split_numbers(cells[:200, : width + 1])
    else:
        certain = line.startswith('"')
    if not certain:
        raise OptionNeeded(
            f"Line {grid.lines[rows[0]]} has {width + 1} cells, like the lines below it, but the "
            f"header is one name short. Add the name, or set header to 0. {_quote_it(grid)}"
        )
    return True


def _may_be_split_numbers(cells: NDArray[np.object_]) -> bool:
    """Whether two neighbouring columns could be the halves of 2,5 or of 1,200.5."""
    halves = re.compile(r"-?\d+,(\d+|\d{3}\.\d+)")
    joined = cells[:, :-1] + "," + cells[:, 1:]
    return any(all(map(halves.fullmatch, pair)) for pair in joined.T)


def _quote_it(grid: Grid) -> str:
    return (
        f"If a number or a text holds {quoted(grid.separator or '')}, put it in quotation marks, "
        "or save the file with another separator."
    )


def aligned(
    grid: Grid, rows: Indices, width: int, valued: list[int], skipped: Skipped
) -> tuple[Indices, NDArray[np.object_]]:
    """The rows and their cells. A row whose cells may have slipped sideways is never guessed."""
    cells = grid.cells if len(rows) == len(grid.cells) else grid.cells[rows]
    if grid.separator is None:
        return rows, cells
    widths, unsure = grid.widths[rows], np.zeros(len(rows), bool)
    spaced, full = grid.separator == " ", np.flatnonzero(widths == width)
    odd = np.flatnonzero(widths != width if spaced else (cells[:, width:] != "").any(1))
    lines = grid.text.split("\n") if spaced and len(odd) else []
    cells = cells.copy() if lines else cells
    for index in odd:
        row, line = cells[index], grid.lines[rows[index]]
        beside = next((cell for cell in row[width:] if cell), "")
        # A slip would have pushed the last number out, so a remark beside it does no harm.
        in_place = not any(map(is_text, row[valued])) and widths[index] > max(valued, default=width)
        if spaced and in_place and not is_value(beside):
            continue
        if not spaced and not (
            any(map(is_value, row)) and (width - 1 not in valued or is_value(beside))
        ):
            continue
        if spaced and len(full):
            near = full[min(int(np.searchsorted(full, index)), len(full) - 1)]
            if placed := _by_position(lines[line - 1], lines[grid.lines[rows[near]] - 1], width):
                row[:width], row[width:] = placed, ""
                continue
        if widths[index] > width:
            raise InputError(
                f"Line {line} has {widths[index]} cells, but the table has {width} columns. "
                + _quote_it(grid)
            )
        unsure[index] = True
    if not unsure.any():
        return rows, cells
    skipped["too short to tell which cell is lacking"] = grid.lines[rows[unsure]].tolist()
    return rows[~unsure], cells[~unsure]


def _by_position(line: str, full_line: str, width: int) -> list[str] | None:
    """The cells of a line in a table that is laid out with spaces, judged by a full line."""
    if len(parts := re.split(r" {2,}", line.strip())) == width:  # a cell holds single spaces
        return parts
    columns = [found.span() for found in re.finditer(r"\S+", full_line)]
    if "  " not in full_line or len(columns) != width:
        return None
    cells = [""] * width
    for word in re.finditer(r"\S+", line):
        under = [
            k for k, (start, end) in enumerate(columns) if start < word.end() and word.start() < end
        ]
        if len(under) != 1 or cells[under[0]]:
            return None
        cells[under[0]] = word[0]
    return cells
