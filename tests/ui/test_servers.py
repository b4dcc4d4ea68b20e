"""Real servers, started in each of the three ways, and visitors who come and go."""

import sys
import time

import pytest
from browser_support import PATIENCE, running, serving
from visitor_support import Visitor, view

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
        return 1 / 0

broken = Broken()
"""
SCRIPT = """
import pickle, sys, time, torch, smootherlab as sl
from smootherlab.ui.service import visits
from work import waves

class Average(torch.nn.Module):
    def forward(self, x, y, x_query):
        return ((-20 * torch.cdist(x_query, x) ** 2).softmax(-1) @ y[..., None])[..., 0]

def check(rng, n):
    pickle.dumps(Average)  # fails if a page has replaced `__main__`
    return waves(rng, n)

visits.CLOSED_SECONDS = 0
mine, port = Average(), int(sys.argv[1])
sl.explore("spline:df=5", port=port, browser=False, block=False)
sl.explore(mine, task=sl.prior(check, noise=0.2, name="waves"), browser=False)
"""


def test_serve_offers_a_prior_and_logs_a_page_that_fails(tmp_path):
    (tmp_path / "work.py").write_text(OWN_WORK)
    with serving("work.py::broken", "--task", "work.py::waves:noise=0.3", cwd=tmp_path) as server:
        run = view(server, "risk?depth=1&task=waves&n=8&problems=2")
        assert "waves" in run.control("selectbox", "Task").options
        assert list(run.control("slider", "Noise").value) == [0.3]
        assert len(run.figures) == 2 and not run.errors + run.warnings
        assert view(server, "risk?depth=1&n=8&problems=2").figures not in ([], run.figures)

        refused = view(server, "kernels?learner=constructed-logistic:steps=100000,heads=1024&n=256")
        assert "more than the dashboard gives" in refused.warnings[0] and not refused.figures
        assert "sl.figure_data" in refused.of_kind("code")[0].code_text

        assert server.new_faults() == []
        assert view(server, "linearity?n=4&prompts=2").errors
        assert "ZeroDivisionError" in server.new_faults()[0]


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explore")
    (folder / "work.py").write_text(OWN_WORK)
    (folder / "script.py").write_text(SCRIPT)
    with running(
        lambda port: [sys.executable, "script.py", str(port)], folder, IN_PROCESS
    ) as server:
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
        assert visitor.upload(b"x,y\n1,2\n") < 300
        if dropped:
            visitor.drop()
    time.sleep(1)
    with Visitor(explored, visitor.visit) as again:
        again.open(address)
    assert (again.visit == visitor.visit) == dropped


def test_plain_streamlit_hosts_it_read_only(tmp_path):
    def command(port):
        return [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", f"--server.port={port}"]

    read_only = IN_PROCESS | {"SMOOTHERLAB_READ_ONLY": "1"}
    with running(command, tmp_path, read_only) as server, Visitor(server) as visitor:
        assert visitor.open("linearity?depth=1&n=4&prompts=2").figures
        assert not visitor.open("your-checkpoint").of_kind("file_uploader")
        assert visitor.upload(b"x,y\n1,2\n") == 403
