"""Visits' requests in one queue: shared, fair, in drafts, and cancelled once nobody wants them."""

import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from smootherlab.progress import track
from smootherlab.ui.service import Runner, Superseded, forget, remembered, visits
from smootherlab.ui.service.cache import RESULTS
from smootherlab.ui.service.runner import SERVICE
from smootherlab.ui.workers import queue

STARTED, ENDED, GATES = [], Counter(), defaultdict(threading.Event)


def job(name, gated=False):
    return partial(_job, name, gated)


def _job(name, gated):
    STARTED.append(name)
    try:
        while gated and not GATES[name].wait(0.002):
            list(track([0]))
        if name == "bad":
            raise ValueError(name)
        return name
    finally:
        ENDED[name] += 1


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def visitor(name):
    return visits._visit(name).token


@pytest.fixture(autouse=True)
def background(monkeypatch):
    """A queue of one core, and a way to ask it from another thread."""
    monkeypatch.setattr(queue, "LINGER_SECONDS", 0.05)
    monkeypatch.setattr(queue, "WATCH_SECONDS", 0.01)
    monkeypatch.setattr(SERVICE, "queue", queue.Queue(1, processes=False))
    monkeypatch.setattr(visits, "_BY_SESSION", {})
    for record in (STARTED, ENDED, GATES, RESULTS):
        record.clear()

    def ask(runner, *jobs):
        future = threads.submit(runner, jobs, draft=False)
        until(
            lambda: (
                sum(runner._client in j.clients for j in [*SERVICE.queue._jobs.values()])
                == len(jobs)
            )
        )
        return future

    with ThreadPoolExecutor(8) as threads:
        yield ask
        for visit in visits._BY_SESSION.values():
            visit.stop_jobs()
    SERVICE.queue.close()


@pytest.fixture
def no_loans(monkeypatch):
    monkeypatch.setattr(queue, "LONG_SECONDS", 600)


def test_results_come_in_order_once_for_all_and_the_first_error_is_raised():
    for name in "ab":
        assert Runner(visitor(name), "s")([job(1), job(2), job(1)], draft=False) == [1, 2, 1]
    assert STARTED == [1, 2]
    with pytest.raises(ValueError, match="bad"):
        Runner(visitor("a"), "s")([job(3), job("bad")], draft=True)


def test_a_job_goes_on_until_its_last_visitor_leaves(background):
    first, second = (background(Runner(visitor(name), "s"), job(1, True)) for name in "ab")
    forget(visitor("a"))
    assert isinstance(first.exception(60), Superseded)
    time.sleep(0.15)
    GATES[1].set()
    assert second.result(60) == [1] and STARTED == [1]


def test_drafts_grow_and_pick_up_the_jobs_that_were_left_running(monkeypatch):
    monkeypatch.setattr(RESULTS, "get", lambda key: None)  # as if every result were too large
    jobs, drafts = [job(1), job(2, True), job(3, True)], []
    for gate in (1, 2, 3):
        GATES[gate].set()
        runner = Runner(visitor("a"), "s", patience=0.0)
        drafts.append((runner(jobs, draft=True), runner.unfinished))
        time.sleep(0.1)
    assert drafts == [([1], True), ([1, 2], True), ([1, 2, 3], False)] and STARTED == [1, 2, 3]


def test_a_newer_request_supersedes_the_older_in_its_slot_alone(background, no_loans):
    older = Runner(visitor("a"), "drag")
    waiting = background(older, job("old", True), job("queued"))
    other = background(Runner(visitor("a"), "other"), job("other"))
    assert Runner(visitor("a"), "drag")([job("new")], draft=False) == ["new"]
    assert isinstance(waiting.exception(60), Superseded) and other.result(60) == ["other"]
    until(lambda: ENDED["old"])
    assert "queued" not in STARTED
    with pytest.raises(Superseded):
        older([job("new")], draft=False)


def test_a_job_that_a_drag_started_is_not_restarted_for_the_page(background):
    drag = background(Runner(visitor("a"), "drag"), job(1, True))
    until(lambda: STARTED)
    page = background(Runner(visitor("a"), "page"), job(1, True))
    Runner(visitor("a"), "drag")
    assert drag.exception(60)
    time.sleep(0.15)
    GATES[1].set()
    assert page.result(60) == [1] and STARTED == [1]


def test_least_time_used_goes_first_but_a_long_wait_counts(background, no_loans):
    background(Runner(visitor("first"), "s"), job("first", True))
    until(lambda: STARTED)
    now = time.monotonic()
    visits._visit("heavy").share.charge(30.0, now)
    visits._visit("heavy but patient").share.charge(30.0, now - 2 * queue.MOST_DELAY)
    names = ["heavy", "light", "heavy but patient"]
    futures = [background(Runner(visitor(name), "s"), job(name)) for name in names]
    GATES["first"].set()
    assert all(future.result(60) for future in futures)
    assert ["first", *reversed(names)] == STARTED


def test_work_ahead_takes_only_an_idle_core_and_holds_nobody_up(background, no_loans):
    ahead = background(Runner(visitor("a"), "s", ahead=True), job("ahead", True), job("later"))
    until(lambda: STARTED)
    asked = background(Runner(visitor("b"), "s"), job(1, True), job(2))
    until(lambda: 1 in STARTED)
    GATES["ahead"].set()
    time.sleep(0.05)
    GATES[1].set()
    assert asked.result(60) and ahead.result(60) and STARTED == ["ahead", 1, 2, "later"]


def test_a_thread_that_will_not_stop_is_replaced(background, monkeypatch):
    monkeypatch.setattr(queue, "GRACE_SECONDS", 0.05)
    for name in "ab":
        background(Runner(visitor(name), "s"), partial(_block, name))
        until(lambda name=name: name in STARTED)
        forget(visitor(name))
    assert Runner(visitor("c"), "s")([job(1)], draft=False) == [1]
    GATES["blocked"].set()


def _block(name):
    STARTED.append(name)
    GATES["blocked"].wait(60)


@pytest.mark.parametrize("superseded", [False, True])
def test_a_text_is_built_once_for_all_and_outlives_a_superseded_builder(superseded):
    calls, everyone = [], threading.Barrier(8)

    def build():
        calls.append(time.sleep(0.05))
        if superseded and len(calls) == 1:
            raise Superseded
        return "text"

    def ask(token):
        everyone.wait(60)
        return remembered(token, b"k", build)

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(ask, visitor(name)) for name in "abcdefgh"]
    assert [f.result() for f in futures if not f.exception()] == ["text"] * (8 - superseded)
    assert len(calls) == 1 + superseded


def test_a_private_text_leaves_with_its_visitor():
    visits._visit("own").private = True
    remembered(visitor("a"), b"k", str)
    remembered(visitor("own"), b"mine", str)
    assert RESULTS.get(b"mine")
    forget(visitor("own"))
    assert RESULTS.get(b"k") and not RESULTS.get(b"mine")
