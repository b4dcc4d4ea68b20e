"""Read a spreadsheet as people save it."""

import os
import warnings
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from ..settings import build, require
from . import Reading, open_table, read_file
from .dataset import complete_rows
from .dates import as_timestamps


def read_table(
    source: str | os.PathLike[str] | IO[Any],
    columns: Sequence[str | int] | None = None,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    header: int | None = None,
) -> pd.DataFrame:
    """A CSV, TSV or xlsx file, or a sample such as "mcycle", indexed by line in the file.

    With `columns`, it holds only those, as numbers or dates, and rows that lack one are left
    out with a warning. `frame.attrs["notes"]` says how the file was read. The keywords settle
    what a file leaves open: `decimal` is "." or ",", `dates` is "day-first" or "month-first",
    and `header` is the line of the names, or 0 for none.
    """
    settings = {"sheet": sheet, "decimal": decimal, "dates": dates, "header": header}
    wanted = [columns] if isinstance(columns, str | int) else columns
    require(
        wanted is None or (np.iterable(wanted) and len(wanted)),
        "columns must be a list of names, such as ['x', 'y']. Or leave it out.",
    )
    names = [] if wanted is None else list(wanted)
    table = open_table(_content(source), build(Reading, settings, "read_table"), names)
    notes = list(table.notes)
    frame: dict[str, Any] = {}
    if names:
        found, kept, left_out = complete_rows(table, [table.find(name) for name in names], notes)
        if left_out:
            warnings.warn(next(note for note in notes if "left out for" in note), stacklevel=2)
    else:
        found, kept = [table.column(name) for name in table.names], np.full(len(table.lines), True)
    for column in found:
        if not names and column.kind in ("text", "category"):
            frame[column.name] = [None if cell == "" else cell for cell in table.cells(column.name)]
            continue
        frame[column.name] = (
            as_timestamps(column.values) if column.kind == "date" else column.values
        )
        notes.extend(() if names else column.notes)
    result = pd.DataFrame(frame, index=pd.Index(table.lines, name="line"))[kept]
    result.attrs["notes"] = notes
    return result


def _content(source: Any) -> bytes:
    if isinstance(source, str | os.PathLike):
        return read_file(source)
    require(
        hasattr(source, "read"),
        f"read_table takes a path or an open file, not {type(source).__name__}.",
    )
    content = source.read()
    return content.encode(errors="replace") if isinstance(content, str) else content
