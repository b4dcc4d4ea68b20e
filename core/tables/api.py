"""Read a spreadsheet as people save it."""

import os
import warnings
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from ..settings import build, require
from .dataset import Dataset, complete_rows, without_totals
from .dates import as_timestamps
from .doubts import POSSIBLE_CODE
from .files import open_table, read_file
from .options import Reading


def read_table(
    source: str | os.PathLike[str] | IO[Any],
    columns: Sequence[str | int] | None = None,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    header: int | None = None,
    lines: str | tuple[int, int | None] | range | None = None,
    missing: str | float | Sequence[str | float] = (),
    encoding: str | None = None,
) -> pd.DataFrame:
    """A CSV or TSV file, a workbook, or a sample such as "mcycle", indexed by line in the file.

    With `columns`, it holds only those, as numbers or dates, and rows that lack one are left
    out with a warning. `frame.attrs["notes"]` says how the file was read. The keywords overrule
    the reader: `decimal` is "." or ",", `dates` is "day-first" or "month-first", `header` is the
    line of the names (0 for none), `lines` are those to read ("5-40", or a first and a last),
    `missing` lists codes for a missing value, and `encoding` is a name such as "cp1250".
    """
    wanted = [columns] if isinstance(columns, str | int) else columns
    require(
        wanted is None or (np.iterable(wanted) and len(wanted)),
        "columns must be a list of names, such as ['x', 'y']. Or leave it out.",
    )
    options = {"sheet": sheet, "decimal": decimal, "dates": dates, "header": header}
    options |= {"lines": _as_text(lines), "missing": _as_list(missing), "encoding": encoding}
    names = [] if wanted is None else list(wanted)
    table = open_table(_content(source), build(Reading, options, "read_table"), names)
    if names:
        found = complete_rows(table, [table.find(name) for name in names])
    else:
        found = without_totals(table, [table.column(name) for name in table.names])
    frame: dict[str, Any] = {}
    for column in found.columns:
        if not names and column.kind in ("text", "category"):
            frame[column.name] = [str(cell) or None for cell in table.all_cells(column.name)]
            found.notes[:] = [note for note in found.notes if note not in column.notes]
        else:
            dated = column.kind == "date"
            frame[column.name] = as_timestamps(column.values) if dated else column.values
    for note in found.notes:
        if "left out for" in note or POSSIBLE_CODE in note:
            warnings.warn(note, stacklevel=2)
    result = pd.DataFrame(frame, index=pd.Index(table.lines, name="line"))[found.kept]
    result.attrs["notes"] = [*table.notes, *found.notes]
    return result


def as_frame(data: Dataset) -> pd.DataFrame:
    """The frame that `read_table` gives for these columns."""
    inputs = zip(data.x_names, data.x.T, data.x_dates, strict=True)
    columns = {name: as_timestamps(values) if dated else values for name, values, dated in inputs}
    return pd.DataFrame(columns | {data.y_name: data.y}, index=pd.Index(data.rows, name="line"))


def _as_text(lines: Any) -> Any:
    if isinstance(lines, range) and lines.step == 1:
        return f"{lines.start}-{lines.stop - 1}"
    if isinstance(lines, tuple | list) and len(lines) == 2:
        return "-".join("" if end is None else str(end) for end in lines)
    return lines


def _as_list(codes: Any) -> Any:
    if codes is None:
        return []
    return list(codes) if np.iterable(codes) and not isinstance(codes, str) else [codes]


def _content(source: Any) -> bytes:
    if isinstance(source, str | os.PathLike):
        return read_file(source)
    require(
        hasattr(source, "read"),
        f"read_table takes a path or an open file, not {type(source).__name__}.",
    )
    content = source.read()
    return content.encode(errors="replace") if isinstance(content, str) else content
