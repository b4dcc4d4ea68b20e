"""The chosen columns of a table as x and y."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..formatting import counted, listed
from ..inputs import Indices
from ..notes import Note
from ..settings import build, require
from .cells import is_missing, is_value
from .column import Column
from .dates import as_timestamps
from .files import open_table, read_file
from .grid import Mask, Skipped, on_lines, quoted
from .options import OptionNeeded, Reading
from .table import Table

Name = str | int


@dataclass(frozen=True)
class Dataset:
    columns: list[Column]  # those of x, then y
    kept: Mask  # for each row of the table
    rows: Indices  # the lines of those kept, from 1
    notes: tuple[Note, ...]  # how the file was read, and what was left out
    skipped: Skipped  # every line that is not blank, the header or a row, by reason

    @property
    def x_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns[:-1])

    @property
    def y_name(self) -> str:
        return self.columns[-1].name

    def frame(self, words: bool = True) -> pd.DataFrame:
        """With `words`, two levels keep their names, and do not become 0 and 1."""
        columns = {column.name: typed(column, words)[self.kept] for column in self.columns}
        return pd.DataFrame(columns, index=pd.Index(self.rows, name="line"))

    def frames(self) -> tuple[pd.DataFrame, pd.Series]:
        """x and y."""
        frame = self.frame()
        return frame.iloc[:, :-1], frame.iloc[:, -1]


def typed(column: Column, words: bool = False) -> Any:
    if column.levels and (words or len(column.levels) != 2):
        codes = np.nan_to_num(column.values, nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, list(column.levels))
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
    return rows_with(table, [*x_names, y_name], y_name, notes)


def _require_label(column: Column) -> None:
    name = quoted(column.name)
    require(column.kind != "date", f"{name} holds dates. Use it as x, and numbers as y.")
    if column.kind == "category" and len(column.levels) != 2:
        beside_numbers = any(map(is_value, column.levels))
        gaps = [w for w in column.levels if is_missing(w) or (beside_numbers and not is_value(w))]
        raise OptionNeeded(
            f"{name} holds text, such as {listed(map(quoted, column.levels), most=4)}, and y takes "
            "numbers or two words. Use it as x. If one of these marks a gap, set missing to it.",
            {f"{quoted(gap)} is missing": ("missing", gap) for gap in gaps},
        )


def rows_with(
    table: Table, names: Sequence[str], label: str | None = None, said: Sequence[Note] = ()
) -> Dataset:
    """The rows that have a value in each of these columns, or else in `label` and one other."""
    require(len(set(names)) == len(names), "A column is chosen twice. Choose each only once.")
    if label is not None:
        _require_label(table.column(label))
    columns = [table.column(name) for name in names]
    for column in columns:
        if column.refusal is not None:
            raise copy.copy(column.refusal)  # or its traceback would keep the table alive
    notes = [*table.notes, *said, *(note for column in columns for note in column.notes)]
    kept, skipped = np.ones(len(table.lines), bool), dict(table.skipped)
    unreadable = np.logical_or.reduce([column.unreadable for column in columns])
    gaps = {column.name: np.isnan(column.values) for column in columns}
    lacking = incomplete = np.logical_or.reduce([*gaps.values()])
    if label is not None:  # an empty cell is one more level of a category
        inputs = [gaps[c.name] & (c.kind != "category") for c in columns if c.name != label]
        lacking = gaps[label] | (np.logical_and.reduce(inputs) if inputs else False)
    for reason, rows in (("unreadable cells", unreadable), ("missing values", lacking)):
        if lines := table.lines[rows & kept].tolist():
            count = counted(len(lines), "row was", "rows were")
            notes.append(Note(f"{count} left out for {reason}: {on_lines(lines)}.", "left out"))
            skipped[reason], kept[rows] = lines, False
    require(kept.any(), f"No row has a value in each of {listed(map(quoted, names))}.")
    table.require_settled(table.lines[kept])
    if len(lines := table.lines[incomplete & kept]):
        count = counted(len(lines), "row is", "rows are")
        notes.append(Note(f"{count} kept with a gap in x: {on_lines(lines)}."))
    return Dataset(columns, kept, table.lines[kept], tuple(notes), skipped)
