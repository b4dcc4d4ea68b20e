import gc
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
torch.set_num_threads(1)  # the models are small, and the tests run side by side
MAIN = sys.modules["__main__"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """Otherwise each full collection walks the million objects that the imports have made."""
    gc.freeze()


@pytest.fixture(autouse=True)
def restore_main():
    """AppTest leaves a page as `__main__`, which a spawned process would then run."""
    yield
    sys.modules["__main__"] = MAIN


@pytest.fixture
def few_bayes_prompts(monkeypatch):
    """For a test that does not judge the implied prior's accuracy. No cache keeps its results."""
    from smootherlab.diagnostics.bayes import conditions, implied, next_label, parts
    from smootherlab.ui.service.cache import RESULTS, Store
    from smootherlab.views import bayes_tests, posterior

    monkeypatch.setattr(RESULTS, "_kept", Store(capacity=2**27)._kept)
    for name in ("CHOOSING", "FITTED", "SCORED"):
        monkeypatch.setattr(implied, name, (2, 2))
    monkeypatch.setattr(implied, "ROWS", 16)
    monkeypatch.setattr(conditions, "AVERAGED_PROMPTS", 2)
    monkeypatch.setattr(conditions, "MORE_PROMPTS", (1,))
    monkeypatch.setattr(next_label, "MOST_REFITS", 20)
    monkeypatch.setitem(bayes_tests.BAYES_TESTS.options, "prompts", 4)
    monkeypatch.setitem(posterior.COVERAGE.options, "prompts", 2)
    yield
    parts.prior_of.cache_clear()
    parts.tests_of.cache_clear()


@pytest.fixture(scope="session")
def shared():
    """Reference material kept beside the checkout, where there is any."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference material in ../shared is not here")
    return folder


@pytest.fixture(scope="session")
def browser():
    import browser_support

    if browser_support.CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    with browser_support.chromium() as running:
        yield running


@pytest.fixture(scope="session")
def server(browser):
    from browser_support import serving

    with serving() as running:
        yield running


@pytest.fixture
def tab(browser, server):
    """A new visitor, who must meet no fault."""
    from browser_support import Tab

    visitor = Tab(browser, server)
    yield visitor
    faults = visitor.faults + server.new_faults()
    visitor.page.close()
    assert faults == []
