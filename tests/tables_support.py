"""Files for the tests of the table readers."""

import io

import openpyxl

from smootherlab.tables import Reading, dataset_from, open_table


def read(content, x=("x",), y="y", **settled):
    content = content.encode() if isinstance(content, str) else content
    wanted = [name for name in (*(x or ()), y) if name is not None]
    return dataset_from(open_table(content, Reading(**settled), wanted), x, y)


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
