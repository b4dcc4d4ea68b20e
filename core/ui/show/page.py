"""Draw a view in a page's run, from its first pieces to the whole."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ... import work
from ...views.animation import thinned
from ...views.plots import theme
from ...views.setting import Setting
from ...views.view import View
from .. import text, url
from ..service import current_token, page_runner, remembered, visit_of
from ..service.limits import TooCostly
from . import exports, route
from .shown import Shown, position

FIRST_DRAFT, NEXT_DRAFT = 0.15, 0.6  # seconds
MOST_PLAYED = 60  # positions; a finer slider is played in strides

_LOADER = f"""
const figures = await import(new URL("{route.FOLDER}/figures.js", location.href));
export default (component) => figures.mount(component, "{route.PLOTLY_FILE}");
"""


def show(
    view: View,
    setting: Setting,
    *,
    name: str = "",
    finding: DeltaGenerator | bool = True,
    export: bool = True,
    click: tuple[str, str] | None = None,
    wide: bool = False,
    rows_code: str = "",
) -> pd.DataFrame:
    """Draw the view, and return its data. It follows those of its sliders that the page has drawn.

    `name`, by default the view's kind, is unique on the page. The finding stands above the figure,
    or in the container given. `click` is a slider, and the axis ("x" or "y") from which a click
    sets it to its nearest value. A `wide` figure scrolls sideways on a phone. `rows_code` is Python
    that sets x and y.
    """
    name, setting = re.sub(r"[^\w-]", "-", name or view.kind), view.complete(setting)
    shown = Shown(view, setting, _choices(view, setting), text.presenting())
    words = (st.container() if view.finding else None) if finding is True else finding
    frame = (st.container(key=f"wide-{name}") if wide else st).container(key=f"chart-{name}")
    clicks = click and (*click, url.slider_values(click[0]))
    try:
        data, content = _fill(shown, name, frame, clicks, wide)
    except TooCostly as error:
        raise TooCostly(str(error), exports.python(view, setting, rows_code)) from None
    if words and content["finding"]:
        with words, st.container(key=f"finding-{name}", gap=None):
            text.finding(content["finding"])
            if shown.choices:
                mount("words", name, {"words": content["finding"]})
    for note in data.attrs.get("notes", ()):
        st.warning(text.plain(note))
    if export:
        exports.caption_and_export(view, setting, data, name, rows_code)
    return data


@contextmanager
def run_of_page() -> Iterator[None]:
    """Once a run is complete, the route forgets the views that it did not show again."""
    visit = visit_of(current_token())
    assert visit is not None
    visit.let_figures_lead()
    before = dict(visit.shown)
    yield
    visit.shown = {name: s for name, s in visit.shown.items() if s is not before.get(name)}


def play(slider: str, values: Sequence[Any] | None = None, label: str = "Play") -> None:
    """A button that runs a slider, drawn before it, through `values` or its whole range."""
    if choices := url.slider_values(slider):
        played = thinned(choices, MOST_PLAYED) if values is None else values
        positions = [position(choices, value) for value in played]
        mount("play", slider, {"positions": positions, "label": label}, width="content")


def mount(kind: str, name: str, data: dict[str, Any], key: str = "", **options: Any) -> None:
    """`kind` is one of those in figures.js."""
    component = st.components.v2.component("smootherlab_figure", js=_LOADER, isolate_styles=False)
    component(key=f"live-{kind}-{name}{key}", data={"kind": kind, "name": name, **data}, **options)


def _choices(view: View, setting: Setting) -> dict[str, Sequence[Any]]:
    drawn = {slider: url.slider_values(slider) for slider in (*view.sliders, *view.ahead)}
    return {s: values for s, values in drawn.items() if values and setting.value(s) is not None}


def _fill(
    shown: Shown, name: str, frame: DeltaGenerator, click: tuple[Any, ...] | None, wide: bool
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Streamlit blanks an element that changes within a run, so later drafts travel hidden."""
    token, later = current_token(), None
    if visit := visit_of(token):
        visit.shown[name] = shown
    # A row of J for every position would take minutes by differences.
    slow = any(learner.traits.by_differences for learner in shown.setting.learners.values())
    ahead = [] if slow else [slider for slider in shown.view.ahead if slider in shown.choices]
    part = {"id": shown.id, "at": shown.positions, "ahead": ahead, "click": click, "token": token}
    part |= {"run": uuid.uuid4().hex}
    for draft in count():
        runner = page_runner(name, NEXT_DRAFT if draft else FIRST_DRAFT)
        with work.using(runner):
            data = shown.data(shown.setting)
        build = partial(shown.text, shown.setting, data, runner.unfinished)
        # The route has often just built it, for this visitor's drag or another's.
        shared = shown.choices and not runner.unfinished
        written = remembered(token, shown.key(shown.setting), build) if shared else build()
        content, sent = json.loads(written), part | {"content": written, "draft": draft}
        sent["legendRows"] = _legend_rows(content["figure"], wide)
        if draft:
            with (later := later or frame.empty()):
                _draw(content, "revision", name, sent)
        else:
            with frame:
                _draw(content, "chart", name, sent)
        if not runner.unfinished:
            break
    if shown.view.table is not None:
        cells = shown.view.table(data, shown.setting).map(text.plain).rename(columns=text.plain)
        frame.table(cells.set_index(cells.columns[0]), border="horizontal")
    elif content["figure"] is None:
        frame.dataframe(data, hide_index=True)
    return data, content


def _legend_rows(figure: dict[str, Any] | None, wide: bool) -> int:
    """Of a legend that would lie off a phone's screen, and so stands under the plot there."""
    if figure is None:
        return 0
    names = [t["name"] for t in figure["data"] if t.get("name") and t.get("showlegend", True)]
    beside = figure["layout"].get("legend", {}).get("orientation") == "v"
    long = figure["layout"].get("showlegend") and sum(len(name) + 7 for name in names) > 48
    return len(names) if beside or (wide and long) else 0


def _draw(content: dict[str, Any], kind: str, name: str, sent: dict[str, Any]) -> None:
    """Its height is set first, so that nothing jumps. It grows with the window.

    A figure of square panels gives `meta.aspect`, its height inside the margins over its width.
    """
    if content["figure"] is None:
        return
    layout = content["figure"]["layout"]
    height = f"{layout.get('height', theme.HEIGHT)} * var(--figure-unit)"
    if aspect := layout.get("meta", {}).get("aspect"):
        margin = layout["margin"]
        across, down = margin["l"] + margin["r"], margin["t"] + margin["b"]
        height = f"(100cqw - {across}px) * {aspect} + {down}px"
    height += f" + {sent['legendRows']} * var(--legend-row)"
    st.html(f"<style>.st-key-chart-{name} {{ --height: calc({height}); }}</style>")
    mount(kind, name, sent, key=f"-{sent['draft']}" if sent["draft"] else "")
