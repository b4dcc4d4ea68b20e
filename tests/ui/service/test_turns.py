"""Work in the server's own process takes turns, and can be cancelled."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import smootherlab as sl
from smootherlab.progress import listening, track
from smootherlab.ui.service.turns import Ticket, Turns


def idle(*_):
    pass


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
