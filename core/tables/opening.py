"""From a path or from bytes to a table. A file's content tells its format, not its name."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..settings import require, unknown
from .grid import MAX_MEGABYTES, Reading
from .samples import SAMPLES
from .table import Table
from .text import read_text
from .workbook import Workbook

_ZIP = b"PK\x03\x04"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel file (.xls), or a workbook with a password",
    b"%PDF": "a PDF file",
    b"PAR1\x15": "a Parquet file",
    b"\x1f\x8b": "a compressed file (.gz, or R's .rds)",
    b"\x93NUMPY": "a NumPy array",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"{\\rtf": "a rich-text document",
}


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
            f"Cannot read {str(path)[:200]}: {reason}. Give the path of a CSV, TSV or xlsx file, "
            f"or a sample: {', '.join(SAMPLES)}."
        ) from None


def sheet_names(content: bytes) -> list[str]:
    """A workbook's sheets, the hidden ones last; none for text."""
    _require_readable(content)
    return Workbook(content).names if content.startswith(_ZIP) else []


def open_table(content: bytes, reading: Reading, wanted: Sequence[str | int] = ()) -> Table:
    """Unless told the sheet, it takes the first with the `wanted` columns, or with any data."""
    _require_readable(content)
    if not content.startswith(_ZIP):
        require(reading.sheet is None, "Only a workbook has sheets. Leave the sheet out.")
        return Table(read_text(content), reading)
    book = Workbook(content)
    if reading.sheet is not None:
        return Table(book.grid(_sheet(book.names, str(reading.sheet))), reading)
    tables, errors = [], []
    for name in book.names:
        try:
            tables.append(table := Table(book.grid(name), reading))
            if [table.find(column) for column in wanted] or _has_data(table):
                return table
        except InputError as error:
            errors.append(error)
    if not tables:
        raise errors[0]
    return max(tables, key=lambda table: (_has_data(table), len(table.lines)))


def _has_data(table: Table) -> bool:
    return len(table.likely_variables()) > 1 and len(table.lines) > 2


def _sheet(names: list[str], wanted: str) -> str:
    positions = {str(place): name for place, name in enumerate(names, 1)}
    spellings = positions | {name.strip().casefold(): name for name in names}
    if wanted.strip().casefold() not in spellings:
        raise unknown("sheet", wanted, names)
    return wanted if wanted in names else spellings[wanted.strip().casefold()]


def _require_readable(content: bytes) -> None:
    require(
        len(content) <= MAX_MEGABYTES * 10**6,
        f"The file is larger than {MAX_MEGABYTES} MB, which is the limit. "
        "Keep the columns that you need and a sample of the rows.",
    )
    for start, kind in _OTHER_FORMATS.items():
        require(not content.startswith(start), f"This is {kind}. Save the table as xlsx or CSV.")
