"""Tables as people save them: CSV, TSV, pasted text and workbooks.

`files` turns bytes into a grid of cells (through `text` or `workbook`). `header` and `body`
find the names and the observations in it, `columns` reads a column as numbers or dates, and
`dataset` picks x and y. `plain` is a shortcut for long tables of bare numbers.

Every skipped line and every decision is stated in a note, and what the file leaves open raises
`InputError`.
"""

from .dataset import Dataset, dataset_from, read_dataset
from .files import open_table, read_file, sheet_names
from .options import Reading, split_codes
from .table import Table

__all__ = [
    "Dataset",
    "Reading",
    "Table",
    "dataset_from",
    "open_table",
    "read_dataset",
    "read_file",
    "sheet_names",
    "split_codes",
]
