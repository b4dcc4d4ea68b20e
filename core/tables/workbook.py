"""The sheets of a workbook (xlsx, xls or ods) as grids. No formula or macro runs."""

import html
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import PurePosixPath
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from ..errors import InputError
from ..notes import Note
from ..settings import require
from .grid import NOT_A_TABLE, TITLE_LINES, Grid, grid_of, require_size

ZIP, XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MAX_UNPACKED_MEGABYTES = 250
MAX_WORKBOOK_CELLS = 3_000_000

_ONE_SHEET = "Save the one sheet that you need as CSV."
_FILLED_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["'][^<>]*+(?<!/)>\s*<[^/]""")
_STYLED_NUMBER = re.compile(
    rb'c (?=[^<>]*?r="([A-Z]+))(?=[^<>]*?\bs="(\d+))(?![^<>]*?\bt="[^n])[^<>]*+(?<!/)>'
)
_FORMULA = re.compile(
    rb'r="([A-Z]+)(\d+)"[^<>]*+>\s*<(?:\w+:)?f\b[^<>]*+>([^<]*+)(?:</(?:\w+:)?f>)?\s*'
    rb"(?:<(?:\w+:)?v>([^<]*))?"
)


class Workbook:
    def __init__(self, content: bytes) -> None:
        self._xlsx = None
        with _unless_damaged():
            if content.startswith(ZIP):
                _require_readable_archive(archive := zipfile.ZipFile(io.BytesIO(content)))
                self._xlsx = archive if "xl/workbook.xml" in archive.namelist() else None
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        visible_first = sorted(sheets, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)
        self.names = [sheet.name for sheet in visible_first]
        require(self.names, "The workbook has no sheet of cells. Save the table in one.")

    def grid(self, name: str) -> Grid:
        with _unless_damaged():
            sheet = self._book.get_sheet_by_name(name)
            last_row, last_column = sheet.end or (0, 0)
            require_size(last_row - TITLE_LINES, last_column, last_row * last_column)
            rows = sheet.to_python(skip_empty_area=False)
            archive = self._xlsx
            xml = b"" if archive is None else _sheet_xml(archive, name)
            percentages = frozenset(_percentages(archive, xml) if archive else ())
            for row, column, formula in _uncalculated(archive, xml) if archive else ():
                rows += [[] for _ in range(row + 1 - len(rows))]
                rows[row] += [""] * (column + 1 - len(rows[row]))
                rows[row][column] = formula
        rows.append([""])
        texts = pa.array([[*map(_as_text, row)] for row in rows], pa.list_(pa.string()))
        stored = np.array([type(value) in (int, float) for row in rows for value in row], bool)
        grid = replace(grid_of(texts, np.arange(1, len(rows) + 1), stored), percentages=percentages)
        note = Note(f"The sheet {name!r} was read, of {len(self.names)} in the workbook.")
        return replace(grid, notes=(note,)) if len(self.names) > 1 else grid


def _uncalculated(archive: zipfile.ZipFile, xml: bytes) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of each formula that a script saved without its value.

    Scripts save no value, or 0 with a request to calculate when the file is opened.
    """
    postponed = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
    columns = defaultdict(list)
    for found in _FORMULA.finditer(xml if b"f>" in xml else b""):
        columns[_column_index(found[1])].append(found)
    for column, formulas in columns.items():
        zeros = postponed and 2 * sum(found[4] == b"0" for found in formulas) > len(formulas)
        for found in formulas:
            empty = not found[4] and b't="str"' not in found[0]  # a formula may give ""
            if empty or (zeros and found[4] == b"0"):
                text = html.unescape(found[3].decode(errors="replace")) or "…"
                yield int(found[2]) - 1, column, "=" + text


def _percentages(archive: zipfile.ZipFile, xml: bytes) -> Iterator[int]:
    """The columns with a number that is shown as a percentage. calamine does not tell."""
    if "xl/styles.xml" not in archive.namelist():
        return
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {"9", "10"}  # built in
    for own in styles.iterfind("{*}numFmts/{*}numFmt"):
        if "%" in re.sub(r'"[^"]*"|\\.', "", own.get("formatCode", "")):  # a quoted % only labels
            formats.add(own.get("numFmtId", ""))
    every = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    if wanted := {b"%d" % place for place, style in every if style.get("numFmtId") in formats}:
        yield from (_column_index(c) for c, s in set(_STYLED_NUMBER.findall(xml)) if s in wanted)


@contextmanager
def _unless_damaged() -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt):
        raise
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    except BaseException:  # a panic in calamine's Rust code is no Exception
        raise InputError(
            "The workbook is damaged or cut short. Save it again, as xlsx or CSV."
        ) from None


def _require_readable_archive(archive: zipfile.ZipFile) -> None:
    """calamine allocates the whole rectangle around a sheet's cells, so measure that first."""
    require({"xl/workbook.xml", "content.xml"} & set(archive.namelist()), NOT_A_TABLE)
    require(
        sum(part.file_size for part in archive.infolist()) <= MAX_UNPACKED_MEGABYTES * 10**6,
        f"The workbook unpacks to more than {MAX_UNPACKED_MEGABYTES} MB, which is the limit. "
        + _ONE_SHEET,
    )
    cells = 0
    for member in archive.infolist():
        with archive.open(member) as file:
            xml = file.read(member.file_size)  # never more than was declared
        require(b"<!ENTITY" not in xml, "The workbook defines XML entities. Save it again.")
        cells += xml.count(b"</c>") + xml.count(b"</table:table-cell>")
        require(
            cells <= MAX_WORKBOOK_CELLS,
            f"The workbook has more than {MAX_WORKBOOK_CELLS:,} cells, which is the limit. "
            + _ONE_SHEET,
        )
        if member.filename == "content.xml" or b"sheetData" in xml:
            rows, columns = (_ods_extent if member.filename == "content.xml" else _xlsx_extent)(xml)
            require_size(rows - TITLE_LINES, columns, (rows - 1) * columns)


def _xlsx_extent(xml: bytes) -> tuple[int, int]:
    rows, letters = 0, set()
    for found in _FILLED_CELL.finditer(xml):
        if found[1]:
            rows = max(rows, int(found[2]))
            letters.add(found[1])
    return rows, max(map(_column_index, letters), default=-1) + 1


def _ods_extent(xml: bytes) -> tuple[int, int]:
    """An ods file writes a run of equal rows or cells once, with a count."""
    rows = columns = row = column = 0
    for tag, settings in re.findall(rb"<table:(?:covered-)?table(-row|-cell|)(\s[^<>]*|/?)>", xml):
        repeated = re.search(rb"""-repeated\s*=\s*["'](\d+)""", settings)
        count = int(repeated[1]) if repeated else 1
        if tag == b"-cell":
            column += count
            if b"value" in settings:
                rows, columns = max(rows, row), max(columns, column)
        else:
            row, column = row + count if tag else 0, 0
    return rows, columns


def _sheet_xml(archive: zipfile.ZipFile, name: str) -> bytes:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(str(each.get("Target")) for each in links if each.get("Id") == link)
    return archive.read(str(PurePosixPath("/xl") / target).lstrip("/"))


def _column_index(letters: bytes) -> int:
    """0 for A, 26 for AA."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1])) - 1


def _as_text(value: object) -> str:
    if type(value) in (int, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(value)
