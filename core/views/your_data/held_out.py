"""How well does each learner predict rows that it has not seen? Cross-validation."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...errors import InputError
from ...formatting import counted, listed, number, percent
from ...inputs import Array
from ...learners.base import Learner
from ...settings import require
from ...statistics import ratio_and_error
from ..one_prompt import each, rows_of, stacked
from ..plots import theme
from ..plots.panels import Styles, Trace, guide, padded, side_by_side, square_axes
from ..setting import Setting
from ..view import View, tables_of
from ..words import plain
from .fitted import (
    DISCOUNTED,
    OPTIONS,
    Band,
    band_of,
    dot_size,
    event,
    fitted_rows,
    has_two_classes,
    label_weights,
    predictions,
    with_short_names,
)

FOLDS, LEAST_ROWS = 5, 10


def held_out(learner: Learner, x: Array, y: Array, band: Band | None = None) -> pd.DataFrame:
    """Each row's prediction from a fit to the other folds."""
    folds = np.random.default_rng(0).permutation(len(y)) % FOLDS
    parts = [
        predictions(learner, x[~held], y[~held], x[held], band).set_index(np.flatnonzero(held))
        for held in (folds == fold for fold in range(FOLDS))
    ]
    return pd.concat(parts).sort_index()


def data(setting: Setting) -> pd.DataFrame:
    """The lead comes first, with its intervals if it has any. The labels' weights are its own."""
    rows, learners = fitted_rows(setting), {setting.name: setting.learner, **setting.learners}
    require(len(rows.y) >= LEAST_ROWS, f"Cross-validation needs {LEAST_ROWS} rows. Give more.")
    jobs = {name: partial(held_out, one, rows.x, rows.y) for name, one in learners.items()}
    if not has_two_classes(rows.y):
        with suppress(InputError):
            work.run_all([banded := partial(jobs[setting.name], band_of(setting))])
            jobs[setting.name] = banded
    found, notes = each(jobs)
    weights = work.run(label_weights, learners[next(iter(found))], rows.x, rows.y)
    shared = {"line": rows.lines, "y": rows.y, "weight": weights}
    return stacked({name: {**shared, **own} for name, own in found.items()}, notes)


def calibration(held: pd.DataFrame) -> pd.DataFrame:
    """In groups of rows with like probabilities: their mean, and the share of ones."""
    count = min(10, max(3, len(held) // 20))
    chance = held.fit.clip(0, 1)
    edges = np.unique(np.quantile(chance, np.arange(1, count) / count))
    groups = held.assign(fit=chance).groupby(np.searchsorted(edges, chance))
    table = groups.agg(predicted=("fit", "mean"), observed=("y", "mean"), rows=("y", "size"))
    share = (table.observed * table.rows + 0.5) / (table.rows + 1)  # never 0 or 1
    return table.assign(se=np.sqrt(share * (1 - share) / table.rows))


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    if has_two_classes(setting.prompt.y):
        traces, ends = _calibration_lines(data), [-0.04, 1.04]
        titles = f"predicted P({event(rows_of(setting))})", "observed share"
    else:
        rows = next(iter(tables_of(data[data.weight >= DISCOUNTED]).values()))
        traces, ends = _predicted_points(rows), padded(np.append(rows.fit, rows.y), 0.04)
        titles = "held-out prediction", theme.plain(rows_of(setting).y_name)
    diagonal = guide(ends, ends, "equal", showlegend=False)
    made = side_by_side([([*traces, diagonal], *square_axes(*titles, ends))], 400, width=480)
    return with_short_names(made, data.learner.unique())


def _calibration_lines(data: pd.DataFrame) -> list[Trace]:
    styles, traces = Styles(data.learner.unique()), []
    for name, rows in tables_of(data).items():
        x, y, se = calibration(rows)[["predicted", "observed", "se"]].to_numpy().T
        bars = {"array": se, "width": 0, "color": theme.translucent(styles.colour(name), 0.6)}
        traces.append(styles.line(x, y, name, mode="lines+markers", error_y=bars))
    return traces


def _predicted_points(rows: pd.DataFrame) -> list[Trace]:
    """Each label against its held-out prediction, over that prediction's interval."""
    fit, traces, groups = rows.fit.to_numpy(), [], [("rows", rows, theme.BLUE)]
    if "lower" in rows:
        bars = np.c_[fit, fit, np.nan * fit], np.c_[rows.lower, rows.upper, np.nan * fit]
        traces.append(theme.line(bars[0].ravel(), bars[1].ravel(), "interval", theme.LIGHT_GREY))
        inside = rows.y.between(rows.lower, rows.upper)
        groups = [("inside", rows[inside], theme.BLUE), ("outside", rows[~inside], theme.VERMILION)]
    for name, part, colour in groups:
        hover = {"text": [*map(str, part.line)], "hovertemplate": "line %{text}<extra></extra>"}
        at = part.fit.to_numpy(), part.y.to_numpy()
        traces.append(theme.points(*at, name, colour, dot_size(len(rows)), **hover))
    return traces


def finding(data: pd.DataFrame, setting: Setting) -> str:
    """Errors are compared row by row, so a difference has a standard error."""
    binary, tables = has_two_classes(setting.prompt.y), tables_of(data)
    squares = {name: (rows.y - rows.fit).to_numpy() ** 2 for name, rows in tables.items()}
    best, *rest = sorted(squares, key=lambda name: squares[name].mean())
    (lead, rows), root = next(iter(tables.items())), 1.0 if binary else 0.5
    measure = "Brier score" if binary else "root mean squared error"
    words = (
        f"In {FOLDS}-fold cross-validation, **{plain(best)}** has "
        f"{f'the least {measure},' if rest else f'a {measure} of'} "
        f"**{number(squares[best].mean() ** root)}**. "
        f"Always answering the mean of y gives {number(rows.y.var() ** root)}."
    )
    near, worse = list[str](), list[str]()
    floor = 1e-12 * rows.y.var() or 1.0  # smaller errors are rounding
    for name in rest:
        ratio, error = ratio_and_error(squares[name] + floor, squares[best] + floor)
        group = worse if ratio - 1 > max(2 * error, 0.01) else near
        group.append(f"{plain(name)} ({number(squares[name].mean() ** root)})")
    words += f"\n\nWithin chance of the best: {listed(near)}." if near else ""
    words += f"\n\nClearly worse: {listed(worse)}." if worse else ""
    if (wild := (rows.weight < DISCOUNTED).to_numpy()).any():
        errors = (f"{plain(k)} **{number(v[~wild].mean() ** root)}**" for k, v in squares.items())
        words += (
            f"\n\nWithout the {counted(int(wild.sum()), 'label')} that {plain(lead)} discounts, "
            f"which the figure leaves out, the errors are: {listed(errors)}."
        )
    if "lower" in rows:
        words += (
            f"\n\nThe {setting['level']:.0%} intervals of {plain(lead)} hold "
            f"**{percent(rows.y.between(rows.lower, rows.upper).mean())}** of the held-out rows."
        )
    return words


def caption(data: pd.DataFrame, setting: Setting) -> str:
    if has_two_classes(setting.prompt.y):
        return (
            "Calibration: held-out rows are grouped by their predicted probability. "
            "Honest probabilities lie on the diagonal. Bars are ±1 standard error."
        )
    bars = f" A grey bar is its {setting['level']:.0%} interval." if "lower" in data else ""
    return f"Each row is predicted by {plain(data.learner[0])} without its fold.{bars}"


HELD_OUT = View("held-out", data, figure, finding, caption, OPTIONS, takes_rows=True)
