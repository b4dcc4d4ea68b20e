"""Visits' requests in one queue: shared, fair, in drafts, and cancelled once nobody wants them."""

import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jobs_support
import pytest

from smootherlab import work
from smootherlab.fingerprint import fingerprint
from smootherlab.progress import track
from smootherlab.ui.service import Runner, Superseded, forget, limits, remembered, turns, visits
from smootherlab.ui.service.cache import RESULTS
from smootherlab.ui.service.runner import SERVICE
from smootherlab.ui.workers import capacity, jobs, queue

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

    def ask(runner, *calls):
        future = threads.submit(runner, calls, draft=False)
        until(
            lambda: (
                sum(runner._client in j.clients for j in [*SERVICE.queue._jobs.values()])
                == len(calls)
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
    calls, drafts = [job(1), job(2, True), job(3, True)], []
    for gate in (1, 2, 3):
        GATES[gate].set()
        runner = Runner(visitor("a"), "s", patience=0.0)
        drafts.append((runner(calls, draft=True), runner.unfinished))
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


def test_a_visit_keeps_nothing_of_a_request_that_has_ended():
    with Runner(token := visitor("a"), "drag").serving():
        assert list(visits.visit_of(token).runners) == ["drag"]
    assert not visits.visit_of(token).runners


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
    visits._visit("heavy but patient").share.charge(30.0, now - 2 * jobs.MOST_DELAY)
    names = ["heavy", "light", "heavy but patient"]
    futures = [background(Runner(visitor(name), "s"), job(name)) for name in names]
    GATES["first"].set()
    assert all(future.result(60) for future in futures)
    assert ["first", *reversed(names)] == STARTED


def test_a_short_request_keeps_its_place_whatever_came_before_it():
    share = visits._visit("a").share
    share.charge(0.9 * jobs.TURN_SECONDS, time.monotonic())
    with Runner(visitor("a"), "s").serving():
        place = share.place
        share.charge(0.9 * jobs.TURN_SECONDS, time.monotonic())
        assert share.place == place > time.monotonic()


def test_work_ahead_takes_only_an_idle_core_and_holds_nobody_up(background, no_loans):
    ahead = background(Runner(visitor("a"), "s", ahead=True), job("ahead", True), job("later"))
    until(lambda: STARTED)
    asked = background(Runner(visitor("b"), "s"), job(1, True), job(2))
    until(lambda: 1 in STARTED)
    GATES["ahead"].set()
    time.sleep(0.05)
    GATES[1].set()
    assert asked.result(60) and ahead.result(60) and STARTED == ["ahead", 1, 2, "later"]


def test_a_request_ahead_waits_until_a_core_is_free(background):
    asked = background(Runner(visitor("a"), "s"), job(1, True))
    RESULTS.put(fingerprint(job(2)), 2, 0)
    with ThreadPoolExecutor(1) as thread:
        ahead = thread.submit(Runner(visitor("b"), "s", ahead=True), [job(2)], draft=False)
        time.sleep(0.15)
        assert not ahead.done()
        GATES[1].set()
    assert asked.result() + ahead.result() == [1, 2]


def test_requests_take_turns_at_the_interpreter_and_one_that_waits_lets_others_in(monkeypatch):
    monkeypatch.setattr(turns, "TURN_SECONDS", 600)
    served, tokens = [], {name: visitor(name) for name in ("ahead", "first", "second", "holder")}

    def request(name):
        with Runner(tokens[name], "s", ahead=name == "ahead").serving():
            served.append(name)
        if name == "ahead":
            GATES[1].set()

    with ThreadPoolExecutor(3) as threads, Runner(tokens["holder"], "s").serving():
        for name in ("second", "ahead", "first"):
            threads.submit(request, name)
        until(lambda: len(turns._LINE._waiting) == 3)
        assert served == [] and work.run_all([job(1, True)]) == [1]
    assert served == ["first", "second", "ahead"]


def test_a_limit_counts_cpu_time_and_not_the_clock(monkeypatch):
    monkeypatch.setattr(limits, "PUBLIC_JOB", limits.Limit(0.05, 2**40))
    threading.Timer(0.3, GATES[1].set).start()
    assert Runner(visitor("a"), "s")([job(1, True)], draft=False) == [1]
    with pytest.raises(limits.TooCostly, match="limit of"):
        Runner(visitor("a"), "s")([partial(jobs_support.busy)], draft=False)


def test_a_call_run_here_counts_against_its_visitor_and_is_not_kept(monkeypatch):
    monkeypatch.setattr(jobs, "TURN_SECONDS", 0.01)
    assert Runner(visitor("a"), "s").run_here(lambda: time.sleep(0.05) or 3) == 3
    assert visits._visit("a").share.used >= 0.04 and RESULTS.size == 0


@pytest.mark.parametrize("file", ["box/memory.max", "memory/box/memory.limit_in_bytes"])
def test_a_containers_memory_bounds_the_workers(file, tmp_path, monkeypatch):
    (tmp_path / "own").write_text("0::/box/inner\n")
    for name, text in [(file, "1700000000\n"), ("box/inner/memory.max", "max\n")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    measure = partial(capacity.usable_memory, tmp_path, tmp_path / "own")
    monkeypatch.setattr(capacity, "usable_memory", measure)
    monkeypatch.delenv("SMOOTHERLAB_WORKERS", raising=False)
    assert measure() == 1.7e9 and capacity.worker_count() == 1


def test_a_closing_server_stops_the_jobs_in_its_own_process(background):
    background(Runner(visitor("a"), "s"), job(1, True))
    until(lambda: STARTED)
    SERVICE.queue.close()
    until(lambda: ENDED[1])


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
