"""From a path or from bytes to a table. A file's content tells its format, not its name."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..settings import require, unknown
from .grid import MAX_MEGABYTES, SHORTEN, Grid
from .options import Reading
from .samples import SAMPLES
from .table import Table
from .text import read_text
from .workbook import XLS, ZIP, Workbook


def read_file(source: str | os.PathLike[str]) -> bytes:
    """A file, or else the sample of that name. Never pass it text from a browser."""
    path = Path(os.path.expanduser(source))
    if str(source) in SAMPLES and not path.is_file():
        path = SAMPLES[str(source)].path
    try:
        with path.open("rb") as file:
            return file.read(MAX_MEGABYTES * 10**6 + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is not a path"
        raise InputError(
            f"Cannot read {str(path)[:200]}: {reason}. Give the path of a CSV file or a workbook, "
            f"or a sample: {', '.join(SAMPLES)}."
        ) from None


def sheet_names(content: bytes) -> list[str]:
    """A workbook's sheets, the hidden ones last; none for text."""
    return Workbook(content).names if _is_workbook(content) else []


def open_table(content: bytes, reading: Reading, wanted: Sequence[str | int] = ()) -> Table:
    """Unless told the sheet, it takes the first with the `wanted` columns, or with any data."""
    tables, refusals = [], []
    for grid in grids(content, reading):
        try:
            tables.append(table := Table(grid(), reading))
            if [table.find(column) for column in wanted] or _has_data(table):
                return table
        except InputError as refusal:
            refusals.append(refusal)
    if not tables:
        raise refusals[0]
    return max(tables, key=lambda table: (_has_data(table), len(table.lines)))


def grids(content: bytes, reading: Reading) -> list[Callable[[], Grid]]:
    """A reader for the text, or for each sheet that may hold the table."""
    if not _is_workbook(content):
        require(reading.sheet is None, "Only a workbook has sheets. Leave the sheet out.")
        return [partial(read_text, content, reading)]
    book = Workbook(content)
    names = book.names if reading.sheet is None else [_sheet(book.names, str(reading.sheet))]
    return [partial(book.grid, name) for name in names]


def _has_data(table: Table) -> bool:
    return len(table.likely_variables()) > 1 and len(table.lines) > 2


def _sheet(names: list[str], wanted: str) -> str:
    positions = {str(place): name for place, name in enumerate(names, 1)}
    spellings = positions | {name.strip().casefold(): name for name in names}
    if wanted.strip().casefold() not in spellings:
        raise unknown("sheet", wanted, names)
    return wanted if wanted in names else spellings[wanted.strip().casefold()]


def _is_workbook(content: bytes) -> bool:
    """Too large a file is refused."""
    require(
        len(content) <= MAX_MEGABYTES * 10**6,
        f"The file is larger than {MAX_MEGABYTES} MB, which is the limit. {SHORTEN}",
    )
    return content.startswith((ZIP, XLS))
