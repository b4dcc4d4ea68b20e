"""Does a layer hold the noise level or the task, and does the model act on it?"""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics.prompts import task_of
from ...formatting import fixed, number, plus_minus
from ...mechanism.probes import Probe, probe, varies
from ...tasks import Task
from ..plots import theme
from ..setting import Setting
from ..view import View
from ..words import plain
from .marks import layer_axis, marked

NOISES = (0.05, 1.0)  # for a task of one noise level, relative to the size of its labels
CLEAR = 3.0  # standard errors; more than two, since the best of several layers is reported


def probed_task(setting: Setting) -> Task:
    """A probe needs every part of a mixture, though the other views show one."""
    own = task_of(setting.learner)
    return own if setting.task in own.components else setting.task


def _noise_range(task: Task) -> tuple[float, ...] | None:
    return None if varies(task) else tuple(float(f"{v * task.label_scale:.2g}") for v in NOISES)


def _probe(setting: Setting) -> Probe:
    task = probed_task(setting)
    options = {"tokens": setting["tokens"], "noise": _noise_range(task)}
    return work.run(probe, setting.learner, setting.n, setting.seed, task, **options)


def scores(setting: Setting) -> pd.DataFrame:
    found = _probe(setting)
    data, names = found.table.copy(), ("target", "measure", "fitted_on", "scored_on")
    data.attrs = {name: getattr(found, name) for name in names}
    return data


def first_good_layer(scores: pd.DataFrame) -> int:
    """The first layer with most of the best score, so that later ones can act on a push."""
    lead = (scores.score - scores.shuffled).iloc[:-1]
    return int(scores.layer[(lead >= 0.8 * lead.max()).idxmax()])


def _scores_figure(table: pd.DataFrame, setting: Setting) -> go.Figure:
    traces = [
        marked(table.layer, table.score, "probe", theme.VERMILION, "circle", table.score_se),
        marked(table.layer, table.shuffled, "shuffled labels", theme.GREY, "x", table.shuffled_se),
    ]
    y_axis = theme.axis(f"held-out {table.attrs['measure']}")
    return theme.figure(traces, 320, xaxis=layer_axis(table.layer), yaxis=y_axis)


def readable(table: pd.DataFrame, setting: Setting) -> str:
    target, measure = table.attrs["target"], table.attrs["measure"]
    best = table.loc[table.score.idxmax()]
    clear = best.score - best.shuffled > CLEAR * np.hypot(best.score_se, best.shuffled_se)
    verdict = "can be read" if clear else "cannot be read clearly"
    embedding = table.score[table.layer == 0]
    start = f" The embedding alone scores {fixed(embedding.iloc[0], 2)}." if len(embedding) else ""
    return (
        f"**The {target} {verdict}.** The best layer is {best.layer:.0f}, with held-out {measure} "
        f"**{plus_minus(best.score, best.score_se)}**, against "
        f"{plus_minus(best.shuffled, best.shuffled_se)} for shuffled labels.{start}"
    )


def _scores_caption(table: pd.DataFrame, setting: Setting) -> str:
    levels = "They draw their own noise, whatever the slider says."
    if noise := _noise_range(probed_task(setting)):
        low, high = map(number, noise)
        levels = f"This task has one noise level, so here the noise varies from {low} to {high}."
    return (
        f"Fitted on {table.attrs['fitted_on']} prompts and scored on {table.attrs['scored_on']} "
        f"others. {levels} Bars are two standard errors."
    )


def _pushes(setting: Setting) -> pd.DataFrame:
    found, layer = _probe(setting), setting["layer"]
    data = work.run(
        Probe.push, found, first_good_layer(found.table) if layer is None else layer
    ).copy()
    data.attrs["towards"] = found.towards
    return data


def _pushes_figure(table: pd.DataFrame, setting: Setting) -> go.Figure:
    traces = []
    for index, (_, rows) in enumerate(table.groupby("direction", sort=False)):
        style = ("probe's direction", theme.VERMILION, "circle")
        style = ("random directions", theme.GREY, "x") if index else style
        line = marked(rows.amount, rows.df, *style, rows.change_se)
        traces.append(line | {"showlegend": index < 2})
    return theme.figure(
        traces[::-1],
        320,
        xaxis=theme.axis("push, in standard deviations of the reading", dtick=1),
        yaxis=theme.axis("mean df"),
        legend={"traceorder": "reversed"},
    )


def _effect(table: pd.DataFrame, setting: Setting) -> str:
    ends = table[table.amount == table.amount.max()].set_index("direction")
    ours, error = ends.contrast["probe"], ends.contrast_se["probe"]
    others = ends.contrast.drop("probe").abs()
    if abs(ours) <= 2 * error or abs(ours) < 0.005:
        verdict = "The push has no clear effect on df"
    elif abs(ours) <= 2 * others.max():
        verdict = "The push moves df, but not clearly more than a random one does"
    else:
        verdict = f"The push {'raises' if ours > 0 else 'lowers'} df, well beyond random ones"
    return (
        f"**{verdict}.** From the most negative push to the most positive, df changes by "
        f"**{plus_minus(ours, error)}**. The largest change along "
        f"{len(others)} random directions of the same length is {number(others.max(), 2)}."
    )


def _pushes_caption(table: pd.DataFrame, setting: Setting) -> str:
    return (
        f"Positive is towards {plain(table.attrs['towards'])}. Means of {table.prompts[0]} "
        "prompts; bars are two standard errors of the change."
    )


PROBE = View("probe", scores, _scores_figure, readable, _scores_caption, {"tokens": "queries"})
PUSH = View(
    "push", _pushes, _pushes_figure, _effect, _pushes_caption, {"tokens": "queries", "layer": None}
)
