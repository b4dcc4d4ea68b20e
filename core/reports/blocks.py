"""The parts of a document, which `html.py` and `text.py` each lay out.

A document is a list of blocks. A string is a paragraph, a data frame a table, and a Plotly figure
a figure. All text is plain: it is never read as markup.
"""

import math
import numbers
from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go

UNDEFINED = "–"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Notes:
    """Sentences set off as a list."""

    items: tuple[str, ...]


Block = Heading | Notes | str | pd.DataFrame | go.Figure


def cell(value: object, digits: int = 4) -> str:
    """A value as a table shows it. Numbers up to a billion are written out."""
    if value is None or (isinstance(value, numbers.Real) and math.isnan(value)):
        return UNDEFINED
    if isinstance(value, numbers.Integral) or not isinstance(value, numbers.Real):
        return str(value)
    number = float(value) + 0.0  # no −0
    return f"{number:.0f}" if 10**digits - 1 <= abs(number) < 1e9 else f"{number:.{digits}g}"


def plus_minus(value: float, error: float) -> str:
    """A number with its error bar, where it has one above rounding; both end at one decimal."""
    if not 1e-9 * abs(value) < error < math.inf:
        return cell(value)
    places = 1 - math.floor(math.log10(error))
    if 0 <= places <= 7:
        return f"{value:z.{places}f} ± {error:.{places}f}"
    return f"{cell(value)} ± {cell(error, 2)}"


def sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."


def rows_of(table: pd.DataFrame) -> list[list[str]]:
    """The header, then each row. The index is left out."""
    rows = table.itertuples(index=False, name=None)
    return [[str(name) for name in table.columns], *([cell(v) for v in row] for row in rows)]
