"""Real worker processes: they share the cores, stop on request, and survive their jobs."""

import itertools
import time
from functools import partial

import jobs_support as jobs
import numpy as np
import psutil
import pytest

import smootherlab as sl
from smootherlab.training.bursts import Run, burst
from smootherlab.training.recipe import recipe_from
from smootherlab.ui.service.limits import MB, Limit, TooCostly
from smootherlab.ui.workers.jobs import Client, Job, Share
from smootherlab.ui.workers.pickling import pack
from smootherlab.ui.workers.queue import Queue

pytestmark = pytest.mark.slow

PATIENCE, AMPLE = 120, Limit(600, 1000 * MB)
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def queue():
    """One core, and so two processes."""
    running = Queue(1, processes=True)
    assert running.wait_until_ready()
    yield running
    running.close()


def submit(queue, function, *args, limit=AMPLE, key=None):
    """As a new visitor."""
    call, key = partial(function, *args), key or str(next(NUMBERS)).encode()
    job = Job(key, call, pack(call, {}), limit)
    return queue.submit(job, Client(Share()))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def outcome(job):
    until(lambda: job.done)
    if job.error:
        raise job.error
    return job.result


def run(queue, function, *args, **settings):
    return outcome(submit(queue, function, *args, **settings))


def test_a_worker_gives_the_answers_and_the_refusals_of_this_process(queue):
    model, p = sl.rescaled(sl.load("depth-2", dtype="float64")), sl.sample(n=9)
    for _ in range(3):  # a worker asks for the model once, and then holds it
        J = run(queue, sl.jacobian, model, p.x, p.y)
        np.testing.assert_allclose(J, sl.jacobian(model, p.x, p.y), atol=1e-12)
    with pytest.raises(sl.InputError, match="no-such-model"):
        run(queue, sl.load, "no-such-model")


def test_a_worker_trains_on_from_a_run(queue):
    recipe = recipe_from({"n": 8, "precision": "float32", "model": {"depth": 1, "width": 16}})
    first = burst(Run(recipe), "mine", 0.0)
    here, there = burst(first, "mine", 0.0), run(queue, burst, first, "mine", 0.0)
    assert sl.training_log(there.model).losses.equals(sl.training_log(here.model).losses)


def test_a_new_visitor_is_served_while_long_jobs_hold_every_process(queue, tmp_path):
    finish, long = tmp_path / "finish", []
    for name in ("first", "second"):
        long.append(submit(queue, jobs.tracked_until, tmp_path / name, finish))
        until((tmp_path / name).exists)
    assert run(queue, abs, -3) == 3
    assert not any(job.done for job in long) and [job.may_borrow for job in long] == [True, False]
    finish.touch()
    assert [outcome(job) for job in long] == ["finished"] * 2


def test_a_job_stops_at_its_next_step_and_its_process_lives(queue, tmp_path):
    before = set(queue._processes)
    job = submit(queue, jobs.tracked_until, tmp_path / "started", tmp_path / "never")
    until((tmp_path / "started").exists)
    queue.release([job], job.clients[0])
    until(lambda: not queue._jobs)
    assert queue._processes == before and not job.done


def test_a_visitor_who_leaves_during_an_import_breaks_nothing_for_the_next(queue, tmp_path):
    source = f"import pathlib, time\npathlib.Path({str(tmp_path / 'started')!r}).touch()\n"
    source += "for _ in range(120):\n    time.sleep(0.01)\nREADY = True\n"
    (tmp_path / "slow_library.py").write_text(source)
    job = submit(queue, jobs.importing, tmp_path)
    until((tmp_path / "started").exists)
    queue.release([job], job.clients[0])
    assert outcome(job) and run(queue, jobs.importing, tmp_path)


def test_a_job_past_its_time_is_stopped_and_then_refused_at_once(queue):
    settings = {"limit": Limit(0.2, AMPLE.size), "key": b"slow"}
    with pytest.raises(TooCostly, match=r"limit of 0\.2 seconds"):
        run(queue, jobs.busy, **settings)
    assert submit(queue, jobs.busy, **settings).done


def test_a_job_that_does_not_stop_loses_its_process_and_the_spare_takes_over(queue, tmp_path):
    before = set(queue._processes)
    job = submit(queue, jobs.stuck_in_c, tmp_path / "started")
    until((tmp_path / "started").exists)
    queue.release([job], job.clients[0])
    until(lambda: not queue._jobs)
    [spare] = queue._processes & before
    assert run(queue, jobs.process_id) == spare._interpreter.pid


def test_a_job_past_its_memory_is_stopped(queue):
    queue._recent.clear()
    with pytest.raises(TooCostly, match="memory"):
        run(queue, jobs.greedy, limit=Limit(600, 100 * MB))


def test_a_busy_worker_and_its_children_end_with_the_server(queue, tmp_path):
    job = submit(queue, jobs.with_a_child, tmp_path / "started")
    until((tmp_path / "started").exists)
    child, [attempt] = psutil.Process(int((tmp_path / "child").read_text())), queue._running
    job.deaths = 1
    attempt.process._child.stdin.close()  # as when the server is killed
    until(lambda: job.done and has_ended(child))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
