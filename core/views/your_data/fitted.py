"""What the views of a table share: the rows that are fitted, and predictions from them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...diagnostics import arguments, basic
from ...diagnostics.bayes.intervals import intervals
from ...diagnostics.budget import plan
from ...inputs import Array, as_noise
from ...labels import is_binary
from ...learners.base import Learner
from ...learners.capabilities import Discounts
from ...subsample import subsample
from ..one_prompt import on_rows, rows_of
from ..plots import theme
from ..rows import Rows
from ..setting import Setting

Band = tuple[float, str, float | None]  # the level, "label" or "function", and σ if it is known

DISCOUNTED = 0.5  # a label of less weight is marked

# `sigma` is the noise of the rows, by default an estimate.
OPTIONS = {"level": 0.9, "sigma": None, "max_rows": None}


def has_two_classes(y: Array) -> bool:
    return bool(is_binary(y) and np.ptp(y) > 0)


def row_limit(setting: Setting) -> int:
    """The most rows that every learner can take."""
    (n, d), binary = setting.prompt.x.shape, has_two_classes(setting.prompt.y)
    most, learners = setting.options.get("max_rows"), setting.learners.values()
    return min(plan(one, n, binary or one.traits.binary, most, d).rows for one in learners)


def fitted_rows(setting: Setting) -> Rows:
    return rows_of(on_rows(setting, subsample(setting.prompt.x, row_limit(setting))))


def band_of(setting: Setting) -> Band:
    """A 0/1 label has no interval, but its probability has."""
    of = "function" if has_two_classes(setting.prompt.y) else "label"
    noise = None if setting["sigma"] is None else as_noise(setting["sigma"])
    return arguments.level(setting["level"]), of, noise


def predictions(
    learner: Learner, x: Array, y: Array, at: Array, band: Band | None = None
) -> pd.DataFrame:
    """For two classes the fit is a probability, so a smoother's is cut off at 0 and 1."""
    if band is None:
        table = pd.DataFrame({"fit": basic.predict_in_parts(learner, x, y, at)})
    else:
        table = intervals(learner, x, y, at, *band)
    if has_two_classes(y):
        table["fit"] = table.fit.clip(0, 1)
    return table


def label_weights(learner: Learner, x: Array, y: Array) -> Array:
    discounts = learner.capability(Discounts)
    return np.ones(len(y)) if discounts is None else discounts.label_weights(x, y)


def axis_along(rows: Rows, place: int) -> dict[str, Any]:
    """The axis of one column of x, in the user's words."""
    axis = theme.axis(theme.plain(rows.x_names[place]), zeroline=False)
    if levels := rows.levels[place]:
        ticks = {"tickvals": list(range(len(levels))), "ticktext": [*map(short_word, levels)]}
        return axis | ticks | {"range": [-0.6, len(levels) - 0.4], "showgrid": False}
    return axis | {"type": "date" if rows.dates[place] else "linear"}


def short_word(word: str) -> str:
    return theme.plain(word if len(word) <= 12 else word[:11] + "…")


def with_short_names(figure: go.Figure, names: Iterable[str]) -> go.Figure:
    """In the legend, a learner with long settings goes by its family, if it is the only one."""
    families = {theme.plain(name): theme.plain(name.partition(":")[0]) for name in names}
    for trace in figure.data:
        if len(trace.name) > 20 and [*families.values()].count(families.get(trace.name, "")) == 1:
            trace.name = families[trace.name]
    return figure


def event(rows: Rows) -> str:
    """What a probability is of."""
    return theme.plain(f"{rows.y_name} = {rows.outcomes[1] if rows.outcomes else 1}")


def dot_size(count: int) -> int:
    return 8 if count <= 300 else 5
