"""Fits, heatmaps of J and slices through it.

Each takes results by learner's name. `chosen` is emphasised; `reference` is black and dashed.
"""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from ..inputs import Array
from ..tasks import Prompt
from . import theme
from .panels import axis_suffix, panel_title

CLIPPED_SHARE = 0.005
CLIPPING = f"The largest {CLIPPED_SHARE:.1%} of entries are clipped."
HOW_TO_READ = f"Each row is one prediction; raising a blue label raises it. {CLIPPING}"
# Room for the usual labels, or Plotly draws each figure a second time to make it.
MARGIN = {"l": 68, "t": 46, "b": 54}


def _lines(
    x: Array, curves: dict[str, Array], chosen: str, reference: str, **more: Any
) -> list[dict[str, Any]]:
    colours = theme.colours([name for name in curves if name != reference])
    traces = {
        name: theme.line(x, curve, name, colours.get(name), hoverinfo="skip", **more)
        for name, curve in curves.items()
    }
    if chosen in traces and len(colours) > 1:
        traces[chosen]["line"]["width"] = 6
    return list(traces.values())


def _click_targets(x: Array, y: Any, queries: Array, **more: Any) -> dict[str, Any]:
    """Unseen points that catch every click, since lines and heatmaps select nothing."""
    hover = "Click for the slice at x = %{customdata:.2f}<extra></extra>"
    target = theme.points(x, y, "query", showlegend=False, hovertemplate=hover, opacity=0, **more)
    return target | {"customdata": np.round(queries, 2).tolist()}


def fits(
    prompt: Prompt,
    grid: Array,
    curves: dict[str, Array],
    chosen: str,
    reference: str,
    query: float | None = None,
) -> go.Figure:
    data = theme.points(prompt.x[:, 0], prompt.y, "data", hoverinfo="skip")
    traces = [*_lines(grid, curves, chosen, reference), data]
    if query is not None:
        traces.append(_click_targets(grid, np.full_like(grid, prompt.y.mean()), grid))
    return theme.figure(
        traces,
        height=260,
        margin=MARGIN,
        xaxis=theme.axis("x"),
        yaxis=theme.axis("y"),
        shapes=[] if query is None else [theme.rule("x", query)],
        hoverdistance=-1,
    )


def against(
    horizontal: Array, values: dict[str, Array], x_title: str, y_title: str, reference: str = ""
) -> go.Figure:
    """Each learner's values against common ones, with the line on which they would be equal."""
    colours = theme.colours([name for name in values if name != reference])
    size = 9 if horizontal.size < 300 else 4
    step = max(1, horizontal.size // 5000) | 1
    traces = [
        theme.points(
            horizontal.ravel()[::step],
            v.ravel()[::step],
            name,
            colours.get(name, theme.BLACK),
            size,
            opacity=0.7,
        )
        for name, v in values.items()
    ]
    if reference in values:
        traces[list(values).index(reference)]["marker"]["symbol"] = "x-thin-open"
    ends = [float(horizontal.min()), float(horizontal.max())]
    equal = theme.line(ends, ends, "equal") | {"line": {"color": theme.GREY, "width": 2.5}}
    if step > 1:
        x_title += f" (one entry in {step})"
    x_axis, y_axis = (theme.axis(theme.plain(title)) for title in (x_title, y_title))
    return theme.figure([*traces, equal], 320, xaxis=x_axis, yaxis=y_axis)


def colour_limit(matrices: list[Array]) -> float:
    """One limit for all, which the largest few entries pass so that the rest stay visible."""
    sizes = np.abs(np.concatenate([matrix.ravel() for matrix in matrices]))
    return float(np.quantile(sizes, 1 - CLIPPED_SHARE) or sizes.max() or 1.0)


def sorted_ticks(x: Array) -> tuple[NDArray[np.intp], dict[str, Any]]:
    """The rows in the order of x, if that has one column, and ticks for an axis in that order."""
    n, sortable = len(x), x.shape[1] == 1
    order = np.argsort(x[:, 0], kind="stable") if sortable else np.arange(n)
    places = np.unique(np.round(np.array([0.12, 0.5, 0.88]) * (n - 1)).astype(int))
    labels = [f"{round(x[order[i], 0], 1) + 0:.4g}" if sortable else str(i) for i in places]
    plain = {"tickangle": 0, "showgrid": False, "zeroline": False}
    return order, {"tickvals": places, "ticktext": labels} | plain


def heatmaps(
    x: Array,
    matrices: dict[str, Array],
    chosen: str = "",
    query: float | None = None,
    x_name: str = "x",
    own_ticks: dict[str, Any] | None = None,
) -> go.Figure:
    """J (n, n) for each learner on one colour scale, sorted by x if that has one column."""
    n, along = len(x), theme.plain(x_name) if x.shape[1] == 1 else "row"
    order, ticks = sorted_ticks(x)
    ticks |= own_ticks or {}
    ticks |= {"constrain": "domain", "showline": True, "mirror": True, "fixedrange": True}
    limit, colours = colour_limit(list(matrices.values())), theme.colours(list(matrices))
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"annotations": [], "shapes": []}
    for index, (name, matrix) in enumerate(matrices.items()):
        suffix = axis_suffix(index)
        on = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        marked = name == chosen and len(matrices) > 2
        frame = {"linecolor": colours[name], "linewidth": 5} if marked else {}
        z = matrix[np.ix_(order, order)].astype(np.float32)
        hover = (
            {"hovertemplate": "%{z:.3f}<extra></extra>"} if query is None else {"hoverinfo": "skip"}
        )
        traces.append(
            {"type": "heatmap", "z": z, "coloraxis": "coloraxis", "name": theme.plain(name)}
            | on
            | hover
        )
        layout[f"xaxis{suffix}"] = (
            theme.axis(
                f"label's {along}",
                domain=[(index + 0.03) / len(matrices), (index + 0.97) / len(matrices)],
                anchor=on["yaxis"],
                range=[-0.5, n - 0.5],
            )
            | ticks
            | frame
        )
        layout[f"yaxis{suffix}"] = (
            theme.axis(
                "" if index else f"query's {along}",
                anchor=on["xaxis"],
                scaleanchor=on["xaxis"],
                showticklabels=index == 0,
                range=[n - 0.5, -0.5],
            )
            | ticks
            | frame
        )
        title = f"<b>▸ {theme.plain(name)}</b>" if marked else theme.plain(name)
        layout["annotations"].append(panel_title(f"{title}<br>df {np.trace(matrix):.1f}", index))
        if query is not None:
            row = float(np.interp(query, x[order, 0], np.arange(n)))
            across = {
                "xref": f"x{suffix} domain",
                "x0": 0,
                "x1": 1,
                "yref": f"y{suffix}",
                "y0": row,
                "y1": row,
            }
            layout["shapes"].append(theme.rule("x", query) | across)
            rows = np.arange(0, n, max(1, n // 32))
            traces.append(
                _click_targets(np.full(len(rows), (n - 1) / 2), rows, x[order[rows], 0], **on)
            )
    return theme.figure(
        traces,
        height=290 if len(matrices) > 3 else 380,
        coloraxis=theme.signed_scale(limit, "∂ŷ/∂y"),
        margin=MARGIN | {"t": 60, "r": 88, "b": 66},
        hoverdistance=-1,
        **layout,
    )


def slices(
    x: Array, rows: dict[str, Array], chosen: str, reference: str, query: float
) -> go.Figure:
    """The weight that the prediction at `query` gives each label."""
    order = np.argsort(x[:, 0], kind="stable")
    mode = "lines+markers" if len(x) <= 32 else "lines"
    return theme.figure(
        _lines(
            x[order, 0],
            {name: row[order] for name, row in rows.items()},
            chosen,
            reference,
            mode=mode,
        ),
        height=300,
        margin=MARGIN,
        xaxis=theme.axis("label's x"),
        yaxis=theme.axis(f"weight at x = {query:g}"),
        shapes=[theme.rule("x", query)],
    )
