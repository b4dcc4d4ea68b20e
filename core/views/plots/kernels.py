"""Fits, heatmaps of J and slices through it.

Each takes results by learner's name. `chosen` is emphasised; `reference` is black and dashed.
A `query` may be an array of queries, which gives all that depends on it one more axis.
"""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from ...formatting import fixed
from ...inputs import Array
from ...tasks import Prompt
from . import theme
from .panels import DAY, Trace, axis_suffix, padded, panel_title

CLIPPED_SHARE = 0.02
CLIPPING = f"The largest {CLIPPED_SHARE:.0%} of entries are clipped."
HOW_TO_READ = f"Each row is one prediction; raising a blue label raises it. {CLIPPING}"
FORECASTS = 16  # rows in a forecaster's heatmap
Span = tuple[float, float]

# Fixed margins keep each slice under its heatmap, and save Plotly a second drawing.
_SIDES = {"l": 66, "r": 70, "autoexpand": False}
_FIXED = {"fixedrange": True, "automargin": False}
_GAP = 0.06  # between panels, as a share of the room for one
_DIVISORS = np.array([1, 2, 3, 5, 10, 20, 50, 100, 1000])


def forecast_span(span: Span) -> Span:
    """Where to ask a forecaster: up to a fifth of the range of x beyond its end."""
    ahead = 0.2 * (span[1] - span[0])
    return span[1] + ahead / FORECASTS, span[1] + ahead


def fits(
    prompt: Prompt,
    grid: Array,
    curves: dict[str, Array],
    chosen: str,
    reference: str,
    query: Any = None,
    height: int = 260,
    steady: Array | None = None,
) -> go.Figure:
    """The y axis holds the labels and the values `steady`, so a wild fit cannot flatten them."""
    colours = theme.colours([name for name in curves if name != reference])
    lines = [
        theme.line(grid, curve, name, colours.get(name), hoverinfo="skip")
        for name, curve in curves.items()
    ]
    for name, line in zip(curves, lines, strict=True):
        if name == chosen and len(colours) > 1:
            line["line"]["width"] = 6
    x = prompt.x[:, 0]
    data = theme.points(x, prompt.y, "data", size=7, hoverinfo="skip", showlegend=False)
    seen = np.concatenate([prompt.y, *(curves.values() if steady is None else [steady])])
    corner = {
        "xref": "paper",
        "yref": "paper",
        "x": 1,
        "y": 0,
    }  # where an axis title takes no height
    return theme.figure(
        [*lines, data],
        height,
        margin={"l": _SIDES["l"], "r": 26, "t": 30, "b": 26},
        showlegend=True,
        legend={"xref": "container", "x": 0.02},
        xaxis={"range": padded(np.append(x, grid), 0.01), "tickangle": 0},
        annotations=[{"text": "x", "xanchor": "left", "yanchor": "top", "xshift": 10} | corner],
        yaxis=theme.axis("y", range=padded(seen, 0.08), nticks=height // 45),
        shapes=[] if query is None else [theme.rule("x", query)],
    )


def against(
    horizontal: Array,
    values: dict[str, Array],
    x_title: str,
    y_title: str,
    reference: str = "",
    height: int = 320,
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
    equal = theme.line(ends, ends, "equal", showlegend=False) | {
        "line": {"color": theme.GREY, "width": 2.5}
    }
    if step > 1:
        x_title += f" (one entry in {step})"
    x_axis, y_axis = (theme.axis(theme.plain(title)) for title in (x_title, y_title))
    return theme.figure([*traces, equal], height, xaxis=x_axis, yaxis=y_axis)


def colour_limit(matrices: list[Array]) -> float:
    """One limit for all, which the largest few entries pass so that the rest stay visible."""
    sizes = np.abs(np.concatenate([matrix.ravel() for matrix in matrices]))
    limit = np.quantile(sizes, 1 - CLIPPED_SHARE)
    # In a matrix of few non-zero entries, that quantile is rounding error.
    return float(limit if limit > 1e-3 * sizes.max() else sizes.max() or 1.0)


def cells(x: Array, span: Span | None = None) -> tuple[Any, Array]:
    """The order of the rows (n,), and the edges (n + 1,) of their cells along a heatmap's axis.

    With one column, a cell covers the x that are nearer to its own than to any other, and tied
    rows share it. With several, cells are rows.
    """
    if x.shape[1] > 1:
        return np.arange(len(x)), np.linspace(-0.5, len(x) - 0.5, len(x) + 1)
    distinct, counts = np.unique(x[:, 0], return_counts=True)
    low, high = padded(distinct, 0.5 / max(len(distinct) - 1, 1))
    if span is not None:
        low, high = min(span[0], distinct[0]), max(span[1], distinct[-1])
    between = np.concatenate([[low], (distinct[1:] + distinct[:-1]) / 2, [high]])
    edges = np.interp(np.arange(len(x) + 1), np.append(0, counts.cumsum()), between)
    return np.argsort(x[:, 0], kind="stable"), edges


def heatmaps(
    x: Array,
    matrices: dict[str, Array],
    chosen: str = "",
    query: Any = None,
    x_name: str = "x",
    *,
    dates: bool = False,
    span: Span | None = None,
    queries: Array | None = None,
    above_slices: bool = False,
    limits_of: Array | None = None,
) -> go.Figure:
    """J for each learner on one colour scale. Its rows are at `queries` (q, 1), or else at x.

    `span` is the range of x to show. `above_slices` leaves the x axis to `slices`.
    `limits_of` is a matrix that sets the colours instead, so that they hold still along a slider.
    """
    columns, across = cells(x, span)
    rows, down = (columns, across) if queries is None else cells(queries)
    across, down = (edges * (DAY if dates else 1) for edges in (across, down))
    along, count = theme.plain(x_name) if x.shape[1] == 1 else "row", len(matrices)
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    bare |= {"type": "date" if dates else "linear"}
    square = {"scaleanchor": "y", "scaleratio": float(np.ptp(down) / np.ptp(across))}
    layout = _x_axes(
        count, (across[0], across[-1]), f"label's {along}", above_slices, bare | square
    )
    layout["yaxis"] = theme.axis(f"query's {along}", range=[down[-1], down[0]], nticks=5, **bare)
    one_line = max(map(len, matrices)) < 10 if above_slices and count > 2 else count < 2
    colours, traces, titles, shapes = theme.colours(list(matrices)), [], [], []
    for index, (name, matrix) in enumerate(matrices.items()):
        axis, marked = f"x{axis_suffix(index)}", name == chosen and count > 2
        traces.append(
            {"type": "heatmap", "x": across, "y": down, "xaxis": axis, "coloraxis": "coloraxis"}
            | {"z": matrix[np.ix_(rows, columns)].astype(np.float32), "name": theme.plain(name)}
            | {"hovertemplate": "%{z:.3f}<extra></extra>"}
        )
        title = theme.plain(name)
        if queries is None:
            title += f"{', ' if one_line else '<br>'}df {fixed(np.trace(matrix))}"
        titles.append(panel_title(title, index) | {"yref": "y domain"})
        width = {"xref": f"{axis} domain", "x0": 0, "x1": 1}
        frame = (
            {"color": colours[name], "width": 5} if marked else {"color": theme.GREY, "width": 1}
        )
        shapes.append({"type": "rect", "yref": "y domain", "y0": 0, "y1": 1, "line": frame} | width)
        if query is not None:
            shapes.append(theme.rule("y", query) | width)
    scale = theme.signed_scale(
        colour_limit([*matrices.values()] if limits_of is None else [limits_of]), "∂ŷ/∂y"
    )
    scale["colorbar"] |= {"x": 1, "xpad": 8, "nticks": 5}
    margin = _SIDES | {"t": 28 if one_line else 50, "b": 8 if above_slices else 54}
    return theme.figure(
        traces,
        height=(250 if count > 3 else 350) + margin["t"] - 28,
        coloraxis=scale,
        margin=margin | ({"autoexpand": True} if dates or x_name != "x" else {}),
        annotations=titles,
        shapes=shapes,
        **layout,
        **({"meta": {"aspect": _panel_width(count)}} if above_slices else {}),
    )


def slices(
    x: Array,
    rows: dict[str, Array],
    reference: str,
    query: Any,
    *,
    span: Span | None = None,
    under_heatmaps: bool = False,
) -> go.Figure:
    """The weight that the prediction at `query` gives each label, a panel for each learner.

    The panels stand under their heatmaps or, to suit any width, one above another.
    They share a scale. A slice that would flatten the others is divided, and says by what.
    """
    order, edges = cells(x, span)
    at, colours = x[order, 0], theme.colours([name for name in rows if name != reference])
    weights = np.stack([row[..., order] for row in rows.values()])  # (learners, ..., n)
    peaks = np.abs(weights).max(-1)
    room = 2 * np.median(peaks, 0)
    divisors = _DIVISORS[np.searchsorted(_DIVISORS[:-1], peaks / np.where(room > 0, room, np.inf))]
    drawn = (weights / divisors[..., None]).astype(np.float32)
    low, high = drawn.min((0, -1), initial=0), drawn.max((0, -1), initial=0)
    pad = np.where(high > low, 0.08 * (high - low), 1.0)
    sparse = len(at) <= 24 or np.diff(at).max() > 0.15 * np.ptp(edges)  # so show where labels are
    traces: list[Trace] = []
    notes, shapes = [], []
    for index, name in enumerate(rows):
        suffix, colour = axis_suffix(index), colours.get(name)
        axis, row = (f"x{suffix}", "y") if under_heatmaps else ("x", f"y{suffix}")
        on: dict[str, Any] = {"xaxis": axis, "yaxis": row, "hoverinfo": "skip", "showlegend": False}
        fill = theme.translucent(colour or theme.GREY, 0.25)
        line = theme.line(at, drawn[index], name, colour, fill="tozeroy", fillcolor=fill, **on)
        line["line"]["width"] = 2.5
        few = {"mode": "lines+markers", "marker": {"size": 6}}
        traces.append(line | (few if sparse else {}))
        if colour and reference in rows:
            behind = rows[reference][..., order] / divisors[index][..., None]
            traces.append(theme.line(at, behind.astype(np.float32), reference, **on))
            traces[-1]["line"]["width"] = 2
        if not under_heatmaps:
            notes.append(panel_title(theme.plain(name), index) | {"xref": "x domain"})
        divided = np.where(divisors[index] > 1, np.char.add("÷ ", divisors[index].astype(str)), "")
        corner = {"xref": f"{axis} domain", "yref": f"{row} domain", "x": 0, "y": 1}
        notes.append({"text": divided.tolist(), "xanchor": "left", "yanchor": "top"} | corner)
        if np.all((edges[0] <= query) & (query <= edges[-1])):
            shapes.append(theme.rule("x", query) | {"xref": axis, "yref": f"{row} domain"})
    limits = np.stack([low - pad, high + pad], -1).tolist()
    up = {"range": limits, "nticks": 4, "zerolinecolor": theme.GREY, "showgrid": False} | _FIXED
    count, ends = len(rows), (edges[0], edges[-1])
    if under_heatmaps:
        layout = _x_axes(count, ends, "label's x", False, {"zeroline": False})
        layout |= {"yaxis": theme.axis("weight", **up), "margin": _SIDES | {"t": 6, "b": 50}}
        layout |= {"height": 280, "meta": {"aspect": 0.68 * _panel_width(count)}}
    else:
        layout = {"height": 90 + 130 * count, "margin": _SIDES | {"r": 16, "t": 28, "b": 54}}
        last = f"y{axis_suffix(count - 1)}"
        layout["xaxis"] = theme.axis(
            "label's x", anchor=last, range=[*map(float, ends)], zeroline=False
        )
        for index in range(count):
            title = f"weight at x = {query:g}" if index == (count - 1) // 2 else ""
            domain = np.array([count - index - 1, count - index - 0.25]) / (count - 0.25)
            layout[f"yaxis{axis_suffix(index)}"] = theme.axis(title, domain=domain.tolist(), **up)
    return theme.figure(traces, annotations=notes, shapes=shapes, **layout)


def _panel_width(count: int) -> float:
    return (1 - _GAP) / (count - _GAP)


def _x_axes(
    count: int, span: Span, title: str, hidden: bool, settings: dict[str, Any]
) -> dict[str, Any]:
    """A row of panels that share the y axis. Ticks keep away from the ends, where panels meet."""
    low, high = map(float, span)
    ticks: dict[str, Any] = {
        "showticklabels": not hidden,
        "tickangle": 0,
        "showgrid": False,
    } | _FIXED
    if settings.get("type") == "date":
        ticks |= {"nticks": 3}
    else:
        ticks |= {"tickvals": _inner_ticks(low, high)}
    axes = {}
    for index in range(count):
        left = index / (count - _GAP)
        axes[f"xaxis{axis_suffix(index)}"] = theme.axis(
            "" if hidden or index != (count - 1) // 2 else title,
            domain=[left, min(left + _panel_width(count), 1.0)],
            anchor="y",
            range=[low, high],
            **(ticks | settings),
        )
    return axes


def _inner_ticks(low: float, high: float) -> list[float]:
    step, edge = theme.round_step((high - low) / 4.5), 0.08 * (high - low)
    multiples = np.arange(np.ceil((low + edge) / step), np.floor((high - edge) / step) + 1)
    return [float(f"{value:.12g}") + 0.0 for value in multiples * step]
