"""Colours, type and layout, defined once and sized for a projector."""

import html
import math
import zlib
from typing import Any

import plotly.graph_objects as go

# Okabe–Ito, without its yellow.
ORANGE, SKY, GREEN, BLUE, VERMILION, PINK = (
    "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7",
)  # fmt: skip
BLACK, GREY, LIGHT_GREY = "#111111", "#777777", "#DDDDDD"
PALETTE = (VERMILION, SKY, PINK, GREEN, BLUE, ORANGE)
SIGNED = [
    [0.0, "#B34700"],
    [0.25, "#F0A860"],
    [0.5, "#FFFFFF"],
    [0.75, "#6FB2DE"],
    [1.0, "#004C80"],
]
LINE_WIDTH, FONT_SIZE, HEIGHT = 3, 16, 420
REFERENCE_LINE = {"color": BLACK, "dash": "dash", "width": LINE_WIDTH}
GUIDE_LINE = {"color": GREY, "dash": "dot", "width": 2.5}

_FIXED = {
    "depth-1": ORANGE,
    "depth-2": PINK,
    "depth-4": GREEN,
    "depth-8": BLUE,
    "linear-attention-1": ORANGE,
    "linear-attention-2": PINK,
    "linear-attention-4": GREEN,
    "adaptive": VERMILION,
    "general": VERMILION,
}
_AXIS = {
    "gridcolor": "#EEEEEE",
    "zerolinecolor": LIGHT_GREY,
    "linecolor": GREY,
    "automargin": True,
    "ticklabeloverflow": "allow",  # or Plotly measures every label, for a quarter of its time
}
_TEMPLATE = {
    "layout": {
        "font": {"size": FONT_SIZE, "color": BLACK, "family": "Source Sans, Arial, sans-serif"},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "colorway": PALETTE,
        "xaxis": _AXIS | {"title": {"standoff": 6}},
        "yaxis": _AXIS | {"title": {"standoff": 6}, "ticklabelstandoff": 3},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "top", "yref": "container"},
        "margin": {"l": 10, "r": 10, "t": 40, "b": 10},
        "hoverlabel": {"font": {"size": FONT_SIZE}},
        "annotationdefaults": {"showarrow": False},
        "dragmode": False,  # so that a swipe scrolls the page
    }
}


def colours(labels: list[str]) -> dict[str, str]:
    """A colour for each learner. A depth keeps its own everywhere; the rest avoid clashes."""
    chosen = {label: _FIXED[label] for label in labels if label in _FIXED}
    if "adaptive" in chosen and "general" in chosen:
        del chosen["general"]
    for label in labels:
        if label not in chosen:
            free = [colour for colour in PALETTE if colour not in chosen.values()]
            if ORANGE in chosen.values():  # which a projector turns into vermilion
                free.sort(key=lambda colour: colour == VERMILION)
            chosen[label] = free[0] if free else PALETTE[zlib.crc32(label.encode()) % len(PALETTE)]
    return chosen


def translucent(colour: str, opacity: float = 0.18) -> str:
    red, green, blue = (int(colour[start : start + 2], 16) for start in (1, 3, 5))
    return f"rgba({red},{green},{blue},{opacity})"


def plain(text: object) -> str:
    """Users' text for a title, legend or hover, where Plotly renders tags and templates."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def figure(traces: list[dict[str, Any]], height: int = HEIGHT, **layout: Any) -> go.Figure:
    """A themed figure from plain dicts, with nested keys written out (no `xaxis_title`).

    Plotly's validation costs more than most Jacobians, so it is left to the tests.
    """
    return go.Figure(
        {"data": traces, "layout": {"template": _TEMPLATE, "height": height, **layout}},
        _validate=False,
    )


def as_dict(made: go.Figure) -> dict[str, Any]:
    """Like `to_dict`, several times quicker, and with its arrays left as they are."""
    traces = [trace.to_plotly_json() for trace in made.data]
    return {"data": traces, "layout": made.layout.to_plotly_json()}


def with_type_scaled(spec: dict[str, Any], factor: float) -> dict[str, Any]:
    """Larger or smaller type, and margins to hold it."""
    margin = spec["layout"].get("margin", {})
    scaled = {side: round(factor * margin[side]) for side in "lrtb" if side in margin}
    font = {"size": round(factor * FONT_SIZE, 1)}
    return spec | {"layout": spec["layout"] | {"font": font, "margin": margin | scaled}}


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = math.floor(math.log10(least))
    return next(step for k in (1, 2, 5, 10) if (step := float(f"{k}e{power}")) >= least)


def axis(title: str, **settings: Any) -> dict[str, Any]:
    """A log axis writes its ticks in full, where Plotly would write 0.2 and 0.5 as 2 and 5."""
    in_full = settings.get("type") == "log" and "exponentformat" not in settings
    return {"title": {"text": title}, **({"tickformat": "~g"} if in_full else {}), **settings}


def line(x: Any, y: Any, name: str, colour: str | None = None, **settings: Any) -> dict[str, Any]:
    """A learner's line; without a colour, the reference's black dashes."""
    style = dict(REFERENCE_LINE) if colour is None else {"color": colour, "width": LINE_WIDTH}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "name": plain(name),
        "line": style,
    } | settings


def points(
    x: Any, y: Any, name: str, colour: str = GREY, size: int = 8, **settings: Any
) -> dict[str, Any]:
    marker = {"color": colour, "size": size}
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x,
        "y": y,
        "name": plain(name),
        "marker": marker,
    } | settings


def band(x: Any, low: Any, high: Any, colour: str, **settings: Any) -> dict[str, Any]:
    """The area between two curves, left out where either is NaN."""
    kept = [row for row in zip(x, low, high, strict=True) if row[1] == row[1] and row[2] == row[2]]
    return {
        "type": "scatter",
        "mode": "lines",
        "x": [row[0] for row in kept] + [row[0] for row in reversed(kept)],
        "y": [row[1] for row in kept] + [row[2] for row in reversed(kept)],
        "fill": "toself",
        "fillcolor": translucent(colour),
        "line": {"width": 0},
        "hoverinfo": "skip",
        "showlegend": False,
    } | settings


def signed_scale(limit: float, title: str) -> dict[str, Any]:
    """A figure's `coloraxis`, from −limit in orange to limit in blue."""
    bar = {"title": {"text": title}, "thickness": 14, "xpad": 4}
    return {"colorscale": SIGNED, "cmin": -limit, "cmax": limit, "colorbar": bar}


def rule(axis_name: str, value: Any, label: str = "", where: str = "end") -> dict[str, Any]:
    """A dotted line across the plot at `value` on the axis "x" or "y"."""
    other = "y" if axis_name == "x" else "x"
    shape = {"type": "line", f"{axis_name}0": value, f"{axis_name}1": value}
    shape |= {f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    text = {"text": label, "textposition": where, "font": {"color": "#444444"}}
    return shape | {"line": dict(GUIDE_LINE), "label": text}


def shade(x0: float, x1: float, axis_name: str = "x") -> dict[str, Any]:
    """A grey band behind the curves, between two values of a horizontal axis."""
    place = {"xref": axis_name, "x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "rect", "fillcolor": "#F0F0F0", "line": {"width": 0}, "layer": "below"} | place
