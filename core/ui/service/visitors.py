"""Who has uploaded a file, and who has gone: what they brought is then freed.

Streamlit keeps a visit for a fixed time, and frees it only when somebody else comes.
"""

import asyncio
import gc

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import runtime
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from .compute import SERVICE
from .worker import return_freed_memory

CLOSED_ON_PURPOSE = (1000, 1001)  # WebSocket codes, as when a tab is closed
CLOSED_SECONDS = 15
DROPPED_SECONDS = 300  # under `disconnectedSessionTTL` in .streamlit/config.toml


class Visitors:
    """ASGI middleware. A closed tab's visit ends soon; one whose network dropped may come back."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._endings: dict[str, asyncio.TimerHandle] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await self._follow(scope, receive, send)
            return
        if scope["type"] == "http" and scope["method"] == "PUT":
            visitor = scope["path"].rpartition("/")[0].rpartition("/")[2]  # …/visitor/file
            if runtime.get_instance().is_active_session(visitor):
                SERVICE.private.add(visitor)
        await self.app(scope, receive, send)

    async def _follow(self, scope: Scope, receive: Receive, send: Send) -> None:
        visitor, patience = "", DROPPED_SECONDS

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
            if visitor:
                loop = asyncio.get_running_loop()
                self._endings[visitor] = loop.call_later(patience, self._end, visitor)

    def _end(self, visitor: str) -> None:
        del self._endings[visitor]
        if runtime.get_instance().is_active_session(visitor):
            return
        runtime.get_instance().close_session(visitor)
        if visitor in SERVICE.private:
            SERVICE.forget(visitor)
            gc.collect()
            return_freed_memory()
