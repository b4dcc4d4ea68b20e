"""The table with its fits, to paste beside the source, and each J."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import streamlit as st

from ... import work
from ...diagnostics.budget import plan
from ...diagnostics.summary import Summary
from ...errors import InputError
from ...reports.csv import to_csv
from ...tables import Table
from ...tables.dataset import typed
from ...views.one_prompt import rows_of
from ...views.rows import Rows
from ...views.setting import Setting
from ...views.view import tables_of
from ...views.your_data.fitted import (
    band_of,
    fitted_rows,
    has_two_classes,
    label_weights,
    predictions,
)
from .. import text
from ..service import Runner, current_token
from .controls import Chosen


def offer_fits(chosen: Chosen, setting: Setting, summaries: dict[str, Summary]) -> None:
    token = current_token()

    def table() -> pd.DataFrame:
        with work.using(Runner(token, "download")):
            return fitted_table(chosen, setting, summaries)

    _button("Your table with the fits", "fitted", table)


def offer_jacobians(drawn: pd.DataFrame, setting: Setting, summaries: dict[str, Summary]) -> None:
    """Queries run down and labels across, each named by its line in the file."""
    with st.container(horizontal=True):
        for place, (name, entries) in enumerate(tables_of(drawn).items(), 1):
            if name in summaries and (matrix := summaries[name].jacobian) is not None:
                lines, label = rows_of(setting).lines[summaries[name].used], f"J of {name}"
            else:
                lines = entries.label.unique()
                matrix = entries.weight.to_numpy().reshape(len(lines), -1)
                label = f"J of {name}, refitted to {len(lines)} rows"
            table = pd.DataFrame(matrix, pd.Index(lines, name="line"), lines)
            _button(text.plain(label), f"jacobian-{place}", table.reset_index)


def fitted_table(chosen: Chosen, setting: Setting, summaries: dict[str, Summary]) -> pd.DataFrame:
    """Every line under the header as it was typed. A row that lacks only y gets a prediction."""
    table, data, rows = chosen.table, chosen.data, fitted_rows(setting)
    lines = _lines_below_header(table)
    status = pd.Series("", lines, object)
    status[data.rows], status[rows.lines] = "outside the subsample", "fitted"
    for why, skipped in data.skipped.items():
        status[lines.intersection(skipped)] = f"skipped: {why}"
    columns = [("line", lines.to_series())]
    for name, place in table.places.items():
        columns.append((name, pd.Series(table.grid.column(place).to_pylist(), table.grid.lines)))
    columns.append(("row status", status))

    at = _queries(chosen, rows)
    for name, learner in setting.learners.items():
        found = _predictions(setting, name, at).rename(columns={"fit": "fitted"})
        for column in found:
            level = "" if column == "fitted" else f" {setting['level']:.0%}"
            columns.append((f"{name} {column}{level}", found[column]))
        if (weights := work.run(label_weights, learner, rows.x, rows.y)).min() < 1:
            columns.append((f"{name} label weight", pd.Series(weights, rows.lines)))
        if (s := summaries.get(name)) is not None:
            more = {"standard error": s.standard_errors, "leverage": s.leverage}
            for column, values in (more | {"leave-one-out": s.loo_shortcut}).items():
                columns.append((f"{name} {column}", pd.Series(values, data.rows[s.used])))
    frame = pd.concat([values.reindex(lines).rename(name) for name, values in columns], axis=1)
    return frame.reset_index(drop=True)


def _queries(chosen: Chosen, rows: Rows) -> pd.DataFrame:
    """x by line: of every row that was read, and of those that lack only y."""
    columns = chosen.data.columns[:-1]
    x = pd.DataFrame({column.name: typed(column, True) for column in columns}, chosen.table.lines)
    if rows.encoding is None:
        return pd.DataFrame(np.stack([column.values for column in columns], 1), x.index).dropna()
    coded = rows.encoding.coded(x[chosen.data.kept | x.notna().all(axis=1)])
    return coded[(coded.loc[:, [*map(bool, rows.levels)]] >= 0).all(axis=1)]  # a new level is −1


def _lines_below_header(table: Table) -> pd.Index:
    """With blank lines, but not those over which a quoted cell runs on."""
    grid, first = table.grid, min((table.header_line or 0) + 1, table.lines[0])
    breaks = pc.count_substring(grid.texts, "\n").to_numpy()[grid.places].sum(1)
    starts = zip(grid.lines[breaks > 0], breaks[breaks > 0], strict=True)
    run_on = [line + k + 1 for line, count in starts for k in range(count)]
    lines = pd.Index(range(first, grid.lines[-1] + 1))
    return lines if grid.separator is None else lines.difference(run_on)


def _predictions(setting: Setting, name: str, at: pd.DataFrame) -> pd.DataFrame:
    """With the lead's intervals. Where all rows would take too long, only at those fitted."""
    learner, rows = setting.learners[name], fitted_rows(setting)
    if len(at.drop_duplicates()) > plan(learner, len(rows.y), d=at.shape[1]).queries:
        at = at.loc[rows.lines]
    queries, back = np.unique(at.to_numpy(), axis=0, return_inverse=True)
    banded = name == setting.name and not has_two_classes(rows.y)
    for band in [band_of(setting), None] if banded else [None]:
        with suppress(InputError):
            found = work.run(predictions, learner, rows.x, rows.y, queries, band)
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
