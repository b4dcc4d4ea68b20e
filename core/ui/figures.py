"""Show a figure, with its image, its data as CSV, and the Python that draws it again."""

import json
import re
import uuid
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import plotly.io
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ..reports.csv import to_csv
from ..views.plots import theme
from . import calls, text
from .calls import Call
from .component import mount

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
) -> None:
    """Draw `figure`, with `table` as its CSV and the source of both as its Python.

    `name` is unique on the page, and names the files. A `wide` figure scrolls sideways on a
    phone.
    """
    Canvas(name, wide).finish(figure, table, caption)


class Canvas:
    """A place to draw a figure, once or several times. The last run's stays until the first draw.

    Streamlit mounts an element anew whenever it changes within a run, which blanks a chart and
    takes five times as long as a redraw. So later figures travel as hidden revisions of the first.
    """

    def __init__(self, name: str, wide: bool = False) -> None:
        self.name, self._frame = name, frame(name, wide)
        self._run, self._drawn = uuid.uuid4().hex, 0
        self._revisions: DeltaGenerator | None = None

    def draw(self, figure: go.Figure) -> None:
        data = {"content": as_text(figure), "run": self._run}
        reserve_height(self.name, data["content"])
        if self._drawn:
            self._revisions = self._revisions or self._frame.empty()
            with self._revisions:
                mount("revision", f"{self.name}-{self._drawn}", data | {"of": self.name})
        else:
            with self._frame:
                mount("canvas", self.name, data | {"at": {}, "ahead": {}})
        self._drawn += 1

    def finish(self, figure: Call[go.Figure], table: Call[pd.DataFrame], caption: str = "") -> None:
        """The last figure, with its caption and exports."""
        self.draw(figure.run_here())
        caption_and_export(self.name, figure, table, caption)


def frame(name: str, wide: bool = False) -> DeltaGenerator:
    """The container of a figure, by which the style and the image buttons find it."""
    outer = st.container(key=f"wide-{name}") if wide else st
    return outer.container(key=_key(name))


def as_text(figure: go.Figure) -> str:
    """The JSON that the browser draws."""
    return str(plotly.io.to_json(styled(figure), validate=False))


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


def reserve_height(name: str, content: str) -> None:
    """Before the figure is drawn, so that nothing jumps. It grows with the window.

    A figure of square panels gives `meta.aspect`, its height inside the margins over its width.
    """
    layout = json.loads(content)["layout"]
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
