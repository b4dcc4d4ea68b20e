"""Several panels in one row, and one style for each learner across them."""

from typing import Any

import plotly.graph_objects as go

from . import theme

Trace = dict[str, Any]
Panel = tuple[list[Trace], dict[str, Any], dict[str, Any]]  # traces, x axis, y axis
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")


def side_by_side(
    panels: list[Panel], height: int = 340, gap: float = 0.08, **layout: Any
) -> go.Figure:
    """Traces of one name share an entry in the legend."""
    traces, named = [], set()
    width = (1 - gap * (len(panels) - 1)) / len(panels)
    for index, (inside, x_axis, y_axis) in enumerate(panels):
        suffix, left = str(index + 1) if index else "", index * (width + gap)
        for trace in inside:
            name = trace.get("name")
            listed = trace.get("showlegend", True) and name not in named
            if listed:
                named.add(name)
            placed = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "showlegend": listed}
            traces.append(trace | placed | {"legendgroup": name or ""})
        domain = [left, min(left + width, 1.0)]
        layout[f"xaxis{suffix}"] = x_axis | {"domain": domain, "anchor": f"y{suffix}"}
        layout[f"yaxis{suffix}"] = y_axis | {"anchor": f"x{suffix}"}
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
    style = {"color": theme.GREY, "width": 2.5, "dash": "dot"}
    return theme.line(x, y, name, hoverinfo="skip", **settings) | {"line": style}
