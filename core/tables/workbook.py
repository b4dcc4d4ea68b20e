"""The sheets of an xlsx workbook as grids."""

import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from ..errors import InputError
from ..settings import require
from .grid import Cell, Grid, require_size

MAX_UNPACKED_MEGABYTES = 250
MAX_WORKBOOK_CELLS = 3_000_000
_EXCEL_ROWS = 1_048_576
_OTHER_ARCHIVES = {
    "content.xml": "an OpenDocument file (.ods)",
    "Index/Document.iwa": "an Apple Numbers file",
    "xl/workbook.bin": "a binary workbook (.xlsb)",
    "word/document.xml": "a Word document",
}


class Workbook:
    """Formulas give the values saved with them. Nothing is calculated and no macro runs."""

    def __init__(self, content: bytes) -> None:
        import openpyxl

        with _unless_damaged():
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _require_workbook(archive)
                calculated = _is_calculated(archive)
            book = openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=calculated, keep_links=False
            )
        visible_first = sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        self._sheets = {sheet.title: sheet for sheet in visible_first}
        self.names = list(self._sheets)
        require(self.names, "The workbook has no sheet of cells. Save the table in one.")

    def grid(self, name: str) -> Grid:
        sheet = self._sheets[name]
        sheet.reset_dimensions()  # many writers declare the wrong size
        rows: list[list[Cell]] = []
        lines, cells = [], 0
        with _unless_damaged():
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                cells += len(values)
                if line > _EXCEL_ROWS or line % 100 == 0:
                    require_size(rows=line if line > _EXCEL_ROWS else len(rows), cells=cells)
                row = [_cell(value) for value in values]
                if row.count("") < len(row):
                    rows.append(row)
                    lines.append(line)
        notes = (f"The sheet {name!r} was read, of {len(self.names)} in the workbook.",)
        return Grid(rows, lines, notes=notes if len(self.names) > 1 else ())


@contextmanager
def _unless_damaged() -> Iterator[None]:
    # A filter for good, since catch_warnings is not safe in threads. They concern only styles.
    warnings.filterwarnings("ignore", module=r"openpyxl\.")
    try:
        yield
    except InputError:
        raise
    except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(
            "The workbook is damaged or cut short. Save it again, as xlsx or CSV."
        ) from None


def _require_workbook(archive: zipfile.ZipFile) -> None:
    names = set(archive.namelist())
    kind = next((kind for part, kind in _OTHER_ARCHIVES.items() if part in names), None)
    require(kind is None, f"This is {kind}. Export the table as xlsx or CSV.")
    require(
        "[Content_Types].xml" in names,
        "This is a zip archive, not a workbook. Unpack it and give the table inside.",
    )
    require(
        sum(part.file_size for part in archive.infolist()) <= MAX_UNPACKED_MEGABYTES * 10**6,
        f"The workbook unpacks to more than {MAX_UNPACKED_MEGABYTES} MB, which is the limit. "
        "Save the one sheet that you need as CSV.",
    )


def _is_calculated(archive: zipfile.ZipFile) -> bool:
    """Scripts save a formula with no value, or with 0 and a request to calculate on opening."""
    cells, postponed, any_value, any_but_zero = 0, False, False, False
    for member in archive.infolist():
        with archive.open(member) as file:
            xml = file.read(member.file_size)  # never more than was declared
        require(b"<!ENTITY" not in xml, "The workbook defines XML entities. Save it again.")
        cells += xml.count(b"</c>")
        postponed |= b"fullCalcOnLoad" in xml
        for formula in re.finditer(rb"</(?:\w+:)?f>\s*<(?:\w+:)?v>([^<]+)", xml):
            any_value, any_but_zero = True, any_but_zero or formula[1] != b"0"
    require(
        cells <= MAX_WORKBOOK_CELLS,
        f"The workbook has more than {MAX_WORKBOOK_CELLS:,} cells, which is the limit. "
        "Save the one sheet that you need as CSV.",
    )
    return any_but_zero if postponed else any_value


def _cell(value: Any) -> Cell:
    if value is None:
        return ""
    if type(value) in (int, float):
        return float(value) if math.isfinite(value) else ""
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(getattr(value, "text", value)).strip()  # an array formula keeps its own text
