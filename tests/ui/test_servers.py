"""Real servers, started in each of the three ways, and visitors who come and go."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import requests
from browser_support import PATIENCE, running, serving
from visitor_support import Visitor, view
from websockets.exceptions import InvalidStatus

from smootherlab.assets import ROOT

pytestmark = pytest.mark.slow

IN_PROCESS = {"SMOOTHERLAB_WORKERS": "0"}
OWN_WORK = """
import numpy as np
from smootherlab.learners.base import Learner

def waves(rng, n):
    x = rng.uniform(-1, 1, n)
    return x, np.sin(rng.uniform(2, 6) * x)

class Broken(Learner):
    def __call__(self, x, y, x_query):
        import training  # the user's own, though a page has that name

        return 1 / training.ZERO

broken = Broken()
"""
SCRIPT = """
import pickle, sys, tempfile, torch, smootherlab as sl
from smootherlab.ui.service import visits
from work import waves

class Average(torch.nn.Module):
    def forward(self, x, y, x_query):
        return ((-20 * torch.cdist(x_query, x) ** 2).softmax(-1) @ y[..., None])[..., 0]

def check(rng, n):
    pickle.dumps(Average)  # fails if a page has replaced `__main__`
    return waves(rng, n)

visits.CLOSED_SECONDS = 0
tempfile.SpooledTemporaryFile.rollover = None  # an upload that reaches the disk fails
mine, port = Average(), int(sys.argv[1])
sl.explore("spline:df=5", port=port, browser=False, block=False)
import training
assert training.ZERO == 0 and sys.argv[1] == str(port)
sl.explore(mine, task=sl.prior(check, noise=0.2, name="waves"), browser=False)
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    (folder / "work.py").write_text(OWN_WORK)
    (folder / "training.py").write_text("ZERO = 0")
    with serving("work.py::broken", "--task", "work.py::waves:noise=0.3", cwd=folder) as server:
        yield server


def test_uploads_that_are_abandoned_as_they_compute_hurt_nobody(served):
    def student(number):
        rows = "".join(f"{k},{(k * k + number) % 17}\n" for k in range(30))
        with Visitor(served) as visitor:
            [uploader] = visitor.open(address).of_kind("file_uploader")
            assert visitor.upload(f"x,y\n{rows}".encode()) < 300
            everyone.wait(PATIENCE)
            if number % 2:
                return visitor.open(address, (uploader.id, "table.csv"))
            visitor.ask(address, (uploader.id, "table.csv"))
            return time.sleep(0.3)

    address, everyone = "your-data?table=own&learners=smoother", threading.Barrier(4)
    with ThreadPoolExecutor(4) as threads:
        runs = list(filter(None, threads.map(student, range(4))))
    for run in runs:
        assert run.errors + run.warnings == [] and "smoother" in run.figures[0]
    assert runs[0].figures[0] != runs[1].figures[0]


def test_serve_offers_a_prior_and_logs_a_page_that_fails(served):
    run = view(served, "risk?depth=1&task=waves&n=8&problems=2")
    assert "waves" in run.control("selectbox", "Task").options
    assert list(run.control("slider", "Noise").value) == [0.3]
    assert len(run.figures) == 2 and not run.errors + run.warnings
    assert view(served, "risk?depth=1&n=8&problems=2").figures not in ([], run.figures)

    refused = view(served, "kernels?learner=constructed-logistic:steps=100000,heads=1024&n=256")
    assert "more than the dashboard gives" in refused.warnings[0] and not refused.figures
    assert "sl.figure_data" in refused.of_kind("code")[0].code_text

    assert served.new_faults() == []
    assert view(served, "linearity?n=4&prompts=2").errors
    assert "ZeroDivisionError" in served.new_faults()[0]


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explore")
    (folder / "work.py").write_text(OWN_WORK)
    (folder / "training.py").write_text("ZERO = 0")
    env = IN_PROCESS | {"STREAMLIT_SERVER_BASE_URL_PATH": "lab"}
    env |= {"STREAMLIT_SERVER_ALLOWED_HOSTS": "hub.test"}
    with running(lambda port: [sys.executable, "-c", SCRIPT, str(port)], folder, env) as server:
        server.address += "/lab"
        deadline = time.monotonic() + PATIENCE
        while "until Ctrl-C" not in server.output:
            assert server.process.poll() is None and time.monotonic() < deadline, server.output
            time.sleep(0.1)
        yield server


def test_explore_serves_objects_in_memory_until_it_is_stopped(explored):
    assert f"{explored.address}/kernels?learner=mine&task=waves" in explored.output
    run = view(explored, "degrees-of-freedom?n=6&prompts=2")
    assert run.control("selectbox", "Learner").options[:2] == ["mine", "spline:df=5"]
    assert run.control("selectbox", "Task").options[0] == "waves"
    assert '"mine"' in run.figures[0] and not run.errors + run.warnings
    assert "sl.load(mine)" in run.of_kind("code")[0].code_text


@pytest.mark.parametrize("dropped", [True, False])
def test_a_visit_outlasts_a_dropped_network_but_not_a_closed_tab(explored, dropped):
    address = "linearity?n=4&prompts=2"
    with Visitor(explored) as visitor:
        visitor.open(address)
        assert visitor.upload(b"1,2\n" * 10**6) < 300
        if dropped:
            visitor.drop()
    time.sleep(1)
    with Visitor(explored, visitor.visit) as again:
        again.open(address)
    assert (again.visit == visitor.visit) == dropped


def test_a_tab_that_reconnects_and_runs_nothing_is_freed_when_it_closes(explored):
    with Visitor(explored) as visitor:
        visitor.open("linearity?n=4&prompts=2")
        visitor.drop()
    time.sleep(0.5)
    with Visitor(explored, visitor.visit):
        time.sleep(0.5)
    time.sleep(1)
    with Visitor(explored, visitor.visit) as again:
        again.open("linearity?n=4&prompts=2")
    assert again.visit != visitor.visit


@pytest.mark.parametrize("host", ["localhost", "hub.test", "elsewhere.test"])
def test_a_server_on_loopback_answers_only_to_its_own_names(explored, host):
    known = host != "elsewhere.test"
    with requests.Session() as http:
        http.trust_env = False
        answer = http.get(f"{explored.address}/", headers={"Host": host})
    assert answer.ok == known and ("ALLOWED_HOSTS" in answer.text) != known
    with nullcontext() if known else pytest.raises(InvalidStatus), Visitor(explored, host=host):
        pass


def test_plain_streamlit_hosts_it_read_only_by_a_secret(tmp_path):
    def command(port):
        return [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", f"--server.port={port}"]

    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "secrets.toml").write_text("SMOOTHERLAB_READ_ONLY = true")
    with running(command, tmp_path, IN_PROCESS) as server, Visitor(server) as visitor:
        assert visitor.open("linearity?depth=1&n=4&prompts=2").figures
        assert not visitor.open("your-checkpoint").of_kind("file_uploader")
        assert visitor.upload(b"x,y\n1,2\n") == 403
