"""The chosen columns of a table as x and y, on the rows that have them all."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..formatting import counted, listed
from ..inputs import Array
from ..settings import build, require
from .columns import Column
from .files import open_table, read_file
from .grid import Indices, Skipped, on_lines, quoted
from .options import OptionNeeded, Reading
from .table import Table
from .totals import confirmed_totals, labelled_totals, unlabelled_totals

Name = str | int

MISSING, UNREADABLE, TOTALS = "missing values", "cells that could not be read", "totals"
_ADDED_COLUMNS = 20  # that are read to see whether a row adds up


@dataclass(frozen=True)
class Dataset:
    x: Array  # (n, d); dates are days since 1970
    y: Array  # (n,)
    x_names: tuple[str, ...]
    y_name: str
    rows: Indices  # (n,) lines in the file, from 1
    notes: tuple[str, ...]  # how the file was read, and what was left out
    x_dates: tuple[bool, ...]  # which columns of x are dates
    left_out: tuple[int, ...]  # the lines that lack a value
    skipped: Skipped  # every line that is not blank, the header or a row, by reason


@dataclass(frozen=True)
class Selection:
    columns: list[Column]
    kept: NDArray[np.bool_]  # for each row of the table
    skipped: Skipped
    notes: list[str]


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
    y_name = None if y_column is None else table.find(y_column)
    notes = list(table.notes)
    if not x_names or y_name is None:
        table.require_two_columns()
        offered = table.names if len(table.names) == 2 else table.likely_variables()
        free = [name for name in offered if name not in (*x_names, y_name)]
        require(
            len(free) == (not x_names) + (y_name is None),
            f"Say which columns are x and y. The table has {listed(map(quoted, table.names))}.",
        )
        x_names, y_name = x_names or free[:1], y_name or free[-1]
        notes.append(f"x is {listed(map(quoted, x_names))} and y is {quoted(y_name)}.")
    found = complete_rows(table, [*x_names, y_name])
    *inputs, labels = found.columns
    require(labels.kind != "date", f"{quoted(y_name)} holds dates. Use it as x, and numbers as y.")
    return Dataset(
        x=np.stack([column.values[found.kept] for column in inputs], 1),
        y=labels.values[found.kept],
        x_names=tuple(x_names),
        y_name=y_name,
        rows=table.lines[found.kept],
        notes=(*notes, *found.notes),
        x_dates=tuple(column.kind == "date" for column in inputs),
        left_out=tuple(sorted(found.skipped.get(MISSING, []) + found.skipped.get(UNREADABLE, []))),
        skipped=table.skipped | found.skipped,
    )


def complete_rows(table: Table, names: Sequence[str]) -> Selection:
    """The rows that have a value in each of these columns, and are not totals."""
    require(len(set(names)) == len(names), "A column is chosen twice. Choose each only once.")
    columns = [table.column(name) for name in names]
    for column in columns:
        require(column.kind != "text", " ".join(column.notes))
    found = without_totals(table, columns)
    unreadable = np.zeros_like(found.kept)
    unreadable[np.concatenate([column.unreadable for column in columns])] = True
    lacking = np.logical_or.reduce([np.isnan(column.values) for column in columns])
    for reason, rows in ((UNREADABLE, unreadable), (MISSING, lacking)):
        if lines := table.lines[rows & found.kept].tolist():
            count = counted(len(lines), "row was", "rows were")
            found.notes.append(f"{count} left out for {reason}: {on_lines(lines)}.")
            found.skipped[reason] = lines
            found.kept[rows] = False
    require(found.kept.any(), f"No row has a value in each of {listed(map(quoted, names))}.")
    return found


def without_totals(table: Table, columns: list[Column]) -> Selection:
    """All rows but those that add up others. Lines that the user asked for are only pointed out."""
    notes = [note for column in columns if column.kind != "text" for note in column.notes]
    numbers = {column.name: column for column in columns if column.kind == "number"}
    plain = {name for name, column in numbers.items() if not len(column.unreadable)}
    labels = labelled_totals(cells for name, cells in table.cells.items() if name not in plain)
    for name in table.likely_variables()[:_ADDED_COLUMNS] if labels else []:
        with suppress(OptionNeeded):
            if table.column(name).kind == "number":
                numbers[name] = table.column(name)
    totals = []
    if numbers:
        values = np.stack([column.values for column in numbers.values()], 1)
        with np.errstate(over="ignore", invalid="ignore"):
            confirmed = confirmed_totals(labels, values) if labels else []
            totals = confirmed or unlabelled_totals(values)
    kept, skipped = np.ones(len(table.lines), bool), Skipped()
    if totals and not table.reading.lines:
        kept[totals], skipped[TOTALS] = False, table.lines[totals].tolist()
        notes.append(f"Skipped as totals of other rows: {on_lines(table.lines[totals])}.")
    doubtful = [row for row in sorted({*labels, *totals}) if kept[row]]
    if doubtful and (totals or len({labels[row] for row in doubtful}) == len(doubtful)):
        notes.append(
            f"Kept, though it may be a total: {on_lines(table.lines[doubtful])}. "
            "To leave a line out, set lines."
        )
    return Selection(columns, kept, skipped, notes)
