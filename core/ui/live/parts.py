"""What a page declares live, and the server's half of following a slider."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from ...errors import InputError
from .. import calls, figures, text, url
from ..calls import Call, remembered
from ..component import mount
from ..service import compute
from ..service.cache import fingerprint
from . import frames

MOST_PLAYED = 60  # positions; a finer slider is played in strides

Values = Mapping[str, Any]  # by a slider's name in the URL


@dataclass(frozen=True)
class _Part:
    content_at: Callable[..., Call[go.Figure] | str]
    values: Values


@dataclass
class _Scene:
    """What one run of a page declared."""

    run: str = field(default_factory=lambda: uuid.uuid4().hex)
    parts: dict[str, _Part] = field(default_factory=dict)
    packs: dict[str, Callable[[], str]] = field(default_factory=dict)  # builders, by digest
    sent: bool = False


def begin() -> None:
    st.session_state["live_scene"] = _Scene()


def plot(
    name: str,
    figure_at: Callable[..., Call[go.Figure]],
    table: Call[pd.DataFrame],
    caption: str = "",
    *,
    ahead: Values | None = None,
    asked: Values | None = None,
    stacked: str = "",
    click: tuple[str, str] | None = None,
    wide: bool = False,
    exported: bool = True,
) -> None:
    """As `figures.plot`, for a figure that `figure_at` makes from the values of sliders.

    `stacked` names a slider of `ahead` for which `figure_at` also takes an array of all its
    values. `click` is a slider, and the axis ("x" or "y") from which a click sets it. A page that
    places the caption and exports elsewhere passes `exported=False`.
    """
    values = {**(asked or {}), **(ahead or {})}
    scene, figure = _scene(), figure_at(**values)
    scene.parts[name] = _Part(figure_at, values)
    digests = {}
    for slider in _drawn(ahead or {}):
        digest, build = _pack(figure_at, values, slider, slider == stacked)
        scene.packs[digest], digests[slider] = build, digest
    content = _figure_json(figure)
    with figures.frame(name, wide):
        figures.reserve_height(name, content)
        part = {"content": content, "at": _positions(values), "ahead": digests, "click": click}
        mount("chart", name, part)
    if exported:
        figures.caption_and_export(name, figure, table, caption)


def finding(
    name: str,
    words_at: Callable[..., Any],
    *,
    ahead: Values | None = None,
    asked: Values | None = None,
    stacked: str = "",
) -> None:
    """As `text.finding`. While a slider moves, only paragraphs and bold type are rendered."""
    values, name = {**(asked or {}), **(ahead or {})}, f"{name}-words"
    scene, words = _scene(), words_at(**values)
    scene.parts[name] = _Part(words_at, values)
    digests = {}
    for slider in _drawn(ahead or {}):
        digests[slider] = fingerprint((name, slider, scene.run)).hex()
        build = partial(_all_words, words_at, values, slider, slider == stacked)
        scene.packs[digests[slider]] = build
    with st.container(key=f"finding-{name}", gap=None):
        text.finding(words)
        mount("words", name, {"content": words, "at": _positions(values), "ahead": digests})


def play(slider: str, values: Sequence[Any] | None = None, label: str = "Play") -> None:
    """A button that runs a slider, drawn before it, through `values` or its whole range."""
    if choices := url.slider_values(slider):
        count = min(len(choices), MOST_PLAYED)
        positions = (
            np.linspace(0, len(choices) - 1, count).round().astype(int).tolist()
            if values is None
            else [_position(slider, value) for value in values]
        )
        mount("play", slider, {"positions": positions, "label": label}, width="content")


def end() -> None:
    """After the page: stand by for the browser's requests."""
    scene = _scene()
    if scene.parts:
        with st.container(key="live-hidden"):
            _answer(scene)
            _send_ahead(scene)
    scene.sent = True


@st.fragment
def _send_ahead(scene: _Scene) -> None:
    """What the browser needs to draw alone. It comes with a new page, and else when asked for.

    The browser asks once the hand rests, so that a move of another slider does not wait for this.
    """
    asked, place = st.session_state.get("live-packs-all", {}).get("request"), st.empty()
    if not scene.sent:
        wanted = list(scene.packs) if url.is_fresh() else []
    else:
        compute.begin(place)
        wanted = [digest for digest in scene.packs if digest in str(asked)]
    packs = dict.fromkeys(wanted, "")
    for digest in wanted:
        with suppress(InputError):  # some position cannot be drawn; on release the page says why
            packs[digest] = scene.packs[digest]()
    mount("packs", "all", {"packs": packs}, on_request_change=lambda: None)


@st.fragment
def _answer(scene: _Scene) -> None:
    """Runs alone, without the page, each time that the browser asks for sliders' positions."""
    request = st.session_state.get("live-answer-all", {}).get("request") if scene.sent else None
    answer: dict[str, Any] = {"run": scene.run}
    place = st.empty()
    if isinstance(request, dict) and isinstance(request.get("at"), dict):
        compute.begin(place)
        answer |= {"ticket": request.get("ticket"), "contents": _contents(scene, request["at"])}
    mount("answer", "all", answer, on_request_change=lambda: None)


def _contents(scene: _Scene, positions: Mapping[str, Any]) -> dict[str, str]:
    """Each part that these positions move. One that the learner refuses stays as it is."""
    wanted = {}
    for name, part in scene.parts.items():
        moved = {
            slider: url.slider_values(slider)[position]
            for slider, now in _positions(part.values).items()
            if type(position := positions.get(slider)) is int
            and position != now
            and 0 <= position < len(url.slider_values(slider))
        }
        if moved:
            with suppress(InputError):
                wanted[name] = part.content_at(**{**part.values, **moved})
    with suppress(InputError):  # all at once, so that they share the cores
        calls.values([(c.args, c.kwargs) for c in wanted.values() if isinstance(c, Call)])
    contents = {}
    for name, content in wanted.items():
        with suppress(InputError):
            contents[name] = content if isinstance(content, str) else _figure_json(content)
    return contents


def _figure_json(figure: Call[go.Figure]) -> str:
    key = fingerprint(("json", figure.key, text.presenting()))
    return remembered(key, lambda: figures.as_text(figure.run_here()))


def _pack(
    figure_at: Callable[..., Call[go.Figure]], values: Values, slider: str, stacked: bool
) -> tuple[str, Callable[[], str]]:
    """What changes along a slider, unbuilt, and a digest of all that it depends on."""
    choices = url.slider_values(slider)

    def at(value: Any) -> Call[go.Figure]:
        return figure_at(**{**values, slider: value})

    def draw(value: Any) -> go.Figure:
        _scene()  # Streamlit stops a stale run when it reads its state
        return figures.styled(at(value).run_here())

    def build() -> str:
        if stacked:
            return frames.packed(
                frames.stacked_changes(draw(np.array(choices)), draw(values[slider]))
            )
        return frames.packed(frames.changes(map(draw, choices)))

    key = fingerprint((at(choices[0]).key, at(choices[-1]).key, repr(choices), text.presenting()))
    return key.hex(), partial(remembered, key, build)


def _all_words(words_at: Callable[..., Any], values: Values, slider: str, stacked: bool) -> str:
    choices = url.slider_values(slider)
    words = (
        words_at(**{**values, slider: np.array(choices)})
        if stacked
        else [words_at(**{**values, slider: value}) for value in choices]
    )
    return frames.packed([((), words)])


def _scene() -> _Scene:
    scene: _Scene = st.session_state["live_scene"]
    return scene


def _drawn(values: Values) -> list[str]:
    """A slider with only one value to offer is not on the page."""
    return [slider for slider in values if url.slider_values(slider)]


def _positions(values: Values) -> dict[str, int]:
    return {slider: _position(slider, values[slider]) for slider in _drawn(values)}


def _position(slider: str, value: Any) -> int:
    """A link may hold a number between two of the slider's steps."""
    choices = url.slider_values(slider)
    if value in choices:
        return choices.index(value)
    return int(np.abs(np.subtract(choices, value)).argmin())
