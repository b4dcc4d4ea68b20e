"""How does each learner fit the table? The fit along each column of x, with one's interval."""

import math
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...errors import InputError
from ...inputs import Array
from ...learners.base import Learner
from ..one_prompt import each, rows_of, stacked
from ..plots import theme
from ..plots.panels import DAY, Panel, Styles, side_by_side
from ..setting import Setting
from ..view import View, tables_of
from ..words import plain
from .fitted import (
    OPTIONS,
    Band,
    axis_along,
    band_of,
    dot_size,
    fitted_rows,
    has_two_classes,
    predictions,
    row_limit,
)

MOST_ACROSS = 4  # panels in a row
_JITTER = 0.02  # of 0/1 labels, so that rows at one x can be told apart


def curves(learner: Learner, x: Array, y: Array, band: Band | None = None) -> pd.DataFrame:
    """The fit along each column of x, with the other columns at their medians."""
    points = 21 if x.shape[1] > 1 else 201 if len(x) < 200 else 801
    grids = [np.linspace(column.min(), column.max(), points) for column in x.T]
    if x.shape[1] > 1:  # a column of a few values is shown at those
        grids = [min(np.unique(v), grid, key=len) for v, grid in zip(x.T, grids, strict=True)]
    column = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
    at = np.tile(np.quantile(x, 0.5, axis=0, method="lower"), (len(column), 1))
    at[np.arange(len(at)), column] = along = np.concatenate(grids)
    if band is not None and band[1] == "function":  # each point costs two refits
        table, some = predictions(learner, x, y, at), np.arange(0, len(at), len(at) // 20)
        bounds = predictions(learner, x, y, at[some], band).set_index(some)
        table[["lower", "upper"]], table.attrs = bounds[["lower", "upper"]], bounds.attrs
    else:
        table = predictions(learner, x, y, at, band)
    table.insert(0, "column", column)
    table.insert(1, "x", along)
    return table


def data(setting: Setting) -> pd.DataFrame:
    """The curves, the lead's first, and then the points. Only a point has a line and a y."""
    rows, band = fitted_rows(setting), band_of(setting)
    x, y, several, binary = rows.x, rows.y, rows.x.shape[1] > 1, has_two_classes(rows.y)
    learners = {setting.name: setting.learner, **setting.learners}
    jobs = {name: partial(curves, learner, x, y) for name, learner in learners.items()}
    found, notes = each(jobs)
    lead = next(iter(found))
    if not (several and binary):
        try:
            found[lead] = work.run_pieces([jobs[lead], partial(jobs[lead], band)])[-1]
        except InputError as error:
            notes.append(f"{lead} has no interval here. {error}")
    points = []
    residuals = y - work.run(predictions, learners[lead], x, y, x).fit if several else None
    for place, curve in found[lead].groupby("column") if not (several and binary) else ():
        at = x[:, place]
        height = y if residuals is None else np.interp(at, curve.x, curve.fit) + residuals
        points.append(pd.DataFrame({"column": place, "x": at, "line": rows.lines, "y": height}))
    table = pd.concat([stacked(found, notes), *points], ignore_index=True)
    table["column"] = np.array(rows.x_names)[table.column]
    table.attrs = {"notes": notes, "method": found[lead].attrs.get("method", "")}
    return table


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    rows, styles = rows_of(setting), Styles(data.learner.dropna().unique())
    count, binary = len(rows.x_names), has_two_classes(rows.y)
    across = math.ceil(count / math.ceil(count / MOST_ACROSS))
    panels: list[Panel] = []
    for place, (name, dated) in enumerate(zip(rows.x_names, rows.dates, strict=True)):
        part, unit, traces = data[data.column == name], DAY if dated else 1, []
        fits, dots = tables_of(part), part[part.learner.isna()]
        lead, curve = next(iter(fits.items()))
        if "lower" in curve:
            bounds = unit * curve.x, curve.lower, curve.upper
            traces.append(theme.band(*bounds, styles.colour(lead), name=theme.plain(lead)))
        if len(dots):
            jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(dots)) * binary
            at, heights = unit * dots.x.to_numpy(), dots.y.to_numpy() + jitter
            size, opacity = (4, 0.45) if count > 1 else (dot_size(len(dots)), 1)
            traces.append(theme.points(at, heights, "rows", size=size, opacity=opacity))
        for rank, (learner, fit) in reversed([*enumerate(fits.items())]):  # the lead is on top
            line = unit * fit.x.to_numpy(), fit.fit.to_numpy()
            traces.append(styles.line(*line, learner, legendrank=rank))
            traces[-1]["line"]["width"] = 2.5 if rank else 4
        title = f"P({rows.y_name} = 1)" if binary else rows.y_name
        y_axis = theme.axis("" if place % across else theme.plain(title))
        y_axis |= {"matches": "y", "showticklabels": place % across == 0} if place else {}
        y_axis |= {"range": [-0.05, 1.05]} if binary else {}
        panels.append((traces, axis_along(name, dated, zeroline=False), y_axis))
    down = math.ceil(count / across)
    made = side_by_side(panels, 400 if down == 1 else 60 + 220 * down, 0.03, columns=across)
    for place in range(count if down > 1 else 0):  # `side_by_side` spaces at most two rows
        top = 1 - place // across / (down - 0.3)
        made.layout[f"yaxis{place + 1}"]["domain"] = [max(top - 0.7 / (down - 0.3), 0), top]
    return made


def finding(data: pd.DataFrame, setting: Setting) -> str:
    if (used := row_limit(setting)) == setting.n:
        return ""
    return (
        f"The table has {setting.n:,} rows. Each learner is fitted to the same subsample of "
        f"{used:,}, spread evenly over x."
    )


def caption(data: pd.DataFrame, setting: Setting) -> str:
    binary, said = has_two_classes(setting.prompt.y), []
    if setting.prompt.x.shape[1] > 1:
        what = "probability" if binary else "fit"
        said.append(f"Each line is the {what} along one column, with the others at their medians.")
        said += [] if binary else ["A point is a row's residual added to the thick line."]
    if method := data.attrs["method"]:
        said.append(
            f"The band is the {setting['level']:.0%} interval of {plain(data.learner[0])} for "
            f"{'the probability' if binary else 'a new y'}. Method: {plain(method)}."
        )
    return " ".join(said)


EFFECTS = View("effects", data, figure, finding, caption, OPTIONS, takes_rows=True)
