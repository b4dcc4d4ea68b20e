"""Each visit's secret, share and results, and their end when the visitor has gone.

Streamlit keeps a visit for a fixed time, and frees it only when somebody else comes.
"""

import asyncio
import gc
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import runtime
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ...serving import OPTIONS
from ..workers.jobs import Share
from ..workers.worker import return_freed_memory
from . import turns
from .cache import RESULTS
from .limits import MB

if TYPE_CHECKING:
    from .runner import Runner

CLOSED_ON_PURPOSE = (1000, 1001)  # WebSocket codes, as when a tab is closed
CLOSED_SECONDS = 100
DROPPED_SECONDS = 1800  # under `disconnectedSessionTTL` in .streamlit/config.toml
LONGEST_LEAD = 0.5  # seconds
LARGE_UPLOADS = 100 * MB
HURRY = 10  # times sooner for a visit with large uploads, or with nothing of its own to lose


@dataclass(eq=False)
class Visit:
    token: str = field(default_factory=secrets.token_urlsafe)
    shown: dict[str, Any] = field(default_factory=dict)  # the views on its page, by name
    runners: "dict[str, Runner]" = field(default_factory=dict)  # the newest in each slot
    share: Share = field(default_factory=Share)
    private: bool = False  # it brought data or a model, so its results leave with it
    uploaded: int = 0  # bytes
    forgotten: int = 0  # times; a result that was asked for before the last is not kept
    drags: int = 0  # requests to the route that are under way
    _drag_ended: threading.Condition = field(default_factory=threading.Condition)

    @contextmanager
    def dragging(self) -> Iterator[None]:
        with self._drag_ended:
            self.drags += 1
        try:
            yield
        finally:
            with self._drag_ended:
                self.drags -= 1
                self._drag_ended.notify_all()

    def let_figures_lead(self) -> None:
        """A key press asks the route and runs the page at once. The run would slow the figures."""
        if self.drags:
            with turns.aside(), self._drag_ended:
                self._drag_ended.wait_for(lambda: not self.drags, LONGEST_LEAD)

    def stop_jobs(self) -> None:
        for runner in list(self.runners.values()):
            runner.supersede()
            runner.release()
        self.runners.clear()

    def forget(self) -> None:
        self.forgotten += 1
        self.stop_jobs()
        self.shown.clear()
        RESULTS.forget(self.token)


_BY_SESSION: dict[str, Visit] = {}
_BY_TOKEN: dict[str, Visit] = {}


def _visit(session: str) -> Visit:
    visit = _BY_SESSION.get(session) or _BY_SESSION.setdefault(session, Visit())
    return _BY_TOKEN.setdefault(visit.token, visit)


def current_token() -> str:
    """The secret of the visit whose page is running."""
    context = get_script_run_ctx(suppress_warning=True)
    return _visit(context.session_id if context else "").token


def visit_of(token: str) -> Visit | None:
    return _BY_TOKEN.get(token)


def keep_private() -> None:
    """This visitor brought data of their own, so none of their results may reach the disk."""
    _BY_TOKEN[current_token()].private = True


def forget(token: str) -> None:
    """Drop a visit's jobs, the views that it has shown, and its private results."""
    if visit := visit_of(token):
        visit.forget()


def discard(file: UploadedFile) -> None:
    """Streamlit keeps an upload until its visit ends, even once its uploader has left the page."""
    if context := get_script_run_ctx(suppress_warning=True):
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]


class Visitors:
    """ASGI middleware. A closed tab's visit ends soon; one whose network dropped may come back."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._endings: dict[str, asyncio.TimerHandle] = {}
        self._links: dict[str, object] = {}  # each session's newest connection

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
        session = scope["path"].rpartition("/")[0].rpartition("/")[2]  # …/session/file
        if runtime.get_instance().is_active_session(session):
            visit = _visit(session)
            visit.private = True
            visit.uploaded += int(Headers(scope=scope).get("content-length", 0))
        await self.app(scope, receive, send)

    async def _follow(self, scope: Scope, receive: Receive, send: Send) -> None:
        session, patience, link = "", float(DROPPED_SECONDS), object()
        # A tab that reconnects names its session there, and may then run no page.
        claimed = "".join(scope.get("subprotocols", ())[2:3])

        def adopt(found: str) -> None:
            nonlocal session
            if found and not session:
                session, self._links[found] = found, link

        async def receiving() -> Message:
            nonlocal patience
            if claimed and runtime.get_instance().is_active_session(claimed):
                adopt(claimed)
            message = await receive()
            if message.get("code") in CLOSED_ON_PURPOSE:
                patience = CLOSED_SECONDS
            return message

        async def sending(message: Message) -> None:
            if not session and message.get("bytes"):
                adopt(ForwardMsg.FromString(message["bytes"]).new_session.initialize.session_id)
            await send(message)

        try:
            await self.app(scope, receiving, sending)
        finally:
            if self._links.get(session) is link:
                del self._links[session]
                self._end_later(session, patience)

    def _end_later(self, session: str, patience: float) -> None:
        if earlier := self._endings.pop(session, None):
            earlier.cancel()
        visit = _visit(session)
        if not runtime.get_instance().is_active_session(session):
            visit.stop_jobs()
        if not visit.private or visit.uploaded > LARGE_UPLOADS:
            patience /= HURRY
        self._endings[session] = asyncio.get_running_loop().call_later(patience, self._end, session)

    def _end(self, session: str) -> None:
        del self._endings[session]
        if runtime.get_instance().is_active_session(session):
            return
        runtime.get_instance().close_session(session)
        # Streamlit may have dropped the visit already, without its files.
        runtime.get_instance().uploaded_file_mgr.remove_session_files(session)
        visit = _BY_TOKEN.pop(_BY_SESSION.pop(session).token)
        visit.forget()
        if visit.private:
            gc.collect()
            return_freed_memory()
