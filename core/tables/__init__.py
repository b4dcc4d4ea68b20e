"""Tables as people save them: CSV, TSV, pasted text and xlsx.

Bytes become a grid of cells (`text`, `workbook`); `layout` finds the header and the rows in
it; `columns` reads a column as numbers or dates; `dataset` picks x and y. Whatever is skipped
or decided on the way is said in a note, and what cannot be decided raises `InputError`.
"""

from .dataset import Dataset, dataset_from, read_dataset
from .grid import Reading
from .opening import open_table, read_file, sheet_names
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
]
