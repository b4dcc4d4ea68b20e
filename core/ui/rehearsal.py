"""While nobody is using it, the server opens its own pages, so that their defaults are ready."""

import asyncio
import time
from contextlib import suppress

import streamlit as st
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from ..serving import OPTIONS
from .service.compute import TURNS

MARK = "rehearsal"  # the URL parameter that tells these visits from people's
START_SECONDS, QUIET_SECONDS = 5.0, 20.0  # after starting, and after a person's last move
VIEWS = [
    *(("", f"step={step}") for step in (4, 6, 8)),
    *((page, "") for page in ("degrees-of-freedom", "linearity", "risk", "compare", "training")),
    *((page, "") for page in ("your-data", "selection", "mechanism", "constructions")),
]

_last_visit = -QUIET_SECONDS


def note_visit() -> None:
    global _last_visit
    if MARK not in st.query_params:
        _last_visit = time.monotonic()


def _in_use() -> bool:
    return time.monotonic() - _last_visit < QUIET_SECONDS


async def rehearse() -> None:
    """A user's own model may take minutes a page, so with one served this does nothing."""
    host = st.get_option("server.address")
    host = "127.0.0.1" if host in (None, "0.0.0.0") else host
    address = f"ws://{host}:{st.get_option('server.port')}/_stcore/stream"
    waiting = [] if OPTIONS.learners else list(VIEWS)
    await asyncio.sleep(START_SECONDS)
    with suppress(OSError, WebSocketException):  # as behind TLS; the pages then compute on demand
        while waiting:
            if _in_use() or TURNS.busy:
                await asyncio.sleep(0.5)
            elif await _visit(address, *waiting[0]):
                del waiting[0]


async def _visit(address: str, page: str, query: str) -> bool:
    """Whether the page ran to its end. Leaving, as soon as a person comes, cancels it."""
    asked = BackMsg()
    asked.rerun_script.page_name, asked.rerun_script.query_string = page, f"{MARK}=1&{query}"
    async with connect(address, subprotocols=["streamlit"], max_size=None, proxy=None) as link:  # type: ignore[list-item]
        await link.send(asked.SerializeToString())
        while not _in_use():
            with suppress(TimeoutError):
                frame = await asyncio.wait_for(link.recv(decode=False), 0.1)
                if ForwardMsg.FromString(frame).HasField("script_finished"):
                    return True
    return False
