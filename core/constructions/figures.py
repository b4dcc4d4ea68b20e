"""A construction's residual stream, weights, iterates, error and df, and its guarantees."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..formatting import number
from ..inputs import Array
from ..views.plots import kernels, theme
from ..views.plots.panels import axis_suffix, guide, panel_title
from .landscape import Landscape
from .unrolled import Unrolled

OURS, PLAIN, MEAN = "transformer", "plain loop", "mean, "
SMALLEST = 1e-17  # an error of exactly 0 is drawn here
EXPONENTS = {"type": "log", "exponentformat": "power", "nticks": 7}


def _slot_ticks(run: Unrolled, most: int) -> dict[str, Any]:
    """Every coordinate's name, or each slot's where more than `most` would crowd."""
    if len(run.slots) <= most:
        places, names = list(np.arange(float(len(run.slots)))), run.slots
    else:
        names = list(run.weights.slots)
        places = [(at.start + at.stop - 1) / 2 for at in run.weights.slots.values()]
    return {"tickvals": places, "ticktext": names, "showgrid": False, "zeroline": False}


def panel_height(run: Unrolled) -> int:
    return min(max(340, 90 + 20 * len(run.slots)), 600)


def stream_limit(run: Unrolled) -> float:
    """One colour scale for all layers, set by the prompt itself."""
    return float(np.abs(run.residual[0]).max())


def stream(run: Unrolled, layer: int) -> go.Figure:
    n = len(run.y)
    heatmap = {
        "type": "heatmap",
        "z": run.residual[layer].T.astype(np.float32),
        "coloraxis": "coloraxis",
        "hovertemplate": "token %{x}, %{y}: %{z:.4g}<extra></extra>",
    }
    line = {"type": "line", "line": {"color": theme.BLACK, "width": 2.5}}
    down, across = {"yref": "paper", "y0": 0, "y1": 1}, {"xref": "paper", "x0": 0, "x1": 1}
    thin = {"line": {"color": theme.GREY, "width": 1}}
    edges = {n - run.weights.held_out - 0.5, n - 0.5}
    rows = [at.stop - 0.5 for at in run.weights.slots.values()][:-1]
    marks = sorted({0, n // 2} - {n})
    return theme.figure(
        [heatmap],
        panel_height(run),
        coloraxis=theme.signed_scale(stream_limit(run), "value"),
        xaxis=theme.axis(
            "token (held-out rows before the query)" if run.weights.held_out else "token",
            tickvals=[*marks, n],
            ticktext=[*(str(mark + 1) for mark in marks), "query"],
            showgrid=False,
            zeroline=False,
        ),
        yaxis=theme.axis("slot", autorange="reversed", **_slot_ticks(run, 25)),
        shapes=[line | down | {"x0": edge, "x1": edge} for edge in sorted(edges)]
        + [line | across | thin | {"y0": row, "y1": row} for row in rows],
    )


def contours(run: Unrolled, surface: Landscape, step: int) -> go.Figure:
    """The path up to `step` on the objective, with the whole plain path beside it."""
    assert surface.grid is not None and surface.loss is not None
    ours, plain = run.iterates[: step + 1, surface.columns], run.plain_iterates[:, surface.columns]
    levels = {
        "type": "contour",
        "x": surface.grid[0],
        "y": surface.grid[1],
        "z": np.sqrt(surface.loss - surface.loss.min()),  # evenly spaced rings on a quadratic
        "contours": {"coloring": "none"},
        "ncontours": 14,
        "line": {"color": "#AAAAAA", "width": 1.5},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    path = theme.line(ours[:, 0], ours[:, 1], OURS, theme.BLUE, mode="lines+markers")
    now = theme.points(
        ours[-1:, 0], ours[-1:, 1], f"step {step}", theme.VERMILION, 18, showlegend=False
    )
    names = run.slots[run.weights.slots["w"]][surface.columns]
    return theme.figure(
        [levels, path | {"marker": {"size": 9}}, theme.line(plain[:, 0], plain[:, 1], PLAIN), now],
        panel_height(run),
        xaxis=theme.axis(names[0], showgrid=False, range=surface.grid[0][[0, -1]]),
        yaxis=theme.axis(names[1], showgrid=False, range=surface.grid[1][[0, -1]]),
    )


def coordinates(run: Unrolled, surface: Landscape, step: int) -> go.Figure:
    """Each parameter by step, for when there are too many to draw contours."""

    def joined(paths: Array) -> tuple[Array, Array]:
        values = np.vstack(
            [paths[:, surface.columns], np.full_like(paths[0, surface.columns], np.nan)]
        )
        return np.tile(np.arange(len(values)), values.shape[1]), values.T.ravel()

    return theme.figure(
        [
            theme.line(*joined(run.iterates), OURS, theme.SKY),
            theme.line(*joined(run.plain_iterates), PLAIN),
        ],
        panel_height(run),
        xaxis=theme.axis("step"),
        yaxis=theme.axis("coordinates of w"),
        shapes=[_now(step)],
    )


def _now(at: float, axis: str = "x") -> dict[str, Any]:
    return theme.rule("x", at) | {"xref": axis, "line": theme.GUIDE_LINE | {"dash": "solid"}}


def error_and_df(table: pd.DataFrame, theory: str, step: int) -> go.Figure:
    steps, later = table["step"].to_numpy(), table.iloc[1:]
    right = {"xaxis": "x2", "yaxis": "y2"}
    error = np.maximum(later["error"].to_numpy(), SMALLEST)
    if len(error) > 1 and error[0] < 1e-9 * error[1]:  # a link is exact at w = 0
        error[0] = np.nan
    traces = [
        theme.line(steps[1:], error, OURS, theme.BLUE, mode="lines+markers"),
        theme.line(steps, table["df"].to_numpy(), OURS, theme.BLUE, showlegend=False, **right),
        theme.line(steps, table["df_theory"].to_numpy(), theory, **right),
    ]
    if later["bound"].notna().all():
        traces.insert(1, guide(steps[1:], later["bound"].to_numpy(), "bound"))
    return theme.figure(
        traces,
        340,
        xaxis=theme.axis("step", domain=[0, 0.43]),
        yaxis=theme.axis("|w − w of the plain loop|", **EXPONENTS),
        xaxis2=theme.axis("step", domain=[0.57, 1], anchor="y2"),
        yaxis2=theme.axis("df = tr J", anchor="x2"),
        shapes=[_now(step), _now(step, "x2")],
    )


def kernel(run: Unrolled, jacobians: Array, step: int) -> go.Figure:
    """J after one step, on the colour scale of the last."""
    return kernels.heatmaps(
        run.x, {f"J after step {step}": jacobians[step]}, limits_of=jacobians[-1]
    )


def shown_matrices(run: Unrolled, layer: int, head: int) -> dict[str, Array]:
    """Q, K and V of one head, and the MLP. Columns are always slots, so W₂ is transposed."""
    all_heads = run.matrices(layer)
    shown = {name: all_heads[name][head - 1] for name in ("query", "key", "value")}
    if "mlp_in" in all_heads:
        shown |= {"mlp_in": all_heads["mlp_in"], "mlp_out": all_heads["mlp_out"].T}
    return shown


def matrices(run: Unrolled, layer: int, head: int) -> go.Figure:
    """Each matrix is scaled by its largest entry outside the mask. Heads count from 1."""
    shown = shown_matrices(run, layer, head)
    titles = {"query": "Q", "key": "K", "value": "V", "mlp_in": "W₁", "mlp_out": "W₂ᵀ"}
    filled = shown["query"].nonzero()[0].max() + 1
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"annotations": []}
    rows = 1 if len(shown) == 3 else 2
    frame = {"showline": True, "mirror": True, "showgrid": False, "zeroline": False}
    for index, (name, matrix) in enumerate(shown.items()):
        suffix, (row, column) = axis_suffix(index), divmod(index, 3)
        x, y, top = f"x{suffix}", f"y{suffix}", 1 - row * 0.62
        matrix = matrix[:filled] if name in ("query", "key") else matrix
        top_entry = np.abs(matrix[:-1] if name == "query" else matrix).max() or 1.0
        traces.append(
            {
                "type": "heatmap",
                "z": matrix / top_entry,
                "customdata": matrix,
                "xaxis": x,
                "yaxis": y,
            }
            | {"coloraxis": "coloraxis", "hovertemplate": "%{customdata:.4g}<extra></extra>"}
        )
        layout[f"xaxis{suffix}"] = frame | theme.axis(
            "slot written" if name == "mlp_out" else "slot read",
            domain=[(0, 0.32, 0.72)[column], (0.28, 0.6, 1)[column]],
            anchor=y,
            tickangle=-90,
            **_slot_ticks(run, 14),
        )
        side = _slot_ticks(run, 12) if name == "value" else {"showticklabels": False, "ticks": ""}
        domain = [0, 1] if rows == 1 else [top - 0.38, top]
        layout[f"yaxis{suffix}"] = (
            frame | side | {"anchor": x, "autorange": "reversed", "domain": domain}
        )
        title = f"{titles[name]}, up to ±{number(top_entry, 2)}"
        layout["annotations"].append(panel_title(title, index))
    height = min(max(320, 150 + 15 * len(run.slots)), 520) * rows
    return theme.figure(traces, height, coloraxis=theme.signed_scale(1.0, "share"), **layout)


def selection(table: pd.DataFrame, now: float) -> go.Figure:
    """The weight of each candidate in the answer, against the table's first column."""
    across, *names = map(str, table.columns.drop("diverged", errors="ignore"))
    colours, traces = theme.colours([name.removeprefix(MEAN) for name in names]), []
    for index, name in enumerate(names):
        colour = colours[name.removeprefix(MEAN)]
        trace = theme.line(table[across].to_numpy(), table[name].to_numpy(), name, colour)
        if name.startswith(MEAN):
            trace["line"]["dash"] = "dot"
        else:
            trace |= {"mode": "lines+markers", "marker": {"size": 10, "symbol": index}}
        traces.append(trace)
    return theme.figure(
        traces,
        320,
        xaxis=theme.axis(across),
        yaxis=theme.axis("weight", range=[-0.05, 1.05]),
        shapes=[_now(now)],
    )


# study: the titles of its axes, and the name of its theory
_TITLES = {
    "risk": ("n", "excess risk", "classical rate"),
    "steps": ("condition number κ", "error of the fit", "ε"),
    "lasso": ("step", "objective above its minimum", "bound without strong convexity"),
    "heads": ("heads for the link", "|w − w of the plain loop|", "bound: steps·ε"),
    "compounding": ("step", "|w − w of the plain loop|", "bound for logistic"),
    "validation": ("n", "excess risk over the Bayes mixture", "(log K / n)^(1/3)"),
    "gate": ("n", "mean gate", "a perfect test"),
}

_SCALES: dict[str, dict[str, Any]] = {
    "gate": {},
    "risk": {"type": "log", "dtick": "D2", "tickformat": "~g"},
}


def study(name: str, table: pd.DataFrame) -> go.Figure:
    """The risks overlap, so each has a panel. The series of any other study share one."""
    x_title, y_title, theory = _TITLES[name]
    across, measured = table.columns[1:3]
    groups = {str(series): rows for series, rows in table.groupby("series", sort=False)}
    colours, panels = theme.colours(list(groups)), len(groups) if name == "risk" else 1
    floor = -np.inf if name == "gate" else SMALLEST
    traces, theory_named = [], False
    for index, (series, rows) in enumerate(groups.items()):
        on = {"xaxis": f"x{axis_suffix(index)}"} if panels > 1 else {}
        x, mean = rows[across].to_numpy(), np.maximum(rows[measured].to_numpy(), floor)
        spread = rows["standard_error"].to_numpy()
        below = spread if name == "gate" else np.minimum(spread, 0.9 * mean)  # on a log axis
        traces.append(
            theme.line(x, mean, series, colours[series], mode="lines+markers", **on)
            | {"marker": {"size": 9, "symbol": index}}
            | {"error_y": {"array": spread, "arrayminus": below, "width": 0, "thickness": 2}}
        )
        if name == "compounding":
            faint = {"line": {"color": colours[series], "width": 2.5, "dash": "dot"}}
            traces.append(
                theme.line(x, rows["worst"].to_numpy(), "worst", showlegend=False) | faint
            )
        if rows["theory"].notna().all():
            shown: dict[str, Any] = {"showlegend": not theory_named, "legendrank": 2000}
            traces.append(theme.line(x, rows["theory"].to_numpy(), theory, **shown, **on))
            theory_named = True
    ticks = {} if across == "step" else {"type": "log", "tickvals": table[across].unique()}
    axes = {
        f"xaxis{axis_suffix(index)}": theme.axis(
            x_title, domain=[(index + 0.04) / panels, (index + 0.96) / panels], anchor="y", **ticks
        )
        for index in range(panels)
    }
    scale = _SCALES.get(name, EXPONENTS)
    return theme.figure(traces, 420, yaxis=theme.axis(y_title, **scale), **axes)
