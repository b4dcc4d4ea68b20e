"""Files for the tests of the table readers."""

import io
from types import SimpleNamespace

import numpy as np
import openpyxl

from smootherlab.tables import Reading, dataset_from, open_table


def read(content, x=("x",), y="y", **settled):
    content = content.encode() if isinstance(content, str) else content
    wanted = [name for name in (*(x or ()), y) if name is not None]
    return as_arrays(dataset_from(open_table(content, Reading(**settled), wanted), x, y))


def as_arrays(data):
    *inputs, labels = (column.values[data.kept] for column in data.columns)
    lacking = [*data.skipped.get("missing values", []), *data.skipped.get("unreadable cells", [])]
    return SimpleNamespace(
        **vars(data),
        x=np.stack(inputs, 1),
        y=labels,
        y_name=data.y_name,
        x_dates=tuple(column.kind == "date" for column in data.columns[:-1]),
        left_out=tuple(sorted(lacking)),
    )


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change is not None:
        change(book)
    book.save(file := io.BytesIO())
    return file.getvalue()
