"""The table with its fits, to paste beside the source, and each J."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import streamlit as st

from ....diagnostics.budget import plan
from ....diagnostics.summary import Summary
from ....errors import InputError
from ....inputs import Array
from ....learners.tensors import chunks
from ....reports.csv import to_csv
from ....tables.dates import as_timestamps
from ... import text
from . import results
from .fits import Fits

QUERIES_AT_ONCE = 2048


def offer_fits(fits: Fits, summaries: dict[str, Summary]) -> None:
    _button("Your table with the fits", "fitted", lambda: fitted_table(fits, summaries))


def offer_jacobians(matrices: dict[str, tuple[pd.Index, Array]], rows: int) -> None:
    """Queries run down and labels across, each named by its line in the file."""
    with st.container(horizontal=True):
        for place, (name, (lines, matrix)) in enumerate(matrices.items(), 1):
            refit = f", refitted to {len(lines)} rows" if len(lines) < rows else ""
            table = pd.DataFrame(matrix, lines, lines.to_numpy())
            _button(text.plain(f"J of {name}{refit}"), f"jacobian-{place}", table.reset_index)


def fitted_table(fits: Fits, summaries: dict[str, Summary]) -> pd.DataFrame:
    """Every column, and every line from the table's first row to its last.

    A row that lacks only y gets a prediction too.
    """
    table, data, used = fits.chosen.table, fits.chosen.data, fits.data.result
    lines = _all_lines(fits)
    status = pd.Series("", lines, object)
    status[data.rows], status[used.index] = "outside the subsample", "fitted"
    for why, skipped in data.skipped.items():
        status[lines.intersection(skipped)] = f"skipped: {why}"
    columns = [("line", lines.to_series()), *_source_columns(fits), ("row status", status)]

    x = np.stack([table.column(name).values for name in data.x_names], 1)
    known = ~np.isnan(x).any(1) & np.isin(table.lines, [*data.rows, *data.left_out])
    at = pd.DataFrame(x[known], table.lines[known])
    for name in fits.learners:
        found = _predictions(fits, name, at).rename(columns={"fit": "fitted"})
        for column in found:
            level = "" if column == "fitted" else f" {fits.level:.0%}"
            columns.append((f"{name} {column}{level}", found[column]))
        if (s := summaries.get(name)) is not None:
            more = {"standard error": s.standard_errors, "leverage": s.leverage}
            for column, values in (more | {"leave-one-out": s.loo_shortcut}).items():
                columns.append((f"{name} {column}", pd.Series(values, used.index[s.used])))
    frame = pd.concat([values.reindex(lines).rename(name) for name, values in columns], axis=1)
    return frame.reset_index(drop=True)


def _all_lines(fits: Fits) -> pd.Index:
    """With blank and skipped lines, but not those over which a quoted cell runs on."""
    table = fits.chosen.table
    lines = pd.Index(range(table.lines[0], table.lines[-1] + 1))
    if table.grid.separator is None or '"' not in table.grid.text:
        return lines
    breaks = [sum(cell.count("\n") for cell in row) for row in table.grid.cells]
    starts = zip(table.grid.lines, breaks, strict=True)
    return lines.difference([line + k + 1 for line, count in starts for k in range(count)])


def _source_columns(fits: Fits) -> list[tuple[str, pd.Series]]:
    """x and y as they were read; all other cells as they are written."""
    table, data, columns = fits.chosen.table, fits.chosen.data, []
    for name in table.names:
        cells = pd.Series(table.all_cells(name), table.lines, object)
        if name in (*data.x_names, data.y_name):
            column = table.column(name)
            values = as_timestamps(column.values) if column.kind == "date" else column.values
            read = pd.Series(values, table.lines)
            if column.kind != "category":
                whole = read.notna() | (cells == "")
                cells = read if whole.all() else read.astype(object).where(read.notna(), cells)
        columns.append((name, cells))
    return columns


def _predictions(fits: Fits, name: str, at: pd.DataFrame) -> pd.DataFrame:
    """With the lead's intervals. Where all rows would take too long, only at those fitted."""
    learner, used = fits.learners[name], fits.data.result
    if len(at.drop_duplicates()) > plan(learner, len(used), d=at.shape[1]).queries:
        at = at.loc[used.index]
    queries, back = np.unique(at.to_numpy(), axis=0, return_inverse=True)
    for band in [fits.band, None] if name == fits.lead and not fits.binary else [None]:
        with suppress(InputError):
            parts = chunks(len(queries), QUERIES_AT_ONCE)
            found = pd.concat(results.predictions(learner, used, queries[k], band) for k in parts)
            return found.iloc[back.ravel()].set_index(at.index)
    return pd.DataFrame({"fit": np.nan}, at.index)


def _button(label: str, name: str, table: Callable[[], pd.DataFrame]) -> None:
    st.download_button(
        label,
        lambda: to_csv(table()),
        file_name=f"{name}.csv",
        mime="text/csv",
        key=f"download_{name}",
        icon=":material/download:",
        on_click="ignore",
    )
