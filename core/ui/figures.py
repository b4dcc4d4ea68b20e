"""Show a figure, with its data as CSV, its image, and the Python that recomputes it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ..reports.csv import to_csv
from . import calls, text
from .calls import Call

PRESENTING_FONT = 20
Table: TypeAlias = pd.DataFrame | Callable[[], pd.DataFrame]


def plot(
    name: str, figure: Call[go.Figure], table: Call[pd.DataFrame], caption: str = "", **options: Any
) -> None:
    """Draw `figure`, with `table` as its CSV and the source of both as its Python."""
    code = calls.script(table=table, figure=figure) + "\nfigure.show()"
    show(figure.run_here(), name, lambda: table.result, code, caption, **options)


def show(
    figure: go.Figure,
    name: str,
    table: Table,
    code: str,
    caption: str = "",
    *,
    wide: bool = False,
    on_click: Callable[[Any], None] | None = None,
    place: DeltaGenerator | None = None,
) -> None:
    """`name` is unique on the page, and names the files.

    `table` is the figure's data, or a function that builds it when it is downloaded.
    `code` leaves the same data in `table`, using only `sl`, `np` and `pd`; the tests run it.
    A `wide` figure scrolls sideways on a phone. `on_click` gets a clicked point's customdata.
    `place` is a placeholder that held drafts of the figure.
    """
    if place is None:
        place = placeholder(name, wide)
    key = f"figure_{name}"
    if on_click is None:
        draft(place, figure, name, key=key)
    else:

        def clicked() -> None:
            points = [p for p in st.session_state[key].selection.points if "customdata" in p]
            if points:
                on_click(points[0]["customdata"])

        draft(place, figure, name, key=key, on_select=clicked, selection_mode="points")
    with st.container(horizontal=True, horizontal_alignment="right", key=f"under-{name}"):
        if caption and not text.presenting():
            st.caption(caption, width="stretch")
        export(name, table, code)


def placeholder(name: str, wide: bool = False) -> DeltaGenerator:
    return st.container(key=f"wide-{name}").empty() if wide else st.empty()


def draft(place: DeltaGenerator, figure: go.Figure, name: str, **options: Any) -> None:
    """Draw a figure alone, such as one that is still filling in."""
    if text.presenting():
        figure = go.Figure(figure.to_dict(), _validate=False)
        figure.layout.font = {"size": PRESENTING_FONT}
    config = {
        "displayModeBar": True,
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"filename": name, "scale": 2},
    }
    place.plotly_chart(figure, theme=None, config=config, **options)


def export(name: str, table: Table, code: str) -> None:
    with st.popover("Data and code", icon=":material/download:", type="tertiary"):
        st.download_button(
            "Data as CSV",
            lambda: to_csv(table() if callable(table) else table),
            file_name=f"{name}.csv",
            mime="text/csv",
            key=f"csv_{name}",
            on_click="ignore",
        )
        st.code(script(code), language="python")
        st.caption("The camera at the figure's top right saves it as an image.")


def script(code: str) -> str:
    if code.startswith("import "):
        return code
    imports = {"np.": "numpy as np", "pd.": "pandas as pd", "sl.": "smootherlab as sl"}
    lines = [f"import {module}" for prefix, module in imports.items() if prefix in code]
    return "\n".join([*lines, "", code.strip()])
