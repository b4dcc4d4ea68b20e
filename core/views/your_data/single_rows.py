"""Which rows set their own fit, and which rows move a given one?"""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics import basic
from ...formatting import listed, number
from ...settings import require
from ..one_prompt import SUMMARY_OPTIONS, rows_of, stacked, summaries
from ..plots import theme
from ..plots.panels import DAY, Styles, side_by_side
from ..setting import Setting
from ..view import View, tables_of
from ..words import plain
from .fitted import axis_along, dot_size, fitted_rows

MOST_WEIGHTS = 10


def _leverages(setting: Setting) -> pd.DataFrame:
    """Along x if it has one column, else along the fit."""
    found, notes = summaries(setting)
    columns = {
        name: {
            "line": rows_of(setting).lines[s.used],
            "along": s.x[:, 0] if s.x.shape[1] == 1 else s.fitted,
            "leverage": s.leverage,
            "residual": s.y - s.loo_shortcut,
        }
        for name, s in found.items()
    }
    data = stacked(columns, notes)
    data.attrs["estimated"] = [name for name, s in found.items() if s.jacobian is None]
    return data


def _leverage_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    rows, styles, panels = rows_of(setting), Styles(data.learner.unique()), []
    several = len(rows.x_names) > 1
    axis, dated = theme.axis("fit") if several else axis_along(rows, 0), rows.dates == (True,)
    titles = {"leverage": "leverage Jᵢᵢ", "residual": "residual without the row"}
    for column, title in titles.items():
        traces = []
        for name, part in tables_of(data).items():
            at, size = part.along.to_numpy() * (DAY if dated else 1), dot_size(len(part))
            traces.append(styles.points(at, part[column].to_numpy(), name, size, opacity=0.75))
        panels.append((traces, axis, theme.axis(title, rangemode="tozero")))
    return side_by_side(panels, gap=0.1)


def _leverage_caption(data: pd.DataFrame, setting: Setting) -> str:
    rough = listed(map(plain, data.attrs["estimated"]))
    return "A row of high leverage sets its own fit. A residual is (y − ŷ)/(1 − Jᵢᵢ)." + (
        f" For {rough}, leverages are rough estimates." if rough else ""
    )


def _line(setting: Setting) -> int:
    lines = rows_of(setting).lines
    return int(lines[len(lines) // 2] if setting["line"] is None else setting["line"])


def _weights(setting: Setting) -> pd.DataFrame:
    """The largest entries of one row of J."""
    table, rows, line = rows_of(setting), fitted_rows(setting), _line(setting)
    require(line in table.lines, f"Line {line} is not a row that was read. Choose another.")
    query = table.x[table.lines == line]
    weights = work.run(basic.jacobian, setting.learner, rows.x, rows.y, query)[0]
    largest = np.argsort(-np.abs(weights), kind="stable")[:MOST_WEIGHTS]
    return pd.DataFrame({"line": rows.lines[largest], "weight": weights[largest]})


def _bars(data: pd.DataFrame, setting: Setting) -> go.Figure:
    line = _line(setting)
    names = [f"line {each}{' (itself)' * (each == line)}" for each in data.line]
    colours = np.where(data.weight > 0, theme.BLUE, theme.ORANGE).tolist()
    bars = {"type": "bar", "orientation": "h", "x": data.weight.to_numpy(), "y": names}
    return theme.figure(
        [bars | {"marker": {"color": colours}, "hovertemplate": "%{x:.3g}<extra></extra>"}],
        80 + 26 * len(names),
        xaxis=theme.axis(f"weight in the prediction for line {line}"),
        yaxis={"autorange": "reversed", "dtick": 1},
        margin={"t": 10},
    )


def _strongest(data: pd.DataFrame, setting: Setting) -> str:
    others = data[data.line != (line := _line(setting))]
    if others.empty:
        return ""
    return (
        f"Of the other rows, **line {others.line.iloc[0]}** moves the prediction for line {line} "
        f"most: {plain(setting.name)} changes it by {number(others.weight.iloc[0], 2)} for each "
        "unit of that y."
    )


LEVERAGE = View(
    "leverage",
    _leverages,
    _leverage_figure,
    caption=_leverage_caption,
    options=SUMMARY_OPTIONS,
    takes_rows=True,
)
ROW_WEIGHTS = View(
    "row-weights",
    _weights,
    _bars,
    _strongest,
    "The largest entries of one row of J. Raising the y of a blue row raises the prediction.",
    {"line": None, "max_rows": None},
    takes_rows=True,
)
