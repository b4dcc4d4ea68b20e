"""What the browser fetches: the scripts, and the views on a visit's page at other slider values.

A request carries the visit's secret token, and can name only what that visit's page has shown.
"""

import functools
import gzip
import json
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import anyio.to_thread
from plotly.offline import get_plotlyjs, get_plotlyjs_version
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from ...errors import InputError
from ...reports import html
from ...views import animation
from ..service import Runner, Superseded, remembered, visit_of
from .shown import Shown

FOLDER = "smootherlab-figures"
PLOTLY_FILE = f"plotly-{get_plotlyjs_version()}.min.js"
MOST_BYTES = 8 * 2**20  # sent ahead for one figure and slider; past it, each position is asked for
LONGEST_QUERY = 4000

_AHEAD = anyio.CapacityLimiter(1)
_SCRIPTS = {path.name: path for path in Path(__file__).parent.glob("*.js")}


@functools.cache
def _plotly() -> bytes:
    """From the installed package, so that it loads offline."""
    return gzip.compress(get_plotlyjs().encode(), compresslevel=3)


def _script(request: Request) -> Response:
    name = request.path_params["name"]
    if name == PLOTLY_FILE:
        headers = {"Cache-Control": "max-age=31536000, immutable", "Content-Encoding": "gzip"}
        return Response(_plotly(), media_type="text/javascript", headers=headers)
    if name in _SCRIPTS:
        return Response(_SCRIPTS[name].read_bytes(), media_type="text/javascript")
    return Response(status_code=404)


async def _views(request: Request) -> Response:
    """Work ahead waits for a thread of its own, so that it leaves the shared ones to drags."""
    limiter = _AHEAD if "along" in request.query_params else None
    return await anyio.to_thread.run_sync(views, request, limiter=limiter)


def views(request: Request) -> Response:
    """`parts` gives each view's id and slider positions. With `along`, what that slider changes."""
    token, along = request.headers.get("x-visit", ""), request.query_params.get("along")
    if (visit := visit_of(token)) is None:
        return Response(status_code=403)
    try:
        asked = dict(json.loads(request.query_params["parts"][:LONGEST_QUERY]))
        parts = [
            (s, _positions(s, asked[s.id])) for s in list(visit.shown.values()) if s.id in asked
        ]
    except (KeyError, TypeError, ValueError):
        return Response(status_code=400)
    with nullcontext() if along else visit.dragging():
        body = _answer(token, parts, along)
    return Response(body, media_type="application/json", headers={"Cache-Control": "no-store"})


def with_slider(request: Request) -> Response:
    """The view `name` as one HTML file, with its own slider for `over`."""
    token, asked = request.headers.get("x-visit", ""), request.query_params
    visit = visit_of(token)
    shown: Shown | None = visit.shown.get(asked.get("name", "")) if visit else None
    if shown is None:
        return PlainTextResponse("This page has expired. Reload it.", 403)
    slider = asked.get("over", "")
    own = shown.choices.get(slider) if slider not in animation.USUAL_SLIDERS else None
    try:
        with Runner(token, slot="download").serving():
            figure = animation.animated(
                shown.view, shown.setting, slider, animation.thinned(own) if own else None
            )
    except (InputError, Superseded) as error:
        return PlainTextResponse(str(error) or "Another download took its place.", 422)
    return HTMLResponse(
        html.document(shown.view.kind.capitalize(), [figure]), headers={"Cache-Control": "no-store"}
    )


def _positions(shown: Shown, asked: Any) -> dict[str, int]:
    return {
        slider: range(len(values)).index(asked[slider]) for slider, values in shown.choices.items()
    }


def _answer(token: str, parts: list[tuple[Shown, dict[str, int]]], along: str | None) -> str:
    """A view that is refused there is left out. On release, the page says why."""
    texts = {}
    slot = "ahead" if along else " ".join(["drag", *(shown.id for shown, _ in parts)])
    with Runner(token, slot, ahead=bool(along)).serving():
        for shown, positions in parts:
            if along and along not in {*shown.view.ahead} & {*shown.choices}:
                continue
            try:
                setting = shown.setting_at(positions)
                build: Callable[[], str] = (
                    functools.partial(shown.changes, setting, along)
                    if along
                    else functools.partial(shown.text, setting)
                )
                text = remembered(token, shown.key(setting, along), build)
            except (InputError, Superseded):
                continue
            if not along or len(text) <= MOST_BYTES:
                texts[shown.id] = text
    return "{" + ",".join(f'"{key}":{text}' for key, text in texts.items()) + "}"


# The browser asks beside the page's address, so these match under any base path.
ROUTES = [
    Route(f"/{{base:path}}{FOLDER}/views", _views),
    Route(f"/{{base:path}}{FOLDER}/with-slider", with_slider),
    Route(f"/{{base:path}}{FOLDER}/{{name}}", _script),
]
