"""The cells of a file, the limits on their number, and how messages refer to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..formatting import listed
from ..settings import require

MAX_MEGABYTES = 100
MAX_ROWS = 1_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 10_000_000
TITLE_LINES = 300  # allowed on top of MAX_ROWS, where lines are counted before they are read
SHORTEN = "Keep the columns that you need and a sample of the rows."

Indices = NDArray[np.int64]
Skipped = dict[str, list[int]]  # a reason, and the lines that were skipped for it


class StoredNumber(str):
    """A cell that a workbook stores as a number, so its point is surely a decimal point."""

    __slots__ = ()


@dataclass(frozen=True)
class Grid:
    """The rows of a file that are not blank."""

    cells: NDArray[np.object_]  # (rows, columns) of stripped text, padded with ""
    widths: Indices  # the number of cells in each row, before padding
    lines: Indices  # each row's line in the file, from 1
    separator: str | None = None  # None in a workbook; " " for any run of spaces
    text: str = ""  # empty for a workbook
    notes: tuple[str, ...] = ()

    def row(self, index: int | np.int64) -> list[str]:
        return list(self.cells[index, : self.widths[index]])


def padded(
    cells: NDArray[np.object_], widths: Sequence[int], lines: Sequence[int]
) -> tuple[NDArray[np.object_], Indices, Indices]:
    """The first fields of a `Grid`, from the cells of all rows laid end to end."""
    counts, numbers = np.array([widths, lines], np.int64)[:, np.flatnonzero(widths)]
    width = int(counts.max(initial=1))
    require_size(columns=width, cells=width * (len(counts) - 1))
    if len(cells) == width * len(counts):
        table = cells.reshape(-1, width)
    else:
        table = np.full((len(counts), width), "", object)
        table[np.arange(width) < counts[:, None]] = cells
    filled = table[:, 0] != ""
    filled[~filled] = (table[~filled] != "").any(1)
    rows = slice(None) if filled.all() else filled
    return table[rows], counts[rows], numbers[rows]


def require_size(rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells, MAX_CELLS, "cells"),
    ):
        message = f"The table has more than {limit:,} {what}, which is the limit. {SHORTEN}"
        require(count <= limit, message)


def quoted(cell: str) -> str:
    """A cell or a name, short enough for a message."""
    return repr(str(cell) if len(cell) <= 50 else cell[:49] + "…")


def on_lines(lines: Sequence[int] | Indices) -> str:
    """line 3, or lines 3, 5 and 10 to 40."""
    runs = np.split(np.asarray(lines), np.flatnonzero(np.diff(lines) != 1)[:13] + 1)
    parts: list[str] = []
    for run in runs[:12]:
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 3 else map(str, run)
    if more := sum(map(len, runs[12:])):
        parts.append(f"{more:,} more")
    return f"line{'s' if len(lines) > 1 else ''} {listed(parts, most=len(parts))}"
