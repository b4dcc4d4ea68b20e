"""Show a figure, with its image, its data as CSV, and the Python that draws it again."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ..plots import theme
from ..reports.csv import to_csv
from . import calls, text
from .calls import Call

PRESENTING_FONT = 20

_IMAGE_BUTTONS: dict[str, Any] = {
    "html": '<p class="images"><button value="png">Image as PNG</button>'
    '<button value="svg">Image as SVG</button></p>',
    "js": (Path(__file__).parent / "images.js").read_text(encoding="utf-8"),
}


def plot(
    name: str,
    figure: Call[go.Figure],
    table: Call[pd.DataFrame],
    caption: str = "",
    *,
    wide: bool = False,
    place: DeltaGenerator | None = None,
) -> None:
    """Draw `figure`, with `table` as its CSV and the source of both as its Python.

    `name` is unique on the page, and names the files. A `wide` figure scrolls sideways on a
    phone. `place` is a placeholder that held drafts of the figure.
    """
    draft(place or placeholder(name, wide), figure.run_here(), name, key=f"figure_{name}")
    caption_and_export(name, figure, table, caption)


def frame(name: str, wide: bool = False) -> DeltaGenerator:
    """The container of a figure, by which the style and the image buttons find it."""
    outer = st.container(key=f"wide-{name}") if wide else st
    return outer.container(key=_key(name))


def placeholder(name: str, wide: bool = False) -> DeltaGenerator:
    return frame(name, wide).empty()


def draft(place: DeltaGenerator, figure: go.Figure, name: str, key: str | None = None) -> None:
    """Draw a figure alone, such as one that is still filling in, in its `placeholder`."""
    figure = styled(figure)
    layout = figure.layout.to_plotly_json()
    reserve_height(name, layout)
    height = int(layout.get("height", theme.HEIGHT))
    place.plotly_chart(figure, height=height, theme=None, key=key, config={"displayModeBar": False})


def styled(figure: go.Figure) -> go.Figure:
    """In presentation mode, larger type, and margins to hold it."""
    if not text.presenting():
        return figure
    spec, grown = figure.to_dict(), PRESENTING_FONT / theme.FONT_SIZE
    margin = spec["layout"].get("margin", {})
    spec["layout"] |= {
        "font": {"size": PRESENTING_FONT},
        "margin": margin | {side: round(grown * margin[side]) for side in "lrtb" if side in margin},
    }
    return go.Figure(spec, _validate=False)


def reserve_height(name: str, layout: Mapping[str, Any]) -> None:
    """Before the figure is drawn, so that nothing jumps. It grows with the window.

    A figure of square panels gives `meta.aspect`, its height inside the margins over its width.
    """
    height = f"{layout.get('height', theme.HEIGHT)} * var(--figure-unit)"
    if aspect := layout.get("meta", {}).get("aspect"):
        margin = layout["margin"]
        across, down = margin["l"] + margin["r"], margin["t"] + margin["b"]
        height = f"(100cqw - {across}px) * {aspect} + {down}px"
    st.html(f"<style>.st-key-{_key(name)} {{ --height: calc({height}); }}</style>")


def caption_and_export(
    name: str, figure: Call[go.Figure], table: Call[pd.DataFrame], caption: str = ""
) -> None:
    with st.container(horizontal=True, horizontal_alignment="right", key=f"under-{name}"):
        if caption and not text.presenting():
            st.caption(caption, width="stretch")
        export(name, table, figure)


def python(table: Call[pd.DataFrame], figure: Call[go.Figure] | None = None) -> str:
    """A script that leaves the data in `table`, and ends by drawing the figure."""
    if figure is None:
        return calls.script(table=table)
    return calls.script(table=table, figure=figure) + "\nfigure.show()"


def export(name: str, table: Call[pd.DataFrame], figure: Call[go.Figure] | None = None) -> None:
    label = "Image, data and code" if figure else "Data and code"
    with st.popover(label, icon=":material/download:", type="tertiary"):
        with st.container(horizontal=True):
            if figure:
                st.components.v2.component(
                    "smootherlab_images", isolate_styles=False, **_IMAGE_BUTTONS
                )(data={"key": _key(name), "name": name}, width="content")
            st.download_button(
                "Data as CSV",
                lambda: to_csv(table.result),
                file_name=f"{name}.csv",
                mime="text/csv",
                key=f"csv_{name}",
                on_click="ignore",
            )
        st.code(python(table, figure), language="python")


def _key(name: str) -> str:
    return "chart-" + re.sub(r"[^A-Za-z0-9_-]", "-", name)
