"""Whether a cell holds a value, nothing, or text."""

import re

from .dates import read_clock, read_date
from .grid import Cell
from .numerals import read_numeral

_MISSING = re.compile(
    r"[-–—−.?*…_/]*|<?n[./]?[ad]\.?>?|[+-]?(?:nan|inf|infinity|∞)|nat|null|\(null\)|none|nil"
    r"|missing|unknown|no data|not available|k\. ?a\.|\\n|#[^\W\d][\w/]*[!?]|#n/a|#nv|#+",
    re.IGNORECASE,
)
_YES, _NO = "1 yes y true t ja oui sí si wahr vrai", "0 no n false f nein non falsch faux"
TRUTH = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)
_LONGEST_VALUE = 80


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and _MISSING.fullmatch(cell) is not None


def is_value(cell: Cell) -> bool:
    """A number, date or time."""
    if isinstance(cell, float):
        return True
    return len(cell) <= _LONGEST_VALUE and any(
        read(cell) is not None for read in (read_numeral, read_date, read_clock)
    )


def is_text(cell: Cell) -> bool:
    return not is_missing(cell) and not is_value(cell)
