"""The cells of a file, the limits on their number, and how messages refer to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..formatting import listed
from ..inputs import Indices
from ..notes import Note
from ..settings import require

MAX_MEGABYTES = 100
MAX_ROWS = 1_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 10_000_000
TITLE_LINES = 300  # allowed on top of MAX_ROWS, where lines are counted before they are read
NOT_A_TABLE = (
    "This file is neither a workbook nor a table in text. Save the table as CSV or xlsx. For text "
    "in an unusual encoding, set encoding. A model belongs on Your checkpoint, or in sl.load."
)
SHORTEN = "Keep the columns that you need and a sample of the rows."

Texts: TypeAlias = pa.Array  # so that a long column needs no Python string for each cell
Mask = NDArray[np.bool_]
Row = NDArray[np.object_]
Skipped = dict[str, list[int]]  # a reason, and the lines that were skipped for it


@dataclass(frozen=True)
class Grid:
    """The rows of a file that are not blank."""

    texts: Texts  # stripped cells; the last is empty, and pads the short rows
    places: Indices  # (rows, columns) in `texts`
    widths: Indices  # the number of cells in each row, before padding
    counts: Indices  # the number of them that are not empty
    lines: Indices  # each row's line in the file, from 1
    stored: Mask  # (rows, columns): a workbook stores it as a number, so its point is decimal
    separator: str | None = None  # None in a workbook; " " for any run of spaces
    text: bytes = b""  # in UTF-8; empty for a workbook
    percentages: frozenset[int] = frozenset()  # the columns that a workbook formats so
    notes: tuple[Note, ...] = ()

    def __getitem__(self, key: object) -> Row:
        """Some cells as Python's strings, indexed as an array of rows and columns is."""
        places = np.asarray(self.places[key])  # type: ignore[call-overload]
        cells: Row = self.texts.take(places.ravel()).to_numpy(zero_copy_only=False)
        return cells.reshape(places.shape)

    def row(self, index: int) -> list[str]:
        return list(self[index, : self.widths[index]])

    def column(self, place: int, rows: Indices | slice = slice(None)) -> Texts:
        return self.texts.take(self.places[:, place][rows])

    @cached_property
    def first_column(self) -> Texts:
        return self.column(0)


def grid_of(records: pa.Array, lines: Indices, stored: Mask | None = None) -> Grid:
    """From each line's cells, then one empty cell. `stored` follows them, laid end to end."""
    cells, starts = pc.utf8_trim_whitespace(records.values), records.offsets.to_numpy()
    widths, empty = np.diff(starts), np.flatnonzero(~filled(cells))
    counts = widths - np.diff(np.searchsorted(empty, starts))
    rows = np.flatnonzero(counts)
    along = np.arange(widths[rows].max(initial=1), dtype=np.int32)[:, None]
    require_size(columns=len(along), cells=len(along) * (len(rows) - 1))
    places = starts[rows] + along  # laid out by column
    places[along >= widths[rows]] = len(cells) - 1
    stored = np.zeros(places.shape, bool) if stored is None else stored[places]
    return Grid(cells, places.T, widths[rows], counts[rows], lines[rows], stored.T)


def filled(texts: Texts) -> Mask:
    return np.asarray(pc.binary_length(texts)) > 0


def matching(texts: Texts, pattern: str) -> Mask:
    found: Mask = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return found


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


def as_ranges(lines: Indices) -> str:
    """2-5,8-40, for the option `lines`."""
    runs = np.split(lines, np.flatnonzero(np.diff(lines) != 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def on_lines(lines: Sequence[int] | Indices) -> str:
    """line 3, or lines 3, 5 and 10 to 40."""
    runs = np.split(np.asarray(lines), np.flatnonzero(np.diff(lines) != 1)[:13] + 1)
    parts: list[str] = []
    for run in runs[:12]:
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 3 else map(str, run)
    if more := sum(map(len, runs[12:])):
        parts.append(f"{more:,} more")
    return f"line{'s' if len(lines) > 1 else ''} {listed(parts, most=len(parts))}"
