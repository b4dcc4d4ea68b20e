"""Which rows under the header are observations, and whether their cells are in place."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..inputs import Indices
from .cells import TRUTH, is_text, is_value
from .dates import read_clock
from .grid import Grid, Mask, Row, filled, quoted
from .header import Top, is_data
from .numbers import bare_numbers
from .options import Reading, layout_refusal
from .totals import is_summary

BELOW = "another table, or text below the table"
_LOOK_AHEAD = 50  # rows after a blank line that tell whether the table goes on


def other_rows(grid: Grid, top: Top, reading: Reading) -> dict[str, Mask]:
    """The rows that are not observations, by reason. The first reason that applies is given."""
    rows, repeats, remarks = np.arange(len(grid.lines)), _repeats(grid, top), _remarks(grid, top)
    end = foot = len(rows)
    if not reading.lines:
        end = foot = _end_of_table(grid, top, repeats, remarks)
        while top.valued and foot > top.start + 1 and _is_foot(grid, foot - 1, top):
            foot -= 1
        below = (rows >= foot) & (rows < end)
        foot = max([foot, *(rows[_have_levels(grid, top, below) & ~top.comments] + 1)])
        remarks &= ~_only_named(grid, top, remarks)
    return {
        "outside the lines asked for": ~reading.includes(grid.lines),
        BELOW: rows >= end,
        "comments": top.comments,
        "titles or units": rows < top.start,
        "repeats of the header": repeats,
        "totals or footnotes": rows >= foot,
        "text between the rows": remarks,
    }


def _repeats(grid: Grid, top: Top) -> Mask:
    """The rows that repeat a line from above the data, as when files are joined."""
    rows = grid[max(0, top.start - 1000) : top.start]
    above = {tuple(row) for row in rows if any(map(is_text, row))}
    found = np.array(pc.is_in(grid.column(0), pa.array([row[0] for row in above], pa.string())))
    found[found] = [tuple(row) in above for row in grid[found]]
    return found


def _remarks(grid: Grid, top: Top) -> Mask:
    """The rows that have words, and no value, where the values belong."""
    rows = np.arange(top.start, len(grid.lines) if top.valued else 0)
    for column in reversed(top.valued):
        rows = rows[np.isnan(bare_numbers(grid.column(column, rows)))]
    found = np.zeros(len(grid.lines), bool)
    for index, row in zip(rows, grid[rows], strict=True):
        if not any(map(is_value, cells := row[top.valued])):
            words, alone = sum(map(_is_word, cells)), np.count_nonzero(row != "") == 1
            found[index] = words > 1 or (alone and _is_word(row[0]))
    return found & ~_have_levels(grid, top, found)


def _have_levels(grid: Grid, top: Top, among: Mask) -> Mask:
    """Which of these rows share a word with other rows of its column, and so are observations."""
    found, others = np.zeros_like(among), top.start + np.flatnonzero(~among[top.start :])
    for column in set(range(grid.places.shape[1] if among.any() else 0)) - set(top.valued):
        cells = grid.column(column, np.flatnonzero(among))
        shared = np.asarray(pc.is_in(cells, grid.column(column, others)))
        found[among] |= shared & filled(cells)
    return found


def _only_named(grid: Grid, top: Top, among: Mask) -> Mask:
    """Which of these rows have a name and an empty cell for each value."""
    found = among & (grid.widths > max(top.valued, default=0)) & (0 not in top.valued)
    found[found] = (grid[found][:, 1:] == "").all(1)
    return found


def _is_word(cell: str) -> bool:
    return is_text(cell) and cell.casefold() not in TRUTH


def _end_of_table(grid: Grid, top: Top, repeats: Mask, remarks: Mask) -> int:
    """The row at which a second table or a block of text starts, or else the number of rows."""
    valued, gaps = top.valued, np.diff(grid.lines, prepend=grid.lines[:1]) > 1
    titles = (remarks | top.comments) & ~repeats
    breaks = np.flatnonzero((gaps | remarks | repeats) & ~top.comments & bool(valued))
    for index, cells in zip(breaks.tolist(), grid[breaks], strict=True):
        if index <= top.start or is_data(cells, valued):
            continue
        titled = titles[index - 1] and index - 1 > top.start
        names = {cell for cell in cells[valued] if _is_word(cell)}
        new_names = remarks[index] and not repeats[index] and len(names) > 1
        if (repeats[index] and titled) or (new_names and (titled or gaps[index])):
            return int(index - 1 if titled else index)
        if gaps[index]:
            near = slice(index, index + _LOOK_AHEAD)
            ahead = grid[near][~(top.comments[near] | repeats[near])]
            words = [*ahead[:, valued].flat, *ahead[(ahead[:, 1:] == "").all(1), 0]]
            data = sum(any(map(is_value, row)) and not _is_word(row[0]) for row in ahead[:, valued])
            if 2 * data < len(ahead) and any(map(_is_word, words)):
                return int(index)
    return len(grid.lines)


def _is_foot(grid: Grid, index: int, top: Top) -> bool:
    """A footnote, or a word such as Mean where a value belongs. `totals` judges other labels."""
    row = grid[index]
    written, cells = row[row != ""], row[top.valued]
    remark = is_text(written[0]) and (len(written) == 1 or any(map(_is_word, cells)))
    values, labelled = sum(map(is_value, cells)), is_text(cells[0]) and cells[0] == written[0]
    # A row of the usual width is an observation, unless it is a label with one value or none.
    usual = grid.widths[index] == grid.widths[top.start] and values > labelled
    few_values = not usual and 2 * values <= len(cells)
    return (remark and few_values) or any(map(is_summary, cells)) or bool(top.comments[index])


def has_row_names(grid: Grid, rows: Indices, names: list[str], valued: list[int]) -> bool:
    """Whether the header lacks a name for the first column, as R and pandas write it."""
    width = len(names)
    if grid.separator is None or np.median(grid.widths[rows]) != width + 1 or not names[-1]:
        return False
    if 2 * filled(grid.column(width, rows)).sum() <= len(rows):
        return False
    cells, line = grid[rows[:200], : width + 1], grid.lines[rows[0]]
    distinct = len(pc.unique(grid.column(0, rows))) == len(rows)
    if width not in valued and not (distinct and (is_text(cells[0, 0]) or cells[0, 0] in "01")):
        return False  # a remark beside each row
    if grid.separator != ",":
        certain = not (read_clock(cells[0, 1]) and is_value(cells[0, 0]))  # a date and its time
    else:
        halves = re.compile(r"-?\d+,(\d+|\d{3}\.\d+)")  # of 2,5 or of 1,200.5
        split = any(
            all(map(halves.fullmatch, two)) for two in (cells[:, :-1] + "," + cells[:, 1:]).T
        )
        certain = grid.text.split("\n", line)[line - 1].startswith('"') or (
            width in valued and not split
        )
    if not (certain and distinct):
        raise layout_refusal(
            f"Line {line} has {width + 1} cells, like the lines below it, but the header is one "
            f"name short. Add the name, or set header to 0. {_quote_it(grid)}"
        )
    return True


def _quote_it(grid: Grid) -> str:
    return (
        f"If a number or a text holds {quoted(grid.separator or '')}, put it in quotation marks, "
        "or save the file with another separator."
    )


def aligned(grid: Grid, rows: Indices, width: int, valued: list[int]) -> tuple[Grid, Indices]:
    """The grid with each cell under its name, and the rows that are too short to tell."""
    spaced, full = grid.separator == " ", rows[grid.widths[rows] == width]
    odd = rows[grid.widths[rows] != width if spaced else grid.widths[rows] > width]
    lines = grid.text.split("\n") if spaced and len(odd) else []
    placed, short = {}, []
    for index, row in zip(odd, grid[odd], strict=True):
        line, beside = grid.lines[index], next(filter(None, row[width:]), "")
        # A slip would have pushed the last number out, so a remark beside it does no harm.
        if spaced:
            whole = grid.widths[index] > max(valued, default=width)
            harmless = whole and not any(map(is_text, row[valued])) and not is_value(beside)
        else:
            pushed = is_value(beside) or width - 1 not in valued
            harmless = not (beside and pushed and any(map(is_value, row)))
        if harmless:
            continue
        near = full[np.searchsorted(full[:-1], index)] if lines and len(full) else None
        if near is not None and (
            cells := _by_position(lines[line - 1], lines[grid.lines[near] - 1], width)
        ):
            placed[index] = cells
        elif grid.widths[index] < width:
            short.append(index)
        else:
            raise layout_refusal(
                f"Line {line} has {grid.widths[index]} cells, but the table has {width} columns. "
                + _quote_it(grid)
            )
    return _with_rows(grid, placed) if placed else grid, np.array(short, np.intp)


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


def _with_rows(grid: Grid, rows: dict[int, list[str]]) -> Grid:
    cells: Row = np.array(list(rows.values()), object)
    places = grid.places.copy() + cells.size
    places[list(rows)] = len(grid.texts) + cells.size - 1
    places[list(rows), : cells.shape[1]] = np.arange(cells.size).reshape(cells.shape)
    texts = pa.concat_arrays([pa.array(cells.ravel(), pa.string()), grid.texts])
    return replace(grid, texts=texts, places=places, stored=np.zeros(len(texts), bool))
