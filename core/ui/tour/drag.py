"""Points to drag. The browser moves the fit by J at once; the true refit follows from here."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from ...inputs import Array
from ...views.plots import theme
from ...views.setting import Setting
from ...views.tour import label
from ...views.tour.edits import MAX_EDITS, EditedPrompt
from .. import text, url
from ..show.shown import PRESENTING_FONT

KEY = "points_to_drag"


def _source(*names: str) -> str:
    return "\n".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)


_SCRIPT, _STYLE = _source("drag_chart.js", "drag.js"), _source("drag.css")


def with_edits(setting: Setting) -> Setting:
    """With the edits and the marked point of the address. Damaged edits are named and left out."""
    with suppress(ValueError):
        setting = setting.at(point=int(url.get("point") or ""))
    with text.section():
        label.edited(edited := setting.at(edits=url.get("edits") or ""))
        return edited
    return setting


def editor(setting: Setting, data: pd.DataFrame | None) -> None:
    """`data` is that of the view "refit". Without it the points stay, so an edit can be undone."""

    def changed() -> None:
        change = _change()
        url.choose(edits=change.get("edits") or None, point=change.get("point"))

    rows = label.edited(setting)
    points: list[dict[str, Any]] = [
        {"id": point, "x": float(x), "y": float(y)}
        for point, x, y in zip(rows.points, rows.x[:, 0], rows.y, strict=True)
    ]
    curves = {}
    if data is not None:
        curves = {
            name: _brief(data[name].to_numpy()) for name in data.columns.drop(["x", "column"])
        }
        for point, column in zip(points, label.response(rows, setting)[1].T, strict=True):
            point["column"] = _brief(column)
    colours = theme.colours([setting.name, label.PREDICTED])
    with st.container(key=f"chart-{label.REFIT.kind}"):  # where the image buttons look
        st.components.v2.component("smootherlab_drag", js=_SCRIPT, css=_STYLE)(
            key=KEY,
            on_change_change=changed,
            data={
                "ticket": _change().get("ticket", 0),
                "edits": setting["edits"],
                "maxEdits": MAX_EDITS,
                "selected": label.marked(rows, setting),
                "points": points,
                "grid": _brief(label.grid(setting)),
                "curves": curves,
                "range": _label_range(rows, setting),
                "outlier": 3 * setting.task.label_scale,
                "name": setting.name,
                "colours": {"fit": colours[setting.name], "predicted": colours[label.PREDICTED]},
                "height": setting["height"],
                "font": PRESENTING_FONT if text.presenting() else theme.FONT_SIZE,
            },
        )


def _change() -> dict[str, Any]:
    """What the browser sent last."""
    change = st.session_state.get(KEY, {}).get("change")
    return change if isinstance(change, dict) else {}


def _brief(values: Array) -> list[float]:
    return [float(f"{value:.7g}") for value in values]


def _label_range(rows: EditedPrompt, setting: Setting) -> list[float]:
    """Room to drag in, which stays put until a label comes near its edge."""
    original = setting.prompt.y
    room = 0.25 * max(np.ptp(original), 2 * setting.task.label_scale)
    return [
        float(min(original.min() - room, rows.y.min() - room / 2)),
        float(max(original.max() + room, rows.y.max() + room / 2)),
    ]
