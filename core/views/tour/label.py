"""Move one label: the refit, what J predicted of it, and that label's column of J."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics import basic
from ...diagnostics.kernel import GRID_POINTS
from ...errors import InputError
from ...formatting import fixed
from ...inputs import Array
from ...learners.base import Learner
from ...settings import require
from ..kernels import query_span
from ..plots import theme
from ..setting import Setting
from ..view import View
from . import edits
from .edits import Add, EditedPrompt, Move

PREDICTED = "predicted from J"


def edited(setting: Setting) -> EditedPrompt:
    """The prompt after the option `edits`, and then after a `move` of the marked label."""
    require(
        setting.prompt.x.shape[1] == 1,
        "Labels are moved along one column of x. Choose such a task.",
    )
    largest = 1000 * max(setting.task.label_scale, 1) + abs(setting.task.label_centre)
    made = edits.read(setting["edits"], query_span(setting), largest)
    rows = edits.apply(setting.prompt, made)
    if setting["move"]:
        rows = edits.apply(setting.prompt, [*made, Move(marked(rows, setting), setting["move"])])
    return rows


def marked(rows: EditedPrompt, setting: Setting) -> int:
    """The point asked for, or the one edited last, or an inner one that has few neighbours."""
    wanted = [setting["point"], *(edit.point for edit in rows.edits[-1:])]
    x = np.interp(rows.x[:, 0], query_span(setting), (-1, 1))
    crowding = np.exp(-(((x[:, None] - x) / 0.2) ** 2)).sum(1) + 20 * x**4
    return next((p for p in wanted if p in rows.points), rows.points[crowding.argmin()])


def grid(setting: Setting) -> Array:
    return np.linspace(*query_span(setting), GRID_POINTS)


def response(rows: EditedPrompt, setting: Setting) -> tuple[Array, Array]:
    """The fit (q,) and J (q, n) on the grid."""
    return work.run(_fit_and_jacobian, setting.learner, rows.x, rows.y, grid(setting)[:, None])


def _fit_and_jacobian(learner: Learner, x: Array, y: Array, at: Array) -> tuple[Array, Array]:
    return basic.predict(learner, x, y, at), basic.jacobian(learner, x, y, at)


def data(setting: Setting) -> pd.DataFrame:
    """The fit and the marked label's column; the fit before the last edit, and J's prediction."""
    rows = edited(setting)
    fit, jacobian = response(rows, setting)
    column = jacobian[:, rows.points.index(marked(rows, setting))]
    table = pd.DataFrame({"x": grid(setting), "fit": fit, "column": column})
    if rows.edits:
        *earlier, last = rows.edits
        old = edits.apply(setting.prompt, earlier)
        with suppress(InputError):  # the edit may be what made the data fittable
            table["before"], slopes = response(old, setting)
            if isinstance(last, Move):
                table["predicted"] = (
                    table.before + last.by * slopes[:, old.points.index(last.point)]
                )
    return table


def _marked_at(setting: Setting) -> tuple[float, float]:
    rows = edited(setting)
    row = rows.points.index(marked(rows, setting))
    return float(rows.x[row, 0]), float(rows.y[row])


def _refit(data: pd.DataFrame, setting: Setting) -> go.Figure:
    rows, x, (at, label) = edited(setting), data.x.to_numpy(), _marked_at(setting)
    colours = theme.colours([setting.name, PREDICTED])
    styles: dict[str, tuple[str, dict[str, Any]]] = {
        "before": ("before", {"color": "#B5B5B5"}),
        "fit": (f"fit by {setting.name}", {"color": colours[setting.name], "width": 4}),
        "predicted": (PREDICTED, {"color": colours[PREDICTED], "dash": "dash"}),
    }
    lines = [
        theme.line(x, data[curve].to_numpy(), name) | {"line": {"width": 3} | style}
        for curve, (name, style) in styles.items()
        if curve in data
    ]
    points = [
        theme.points(rows.x[:, 0], rows.y, "labels", size=11, showlegend=False),
        theme.points([at], [label], "the marked label", theme.BLACK, 18, showlegend=False),
    ]
    axes = {"xaxis": theme.axis("x"), "yaxis": theme.axis("y")}
    return theme.figure([*points, *lines], setting["height"], showlegend=True, **axes)


def _what_moved(data: pd.DataFrame, setting: Setting) -> str:
    own = np.interp(_marked_at(setting)[0], data.x, data.column)
    pull = f"J says: raise the marked label by 1, and the fit there moves by **{fixed(own, 2)}**."
    if "before" not in data:
        return pull
    last, moved = edited(setting).edits[-1], (data.fit - data.before).abs().max()
    if not isinstance(last, Move):
        done = "Adding" if isinstance(last, Add) else "Removing"
        return f"{done} that point moved the fit by up to **{moved:.2f}**. {pull}"
    gap = (data.fit - data.predicted).abs().max()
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


def _column(data: pd.DataFrame, setting: Setting) -> go.Figure:
    colour = theme.colours([setting.name])[setting.name]
    filled = {"fill": "tozeroy", "fillcolor": theme.translucent(colour)}
    x, slopes = data.x.to_numpy(), data.column.to_numpy()
    return theme.figure(
        [theme.line(x, slopes, "that label's column of J", colour, **filled)],
        setting["height"],
        xaxis=theme.axis("x"),
        yaxis=theme.axis("fit's move per unit"),
        shapes=[theme.rule("x", _marked_at(setting)[0])],
        showlegend=True,
    )


_OPTIONS = {"edits": "", "point": None, "move": 0.0, "height": 380}
REFIT = View(
    "refit", data, _refit, _what_moved, "The fit, and the marked label.", _OPTIONS, takes_rows=True
)
COLUMN = View("column", data, _column, options=_OPTIONS, takes_rows=True)
