"""Long tables of bare numbers, read without a Python string for each cell."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from ..errors import InputError
from ..inputs import Array
from .columns import Cells, Column, number_column
from .grid import require_size
from .options import Reading
from .table import Table
from .text import read_text

HEAD_BYTES = 20_000  # read in the usual way, to find the header and the separator

_NUMBERS = b"0123456789+-.eE\r\nNAan"  # with NA and NaN
_PROVES_POINT = re.compile(rb"\.(?:\d\d?|\d{4,})(?!\d)|(?<!\d)0\.")


class PlainTable(Table):
    """`head` continued to the end of the file. Its `grid` and `cells` hold only the head."""

    def __init__(self, head: Table, values: list[Array], content: bytes) -> None:
        vars(self).update(vars(head), _columns={})
        self.lines = head.lines[0] + np.arange(len(values[0]))
        self._values, self._content = dict(zip(head.names, values, strict=True)), content

    @cached_property
    def _whole(self) -> Table:
        return Table(read_text(self._content, self.reading), self.reading)

    def all_cells(self, name: str) -> NDArray[np.object_]:
        return self._whole.cells[name]

    def _read(self, name: str) -> Column:
        source = Cells(name, [], self.lines, self.grid.separator, self.reading, list)
        return number_column(source, self._values[name])


def plain_table(content: bytes, reading: Reading) -> Table | None:
    """None unless every line after the header is a full row of numbers with decimal points."""
    cut = content.find(b"\n", HEAD_BYTES) + 1
    if not cut or reading.lines or reading.sheet is not None or reading.decimal == ",":
        return None
    try:
        head = Table(read_text(content[:cut], reading), reading)
    except InputError:
        return None
    first, separator = int(head.lines[0]), head.grid.separator or ""
    if separator not in ",;\t" or len(head.lines) != content.count(b"\n", 0, cut) - first + 1:
        return None
    body = content.split(b"\n", first - 1)[-1].rstrip(b"\r\n")
    rows = body.count(b"\n") + 1
    if body.translate(None, _NUMBERS + separator.encode()):
        return None
    if separator != "," and b"." in body and not _PROVES_POINT.search(body[:HEAD_BYTES]):
        return None  # every point may be a thousands mark, as in 1.234
    require_size(rows=rows, cells=rows * len(head.names))
    try:
        values = _parsed(body, separator, len(head.names))
    except pa.ArrowInvalid:
        return None
    empty = np.logical_and.reduce([np.isnan(column) for column in values])
    if len(empty) != rows or empty.any() or any(np.isinf(column).any() for column in values):
        return None
    return PlainTable(head, values, content)


def _parsed(body: bytes, separator: str, width: int) -> list[Array]:
    """Arrow rounds as `float` does; the default parser of pandas may lose the last digit."""
    names = [str(place) for place in range(width)]
    table = csv.read_csv(
        pa.BufferReader(body),
        csv.ReadOptions(column_names=names, use_threads=False),
        csv.ParseOptions(delimiter=separator),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64())),
    )
    return [column.to_numpy() for column in table.columns]
