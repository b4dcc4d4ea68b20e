"""A server on loopback answers only to this computer's names.

Otherwise any web site could point its own name at 127.0.0.1, and read the pages in the browser.
"""

import ipaddress

import streamlit as st
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed

# The last are Community Cloud's, which runs the app behind a proxy. No site can point them here.
OWN_HOSTS = ["localhost", "*.localhost", "127.0.0.1", "::1", "*.streamlit.app"]
REFUSAL = (
    "This dashboard answers only to localhost. Behind a proxy, set the environment variable "
    "STREAMLIT_SERVER_ALLOWED_HOSTS to the host name in your browser, and start it again."
)


def is_loopback() -> bool:
    address = st.get_option("server.address")
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return bool(address == "localhost")


class KnownHosts:
    """ASGI middleware. Streamlit applies `server.allowedHosts` to its WebSocket alone."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and is_loopback()
        refused = guarded and not is_host_allowed(Headers(scope=scope).get("host"))
        await (PlainTextResponse(REFUSAL, 403) if refused else self.app)(scope, receive, send)
