"""An implied prior beside the task's, and the posterior that J gives.

The tables are those of `diagnostics/bayes/comparison.py`. Scales follow the task's prior where
they can, so that they hold still while the learner changes.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...diagnostics.bayes import comparison
from ...diagnostics.bayes.coverage import KINDS, LEVEL
from ...diagnostics.bayes.implied import ImpliedPrior
from ...inputs import Array
from ...tasks import Prompt
from . import theme
from .panels import Panel, padded, side_by_side

TASK = "the task's prior"
_DRAW_COLOURS = (theme.BLUE, theme.ORANGE, theme.GREEN, theme.PINK, theme.SKY)


def draws(
    table: pd.DataFrame, name: str, other: str = TASK, x_name: str = "x", height: int = 340
) -> go.Figure:
    panels = [_draws_panel(table, source, x_name) for source in ("implied", "task")]
    titles = [f"<b>Read from {theme.plain(name)}</b>", f"<b>{other[0].upper()}{other[1:]}</b>"]
    panels[0][2]["title"] = {"text": "f(x)"}
    return side_by_side(panels, height, 0.06, titles, margin={"t": 32})


def overview(priors: Mapping[str, ImpliedPrior], seed: int = 0) -> go.Figure:
    """Functions from each learner's implied prior, then from the last one's task."""
    tables = [comparison.draws(found, seed) for found in priors.values()]
    x_name = x_title(list(priors.values())[-1].task.d)
    panels = [_draws_panel(table, "implied", x_name) for table in tables]
    panels.append(_draws_panel(tables[-1], "task", x_name))
    panels[0][2]["title"] = {"text": "f(x)"}
    titles = [*(f"read from {theme.plain(name)}" for name in priors), TASK]
    return side_by_side(panels, 340, 0.12 / len(panels) + 0.015, titles)


def x_title(d: int) -> str:
    return "x" if d == 1 else "column 1 of x"


def _draws_panel(table: pd.DataFrame, source: str, x_name: str) -> Panel:
    lines = [
        theme.line(rows.x.to_numpy(), rows[source].to_numpy(), "", colour, showlegend=False)
        | {"hoverinfo": "skip"}
        for (_, rows), colour in zip(table.groupby("draw"), _DRAW_COLOURS, strict=True)
    ]
    ends = padded(table.task.to_numpy(), 0.12)
    if table[source].between(*ends).mean() < 0.9:  # far wider than the task's: its own scale
        ends = padded(table[source].to_numpy(), 0.05)
    across = theme.axis(x_name, range=[table.x.min(), table.x.max()], nticks=6, tickangle=0)
    return lines, across, {"range": ends, "nticks": 6}


def covariances(table: pd.DataFrame, name: str, columns: bool = False) -> go.Figure:
    """Both on the task's colour scale. One that is far larger is divided, and says by what."""
    at = table.a.unique()
    limits = {source: float(table[source].abs().quantile(0.98)) for source in ("implied", "task")}
    limit = limits["task"] or limits["implied"] or 1.0
    divisor = theme.round_step(limits["implied"] / limit) if limits["implied"] > 3 * limit else 1
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain", "nticks": 4}
    along = "column" if columns else "x"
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
        for index, values in enumerate([table.implied / divisor, table.task])
    ]
    titles = [theme.plain(name) + (f" ÷ {divisor:g}" if divisor > 1 else ""), TASK]
    return side_by_side(panels, 300, 0.04, titles, coloraxis=theme.signed_scale(limit, "Cov"))


def eigenvalues(table: pd.DataFrame, name: str) -> go.Figure:
    """On a log axis if the two priors differ too much for a linear one."""
    index, colour = table["index"].to_numpy(), theme.colours([name])[name]
    bars = {"type": "bar", "x": index, "y": table.implied.to_numpy(), "name": theme.plain(name)}
    truth = theme.points(index, table.task.to_numpy(), TASK, theme.BLACK, 11)
    truth["marker"] |= {"symbol": "circle-open", "line": {"width": 2.5}}
    top, largest = float(table.task.max()), float(table.implied.max())
    scale = {"range": [0, 1.15 * max(largest, 1.25 * top)]}
    if not top / 10 < largest < 3 * top:
        logs = np.log10([value or 1.0 for value in (top, largest)])
        scale = {"type": "log", "range": [logs.min() - 2.5, logs.max() + 0.3]}  # type: ignore[dict-item]
    return theme.figure(
        [bars | {"marker": {"color": colour}}, truth],
        300,
        xaxis=theme.axis("rank", showgrid=False, dtick=1 if len(index) <= 12 else 5, tickangle=0),
        yaxis=theme.axis("eigenvalue of K/σ²", nticks=6, exponentformat="power", **scale),
    )


def eigenfunctions(table: pd.DataFrame, name: str, columns: bool = False) -> go.Figure:
    colour, ends = theme.colours([name])[name], padded(np.append(table.task, -table.task), 0.1)
    panels: list[Panel] = []
    for index, (_, rows) in enumerate(table.groupby("eigenfunction")):
        x = rows.x.to_numpy()
        ours = theme.line(x, rows.implied.to_numpy(), name, colour, hoverinfo="skip")
        ours["line"]["width"] = 6
        lines = [ours, theme.line(x, rows.task.to_numpy(), TASK, hoverinfo="skip")]
        along = f"column {rows.column.iloc[0]}" if columns else "x"
        up = theme.axis("" if index else "eigenfunction", range=ends, showticklabels=not index)
        panels.append((lines, theme.axis(along, nticks=3, tickangle=0), up))
    return side_by_side(panels, 240, 0.03)


def posterior(
    table: pd.DataFrame, prompt: Prompt, name: str, ends: tuple[float, float]
) -> go.Figure:
    """`table` has x, fit, lower, upper, noise_only (a half-width), and perhaps exact bounds."""
    x, fit, colour = table.x.to_numpy(), table.fit.to_numpy(), theme.colours([name])[name]
    reach = table.noise_only.to_numpy()
    traces = [
        _band(x, table.lower.to_numpy(), table.upper.to_numpy(), colour, 0.22, KINDS[0]),
        _band(x, fit - reach, fit + reach, theme.GREY, 0.45, KINDS[1]),
        theme.line(x, fit, name, colour, hoverinfo="skip", showlegend=False),
    ]
    if "exact_lower" in table:
        bounds = np.r_[table.exact_lower, np.nan, table.exact_upper]
        traces.append(theme.line(np.r_[x, np.nan, x], bounds, "exact posterior", hoverinfo="skip"))
        traces[-1]["line"]["width"] = 2.5
    if prompt.x.shape[1] == 1:
        traces.append(theme.points(prompt.x[:, 0], prompt.y, "data", theme.BLACK, showlegend=False))
    return theme.figure(
        traces,
        360,
        xaxis=theme.axis(x_title(prompt.x.shape[1]), range=[x[0], x[-1]]),
        yaxis=theme.axis("f(x)", range=list(ends)),
    )


def _band(
    x: Array, low: Array, high: Array, colour: str, opacity: float, name: str
) -> dict[str, object]:
    """A closed shape for each stretch on which the bounds exist, so that gaps show."""
    known = np.flatnonzero(np.isfinite(low))
    stretches = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    outline = {
        axis: np.concatenate([np.r_[there[s], back[s[::-1]], np.nan] for s in stretches])
        for axis, there, back in (("x", x, x), ("y", low, high))
    }
    style = {"name": name, "showlegend": True, "fillcolor": theme.translucent(colour, opacity)}
    return theme.band([], [], [], colour) | outline | style


def coverage(table: pd.DataFrame, name: str) -> go.Figure:
    colours = {KINDS[0]: theme.colours([name])[name], KINDS[1]: "#A8A8A8"}
    bars = [
        {
            "type": "bar",
            "name": kind,
            "x": rows["where"].tolist(),
            "y": rows.coverage.to_numpy(),
            "marker": {"color": colours[str(kind)]},
            "error_y": {"array": rows.standard_error.to_numpy(), "thickness": 2.5, "width": 0},
            "text": [f"{share:.0%}" for share in rows.coverage],
            "insidetextanchor": "start",
            "hoverinfo": "skip",
        }
        for kind, rows in table.groupby("interval", sort=False)
    ]
    ticks = {"tickformat": ".0%", "tickvals": [0, 0.25, 0.5, 0.75, LEVEL], "range": [0, 1.03]}
    return theme.figure(
        bars, 360, yaxis=theme.axis("coverage of f", **ticks), shapes=[theme.rule("y", LEVEL)]
    )
