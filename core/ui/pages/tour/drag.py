"""Points to drag. The browser moves the fit by J at once; the true refit follows from here."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ....diagnostics.kernel import GRID_POINTS
from ....errors import InputError
from ....formatting import fixed
from ....inputs import Array
from ....learners.base import Learner
from ....views.plots import theme
from ....views.plots import tour as plots
from ....views.plots.kernels import Span
from ... import calls, figures, live, text, url
from ...calls import Call
from ...view import View
from ..kernels import query_span
from . import drag_edits
from .drag_edits import MAX_EDITS, Add, EditedPrompt, Move

KEY = "points_to_drag"


def _source(*names: str) -> str:
    return "\n".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)


_SCRIPT, _STYLE = _source("drag_chart.js", "drag.js"), _source("drag.css")


def response(learner: Learner, x: Array, y: Array, span: Span) -> tuple[Array, Array]:
    """The fit (q,) and J (q, n) on a grid."""
    grid = np.linspace(*span, GRID_POINTS)
    return sl.predict(learner, x, y, grid), sl.jacobian(learner, x, y, grid)


def curves_table(
    span: Span,
    now: tuple[Array, Array],
    before: tuple[Array, Array] | None = None,
    move: tuple[int, float] | None = None,
) -> pd.DataFrame:
    """The fit, the fit before the last edit, and J's prediction if that moved one row's label."""
    table = pd.DataFrame({"x": np.linspace(*span, GRID_POINTS), "fit": now[0]})
    if before is not None:
        table["before"] = before[0]
        if move is not None:
            table["predicted"] = before[0] + move[1] * before[1][:, move[0]]
    return table


def column_table(span: Span, now: tuple[Array, Array], row: int) -> pd.DataFrame:
    return pd.DataFrame({"x": np.linspace(*span, GRID_POINTS), "column": now[1][:, row]})


def column_figure(table: pd.DataFrame, x: float, name: str, height: int) -> go.Figure:
    return plots.column(table.x.to_numpy(), table.column.to_numpy(), x, name, height)


@dataclass(frozen=True)
class Scene:
    """The data as edited, and what the last edit did to the fit."""

    view: View
    written: str  # the edits, as in the URL
    data: EditedPrompt
    point: int  # the selected one
    span: Span
    response: Call[tuple[Array, Array]]
    table: Call[pd.DataFrame] | None  # of `curves_table`; None if the learner cannot fit the data

    @property
    def row(self) -> int:
        return self.data.points.index(self.point)

    @property
    def grid(self) -> Array:
        return np.linspace(*self.span, GRID_POINTS)

    @property
    def curves(self) -> dict[str, Array]:
        table = {} if self.table is None else self.table.result
        return {name: table[name].to_numpy() for name in table if name != "x"}

    @property
    def jacobian(self) -> Array | None:
        return None if self.table is None else self.response.result[1]


def scene(view: View) -> Scene:
    """For a view with one column of x, and labels that are not binary."""
    written, edits, span, table = "", [], query_span(view), None
    largest = 1000 * max(view.task.label_scale, 1) + abs(view.task.label_centre)
    with text.section():
        edits = drag_edits.read(url.get("edits") or "", span, largest)
        written = url.get("edits") or ""
    data = drag_edits.apply(view.prompt, edits)
    now = Call(response, view.learner, data.x, data.y, span)
    with text.section():  # the points stay, so that the edit can be undone
        calls.values(now)
        table = Call(curves_table, span, now, **_last_edit(view, data, span))
    return Scene(view, written, data, _selected(data, span), span, now, table)


def _last_edit(view: View, data: EditedPrompt, span: Span) -> dict[str, Any]:
    if data.edits:
        *earlier, last = data.edits
        old = drag_edits.apply(view.prompt, earlier)
        before = Call(response, view.learner, old.x, old.y, span)
        with suppress(InputError):  # the edit may be what made the data fittable
            calls.values(before)
            move = (old.points.index(last.point), last.by) if isinstance(last, Move) else None
            return {"before": before, "move": move}
    return {}


def _selected(data: EditedPrompt, span: Span) -> int:
    wanted = [url.get("point"), *(str(edit.point) for edit in data.edits[-1:])]
    known = {str(point): point for point in data.points}
    # At first, an inner point with few neighbours, since it moves the fit most.
    x = np.interp(data.x[:, 0], span, (-1, 1))
    crowding = np.exp(-(((x[:, None] - x) / 0.2) ** 2)).sum(1) + 20 * x**4
    return next((known[name] for name in wanted if name in known), data.points[crowding.argmin()])


def show_points(shown: Scene, height: int) -> None:
    with figures.frame("dragged-fit"):
        _editor(shown, height)


def _editor(shown: Scene, height: int) -> None:
    def changed() -> None:
        change = _change()
        url.choose(edits=change.get("edits") or None, point=change.get("point"))

    view, data = shown.view, shown.data
    colours = theme.colours([view.name, "predicted from J"])
    component = st.components.v2.component("smootherlab_drag", js=_SCRIPT, css=_STYLE)
    component(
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
    return [float(f"{value:.7g}") for value in values]


def _label_range(shown: Scene) -> list[float]:
    """Room to drag in, which stays put until a label comes near its edge."""
    original, y = shown.view.prompt.y, shown.data.y
    room = 0.25 * max(np.ptp(original), 2 * shown.view.task.label_scale)
    return [
        float(min(original.min() - room, y.min() - room / 2)),
        float(max(original.max() + room, y.max() + room / 2)),
    ]


def export_fit(shown: Scene) -> None:
    if shown.table is not None:
        figure = Call(plots.dragged, shown.data.x, shown.data.y, shown.table, shown.view.name)
        figures.caption_and_export("dragged-fit", figure, shown.table, "The dragged fit:")


def show_column(shown: Scene, height: int) -> None:
    """How far the fit moves for each unit that the selected label does."""
    if shown.table is not None:
        table = Call(column_table, shown.span, shown.response, shown.row)
        figure = Call(column_figure, table, shown.data.x[shown.row, 0], shown.view.name, height)
        live.plot("column", lambda: figure, table)


def statement(shown: Scene) -> str:
    """What the last edit did, and how much of that J predicted."""
    if shown.jacobian is None:
        return "Add a point, or undo the last edit, to get the fit back."
    if "before" not in shown.curves:
        own = np.interp(shown.data.x[shown.row, 0], shown.grid, shown.jacobian[:, shown.row])
        return (
            f"J says: raise the marked label by 1, and the fit there moves by **{fixed(own, 2)}**."
        )
    last, curves = shown.data.edits[-1], shown.curves
    moved = np.abs(curves["fit"] - curves["before"]).max()
    if not isinstance(last, Move):
        done = "Adding" if isinstance(last, Add) else "Removing"
        return f"{done} that point moved the fit by up to **{moved:.2f}**."
    gap = np.abs(curves["fit"] - curves["predicted"]).max()
    if gap < 1e-9:
        verdict = "J was exact, as it is for a linear smoother."
    elif gap < 0.25 * moved:
        verdict = "So J predicted most of it."
    else:
        verdict = "J is a slope, so it holds only for smaller moves."
    return (
        f"The label moved by **{last.by:+.2f}**, and the fit by up to **{moved:.2f}**. "
        f"The largest gap between J's prediction and the true refit is **{gap:.3f}**. {verdict}"
    )
