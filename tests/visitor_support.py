"""A visitor without a browser, who speaks Streamlit's protocol to a server on loopback."""

import json
import socket
import time
from dataclasses import dataclass, field

import requests
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect


@dataclass
class Run:
    """What one run of a page sent, and how long it took."""

    seconds: float = 0.0
    first_figure: float | None = None  # seconds until it was sent
    elements: dict = field(default_factory=dict)  # by their place in the page

    def of_kind(self, kind):
        return [getattr(each, kind) for each in self.elements.values() if each.HasField(kind)]

    @property
    def charts(self):
        """What the browser gets for each figure, at its last draft."""
        sent = [json.loads(part.json) for part in self.of_kind("bidi_component")]
        return [*{s["name"]: s for s in sent if s.get("kind") in ("chart", "revision")}.values()]

    @property
    def figures(self):
        return [chart["content"] for chart in self.charts]

    @property
    def errors(self):
        alerts = [alert.body for alert in self.of_kind("alert") if alert.format == alert.ERROR]
        return alerts + [error.message for error in self.of_kind("exception")]

    @property
    def warnings(self):
        return [alert.body for alert in self.of_kind("alert") if alert.format == alert.WARNING]

    def control(self, kind, label):
        return next(control for control in self.of_kind(kind) if control.label == label)


class Visitor:
    """With `visit`, the id of an earlier one, it reconnects as a browser does."""

    def __init__(self, server, visit=None, host=None):
        self.server, self.visit = server, visit
        self._link = connect(
            server.address.replace("http", "ws").replace("127.0.0.1", host or "127.0.0.1")
            + "/_stcore/stream",
            sock=socket.create_connection(("127.0.0.1", server.port)),  # whatever `host` says
            subprotocols=["streamlit", *(["PLACEHOLDER_AUTH_TOKEN", visit] if visit else [])],
            max_size=None,
            max_queue=None,
            open_timeout=60,
        ).__enter__()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._link.close(1001)  # as when a tab is closed

    def drop(self):
        """Lose the network, without a goodbye."""
        self._link.close_socket()

    def ask(self, address, move=None):
        """Ask for a page, as in "kernels?n=8". `move` is a control's id and its new value.

        That is a slider's number, or the name of the file that was last uploaded.
        """
        asked = BackMsg()
        page = asked.rerun_script
        page.page_name, _, page.query_string = address.partition("?")
        if move is not None:
            control = page.widget_states.widgets.add(id=move[0])
            if isinstance(move[1], str):
                files = control.file_uploader_state_value.uploaded_file_info
                files.add(name=move[1], file_id="file")
            else:
                control.double_array_value.data.append(move[1])
        self._link.send(asked.SerializeToString())

    def open(self, address, move=None, patience=120):
        """Ask, and wait for the whole page. It raises TimeoutError after `patience` seconds."""
        run, started = Run(), time.perf_counter()
        self.ask(address, move)
        while True:
            message = ForwardMsg.FromString(self._link.recv(patience - run.seconds))
            run.seconds = time.perf_counter() - started
            self.visit = message.new_session.initialize.session_id or self.visit
            if message.delta.HasField("new_element"):
                run.elements[tuple(message.metadata.delta_path)] = message.delta.new_element
                if run.first_figure is None and run.figures:
                    run.first_figure = run.seconds
            if message.HasField("script_finished"):
                return run

    def ask_ahead(self, run, slider):
        """Fetch every position of a slider, as the browser does once the hand rests."""
        parts = json.dumps({chart["id"]: chart["at"] for chart in run.charts})
        with requests.Session() as http:
            http.trust_env = False
            return http.get(
                f"{self.server.address}/smootherlab-figures/views",
                params={"parts": parts, "along": slider},
                headers={"X-Visit": run.charts[0]["token"]},
            ).json()

    def upload(self, content, name="table.csv"):
        """Send a file as a page's uploader does, and return the status code."""
        with requests.Session() as http:
            http.trust_env = False
            http.get(f"{self.server.address}/_stcore/health")
            return http.put(
                f"{self.server.address}/_stcore/upload_file/{self.visit}/file",
                files={"file": (name, content)},
                headers={"X-Xsrftoken": http.cookies["_streamlit_xsrf"]},
            ).status_code


def view(server, address, patience=120):
    with Visitor(server) as visitor:
        return visitor.open(address, patience=patience)
