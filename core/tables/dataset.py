"""The chosen columns of a table as x and y, on the rows that have them all."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..formatting import counted, listed
from ..inputs import Array, Indices
from ..notes import Note
from ..settings import build, require
from .columns import Column
from .dates import as_timestamps
from .files import open_table, read_file
from .grid import Mask, Skipped, on_lines, quoted
from .options import Reading
from .table import Table

Name = str | int

MISSING, UNREADABLE = "missing values", "cells that could not be read"


@dataclass(frozen=True)
class Dataset:
    columns: list[Column]  # those of x, then y
    kept: Mask  # for each row of the table
    rows: Indices  # the lines of those kept, from 1
    notes: tuple[Note, ...]  # how the file was read, and what was left out
    skipped: Skipped  # every line that is not blank, the header or a row, by reason

    @cached_property
    def x(self) -> Array:
        """(n, d); dates are days since 1970."""
        return np.stack([column.values[self.kept] for column in self.columns[:-1]], 1)

    @cached_property
    def y(self) -> Array:
        return self.columns[-1].values[self.kept]

    @property
    def x_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns[:-1])

    @property
    def y_name(self) -> str:
        return self.columns[-1].name

    @property
    def x_dates(self) -> tuple[bool, ...]:
        return tuple(column.kind == "date" for column in self.columns[:-1])

    @property
    def left_out(self) -> tuple[int, ...]:
        """The lines that lack a value."""
        return tuple(sorted(self.skipped.get(MISSING, []) + self.skipped.get(UNREADABLE, [])))

    def frame(self) -> pd.DataFrame:
        """As `sl.read_table` gives these columns."""
        columns = {column.name: typed(column)[self.kept] for column in self.columns}
        return pd.DataFrame(columns, index=pd.Index(self.rows, name="line"))


def typed(column: Column) -> Any:
    return as_timestamps(column.values) if column.kind == "date" else column.values


def read_dataset(
    path: str | os.PathLike[str],
    x_columns: Sequence[Name] | None = None,
    y_column: Name | None = None,
    **options: Any,
) -> Dataset:
    """`options` are the fields of `Reading`."""
    reading = build(Reading, options, "the table")
    wanted = [*(x_columns or ()), *([] if y_column is None else [y_column])]
    return dataset_from(open_table(read_file(path), reading, wanted), x_columns, y_column)


def dataset_from(table: Table, x_columns: Sequence[Name] | None, y_column: Name | None) -> Dataset:
    """Columns that are not given are taken in order, if the table has only two to offer."""
    x_names = [table.find(column) for column in x_columns or ()]
    y_name, notes = None if y_column is None else table.find(y_column), []
    if not x_names or y_name is None:
        table.require_two_columns()
        offered = table.names if len(table.names) == 2 else table.likely_variables()
        free = [name for name in offered if name not in (*x_names, y_name)]
        require(
            len(free) == (not x_names) + (y_name is None),
            f"Say which columns are x and y. The table has {listed(map(quoted, table.names))}.",
        )
        x_names, y_name = x_names or free[:1], y_name or free[-1]
        notes.append(Note(f"x is {listed(map(quoted, x_names))} and y is {quoted(y_name)}."))
    data = complete_rows(table, [*x_names, y_name], notes)
    dated = data.columns[-1].kind == "date"
    require(not dated, f"{quoted(y_name)} holds dates. Use it as x, and numbers as y.")
    return data


def complete_rows(table: Table, names: Sequence[str], said: Sequence[Note] = ()) -> Dataset:
    """The rows that have a value in each of these columns."""
    require(len(set(names)) == len(names), "A column is chosen twice. Choose each only once.")
    columns = [table.column(name) for name in names]
    for column in columns:
        if column.refusal is not None:
            raise column.refusal
    notes = [*table.notes, *said, *(note for column in columns for note in column.notes)]
    kept, skipped = np.ones(len(table.lines), bool), dict(table.skipped)
    unreadable = np.logical_or.reduce([column.unreadable for column in columns])
    lacking = np.logical_or.reduce([np.isnan(column.values) for column in columns])
    for reason, rows in ((UNREADABLE, unreadable), (MISSING, lacking)):
        if lines := table.lines[rows & kept].tolist():
            count = counted(len(lines), "row was", "rows were")
            notes.append(Note(f"{count} left out for {reason}: {on_lines(lines)}.", "left out"))
            skipped[reason], kept[rows] = lines, False
    require(kept.any(), f"No row has a value in each of {listed(map(quoted, names))}.")
    return Dataset(columns, kept, table.lines[kept], tuple(notes), skipped)
