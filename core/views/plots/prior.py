"""Implied priors beside the task's, from the tables of `prior_tables.py` under learners' names.

Scales follow the task's prior where they can, so that they hold still while the learner changes.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..setting import Setting
from ..view import tables_of
from . import theme
from .panels import Panel, padded, side_by_side

_DRAW_COLOURS = (theme.BLUE, theme.ORANGE, theme.GREEN, theme.PINK, theme.SKY)


def x_title(d: int) -> str:
    return "x" if d == 1 else "column 1 of x"


def _truth_name(data: pd.DataFrame) -> str:
    by_rule = any(found["against"] == "rule" for found in data.attrs["priors"].values())
    return "read from the exact rule" if by_rule else "the task's prior"


def draws(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """A panel for each learner, and one for the task."""
    tables, along = tables_of(data), x_title(setting.task.d)
    panels = [_draws_panel(table, "implied", along) for table in tables.values()]
    panels.append(_draws_panel(next(iter(tables.values())), "task", along))
    panels[0][2]["title"] = {"text": "f(x)"}
    for before, panel in pairwise(panels):  # on a phone, ticks would lie over the panel before
        panel[2]["showticklabels"] = panel[2]["range"] != before[2]["range"]
    traits = [learner.traits for learner in setting.learners.values()]
    trained = all(each.trained_n and each.task == setting.task for each in traits)
    rough = any(found["rough"] for found in data.attrs["priors"].values())
    titles = [f"{'A first look at' if rough else 'From'} {theme.plain(name)}" for name in tables]
    titles.append(
        _truth_name(data).replace("task's", "training" if trained else "task's").capitalize()
    )
    return side_by_side(
        panels,
        setting["height"],
        0.1 / len(panels) + 0.01,
        [f"<b>{title}</b>" for title in titles],
        margin={"t": 32},
        width=max(800, 80 + 280 * len(panels)),
    )


def _draws_panel(table: pd.DataFrame, source: str, along: str) -> Panel:
    lines = [
        theme.line(rows.x.to_numpy(), rows[source].to_numpy(), "", colour, showlegend=False)
        | {"hoverinfo": "skip"}
        for (_, rows), colour in zip(table.groupby("draw"), _DRAW_COLOURS, strict=True)
    ]
    ends = padded(table.task.to_numpy(), 0.12)
    if table[source].between(*ends).mean() < 0.9:  # far wider than the task's: its own scale
        ends = padded(table[source].to_numpy(), 0.05)
    across = theme.axis(along, range=[table.x.min(), table.x.max()], nticks=6, tickangle=0)
    return lines, across, {"range": ends, "nticks": 6}


def covariances(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """All on the task's colour scale. One that is far larger is divided, and says by what."""
    at, tables = data.a.unique(), tables_of(data)
    limit = data.task.abs().quantile(0.98) or data.implied.abs().quantile(0.98) or 1.0
    shown = []
    for name, table in tables.items():
        ratio = table.implied.abs().quantile(0.98) / limit
        divisor = theme.round_step(ratio) if ratio > 3 else 1
        shown.append(
            (theme.plain(name) + f" ÷ {divisor:g}" * (divisor > 1), table.implied / divisor)
        )
    shown.append((_truth_name(data), table.task))
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain", "nticks": 4}
    along = "column" if setting.task.d > 1 else "x"
    panels: list[Panel] = [
        (
            [
                {"type": "heatmap", "x": at, "y": at, "coloraxis": "coloraxis"}
                | {"z": values.to_numpy(np.float32).reshape(len(at), -1), "showlegend": False}
                | {"hovertemplate": "%{z:.3g}<extra></extra>"}
            ],
            theme.axis(along, tickangle=0, **bare),
            theme.axis("" if index else along, scaleanchor="x", autorange="reversed", **bare)
            | {"showticklabels": not index},
        )
        for index, (_, values) in enumerate(shown)
    ]
    titles = [title for title, _ in shown]
    return side_by_side(panels, 300, 0.04, titles, coloraxis=theme.signed_scale(limit, "Cov"))


def eigenvalues(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """On a log axis if the priors differ too much for a linear one."""
    tables, bars = tables_of(data), []
    for (name, table), colour in zip(tables.items(), _colours(tables), strict=True):
        index, style = table["index"].to_numpy(), {"type": "bar", "marker": {"color": colour}}
        bars.append(style | {"x": index, "y": table.implied.to_numpy(), "name": theme.plain(name)})
    truth = theme.points(index, table.task.to_numpy(), _truth_name(data), theme.BLACK, 11)
    truth["marker"] |= {"symbol": "circle-open", "line": {"width": 2.5}}
    top, largest = float(data.task.max()), float(data.implied.max())
    scale: dict[str, Any] = {"range": [0, 1.15 * max(largest, 1.25 * top)]}
    if not top / 10 < largest < 3 * top:
        logs = np.log10([value or 1.0 for value in (top, largest)])
        scale = {"type": "log", "range": [logs.min() - 2.5, logs.max() + 0.3]}
    return theme.figure(
        [*bars, truth],
        300,
        xaxis=theme.axis("rank", showgrid=False, dtick=1 if len(index) <= 12 else 5, tickangle=0),
        yaxis=theme.axis("eigenvalue of K/σ²", nticks=6, exponentformat="power", **scale),
    )


def eigenfunctions(data: pd.DataFrame, setting: Setting) -> go.Figure:
    ends, panels = padded(np.append(data.task, -data.task), 0.1), []
    for index, (_, rows) in enumerate(data.groupby("eigenfunction")):
        tables, lines = tables_of(rows), []
        for (name, table), colour in zip(tables.items(), _colours(tables), strict=True):
            lines.append(theme.line(table.x.to_numpy(), table.implied.to_numpy(), name, colour))
            lines[-1]["line"]["width"] = 6
        lines.append(theme.line(table.x.to_numpy(), table.task.to_numpy(), _truth_name(data)))
        along = f"column {rows.column.iloc[0]}" if setting.task.d > 1 else "x"
        up = theme.axis("" if index else "eigenfunction", range=ends, showticklabels=not index)
        panels.append((lines, theme.axis(along, nticks=3, tickangle=0), up))
    return side_by_side(panels, 240, 0.03, hovermode=False)


def _colours(names: Iterable[str]) -> list[str]:
    colours = theme.colours(list(names))
    return [colours[name] for name in names]
