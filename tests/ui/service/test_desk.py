import threading
import time

from smootherlab.ui.service import desk


def visitors(work, count):
    threads = [threading.Thread(target=work, args=[k]) for k in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def test_pages_run_one_at_a_time(monkeypatch):
    monkeypatch.setattr(desk, "LEASE_SECONDS", 60)
    line, log = desk.Desk(), []

    def page(k):
        with line.taken():
            log.append(k)
            time.sleep(0.002)
            log.append(k)

    visitors(page, 8)
    assert log[::2] == log[1::2] and len(set(log)) == 8


def test_neither_a_slow_page_nor_a_waiting_one_holds_the_others_back(monkeypatch):
    line, met = desk.Desk(), threading.Barrier(3, timeout=30)

    def slow(_):
        with line.taken():
            met.wait()

    def waiting(_):
        with line.taken(), line.left():
            met.wait()

    visitors(slow, 3)
    monkeypatch.setattr(desk, "LEASE_SECONDS", 60)
    visitors(waiting, 3)
    assert not met.broken
