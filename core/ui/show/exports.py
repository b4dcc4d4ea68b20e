"""What stands under a figure: its caption, its image, its data as CSV, and its Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from ...formatting import listed
from ...reports.csv import to_csv
from ...views.animation import USUAL_SLIDERS, sliders_of
from ...views.setting import Setting
from ...views.view import View
from .. import picker, text, url
from ..service import current_token, visit_of
from .route import FOLDER

_IMAGE_BUTTONS: dict[str, Any] = {
    "html": '<p class="images"></p>',
    "js": (Path(__file__).parent / "images.js").read_text(encoding="utf-8"),
}


def caption_and_export(
    view: View, setting: Setting, data: pd.DataFrame, name: str = "", rows_code: str = ""
) -> None:
    """For a page that places these away from the figure, after `show(..., export=False)`."""
    name, setting = name or view.kind, view.complete(setting)
    with st.container(horizontal=True, horizontal_alignment="right", key=f"under-{name}"):
        if (caption := view.caption_of(data, setting)) and not text.presenting():
            st.caption(caption, width="stretch")
        visit = visit_of(current_token())
        offered = sliders_of(view, setting) if view.figure and visit and name in visit.shown else []
        sliders = list(filter(url.slider_values, offered))
        export(name, data, python(view, setting, rows_code, sliders), bool(view.figure), sliders)


def export(
    name: str, data: pd.DataFrame, code: str, image: bool, sliders: Sequence[str] = ()
) -> None:
    label = "Image, data and code" if image else "Data and code"
    with st.popover(label, icon=":material/download:", type="tertiary"):
        with st.container(horizontal=True):
            if image:
                sent = {"name": name, "sliders": sliders, "token": current_token()}
                st.components.v2.component(
                    "smootherlab_images", isolate_styles=False, **_IMAGE_BUTTONS
                )(data=sent | {"route": f"{FOLDER}/with-slider"}, width="content")
            st.download_button(
                "Data as CSV",
                lambda: to_csv(data),
                file_name=f"{name}.csv",
                mime="text/csv",
                key=f"csv_{name}",
                on_click="ignore",
            )
        st.code(code, language="python", wrap_lines=True)


def python(view: View, setting: Setting, rows_code: str = "", sliders: Sequence[str] = ()) -> str:
    """A script that leaves the data in `table`, and draws the figure."""
    setting = view.complete(setting)
    lines, given = ["import smootherlab as sl", ""], {}
    if setting.learners:
        pairs = (f"{name!r}: {picker.code_of(model)}" for name, model in setting.learners.items())
        lines.append(f"learners = {{{', '.join(pairs)}}}")
    if setting.given is None:
        given["task"] = picker.task_code(setting.task)
        given |= {"n": repr(setting.n), "noise": repr(setting.noise)}
    else:
        lines.append(rows_code or f"x = {setting.given.x.tolist()}\ny = {setting.given.y.tolist()}")
        given |= {"x": "x", "y": "y"}
    values = {"seed": setting.seed, "chosen": setting.chosen, **setting.options}
    usual = {"seed": 0, "chosen": "", **view.options}
    given |= {name: repr(value) for name, value in values.items() if value != usual[name]}
    lines.append(f"setting = dict({', '.join(f'{name}={code}' for name, code in given.items())})")
    arguments = f"{view.kind!r}, {'learners, ' if setting.learners else ''}**setting"
    lines.append(f"table = sl.figure_data({arguments})")
    if usual_sliders := [f"over={name!r}" for name in sliders if name in USUAL_SLIDERS]:
        lines.append(f"# For a slider and a Play button, add {listed(usual_sliders, 'or')}.")
    return "\n".join([*lines, *([f"sl.figure({arguments}).show()"] if view.figure else [])])
