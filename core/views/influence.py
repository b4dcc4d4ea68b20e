"""How far can one label pull its fit? The influence curve, beside the line that J predicts."""

from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..diagnostics import stress
from ..formatting import fixed, number
from .plots import theme
from .plots.panels import Styles, guide, padded, side_by_side
from .setting import Setting
from .view import View, gather, tables_of
from .words import plain

STRAIGHT = 0.1  # of the line's change, within which a curve follows the line


def data(setting: Setting) -> pd.DataFrame:
    """The columns of `influence`, and `linear`: the change that J predicts."""
    x, y = setting.prompt.x, setting.prompt.y
    row, moves = stress.row_of(x, setting["row"]), stress.moves_of(y, setting["moves"])
    learners = {name: m for name, m in setting.with_reference.items() if not m.traits.binary}
    table = gather(
        (name, partial(stress.moved_label, learner, x, y, row, np.union1d(moves, 0)))
        for name, learner in ({**setting.learners} | learners).items()
    )
    slopes = table[table.move == 0].set_index("learner").leverage
    table["linear"] = table.move * table.learner.map(slopes)
    table.attrs["row"] = row
    return table


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    tables, styles = tables_of(data), Styles(setting.learners, setting.reference_name)
    own = tables.get(setting.name, data[:0])
    changes, leverages = (
        [styles.line(t.move.to_numpy(), t[column].to_numpy(), name) for name, t in tables.items()]
        for column in ("change", "leverage")
    )
    line = guide(own.move.to_numpy(), own.linear.to_numpy(), "predicted by J")
    across = theme.axis("move of the label")
    levels = padded(np.append(data.leverage, 0), 0.08)
    return side_by_side(
        [
            ([*changes, line], across, theme.axis("change in its fit")),
            (leverages, across, theme.axis("leverage Jᵢᵢ", range=levels)),
        ],
        gap=0.11,
    )


def finding(data: pd.DataFrame, setting: Setting) -> str:
    own = data[data.learner == setting.name]
    start, far = own[own.move == 0].iloc[0], own.iloc[::-1].loc[lambda t: t.move.abs().idxmax()]
    room = STRAIGHT * own.linear.abs().max() + 1e-6 * abs(far.move)
    excess = own.change.abs() - own.linear.abs()
    if (own.change - own.linear).abs().max() <= room:
        verdict = "follows the straight line"
    elif excess.max() <= room and excess[far.name] < -room:
        verdict = "discounts a far label"
    elif excess.min() >= -room and excess[far.name] > room:
        verdict = "is pulled further than the line"
    else:
        verdict, far = "strays from the line", own.loc[(own.change - own.linear).abs().idxmax()]
    return (
        f"{plain(setting.name)} **{verdict}**. A move of {number(far.move)} changes its fit by "
        f"**{number(far.change, 2)}**, where J predicts **{number(far.linear, 2)}**. The label's "
        f"leverage goes from **{fixed(start.leverage, 3)}** to **{fixed(far.leverage, 3)}**."
    )


def caption(data: pd.DataFrame, setting: Setting) -> str:
    row, prompt = data.attrs["row"], setting.prompt
    where = f", at x = {number(prompt.x[row, 0], 2)}," if prompt.x.shape[1] == 1 else ""
    noise = f" The noise is σ = {number(prompt.noise)}." if prompt.noise else ""
    return f"The label of row {row}{where} moves, and the others stay.{noise}"


INFLUENCE = View(
    "influence",
    data,
    figure,
    finding,
    caption,
    options={"row": None, "moves": None},
    sliders=("noise", "n"),
    takes_rows=True,
)
