"""Which rows under the header are observations, and whether their cells are in place."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..formatting import counted
from ..inputs import Indices
from .cells import is_text, is_value
from .grid import Grid, Mask, filled, grid_of, quoted
from .header import Top, are_names, is_data
from .numbers import bare_numbers
from .options import Reading, layout_refusal

BELOW = "another table, or text below the table"
_LOOK_AHEAD = 50  # rows after a blank line that tell whether the table goes on
_FOOTNOTE = re.compile(r"^[*†]|:( |$)")


def other_rows(grid: Grid, top: Top, reading: Reading) -> dict[str, Mask]:
    """The rows that are not observations, by reason. The first reason that applies is given."""
    rows, repeats, remarks = np.arange(len(grid.lines)), _repeats(grid, top), _remarks(grid, top)
    end = foot = len(rows)
    if top.valued and not reading.lines:
        end = foot = _end_of_table(grid, top, repeats, remarks)
        while foot > top.start + 1 and (top.comments[foot - 1] or _is_foot(grid, top, foot - 1)):
            foot -= 1
    return {
        "outside the lines asked for": ~reading.includes(grid.lines),
        BELOW: rows >= end,
        "comments": top.comments,
        "titles or units": rows < top.start,
        "repeats of the header": repeats,
        "footnotes": rows >= foot,
        "text between the rows": remarks & ~_are_named_rows(grid, top),
    }


def _repeats(grid: Grid, top: Top) -> Mask:
    """The rows that repeat a line from above the data, as when files are joined."""
    rows = grid[max(0, top.start - 1000) : top.start]
    above = {tuple(row) for row in rows if any(map(is_text, row))}
    found = np.array(pc.is_in(grid.first_column, pa.array([row[0] for row in above], pa.string())))
    found[found] = [tuple(row) in above for row in grid[found]]
    return found


def _remarks(grid: Grid, top: Top) -> Mask:
    """The rows that have words and no value, and either one cell or an unusual number of them."""
    found = ((grid.counts == 1) | (grid.widths != top.width)) & bool(top.valued)
    for column in top.valued:
        found[found] = np.isnan(bare_numbers(grid.column(column, np.flatnonzero(found))))
    found[found] = [
        any(map(is_text, row)) and not any(map(is_value, row[top.valued])) for row in grid[found]
    ]
    return found


def _are_named_rows(grid: Grid, top: Top) -> Mask:
    """Where a table starts with names, a full row is an observation even if it has no value."""
    return (grid.widths == top.width) & (0 not in top.valued)


def _end_of_table(grid: Grid, top: Top, repeats: Mask, remarks: Mask) -> int:
    """The row at which a second table or a block of text starts, or else the number of rows."""
    steps = np.diff(grid.lines, prepend=grid.lines[:1])
    double_spaced = 0 not in top.valued and (steps[top.start + 1 :] > 1).all()
    after_gap = steps > 1 + double_spaced
    titles = (remarks & (after_gap | ~_are_named_rows(grid, top))) | top.comments
    after_title = np.append(False, titles & ~repeats)[:-1]
    breaks = np.flatnonzero((after_gap | after_title) & ~top.comments)
    for index, row in zip(breaks.tolist(), grid[breaks], strict=True):
        if index <= top.start or is_data(row, top.valued):
            continue
        first = index  # files that are joined bring their comments, and no blank line
        while top.comments[first - 1]:
            first -= 1
        retitled = after_title[index] and (first == index or after_gap[first])
        if retitled if repeats[index] else are_names(row[top.valued]):
            return int(index - after_title[index])
        near = slice(index, index + _LOOK_AHEAD)
        ahead = grid[near][~(top.comments[near] | repeats[near])][:, top.valued]
        data = sum(any(map(is_value, cells)) and not is_text(cells[0]) for cells in ahead)
        if after_gap[index] and 2 * data < len(ahead) and remarks[near].any():
            return int(index)
    return len(grid.lines)


def _is_foot(grid: Grid, top: Top, index: int) -> bool:
    """Text on its own, or a sentence that the separator has cut into pieces."""
    row, full = grid[index], grid.widths[index] == top.width
    first, values = next(filter(None, row)), sum(map(is_value, row))
    if not is_text(first) or (full and grid.counts[index] > 1) or values >= len(top.valued):
        return False
    sentence = first.count(" ") > 2 and not is_data(row, top.valued)
    return 0 in top.valued or sentence or bool(_FOOTNOTE.search(first)) or not (full or values)


def has_row_names(grid: Grid, rows: Indices, names: list[str], valued: list[int]) -> bool:
    """Whether the header lacks a name for the first column, as R and pandas write it."""
    width = len(names)
    if grid.separator is None or np.median(grid.widths[rows[:1000]]) != width + 1 or not names[-1]:
        return False
    if 2 * filled(grid.column(width, rows)).sum() <= len(rows):
        return False
    first, line = grid.row(rows[0])[0], grid.lines[rows[0]]
    distinct = len(grid.column(0, rows).unique()) == len(rows)
    named = distinct and (is_text(first) or first in ("0", "1"))
    if width not in valued and not named:
        return False  # a remark beside each row
    # Between commas, the extra cell may be the second half of 2,5.
    in_quotes = grid.text.split(b"\n", line)[line - 1].startswith(b'"')
    if (distinct and in_quotes) or (named and grid.separator != ","):
        return True
    raise layout_refusal(
        f"Line {line} has {width + 1} cells, like the lines below it, but the header is one "
        f"name short. Add the name, or set header to 0. {_remedy(grid)}"
    )


def aligned(grid: Grid, rows: Indices, width: int, valued: list[int]) -> Grid:
    """The grid with each cell under its name, or a refusal. A remark beside a row does no harm."""
    spaced, widths, placed = grid.separator == " ", grid.widths[rows], {}
    odd, full = rows[widths != width if spaced else widths > width], rows[widths == width]
    lines = grid.text.decode().split("\n") if spaced and len(odd) and len(full) else []
    for index, row in zip(odd, grid[odd], strict=True):
        beside = next(filter(None, row[width:]), "")
        if spaced:
            whole = grid.widths[index] > max(valued, default=width)
            shifted = is_value(beside) or not whole or any(map(is_text, row[valued]))
        else:  # one separator too many pushes the last cell out
            pushed = is_value(beside) or (beside != "" and width - 1 not in valued)
            shifted = pushed and any(map(is_value, row))
        if shifted and lines:
            pair = grid.lines[[index, full[np.searchsorted(full[:-1], index)]]]
            placed[index] = _by_position(lines[pair[0] - 1], lines[pair[1] - 1], width)
        if shifted and not placed.get(index):
            raise layout_refusal(
                f"Line {grid.lines[index]} has {counted(grid.widths[index], 'cell')}, but the "
                f"table has {width} columns. {_remedy(grid)}"
            )
    if not placed:
        return grid
    cells = [placed.get(k) or list(row[: grid.widths[k]]) for k, row in enumerate(grid[:])]
    again = grid_of(pa.array([*cells, [""]], pa.list_(pa.string())), grid.lines)
    return replace(again, separator=" ", text=grid.text)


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


def _remedy(grid: Grid) -> str:
    if grid.separator == " ":
        return "Between spaces, write NA in each empty cell, and put text in quotation marks."
    return (
        f"If a number or a text holds {quoted(grid.separator or '')}, put it in quotation marks, "
        "or save the file with another separator."
    )
