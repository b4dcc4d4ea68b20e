"""The parts of a document, which `html.py` and `text.py` each lay out.

A document is a list of blocks. A string is a paragraph, a data frame a table, and a Plotly figure
a figure. All text is plain: it is never read as markup.
"""

from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd
import plotly.graph_objects as go

from ..formatting import cell
from ..views.setting import Setting
from ..views.view import View
from ..views.words import unmarked


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Notes:
    """Sentences set off as a list."""

    items: tuple[str, ...]


@dataclass(frozen=True)
class Caption:
    text: str
    of_figure: bool  # if so, plain text leaves out both


Block: TypeAlias = Heading | Notes | Caption | str | pd.DataFrame | go.Figure


def drawn(view: View, setting: Setting, data: pd.DataFrame) -> list[Block]:
    """A view's figure or table, and its caption."""
    draw, caption = view.figure or view.table, unmarked(view.caption_of(data, setting))
    return [draw(data, setting) if draw else data, Caption(caption, view.figure is not None)]


def shown(view: View, setting: Setting, title: str) -> list[Block]:
    """A view as a page shows it, under a heading."""
    setting = view.complete(setting)
    data = view.data(setting)
    finding = unmarked(view.finding_of(data, setting))
    return [Heading(title), *filter(None, finding.split("\n\n")), *drawn(view, setting, data)]


def rows_of(table: pd.DataFrame) -> list[list[str]]:
    """The header, then each row. The index is left out."""
    rows = table.itertuples(index=False, name=None)
    return [[str(name) for name in table.columns], *([cell(v) for v in row] for row in rows)]
