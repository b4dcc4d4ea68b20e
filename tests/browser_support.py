"""A real server on loopback, and a Chromium tab that knows when a page has settled."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import plotly.io
from playwright.sync_api import expect, sync_playwright
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
PATIENCE = 120  # seconds
expect.set_options(timeout=1000 * PATIENCE)
QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
    "--disable-gpu",
]
DRAWN = """() => {
  const all = selector => [...document.querySelectorAll(selector)];
  return all('[data-test-script-state=notRunning]').length > 0
    && all('[data-stale=true]').length + all('[data-testid=stSkeleton]').length === 0
    && all('[data-testid=stPlotlyChart], [class*=st-key-live-chart-]')
      .every(chart => !chart.clientWidth || chart.querySelector('svg.main-svg'));
}"""


class Server:
    def __init__(self, process, port, log):
        self.process, self.port, self._log, self._checked = process, port, log, 0
        self.address = f"http://127.0.0.1:{port}"

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def new_faults(self):
        """The tracebacks and failed pages that it has logged since the last call."""
        output = self.output
        fresh, self._checked = output[self._checked :], len(output)
        return re.findall(r"(?s:Traceback.*)|The page failed.*", fresh)


@contextmanager
def running(command, cwd=None, env=None):
    """Run `command(port)` until the block ends, and fail if it logged a fault that nobody read.

    It has one worker and an empty cache of its own, unless `env` says otherwise.
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        env = os.environ | {"SMOOTHERLAB_WORKERS": "1", "SMOOTHERLAB_CACHE": folder} | (env or {})
        with (
            log.open("w") as output,
            subprocess.Popen(
                command(port), stdout=output, stderr=output, cwd=cwd, env=env
            ) as process,
        ):
            server, deadline = Server(process, port, log), time.monotonic() + PATIENCE
            try:
                while not _listening(port):
                    assert process.poll() is None and time.monotonic() < deadline, server.output
                    time.sleep(0.05)
                yield server
                assert server.new_faults() == []
            finally:
                process.kill()


def _listening(port):
    with socket.socket() as knock:
        return knock.connect_ex(("127.0.0.1", port)) == 0


def serving(*arguments, command=(sys.executable, "-m", "smootherlab"), cwd=None, env=None):
    words = [*command, "serve", *arguments, "--no-browser", "--port"]
    return running(lambda port: [*words, str(port)], cwd, env)


@contextmanager
def chromium(profile=None):
    """As a private window, unless `profile` is a folder, where it also keeps compiled scripts."""
    with sync_playwright() as playwright:
        kind, settings = playwright.chromium, {"executable_path": CHROMIUM, "args": QUIET}
        if profile is None:
            browser = kind.launch(**settings)
        else:
            browser = kind.launch_persistent_context(profile, **settings).browser
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def offline_images():
    """For `figure.write_image`, whose browser would otherwise fetch MathJax."""
    with tempfile.TemporaryDirectory() as folder:
        browser, script = Path(folder, "browser"), Path(folder, "empty.js")
        browser.write_text(f'#!/bin/sh\nexec {shlex.join([CHROMIUM, *QUIET])} "$@"\n')
        browser.chmod(0o700)
        script.touch()
        with (
            mock.patch.dict(os.environ, BROWSER_PATH=str(browser)),
            mock.patch.object(plotly.io.defaults, "mathjax", script.as_uri()),
        ):
            yield


class Tab:
    """One visitor. Requests to any other host fail, and are kept in `outside`."""

    def __init__(self, browser, server, width=1280, height=720):
        # Tabs share a cache of the dashboard's scripts; each is still a visitor of its own.
        self.page = (browser.contexts[0] if browser.contexts else browser.new_context()).new_page()
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.set_default_timeout(1000 * PATIENCE)
        self.server, self.runs, self.outside, self.script_errors = server, 0, [], []
        self.page.on("request", self._note)
        self.page.on("websocket", lambda stream: stream.on("framereceived", self._count))
        self.page.on("pageerror", lambda error: self.script_errors.append(str(error)))

    def _note(self, request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            self.outside.append(request.url)

    def _count(self, frame):
        message = ForwardMsg.FromString(frame)
        if message.HasField("script_finished"):
            self.runs += message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN

    @contextmanager
    def rerun(self, patience=PATIENCE):
        """Whatever is done inside makes the script run; wait until its result is drawn."""
        before = self.runs
        yield
        deadline = time.monotonic() + patience
        while self.runs == before:
            assert time.monotonic() < deadline, "the script did not finish"
            self.page.wait_for_timeout(10)
        for _ in range(2):
            self.page.evaluate("new Promise(requestAnimationFrame)")
        self.page.wait_for_function(DRAWN)

    def open(self, path):
        with self.rerun():
            self.page.goto(self.server.address + path)
        return self

    def slider(self, label):
        return self.page.get_by_role("group", name=label, exact=True).get_by_role("slider").first

    def press(self, label, key):
        with self.rerun():
            self.slider(label).press(key)

    @property
    def charts(self):
        return self.page.get_by_test_id("stPlotlyChart")

    @property
    def faults(self):
        """Exceptions and failures on show, errors in the page's scripts, and outside requests."""
        shown = self.page.locator("[data-testid=stException], [data-testid=stAlertContentError]")
        return shown.all_inner_texts() + self.script_errors + self.outside
