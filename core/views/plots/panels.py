"""Several panels in one figure, and one style for each learner across them."""

import math
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from ...inputs import Array
from . import theme

Trace = dict[str, Any]
Panel = tuple[list[Trace], dict[str, Any], dict[str, Any]]  # traces, x axis, y axis
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")
DAY = 86_400_000  # on a date axis, which counts milliseconds


def axis_suffix(index: int) -> str:
    """Plotly names the axes of successive panels x, x2, x3, and so on."""
    return str(index + 1) if index else ""


def padded(values: Array, share: float) -> list[float]:
    """An axis range that holds the values, with a share of their spread to spare at each end."""
    room = share * float(values.max() - values.min()) or 0.5
    return [float(values.min()) - room, float(values.max()) + room]


def square_axes(across: str, up: str, ends: list[float]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Titled axes of one range and scale, so that y = x is the panel's diagonal."""
    common = {"range": ends, "constrain": "domain", "exponentformat": "none", "nticks": 5}
    return theme.axis(across, tickangle=0, **common), theme.axis(up, scaleanchor="x", **common)


def panel_title(text: str, index: int) -> dict[str, Any]:
    """An annotation above a panel."""
    suffix = axis_suffix(index)
    place = {"xref": f"x{suffix} domain", "yref": f"y{suffix} domain", "x": 0.5, "y": 1}
    return {"text": text, "yanchor": "bottom", "yshift": 3, "showarrow": False} | place


def side_by_side(
    panels: list[Panel],
    height: int = 340,
    gap: float = 0.08,
    titles: Sequence[str] = (),
    columns: int | None = None,
    **layout: Any,
) -> go.Figure:
    """One row, or rows of `columns`. Traces of one name share an entry in the legend."""
    traces, named, columns = [], set(), columns or len(panels)
    width, down = (1 - gap * (columns - 1)) / columns, 1.25 / math.ceil(len(panels) / columns)
    for index, (inside, x_axis, y_axis) in enumerate(panels):
        suffix, (row, column) = axis_suffix(index), divmod(index, columns)
        for trace in inside:
            name = trace.get("name")
            listed = trace.get("showlegend", True) and name not in named
            if listed:
                named.add(name)
            placed = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "showlegend": listed}
            traces.append(trace | placed | {"legendgroup": name or ""})
        left, top = column * (width + gap), 1 - row * down
        across, upwards = [left, min(left + width, 1.0)], [max(top + 0.25 - down, 0.0), top]
        layout[f"xaxis{suffix}"] = x_axis | {"domain": across, "anchor": f"y{suffix}"}
        layout[f"yaxis{suffix}"] = y_axis | {"domain": upwards, "anchor": f"x{suffix}"}
        if y_axis.get("scaleanchor") == "x":  # its own panel's
            layout[f"yaxis{suffix}"]["scaleanchor"] = f"x{suffix}"
    if titles:
        layout["annotations"] = [panel_title(title, index) for index, title in enumerate(titles)]
    return theme.figure(traces, height, showlegend=True, **layout)


class Styles:
    """Lines and markers by learner's name. The reference is black, and its line dashed."""

    def __init__(self, names: Any, reference: str | None = None) -> None:
        self.names = [name for name in names if name != reference]
        self._colours = theme.colours(self.names)

    def colour(self, name: str) -> str:
        return self._colours.get(name, theme.BLACK)

    def line(self, x: Any, y: Any, name: str, **settings: Any) -> Trace:
        return theme.line(x, y, name, self._colours.get(name), **settings) | self._marker(name, 8)

    def points(self, x: Any, y: Any, name: str, size: int = 9, **settings: Any) -> Trace:
        return theme.points(x, y, name, **settings) | self._marker(name, size)

    def _marker(self, name: str, size: int) -> Trace:
        ours = name in self.names
        symbol = SYMBOLS[self.names.index(name) % len(SYMBOLS)] if ours else "circle-open"
        return {"marker": {"color": self.colour(name), "size": size, "symbol": symbol}}


def guide(x: Any, y: Any, name: str, **settings: Any) -> Trace:
    """A grey line to read the others against."""
    return theme.line(x, y, name, hoverinfo="skip", **settings) | {"line": dict(theme.GUIDE_LINE)}
