"""The parts of a document, which `html.py` and `text.py` each lay out.

A document is a list of blocks. A string is a paragraph, a data frame a table, and a Plotly figure
a figure. All text is plain: it is never read as markup.
"""

from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go

from ..formatting import cell


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Notes:
    """Sentences set off as a list."""

    items: tuple[str, ...]


Block = Heading | Notes | str | pd.DataFrame | go.Figure


def sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."


def rows_of(table: pd.DataFrame) -> list[list[str]]:
    """The header, then each row. The index is left out."""
    rows = table.itertuples(index=False, name=None)
    return [[str(name) for name in table.columns], *([cell(v) for v in row] for row in rows)]
