"""Read a spreadsheet as people save it."""

import os
import warnings
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from ..notes import Note
from ..settings import build, require
from .dataset import rows_with, typed
from .files import open_table, read_file
from .options import Reading
from .table import Table


def read_table(
    source: str | os.PathLike[str] | IO[Any],
    columns: Sequence[str | int] | None = None,
    *,
    label: str | int | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    header: int | None = None,
    lines: str | tuple[int, int | None] | range | None = None,
    missing: str | float | Sequence[str | float] = (),
    keep: str | float | Sequence[str | float] = (),
    categories: str | int | Sequence[str | int] = (),
    encoding: str | None = None,
) -> pd.DataFrame:
    """A CSV or TSV file, a workbook, or a sample such as "mcycle", indexed by line in the file.

    With `columns`, it holds only those, as numbers, dates or categories, and rows that lack one
    are left out with a warning. With `label`, the one that is y, rows may lack some of x, and two
    words stay words. `frame.attrs["notes"]` says how the file was read. The keywords overrule
    the reader: `decimal` is "." or ",", `dates` is "day-first", "month-first" or "year-first",
    `header` is the line of the names (0 for none), `lines` are those to read ("5-40", or a first
    and a last), `missing` lists codes for a missing value and `keep` numbers that are none,
    `categories` lists columns whose numbers name groups, and `encoding` is such as "cp1250".
    """
    wanted = [columns] if isinstance(columns, str | int) else columns
    require(
        wanted is None or (np.iterable(wanted) and len(wanted)),
        "columns must be a list of names, such as ['x', 'y']. Or leave it out.",
    )
    options = {"sheet": sheet, "decimal": decimal, "dates": dates, "header": header}
    options |= {"lines": _as_text(lines), "missing": _as_list(missing), "encoding": encoding}
    options |= {"keep": _as_list(keep), "categories": _as_list(categories)}
    names = [] if wanted is None else list(wanted)
    table = open_table(_content(source), build(Reading, options, "read_table"), names)
    if names or label is not None:
        y = None if label is None else table.find(label)
        chosen = [table.find(name) for name in names] or table.names
        data = rows_with(table, chosen if y is None or y in chosen else [*chosen, y], y)
        frame, notes = data.frame(words=y is not None), list(data.notes)
    else:
        frame, notes = _every_column(table)
    for note in notes:
        if note.kind in ("left out", "missing"):
            warnings.warn(note, stacklevel=2)
    frame.attrs["notes"] = [str(note) for note in notes]
    return frame


def _every_column(table: Table) -> tuple[pd.DataFrame, list[Note]]:
    columns, notes = {}, list(table.notes)
    table.require_settled(table.lines)
    codes = table.reading.codes(table.reading.missing) | {""}
    for column in map(table.column, table.names):
        if column.kind in ("text", "category"):
            cells = table.cells(column.name).to_pylist()
            columns[column.name] = [None if cell.casefold() in codes else cell for cell in cells]
        else:
            if column.refusal is not None:
                raise column.refusal
            columns[column.name] = typed(column)
            notes += column.notes
    return pd.DataFrame(columns, index=pd.Index(table.lines, name="line")), notes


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
