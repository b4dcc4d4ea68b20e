"""Tables as people save them: CSV, TSV, pasted text and workbooks.

`files` turns bytes into a grid of cells, through `text` or `workbook`. `header`, `body` and
`totals` find the names and the observations in it, `kinds` reads a column as numbers, dates or
levels, and `dataset` picks x and y. A note states each skipped line and each decision.
"""

from .dataset import Dataset, dataset_from, read_dataset
from .files import open_table, sheet_names
from .options import Reading, split_codes
from .table import Table

__all__ = [
    "Dataset",
    "Reading",
    "Table",
    "dataset_from",
    "open_table",
    "read_dataset",
    "sheet_names",
    "split_codes",
]
