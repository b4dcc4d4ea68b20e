"""Who has uploaded a file, and who has gone: what they brought is then freed.

Streamlit keeps a visit for a fixed time, and frees it only when somebody else comes.
"""

import asyncio
import gc
from collections import Counter

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import runtime
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from ...serving import OPTIONS
from .compute import SERVICE
from .limits import MB
from .worker import return_freed_memory

CLOSED_ON_PURPOSE = (1000, 1001)  # WebSocket codes, as when a tab is closed
CLOSED_SECONDS = 100
DROPPED_SECONDS = 1800  # under `disconnectedSessionTTL` in .streamlit/config.toml
LARGE_UPLOADS = 100 * MB
HURRY = 10  # times sooner for a visit with large uploads, or with nothing of its own to lose


class Visitors:
    """ASGI middleware. A closed tab's visit ends soon; one whose network dropped may come back."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._endings: dict[str, asyncio.TimerHandle] = {}
        self._uploaded: Counter[str] = Counter()  # bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await self._follow(scope, receive, send)
        elif scope["type"] == "http" and scope["method"] == "PUT":
            await self._upload(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _upload(self, scope: Scope, receive: Receive, send: Send) -> None:
        if OPTIONS.read_only:
            await PlainTextResponse("This server is read-only.", 403)(scope, receive, send)
            return
        visitor = scope["path"].rpartition("/")[0].rpartition("/")[2]  # …/visitor/file
        if runtime.get_instance().is_active_session(visitor):
            SERVICE.private.add(visitor)
            self._uploaded[visitor] += int(Headers(scope=scope).get("content-length", 0))
        await self.app(scope, receive, send)

    async def _follow(self, scope: Scope, receive: Receive, send: Send) -> None:
        visitor, patience = "", float(DROPPED_SECONDS)

        async def receiving() -> Message:
            nonlocal patience
            message = await receive()
            if message.get("code") in CLOSED_ON_PURPOSE:
                patience = CLOSED_SECONDS
            return message

        async def sending(message: Message) -> None:
            nonlocal visitor
            if not visitor and message.get("bytes"):
                visitor = ForwardMsg.FromString(message["bytes"]).new_session.initialize.session_id
            await send(message)

        try:
            await self.app(scope, receiving, sending)
        finally:
            if earlier := self._endings.pop(visitor, None):
                earlier.cancel()
            if visitor not in SERVICE.private or self._uploaded[visitor] > LARGE_UPLOADS:
                patience /= HURRY
            if visitor:
                loop = asyncio.get_running_loop()
                self._endings[visitor] = loop.call_later(patience, self._end, visitor)

    def _end(self, visitor: str) -> None:
        del self._endings[visitor]
        if runtime.get_instance().is_active_session(visitor):
            return
        runtime.get_instance().close_session(visitor)
        # Streamlit may have dropped the visit already, without its files.
        runtime.get_instance().uploaded_file_mgr.remove_session_files(visitor)
        del self._uploaded[visitor]
        if visitor in SERVICE.private:
            SERVICE.forget(visitor)
            gc.collect()
            return_freed_memory()
