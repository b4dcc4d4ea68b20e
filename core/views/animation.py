"""A view along one slider, for use without a server. Its axes and colours hold still."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.io.json import to_json_plotly

from .. import catalog, progress
from ..errors import InputError
from ..formatting import listed
from ..settings import require
from .kernels import query_span
from .plots import theme
from .plots.panels import padded
from .setting import Setting, loudest_noise
from .view import View

USUAL_SLIDERS = ("n", "noise", "query", "depth")
NOISES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0)
LENGTHS, STUDY_POSITIONS, MOST_POSITIONS = 28, 5, 41
PLAY_SECONDS, LONGEST_FRAME = 6, 0.7
CONTROLS_HEIGHT = 75  # pixels

Spec = dict[str, Any]  # a figure as plain data


@dataclass(frozen=True)
class Position:
    figure: Spec
    finding: str
    caption: str


def sliders_of(view: View, setting: Setting) -> list[str]:
    """Those that change this view on these prompts."""
    offered = {
        "n": setting.given is None,
        "noise": setting.given is None and not setting.task.binary,
        "query": "query" in view.options and setting.prompt.x.shape[1] == 1,
        "depth": setting.value("depth") is not None,
    }
    own = [name for name in (*view.ahead, *view.sliders) if name not in offered]
    return [*filter(offered.get, offered), *own]


def usual_values(view: View, setting: Setting, slider: str) -> list[Any]:
    """With the present value among them. A study gets fewer, since each takes seconds."""
    if slider == "depth":
        return list(catalog.depth_family(setting.name))
    if slider == "query":
        values = np.linspace(*query_span(setting), MOST_POSITIONS).round(12).tolist()
    elif slider == "noise":
        values = [round(share * loudest_noise(setting.task), 12) for share in NOISES]
    elif slider == "n":
        values = lengths(setting)
    else:
        raise InputError(f"Give the positions of the slider {slider!r}, as values=[…].")
    if view.jacobians is not None:
        values = thinned(values[1:], STUDY_POSITIONS)
    now = setting.value(slider)
    return sorted({*values, *([] if now is None else [now])})


def thinned(values: Sequence[Any], most: int = MOST_POSITIONS) -> list[Any]:
    """In even strides, with both ends."""
    return [*values[: -1 : math.ceil((len(values) - 1) / (most - 1)) or 1], values[-1]]


def lengths(setting: Setting) -> list[int]:
    """From one row to the present n, or to the usual one, in strides that grow."""
    trained = (learner.traits.trained_n or 64 for learner in setting.learners.values())
    last = max(setting.n, min([64, *trained]))
    return sorted(set(np.geomspace(1, last, LENGTHS).round().astype(int).tolist()))


def settings_along(
    view: View, setting: Setting, slider: str, values: Sequence[Any] | None
) -> tuple[dict[Any, Setting], Any]:
    """The setting at each value, and the value at which the slider starts."""
    offered = sliders_of(view, setting)
    require(
        slider in offered,
        f"The figure {view.kind!r} has no slider {slider!r} here. "
        + (f"Choose {listed(map(repr, offered), 'or')}." if offered else "Leave over= out."),
    )
    values = usual_values(view, setting, slider) if values is None else values
    start = setting.value(slider) if setting.value(slider) in values else values[len(values) // 2]
    return {value: setting.at(**{slider: value}) for value in values}, start


def answers(
    view: View, settings: dict[Any, Setting], start: Any
) -> Iterator[tuple[Any, Setting, pd.DataFrame]]:
    """The data at each value. One that a learner refuses is left out, unless it is `start`."""
    for value in progress.track(list(settings)):
        setting = view.complete(settings[value])
        try:
            yield value, setting, view.data(setting)
        except InputError:
            if value == start:
                raise


def along(view: View, settings: dict[Any, Setting], start: Any) -> dict[Any, Position]:
    assert view.figure is not None
    positions = {}
    for value, setting, data in answers(view, settings, start):
        words = view.finding_of(data, setting), view.caption_of(data, setting)
        positions[value] = Position(theme.as_dict(view.figure(data, setting)), *words)
    return positions


def animated(
    view: View, setting: Setting, slider: str, values: Sequence[Any] | None = None
) -> go.Figure:
    """One figure with its own slider and Play button."""
    settings, start = settings_along(view, setting, slider, values)
    positions = along(view, settings, start)
    hold_still(positions, start)
    figures, names = [each.figure for each in positions.values()], [f"{v:g}" for v in positions]
    require(
        len(figures) == 1 or len(set(map(to_json_plotly, figures))) > 1,
        f"The figure {view.kind!r} does not change with {slider} here.",
    )
    _pad(figures, "data")
    layouts = [figure["layout"] for figure in figures]
    changing = [key for key in ("annotations", "shapes") if any(key in each for each in layouts)]
    for key in changing:
        _pad(layouts, key)
    frames = [
        {"name": name, "data": figure["data"], "layout": {k: figure["layout"][k] for k in changing}}
        for name, figure in zip(names, figures, strict=True)
    ]
    active = list(positions).index(start)
    layout = layouts[active] | _controls(slider, names, active, layouts[active])
    return go.Figure(figures[active]["data"], layout, frames)


def _pad(records: list[Spec], key: str) -> None:
    """A frame only changes what is on show, so each has as many items, and hides the spare."""
    longest = max((record.get(key, []) for record in records), key=len)
    for record in records:
        own = [{"visible": True} | item for item in record.get(key, [])]
        spare = [{"type": item["type"]} if "type" in item else {} for item in longest[len(own) :]]
        record[key] = own + [item | {"visible": False} for item in spare]


def _controls(slider: str, names: list[str], active: int, layout: Spec) -> Spec:
    def animate(frames: Any, seconds: float = 0.0) -> Spec:
        timing = {"frame": {"duration": 1000 * seconds, "redraw": True}, "mode": "immediate"}
        return {"method": "animate", "args": [frames, timing | {"transition": {"duration": 0}}]}

    margin = layout.get("margin", {})
    below = margin.get("b", 10) if margin.get("autoexpand") is False else 55  # the x axis
    place = {"x": 0, "y": 0, "xanchor": "left", "yanchor": "top"}
    buttons = [
        animate(None, min(PLAY_SECONDS / len(names), LONGEST_FRAME)) | {"label": "Play"},
        animate([None]) | {"label": "Stop"},
    ]
    return {
        "height": layout["height"] + CONTROLS_HEIGHT,
        "margin": margin | {"b": below + CONTROLS_HEIGHT},
        "updatemenus": [
            place
            | {"type": "buttons", "direction": "left", "showactive": False, "buttons": buttons}
            | {"pad": {"t": below}, "font": {"size": 14}}
        ],
        "sliders": [
            place
            | {"active": active, "steps": [animate([name]) | {"label": name} for name in names]}
            | {"pad": {"t": below, "b": 0}, "ticklen": 0, "minorticklen": 0}
            | {"font": {"color": "rgba(0,0,0,0)", "size": 1}}  # the value is written above
            | {
                "currentvalue": {"prefix": f"{slider} = ", "xanchor": "right", "offset": 18}
                | {"font": {"color": "#111111", "size": 16}}
            }
        ],
    }


def hold_still(positions: dict[Any, Position], start: Any) -> None:
    """Give each axis a range that holds every figure, and all the colours of that at `start`."""
    figures, shown = [each.figure for each in positions.values()], positions[start].figure
    layouts = [figure["layout"] for figure in figures]
    names = {key for layout in layouts for key in layout if re.fullmatch(r"[xy]axis\d*", key)}
    for name in names:
        ranges = [(ends, figure) for figure in figures if (ends := _range(figure, name))]
        if ranges:
            (first, last), widest = max(ranges, key=lambda pair: abs(pair[0][1] - pair[0][0]))
            every = [end for ends, _ in ranges for end in ends]
            held = [min(every), max(every)][:: 1 if first <= last else -1]
            axis = widest["layout"].get(name, {}) | {"range": held, "autorange": False}
            for layout in layouts:
                layout[name] = axis
    if scale := shown["layout"].get("coloraxis"):
        for layout in layouts:
            layout["coloraxis"] = scale


def _range(figure: Spec, name: str) -> list[float] | None:
    """An axis's own range, or one around its traces. None for words and dates."""
    axis = figure["layout"].get(name, {})
    ends = axis.get("range")
    if axis.get("type") in ("category", "date"):
        return None
    if ends is not None and all(isinstance(end, int | float) for end in ends):
        return list(ends)
    parts = list(_coordinates(figure, name))
    if not parts or any(part.dtype.kind not in "iuf" for part in parts):
        return None
    values = np.concatenate(parts)
    values = np.log10(values[values > 0]) if axis.get("type") == "log" else values
    if not len(values := values[np.isfinite(values)]):
        return None
    return padded(values, 0.05)[:: -1 if axis.get("autorange") == "reversed" else 1]


def _coordinates(figure: Spec, name: str) -> Iterator[np.ndarray[Any, Any]]:
    letter = name[0]
    for trace in figure["data"]:
        if trace.get(f"{letter}axis", letter) == name.replace("axis", "") and letter in trace:
            yield (values := np.ravel(trace[letter]))
            if (error := trace.get(f"error_{letter}", {}).get("array")) is not None:
                yield np.append(values - error, values + error)
            upwards = "x" if trace.get("orientation") == "h" else "y"
            if letter == upwards and (trace["type"] == "bar" or trace.get("fill") == "tozeroy"):
                yield np.zeros(1)
