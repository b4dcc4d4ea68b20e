"""How does each learner fit the table? The fit along each column of x, with one's interval."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...errors import InputError
from ...formatting import counted
from ...learners.base import Learner
from ...tables.grid import on_lines
from ..one_prompt import each, rows_of, stacked
from ..plots import theme
from ..plots.panels import DAY, Panel, Styles, Trace, padded, side_by_side
from ..rows import Rows
from ..setting import Setting
from ..view import View, tables_of
from ..words import plain
from .fitted import (
    DISCOUNTED,
    OPTIONS,
    Band,
    axis_along,
    band_of,
    dot_size,
    event,
    fitted_rows,
    has_two_classes,
    label_weights,
    predictions,
    row_limit,
    short_word,
    with_short_names,
)

MOST_ACROSS = 4  # panels in a row
_JITTER, _LEVEL_JITTER = 0.02, 0.12  # of 0/1 labels and of levels, so that rows can be told apart
_DODGE = 0.16  # between the learners at one level


def curves(learner: Learner, rows: Rows, band: Band | None = None) -> pd.DataFrame:
    """The fit along each column of x, with the others at their medians or commonest levels."""
    x, y = rows.x, rows.y
    points, grids, usual = 21 if len(rows.x_names) > 1 else 201 if len(y) < 200 else 801, [], []
    for cells, gaps, category in zip(x.T, rows.gaps.T, rows.levels, strict=True):
        cells = cells if gaps.all() else cells[~gaps]
        values, counts = np.unique(cells, return_counts=True)
        few = category or (x.shape[1] > 1 and len(values) <= points)
        grids.append(values if few else np.linspace(values[0], values[-1], points))
        usual.append(
            values[counts.argmax()] if category else np.quantile(cells, 0.5, method="lower")
        )
    column = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
    at = np.tile(usual, (len(column), 1))
    at[np.arange(len(at)), column] = along = np.concatenate(grids)
    if band is not None and band[1] == "function" and not any(rows.levels):  # two refits a point
        table, some = predictions(learner, x, y, at), np.arange(0, len(at), len(at) // 20)
        bounds = predictions(learner, x, y, at[some], band).set_index(some)
        table[["lower", "upper"]], table.attrs = bounds[["lower", "upper"]], bounds.attrs
    else:
        table = predictions(learner, x, y, at, band)
    table.insert(0, "column", column)
    table.insert(1, "x", along)
    return table


def data(setting: Setting) -> pd.DataFrame:
    """The curves, the lead's first, and then the points, which have a line, a y and a weight."""
    rows, band = fitted_rows(setting), band_of(setting)
    learners = {setting.name: setting.learner, **setting.learners}
    jobs = {name: partial(curves, learner, rows) for name, learner in learners.items()}
    found, notes = each(jobs)
    lead, points = next(iter(found)), []
    if len(rows.x_names) == 1 or not has_two_classes(rows.y):
        try:
            found[lead] = work.run_pieces([jobs[lead], partial(jobs[lead], band)])[-1]
        except InputError as error:
            notes.append(f"{lead} has no interval here. {error}")
        points = _points(learners[lead], found[lead], rows)
    table = pd.concat([stacked(found, notes), *points], ignore_index=True)
    if any(rows.levels):
        cells = zip((rows.levels[place] for place in table.column), table.x, strict=True)
        table.insert(3, "level", [levels[int(code)] if levels else None for levels, code in cells])
    table["column"] = np.array(rows.x_names)[table.column]
    table.attrs = {"notes": notes, "method": found[lead].attrs.get("method", "")}
    return table


def _points(learner: Learner, fit: pd.DataFrame, rows: Rows) -> list[pd.DataFrame]:
    """The labels, or with several columns each one's partial residuals."""
    x, y, points = rows.x, rows.y, []
    weights = work.run(label_weights, learner, x, y)
    residuals = y - work.run(predictions, learner, x, y, x).fit if x.shape[1] > 1 else None
    for place, curve in fit.groupby("column"):
        at = x[:, place]
        height = y if residuals is None else np.interp(at, curve.x, curve.fit) + residuals
        columns = {"column": place, "x": at, "line": rows.lines, "y": height, "weight": weights}
        points.append(pd.DataFrame(columns)[~rows.gaps[:, place]])
    return points


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    rows, styles = rows_of(setting), Styles(data.learner.dropna().unique())
    count, y_axis = len(rows.x_names), _y_axis(data, rows)
    across = math.ceil(count / math.ceil(count / MOST_ACROSS))
    panels: list[Panel] = []
    for place, name in enumerate(rows.x_names):
        part = data[data.column == name]
        part = part.assign(x=part.x * (DAY if rows.dates[place] else 1))
        band, lines = (_at_levels if rows.levels[place] else _along)(tables_of(part), styles)
        dots = _dots(part[part.learner.isna()], rows, place, y_axis.get("range"))
        own = y_axis | ({"matches": "y"} if place else {})
        own |= {"title": None, "showticklabels": False} if place % across else {}
        panels.append(([*band, *dots, *lines], axis_along(rows, place), own))
    down = math.ceil(count / across)
    made = side_by_side(panels, 400 if down == 1 else 60 + 220 * down, 0.03, columns=across)
    for place in range(count if down > 1 else 0):  # `side_by_side` spaces at most two rows
        top = 1 - place // across / (down - 0.3)
        made.layout[f"yaxis{place + 1}"]["domain"] = [max(top - 0.7 / (down - 0.3), 0), top]
    made.layout.legend = {"xref": "container", "x": 0}  # so that a phone shows it unscrolled
    return with_short_names(made, styles.names)


def _y_axis(data: pd.DataFrame, rows: Rows) -> dict[str, Any]:
    """A discounted label does not stretch it."""
    if has_two_classes(rows.y):
        axis = theme.axis(f"P({event(rows)})", range=[-0.05, 1.05])
        if rows.outcomes:
            no, yes = map(short_word, rows.outcomes)
            axis |= {"tickvals": [0, 0.5, 1], "ticktext": [f"{no}: 0", "0.5", f"{yes}: 1"]}
        return axis
    axis = theme.axis(theme.plain(rows.y_name))
    if _discounted(data):
        lead = data[data.learner == data.learner[0]].filter(["fit", "lower", "upper"])
        heights = np.append(data.y[data.weight >= DISCOUNTED], lead)
        axis["range"] = padded(heights[~np.isnan(heights)], 0.08)
    return axis


def _along(fits: dict[str, pd.DataFrame], styles: Styles) -> tuple[list[Trace], list[Trace]]:
    """The lead's band, and the lines with the lead's on top."""
    band, lines = [], []
    for rank, (name, fit) in enumerate(fits.items()):
        if "lower" in fit and not rank:
            bounds = fit.x, fit.lower, fit.upper
            band.append(theme.band(*bounds, styles.colour(name), name=theme.plain(name)))
        lines.append(styles.line(fit.x.to_numpy(), fit.fit.to_numpy(), name, legendrank=rank))
        lines[-1]["line"]["width"] = 2.5 if rank else 4
    return band, lines[::-1]


def _at_levels(fits: dict[str, pd.DataFrame], styles: Styles) -> tuple[list[Trace], list[Trace]]:
    """Levels have no order, so nothing joins them."""
    bars, marks = [], []
    for rank, (name, fit) in enumerate(fits.items()):
        at = fit.x.to_numpy() + _DODGE * math.ceil(rank / 2) * (-1) ** rank
        if "lower" in fit and not rank:
            heights = {"base": fit.lower.to_numpy(), "y": (fit.upper - fit.lower).to_numpy()}
            style = {"marker": {"color": theme.translucent(styles.colour(name))}, "width": 0.7}
            quiet = {"name": theme.plain(name), "showlegend": False, "hoverinfo": "skip"}
            bars.append({"type": "bar", "x": at} | heights | style | quiet)
        hover = {"text": [*map(theme.plain, fit.level)], "hovertemplate": "%{text}: %{y:.4g}"}
        size = (9 if rank else 13) - 3 * (len(fit) > 12)
        marks.append(styles.points(at, fit.fit.to_numpy(), name, size, legendrank=rank, **hover))
    return bars, marks[::-1]


def _dots(dots: pd.DataFrame, rows: Rows, place: int, ends: list[float] | None) -> list[Trace]:
    if dots.empty:
        return []
    across, up = np.random.default_rng(0).uniform(-1, 1, (2, len(dots)))
    x = dots.x.to_numpy() + _LEVEL_JITTER * across * bool(rows.levels[place])
    y = dots.y.to_numpy() + _JITTER * up * has_two_classes(rows.y)
    size, opacity = (4, 0.45) if len(rows.x_names) > 1 else (dot_size(len(dots)), 1)
    wild = dots.weight.to_numpy() < DISCOUNTED
    traces = [
        theme.points(x[~wild], y[~wild], "rows", size=size, opacity=opacity, showlegend=False)
    ]
    if ends and wild.any():
        room = 0.03 * (ends[1] - ends[0])
        drawn = y[wild].clip(ends[0] + room, ends[1] - room)
        beyond = [drawn < y[wild], drawn > y[wild]]
        symbols = np.select(beyond, ["triangle-up", "triangle-down"], "x").tolist()
        lines = [f"line {line:.0f}" for line in dots.line[wild]]
        hover = {"text": lines, "hovertemplate": "%{text}<extra></extra>"}
        traces.append(theme.points(x[wild], drawn, "discounted", theme.BLACK, 12, **hover))
        traces[-1]["marker"]["symbol"] = symbols
    return traces


def _discounted(data: pd.DataFrame) -> list[int]:
    wild = data.line[data.weight < DISCOUNTED] if "weight" in data else []
    return sorted(set(map(int, wild)))


def finding(data: pd.DataFrame, setting: Setting) -> str:
    said = []
    if (used := row_limit(setting)) < setting.n:
        said.append(
            f"The table has {setting.n:,} rows. Each learner is fitted to the same subsample of "
            f"{used:,}, spread evenly over x."
        )
    if lines := _discounted(data):
        said.append(
            f"{plain(data.learner[0])} discounted **{counted(len(lines), 'label')}** that the "
            f"other rows contradict, on {on_lines(lines)}. Look for a typing error there."
        )
    return " ".join(said)


def caption(data: pd.DataFrame, setting: Setting) -> str:
    rows, said = rows_of(setting), []
    binary = has_two_classes(rows.y)
    if len(rows.x_names) > 1:
        said.append(
            f"Each panel is the {'probability' if binary else 'fit'} along one column, with the "
            f"others at their medians{' or commonest levels' * any(rows.levels)}."
        )
        if not binary:
            said.append(f"A point is a row's residual added to {plain(data.learner[0])}'s fit.")
    if method := data.attrs["method"]:
        said.append(
            f"The band is the {setting['level']:.0%} interval of {plain(data.learner[0])} for "
            f"{'the probability' if binary else 'a new y'}. Method: {plain(method)}."
        )
    if _discounted(data):
        said.append("A triangle is a label beyond the axis, where it may pull the rivals too.")
    return " ".join(said)


EFFECTS = View("effects", data, figure, finding, caption, OPTIONS, takes_rows=True)
