"""The file as it is written, with what became of each line."""

from contextlib import suppress

import numpy as np
import pandas as pd
import streamlit as st

from ...errors import InputError
from ...formatting import counted
from ...tables import Dataset, Reading, Table
from ...tables.files import grids
from ...tables.grid import Grid, Skipped

FIRST_LINES, MOST_SKIPPED, MOST_COLUMNS = 100, 200, 30
FATE = "read as"
_STYLES = {"header": "font-weight: bold", "skipped": "background-color: #FDE8C8; color: #6B4A00"}


def show(table: Table, data: Dataset) -> None:
    skipped = sum(map(len, data.skipped.values()))
    title = (
        f"The file as read: {counted(len(data.rows), 'row')}, {counted(skipped, 'line')} skipped"
    )
    with st.expander(title, key="table_preview"):
        _show(marked(table.grid, table.header_line, data.skipped), len(data.rows) + skipped)


def show_refused(content: bytes, reading: Reading, table: Table | None) -> None:
    """As much as could be read, so that the visitor can find the lines to set."""
    with suppress(InputError):
        if table is None:
            grid = grids(content, reading)[0]()
            cells, count = marked(grid, None, {}).drop(columns=FATE), len(grid.lines)
        else:
            cells, count = marked(table.grid, table.header_line, table.skipped), len(table.lines)
        if len(cells):
            _show(cells, count)


def marked(grid: Grid, header_line: int | None, skipped: Skipped) -> pd.DataFrame:
    """The first lines, the last, and those skipped with their neighbours."""
    fates = {
        line: f"skipped: {why}" for why, lines in skipped.items() for line in lines[:MOST_SKIPPED]
    }
    fates |= {header_line: "header"} if header_line else {}
    wanted = np.isin(grid.lines, np.add.outer([*fates], [-1, 0, 1]))
    wanted[:FIRST_LINES] = wanted[-3:] = True
    lines = grid.lines[wanted]
    for why, all_lines in skipped.items():
        fates |= dict.fromkeys(np.intersect1d(lines, all_lines).tolist(), f"skipped: {why}")
    cells = [[str(cell)[:200] for cell in row] for row in grid[wanted, :MOST_COLUMNS]]
    frame = pd.DataFrame(cells, pd.Index(lines, name="line")).rename(columns=lambda k: str(k + 1))
    frame.insert(0, FATE, [fates.get(line, "data") for line in lines.tolist()])
    return frame


def _show(cells: pd.DataFrame, lines: int) -> None:
    fates = cells[FATE] if FATE in cells else pd.Series("", cells.index)
    styles = fates.str.partition(":")[0].map(_STYLES).fillna("")
    st.dataframe(cells.style.apply(lambda _: styles), height=min(320, 38 + 35 * len(cells)))
    if lines > len(cells):
        st.caption(
            "Only some lines of a long file are shown. The notes name all that were skipped."
        )
