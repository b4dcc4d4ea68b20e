"""Serve plotly.js from the installed package, so that live figures work offline."""

import functools
import gzip

from plotly.offline import get_plotlyjs, get_plotlyjs_version
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

PLOTLY_FILE = f"plotly-{get_plotlyjs_version()}.min.js"


@functools.cache
def _compressed() -> bytes:
    return gzip.compress(get_plotlyjs().encode(), compresslevel=3)


def _plotly(request: Request) -> Response:
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Content-Encoding": "gzip"}
    return Response(_compressed(), media_type="text/javascript", headers=headers)


# The browser asks for it beside the page, whatever the server's base path is.
PLOTLY_ROUTE = Route(f"/{{base:path}}{PLOTLY_FILE}", _plotly)
