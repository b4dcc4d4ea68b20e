"""The chosen columns of a table as x and y, on the rows that have them all."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Array
from ..settings import build, require
from .body import sum_rows
from .columns import Column
from .grid import Reading, listed, on_lines, quoted
from .opening import open_table, read_file
from .table import Table

Name = str | int


@dataclass(frozen=True)
class Dataset:
    x: Array  # (n, d); dates are days since 1970
    y: Array  # (n,)
    x_names: tuple[str, ...]
    y_name: str
    rows: NDArray[np.int64]  # (n,) lines in the file, from 1
    notes: tuple[str, ...]  # how the file was read, and what was left out
    x_dates: tuple[bool, ...]  # which columns of x are dates
    left_out: tuple[int, ...]  # the lines that lack a value


def read_dataset(
    path: str | os.PathLike[str],
    x_columns: Sequence[Name] | None = None,
    y_column: Name | None = None,
    sheet: Name | None = None,
    **settled: Any,
) -> Dataset:
    """`settled` takes the other fields of `Reading`: decimal, dates and header."""
    reading = build(Reading, {"sheet": sheet, **settled}, "the table")
    wanted = [*(x_columns or ()), *([] if y_column is None else [y_column])]
    return dataset_from(open_table(read_file(path), reading, wanted), x_columns, y_column)


def dataset_from(table: Table, x_columns: Sequence[Name] | None, y_column: Name | None) -> Dataset:
    """Columns that are not given are taken in order, if the table has only two to offer."""
    x_names = [table.find(column) for column in x_columns or ()]
    y_name = None if y_column is None else table.find(y_column)
    notes = list(table.notes)
    if not x_names or y_name is None:
        table.require_two_columns()
        offered = table.names if len(table.names) == 2 else table.likely_variables()
        free = [name for name in offered if name not in (*x_names, y_name)]
        require(
            len(free) == (not x_names) + (y_name is None),
            f"Say which columns are x and y. The table has {listed([*map(quoted, table.names)])}.",
        )
        x_names, y_name = x_names or free[:1], y_name or free[-1]
        notes.append(f"x is {listed([*map(quoted, x_names)])} and y is {quoted(y_name)}.")
    columns, kept, left_out = complete_rows(table, [*x_names, y_name], notes)
    *inputs, labels = columns
    require(labels.kind != "date", f"{quoted(y_name)} holds dates. Use it as x, and numbers as y.")
    return Dataset(
        x=np.stack([column.values[kept] for column in inputs], 1),
        y=labels.values[kept],
        x_names=tuple(x_names),
        y_name=y_name,
        rows=np.array(table.lines)[kept],
        notes=tuple(notes),
        x_dates=tuple(column.kind == "date" for column in inputs),
        left_out=left_out,
    )


def complete_rows(
    table: Table, names: Sequence[str], notes: list[str]
) -> tuple[list[Column], NDArray[np.bool_], tuple[int, ...]]:
    """The columns, which rows have a value in each, and the lines of the rest. Adds to `notes`."""
    require(len(set(names)) == len(names), "A column is chosen twice. Choose each only once.")
    columns = [table.column(name) for name in names]
    for column in columns:
        require(column.kind != "text", " ".join(column.notes))
        notes.extend(column.notes)
    values = np.stack([column.values for column in columns], 1)
    kept = np.isnan(values).sum(1) == 0
    left_out = tuple(table.lines[row] for row in np.flatnonzero(~kept))
    if left_out:
        count = "1 row was" if len(left_out) == 1 else f"{len(left_out):,} rows were"
        notes.append(f"{count} left out for missing values: {on_lines(left_out)}.")
    if sums := sum_rows(values, [table.cells(name) for name in table.names]):
        kept[sums] = False
        lines = on_lines([table.lines[row] for row in sums])
        notes.append(f"Skipped as sums of the rows above them: {lines}.")
    require(kept.any(), f"No row has a value in each of {listed([*map(quoted, names)])}.")
    return columns, kept, left_out
