"""One real worker process: it shares its core, stops on request, and survives its jobs."""

import itertools
import pickle
import time

import jobs_support as jobs
import numpy as np
import pytest

import smootherlab as sl
from smootherlab.ui.service.limits import MB, Limit, TooCostly
from smootherlab.ui.service.pickling import Packed, Packer, unpack_result
from smootherlab.ui.service.pool import Job, Pool
from smootherlab.ui.service.turns import Ticket

pytestmark = pytest.mark.slow

PATIENCE, AMPLE = 120, Limit(600, 1000 * MB)
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def pool():
    running = Pool(1)
    assert running.wait_until_ready()
    yield running
    running.close()


def submit(pool, function, *args, used=0.0, limit=AMPLE, key=None):
    """`used` is the time that the job's page has had already."""
    packed = Packed(pickle.dumps((function, args, {})), {}, False)
    key = key or str(next(NUMBERS)).encode()
    return pool.submit(Job(key, packed, Ticket(total=used), limit, unpack_result))


def run(pool, function, *args, **settings):
    return submit(pool, function, *args, **settings).future.result(PATIENCE)


def wait_for(path):
    deadline = time.monotonic() + PATIENCE
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_worker_gives_the_answers_and_the_refusals_of_this_process(pool):
    model, p = sl.rescaled(sl.load("depth-2", dtype="float64")), sl.sample(n=9)
    packed = Packer().job((sl.jacobian, (model, p.x, p.y), {}))
    job = pool.submit(Job(b"J", packed, Ticket(), AMPLE, unpack_result))
    np.testing.assert_allclose(
        job.future.result(PATIENCE), sl.jacobian(model, p.x, p.y), atol=1e-12
    )
    with pytest.raises(sl.InputError, match="no-such-model"):
        run(pool, sl.load, "no-such-model")


def test_a_new_page_is_served_while_long_jobs_hold_the_worker(pool, tmp_path):
    finish, long = tmp_path / "finish", []
    for name, used in [("first", 50.0), ("second", 0.0)]:
        long.append(submit(pool, jobs.tracked_until, tmp_path / name, finish, used=used))
        wait_for(tmp_path / name)
    assert run(pool, abs, -3) == 3
    assert not any(job.future.done() for job in long)
    finish.touch()
    assert [job.future.result(PATIENCE) for job in long] == ["finished"] * 2


def test_an_equal_job_runs_once_and_until_its_last_visitor_leaves(pool, tmp_path):
    paths = tmp_path / "started", tmp_path / "finish"
    first, second = (submit(pool, jobs.tracked_until, *paths, key=b"same") for _ in range(2))
    wait_for(paths[0])
    pool.release(first)
    time.sleep(0.5)
    paths[1].touch()
    assert first is second and second.future.result(PATIENCE) == "finished"


@pytest.mark.parametrize(("job", "killed"), [(jobs.untracked, False), (jobs.stuck_in_c, True)])
def test_an_abandoned_job_ends_and_its_process_only_if_it_must(pool, tmp_path, job, killed):
    before = run(pool, jobs.process_id)
    abandoned = submit(pool, job, tmp_path / "started")
    wait_for(tmp_path / "started")
    pool.release(abandoned)
    assert abandoned.future.exception(PATIENCE)
    assert (run(pool, jobs.process_id) != before) == killed


def test_a_job_past_its_time_is_stopped_and_then_refused_at_once(pool, tmp_path):
    settings = {"limit": Limit(0.2, AMPLE.size), "key": b"slow"}
    with pytest.raises(TooCostly, match=r"limit of 0\.2 seconds"):
        run(pool, jobs.untracked, tmp_path / "started", **settings)
    with pytest.raises(TooCostly):
        submit(pool, jobs.untracked, tmp_path / "started", **settings)


def test_a_job_past_its_memory_is_stopped(pool):
    with pytest.raises(TooCostly, match="memory"):
        run(pool, jobs.greedy, limit=Limit(600, 100 * MB))
