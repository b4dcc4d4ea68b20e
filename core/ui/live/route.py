"""Serve the scripts of live figures. plotly.js comes from the installed package, offline too."""

import functools
import gzip
from pathlib import Path

from plotly.offline import get_plotlyjs
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..component import FOLDER, PLOTLY_FILE

_OURS = {path.name: path for path in Path(__file__).parent.glob("*.js")}


@functools.cache
def _plotly() -> bytes:
    return gzip.compress(get_plotlyjs().encode(), compresslevel=3)


def _script(request: Request) -> Response:
    name = request.path_params["name"]
    if name == PLOTLY_FILE:
        headers = {"Cache-Control": "max-age=31536000, immutable", "Content-Encoding": "gzip"}
        return Response(_plotly(), media_type="text/javascript", headers=headers)
    if name in _OURS:
        return Response(_OURS[name].read_bytes(), media_type="text/javascript")
    return Response(status_code=404)


# The browser asks beside the page's address, so this matches under any base path.
SCRIPTS = Route(f"/{{base:path}}{FOLDER}/{{name}}", _script)
