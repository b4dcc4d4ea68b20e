"""What every reader produces, the limits on it, and what a user may settle about a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..settings import require, whole

MAX_MEGABYTES = 100
MAX_ROWS = 1_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 10_000_000

Cell = str | float  # a workbook's numbers arrive as numbers; everything else is stripped text


@dataclass(frozen=True)
class Reading:
    """Answers to what a file may leave open. None lets the file decide."""

    sheet: str | int | None = None  # a name, or a position from 1
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    header: int | None = None  # the line of the column names; 0 if there are none

    def __post_init__(self) -> None:
        if self.header is not None:
            whole(self.header, "The header line", least=0)


@dataclass(frozen=True)
class Grid:
    """The rows that are not blank, each with its line in the file, from 1."""

    rows: list[list[Cell]]
    lines: list[int]
    separator: str | None = None  # None in a workbook; " " for any run of spaces
    notes: tuple[str, ...] = ()


def require_size(rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells, MAX_CELLS, "cells"),
    ):
        require(
            count <= limit,
            f"The table has more than {limit:,} {what}, which is the limit. "
            "Keep the columns that you need and a sample of the rows.",
        )


def quoted(cell: Cell) -> str:
    """A cell or a name, short enough for a message."""
    text = f"{cell:g}" if isinstance(cell, float) else cell
    return repr(text if len(text) <= 50 else text[:49] + "…")


def listed(items: Sequence[object], most: int = 12) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def on_lines(lines: Sequence[int]) -> str:
    return f"line{'s' if len(lines) > 1 else ''} {listed(lines)}"


def cells_at(row: list[Cell], columns: list[int]) -> list[Cell]:
    return [row[column] if column < len(row) else "" for column in columns]
