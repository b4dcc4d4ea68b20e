"""Data frames as CSV files in which a spreadsheet finds no formula to run."""

import csv
import re
from typing import Any

import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# A spreadsheet set to another separator starts a cell after each semicolon, tab or line break.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ \xa0"\ufeff]*[=+\-@＝＋－＠])""")


def to_csv(frame: pd.DataFrame) -> bytes:
    """The columns, without the index. Text that could start a formula gets a leading `'`.

    Numbers keep every digit. A byte-order mark, which Excel needs in order to read UTF-8,
    is written only where the text is not ASCII.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_inert))
    safe.columns = pd.Index([_inert(name) for name in frame.columns], dtype=object)
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # before Python 3.13 the writer leaves a lone carriage return unquoted
        text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace")


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub(r"\1'", cell)
