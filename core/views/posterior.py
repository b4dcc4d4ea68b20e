"""A posterior from a point predictor: the band that J gives, and how often it covers f."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import work
from ..diagnostics import basic
from ..diagnostics.bayes import designs
from ..diagnostics.bayes.calibration import KINDS, LEVEL, PLACES, REACH, coverage
from ..diagnostics.bayes.intervals import intervals
from ..diagnostics.prompts import Design
from ..errors import InputError
from ..formatting import counted, percent
from ..inputs import Array
from ..learners.base import Learner
from ..tasks import Task
from .plots import theme
from .plots.panels import Trace, padded
from .plots.prior import x_title
from .prior_tables import line_along
from .setting import Setting
from .view import View

POINTS = 61


def _design(setting: Setting) -> Design:
    design = designs.for_regression(setting.learner, setting.design)
    designs.require_noise(design)
    return design


def accepted_lengths(learner: Learner, task: Task) -> list[int]:
    """Of a few numbers of rows, those that it can fit: a spline needs as many as its df."""
    lengths = []
    for n in (2, 4, 8, 16, 64):
        with suppress(InputError):
            p = Design(task, n + 1, None, 0).prompt()  # the band takes one more row
            for rows in (n, n + 1):
                basic.predict(learner, p.x[:rows], p.y[:rows], p.x[n:])
            lengths.append(n)
    return lengths


def band(learner: Learner, design: Design) -> pd.DataFrame:
    """`noise_only` is a half-width. The exact bounds are there if the posterior is normal."""
    p, grid = design.prompt(), line_along(design.task, points=POINTS)
    table = intervals(learner, p.x, p.y, grid, LEVEL, "function", p.noise)
    table.insert(0, "x", grid[:, 0])
    weights = basic.jacobian(learner, p.x, p.y, grid)
    table["noise_only"] = REACH * p.noise * np.linalg.norm(weights, axis=1)
    if (rule := designs.bayes_rule(design)) is not None and rule.traits.linear:
        exact = intervals(rule, p.x, p.y, grid, LEVEL, "function", p.noise)
        table["exact_lower"], table["exact_upper"] = exact.lower, exact.upper
    table.attrs = {}  # the caption says what the notes do
    return table


def _band_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    design, colour = _design(setting), theme.colours([setting.name])[setting.name]
    x, fit, reach = (data[name].to_numpy() for name in ("x", "fit", "noise_only"))
    traces = [
        _shaded(x, data.lower.to_numpy(), data.upper.to_numpy(), colour, 0.22, KINDS[0]),
        _shaded(x, fit - reach, fit + reach, theme.GREY, 0.45, KINDS[1]),
        theme.line(x, fit, setting.name, colour, hoverinfo="skip", showlegend=False),
    ]
    if "exact_lower" in data:
        bounds = np.r_[data.exact_lower, np.nan, data.exact_upper]
        traces.append(theme.line(np.r_[x, np.nan, x], bounds, "exact posterior", hoverinfo="skip"))
        traces[-1]["line"]["width"] = 2.5
    prompt = design.prompt()
    if design.task.d == 1:
        traces.append(theme.points(prompt.x[:, 0], prompt.y, "data", theme.BLACK, showlegend=False))
    longer = replace(design, n=min(64, design.task.max_n or 64)).prompt()  # so the axis holds still
    return theme.figure(
        traces,
        360,
        xaxis=theme.axis(x_title(design.task.d), range=[x[0], x[-1]]),
        yaxis=theme.axis("f(x)", range=padded(np.append(longer.y, prompt.y), 0.45)),
    )


def _shaded(x: Array, low: Array, high: Array, colour: str, opacity: float, name: str) -> Trace:
    """A closed shape for each stretch on which the bounds exist, so that gaps show."""
    known = np.flatnonzero(np.isfinite(low))
    stretches = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    outline = {
        axis: np.concatenate([np.r_[there[s], back[s[::-1]], np.nan] for s in stretches])
        for axis, there, back in (("x", x, x), ("y", low, high))
    }
    style = {"name": name, "showlegend": True, "fillcolor": theme.translucent(colour, opacity)}
    return theme.band([], [], [], colour) | outline | style


def _band_caption(data: pd.DataFrame, setting: Setting) -> str:
    caption = (
        f"{LEVEL:.0%} intervals for f. The grey band, ±{REACH:.2f}σ‖row of J‖, counts the noise in "
        "the fit and leaves out its bias."
    )
    if missing := data.lower.isna().mean():
        caption += f" At {percent(missing)} of these x, J implies no posterior, so none is drawn."
    return caption


def _coverage(setting: Setting) -> pd.DataFrame:
    return work.run(coverage, setting.learner, _design(setting), setting["prompts"])


def _coverage_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    colours = {KINDS[0]: theme.colours([setting.name])[setting.name], KINDS[1]: "#A8A8A8"}
    bars = [
        {
            "type": "bar",
            "name": kind,
            "x": rows["where"].tolist(),
            "y": rows.coverage.to_numpy(),
            "marker": {"color": colours[str(kind)]},
            "error_y": {"array": rows.standard_error.to_numpy(), "thickness": 2.5, "width": 0},
            "text": [percent(share) for share in rows.coverage],
            "insidetextanchor": "start",
            "hoverinfo": "skip",
        }
        for kind, rows in data.groupby("interval", sort=False)
    ]
    ticks = {"tickformat": ".0%", "tickvals": [0, 0.25, 0.5, 0.75, LEVEL], "range": [0, 1.03]}
    return theme.figure(
        bars, 360, yaxis=theme.axis("coverage of f", **ticks), shapes=[theme.rule("y", LEVEL)]
    )


def _coverage_finding(data: pd.DataFrame, setting: Setting) -> str:
    shares = data.set_index(["where", "interval"]).coverage.map(percent)
    new = PLACES[1]
    return (
        f"With {counted(setting.n, 'row')}, the {LEVEL:.0%} band from J covers "
        f"**{shares[new, KINDS[0]]}** of f at new x. The band that counts only noise covers "
        f"**{shares[new, KINDS[1]]}**."
    )


POSTERIOR = View(
    "posterior",
    lambda setting: work.run(band, setting.learner, _design(setting)),
    _band_figure,
    caption=_band_caption,
    sliders=("n",),
)
COVERAGE = View(
    "coverage",
    _coverage,
    _coverage_figure,
    _coverage_finding,
    caption=lambda data, setting: (
        f"On {setting['prompts']} fresh prompts of n = {setting.n}, ± one standard error."
    ),
    options={"prompts": 64},
    jacobians=lambda setting: setting["prompts"],
)
