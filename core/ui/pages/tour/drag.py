"""Points to drag. The browser moves the fit by J at once; the true refit follows from here."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from ....diagnostics import basic
from ....diagnostics.kernel import grid
from ....errors import InputError
from ....inputs import Array
from ....learners.base import Learner
from ....plots import theme
from ....plots import tour as plots
from ... import figures, text, url
from ...service.compute import compute
from ...view import View
from ..kernels import reach
from . import drag_edits
from .drag_edits import MAX_EDITS, Add, Edited, Move

KEY = "points_to_drag"


def _source(*names: str) -> str:
    return "\n".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)


_component = st.components.v2.component(
    "smootherlab_drag", js=_source("drag_chart.js", "drag.js"), css=_source("drag.css")
)


@dataclass(frozen=True)
class Response:
    fit: Array  # (q,), on the grid
    jacobian: Array  # (q, n)


def response(learner: Learner, x: Array, y: Array, at: Array) -> Response:
    queries = at[:, None]
    return Response(basic.predict(learner, x, y, queries), basic.jacobian(learner, x, y, queries))


@dataclass(frozen=True)
class Scene:
    """The data as edited, and what the last edit did to the fit."""

    view: View
    written: str  # the edits, as in the URL
    data: Edited
    point: int  # the selected one
    grid: Array
    curves: dict[str, Array]  # "fit"; after an edit "before"; after a move "predicted"
    jacobian: Array | None  # None, with no curves, where the learner cannot fit the data

    @property
    def row(self) -> int:
        return self.data.points.index(self.point)


def scene(view: View) -> Scene:
    """For a view with one column of x, and labels that are not binary."""
    written, edits = "", []
    with text.section():
        edits = drag_edits.read(url.get("edits") or "", reach(view))
        written = url.get("edits") or ""
    data, at = drag_edits.apply(view.prompt, edits), grid(reach(view))
    curves, jacobian = {}, None
    with text.section():  # the points stay, so that the edit can be undone
        now = compute(response, view.learner, data.x, data.y, at)
        curves, jacobian = {"fit": now.fit} | _last_edit(view, data, at), now.jacobian
    return Scene(view, written, data, _selected(data, reach(view)), at, curves, jacobian)


def _last_edit(view: View, data: Edited, at: Array) -> dict[str, Array]:
    curves = {}
    if data.edits:
        *earlier, last = data.edits
        old = drag_edits.apply(view.prompt, earlier)
        with suppress(InputError):  # the edit may be what made the data fittable
            before = compute(response, view.learner, old.x, old.y, at)
            curves["before"] = before.fit
            if isinstance(last, Move):
                column = before.jacobian[:, old.points.index(last.point)]
                curves["predicted"] = before.fit + last.by * column
    return curves


def _selected(data: Edited, half_width: float) -> int:
    wanted = [url.get("point"), *(str(edit.point) for edit in data.edits[-1:])]
    known = {str(point): point for point in data.points}
    # At first, an inner point with few neighbours, since it has the most say.
    x = data.x[:, 0] / half_width
    crowding = np.exp(-(((x[:, None] - x) / 0.2) ** 2)).sum(1) + 20 * x**4
    return next((known[name] for name in wanted if name in known), data.points[crowding.argmin()])


def show_points(shown: Scene, height: int) -> None:
    def changed() -> None:
        change = _change()
        url.choose(edits=change.get("edits") or None, point=change.get("point"))

    view, data = shown.view, shown.data
    colours = theme.colours([view.name, "predicted from J"])
    _component(
        key=KEY,
        on_change_change=changed,
        data={
            "ticket": _change().get("ticket", 0),
            "edits": shown.written,
            "maxEdits": MAX_EDITS,
            "selected": shown.point,
            "points": [
                {"id": point, "x": float(data.x[row, 0]), "y": float(data.y[row])}
                | ({} if shown.jacobian is None else {"column": _brief(shown.jacobian[:, row])})
                for row, point in enumerate(data.points)
            ],
            "grid": _brief(shown.grid),
            "curves": {name: _brief(curve) for name, curve in shown.curves.items()},
            "range": _label_range(shown),
            "outlier": 3 * view.task.label_scale,
            "name": view.name,
            "colours": {"fit": colours[view.name], "predicted": colours["predicted from J"]},
            "height": height,
            "font": figures.PRESENTING_FONT if text.presenting() else theme.FONT_SIZE,
        },
    )


def _change() -> dict[str, Any]:
    """What the browser sent last."""
    change = st.session_state.get(KEY, {}).get("change")
    return change if isinstance(change, dict) else {}


def _brief(values: Array) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _label_range(shown: Scene) -> list[float]:
    """Room to drag in, which stays put until a label comes near its edge."""
    original, y = shown.view.prompt.y, shown.data.y
    room = 0.25 * max(np.ptp(original), 2 * shown.view.task.label_scale)
    return [
        float(min(original.min() - room, y.min() - room / 2)),
        float(max(original.max() + room, y.max() + room / 2)),
    ]


def _setup(shown: Scene, edits: list[drag_edits.Edit]) -> str:
    at = shown.grid
    return (
        f"{shown.view.code}\ngrid = np.linspace({at[0]}, {at[-1]}, {len(at)})\n"
        "data = pd.DataFrame({'x': prompt.x[:, 0], 'y': prompt.y})\n"
        + "".join(map(drag_edits.code, edits))
    )


def export_fit(shown: Scene) -> None:
    if not shown.curves:
        return
    edits, fit = shown.data.edits, "sl.predict(learner, data.x, data.y, grid)"
    code = _setup(shown, edits[:-1])
    if "before" in shown.curves:
        code += f"before = {fit}\n"
    if "predicted" in shown.curves and isinstance(edits[-1], Move):
        code += (
            "J = sl.jacobian(learner, data.x, data.y, grid)\n"
            f"predicted = before + {edits[-1].by} * J[:, data.index.get_loc({edits[-1].point})]\n"
        )
    columns = ", ".join(f"{name!r}: {name}" for name in shown.curves)
    code += "".join(map(drag_edits.code, edits[-1:]))
    code += f"fit = {fit}\ntable = pd.DataFrame({{'x': grid, {columns}}})"
    st.caption("The dragged fit:", width="content")
    figures.export("dragged-fit", lambda: pd.DataFrame({"x": shown.grid} | shown.curves), code)


def show_column(shown: Scene, height: int) -> None:
    """How far the fit moves for each unit that the selected label does."""
    if shown.jacobian is None:
        return
    column = shown.jacobian[:, shown.row]
    figures.show(
        plots.column(shown.grid, column, shown.data.x[shown.row, 0], shown.view.name, height),
        "column",
        lambda: pd.DataFrame({"x": shown.grid, "column": column}),
        _setup(shown, shown.data.edits) + "J = sl.jacobian(learner, data.x, data.y, grid)\n"
        f"table = pd.DataFrame({{'x': grid, 'column': J[:, {shown.row}]}})",
    )


def statement(shown: Scene) -> str:
    """What the last edit did, and how much of that J foresaw."""
    if shown.jacobian is None:
        return "Add a point, or undo the last edit, to get the fit back."
    if "before" not in shown.curves:
        own = np.interp(shown.data.x[shown.row, 0], shown.grid, shown.jacobian[:, shown.row])
        return f"J says: raise the marked label by 1, and the fit there moves by **{own:+.2f}**."
    last, curves = shown.data.edits[-1], shown.curves
    moved = np.abs(curves["fit"] - curves["before"]).max()
    if not isinstance(last, Move):
        done = "Adding" if isinstance(last, Add) else "Removing"
        return f"{done} that point moved the fit by up to **{moved:.2f}**."
    gap = np.abs(curves["fit"] - curves["predicted"]).max()
    if gap < 1e-9:
        verdict = "J was exact, as it is for a linear smoother."
    elif gap < 0.25 * moved:
        verdict = "So J foresaw most of it."
    else:
        verdict = "J is a local slope, and this move went beyond its reach."
    return (
        f"The label moved by **{last.by:+.2f}**, and the fit by up to **{moved:.2f}**. "
        f"The largest gap between J's prediction and the true refit is **{gap:.3f}**. {verdict}"
    )
