"""The cache and the queue that let a class share one computer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import smootherlab as sl
from smootherlab.progress import listening, track
from smootherlab.ui.service.cache import Store, fingerprint
from smootherlab.ui.service.turns import Ticket, Turns


def idle(*_):
    pass


def test_fingerprints_follow_content():
    large = np.zeros(600_000)
    changed = large.copy()
    changed[123_457] = 1e-300
    assert fingerprint((sl.load("bayes"), large)) == fingerprint((sl.load("bayes"), large.copy()))
    different = [
        *(
            large,
            changed,
            large.reshape(2, -1),
            1,
            1.0,
            "1",
            True,
            (1,),
            ((1,),),
            sl.predict,
            sl.sure,
        ),
        *(sl.load("depth-1"), sl.load("depth-1", dtype="float64"), sl.rescaled("depth-1")),
        *(sl.load("bayes"), sl.load("bayes", noise=0.2)),
    ]
    assert len(set(map(fingerprint, different))) == len(different)
    with pytest.raises(TypeError):
        fingerprint(lambda: 0)


@pytest.mark.parametrize("limits", [(30_000, 99), (10**6, 3)])
def test_the_least_recently_used_result_goes_first(limits):
    store, computed = Store(*limits), []

    def get(key):
        return store.get(key, lambda: computed.append(key) or np.zeros(1000), idle)

    for key in (b"a", b"b", b"c", b"a", b"d", b"a", b"b"):
        get(key)
    assert computed == [b"a", b"b", b"c", b"d", b"b"]
    assert store.size <= 30_000


@pytest.mark.parametrize("cancelled", [False, True])
def test_equal_requests_are_computed_once_and_survive_a_cancelled_owner(cancelled):
    store, waiting, calls = Store(10**6), set(), []
    everyone_waits = threading.Event()

    def note_waiting():
        waiting.add(threading.get_ident())
        if len(waiting) == 7:
            everyone_waits.set()

    def work():
        calls.append(1)
        assert everyone_waits.wait(60)
        if cancelled and len(calls) == 1:
            raise InterruptedError
        return 42

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(store.get, b"k", work, note_waiting) for _ in range(8)]
    assert [f.result() for f in futures if not f.exception()] == [42] * (8 - cancelled)
    assert len(calls) == 1 + cancelled


def test_long_work_gives_way_to_work_in_line():
    turns, order, queued = Turns(places=1, seconds=0), [], threading.Event()

    def short():
        with turns.turn(Ticket(), lambda ahead: queued.set()):
            order.append("short")

    with ThreadPoolExecutor(1) as pool, turns.turn(Ticket(), idle) as give_way:
        pool.submit(short)
        assert queued.wait(60)
        order.append("long, first half")
        give_way()
        order.append("long, second half")
    assert order == ["long, first half", "short", "long, second half"]


@pytest.mark.parametrize(("used", "expected"), [(0, ["early", "late"]), (99, ["late", "early"])])
def test_a_page_keeps_its_place_until_it_has_had_its_share(used, expected):
    turns, order = Turns(places=1, seconds=60), []
    tickets = {"late": Ticket(issued=-1), "early": Ticket(issued=-2, used=used)}

    def job(name, queued):
        with turns.turn(tickets[name], lambda ahead: queued.set()):
            order.append(name)

    with ThreadPoolExecutor(2) as pool, turns.turn(Ticket(), idle):
        for name in tickets:
            pool.submit(job, name, queued := threading.Event())
            assert queued.wait(60)
    assert order == expected


def test_a_listener_sees_nested_progress_and_can_cancel():
    shares = []
    with listening(shares.append):
        for _ in track(range(2)):
            list(track(range(2)))
    assert shares == [0, 0, 0.25, 0.5, 0.5, 0.75]

    def cancel(share):
        if share > 0.1:
            raise InterruptedError

    with pytest.raises(InterruptedError), listening(cancel):
        sl.sure_study("depth-1", n=8)
    assert len(sl.sure_study("depth-1", 2, 2, n=8)) == 4
