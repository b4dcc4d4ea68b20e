"""What may go to a worker process, and what counts as a visitor's own."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import smootherlab as sl
from smootherlab.ui.service.pickling import Packer, unpack_job


def line(rng, n):
    x = rng.uniform(-1, 1, n)
    return x, rng.normal() * x


@pytest.mark.parametrize("name", ["depth-8", "smoother", "spline:df=gcv", "constructed-ridge"])
def test_our_learners_go_by_name_or_settings(name):
    learner = sl.load(name)
    packed = Packer().job((learner,))
    assert packed.size < 1000 and not packed.private
    assert unpack_job(packed)[0].key == learner.key


def test_users_code_stays_and_users_weights_and_banks_are_private(tmp_path):
    prior = sl.prior(line)
    assert [Packer().job((value,)) for value in (sl.load(Ridge()), prior, line)] == [None] * 3
    sl.save("depth-1", tmp_path / "depth-1.safetensors")
    for value in (sl.rescaled(sl.load(tmp_path / "depth-1.safetensors")), prior.bank):
        packed = Packer().job((value,))
        assert packed.private and unpack_job(packed)[0].key == value.key


def test_a_frame_goes_to_a_worker():
    frame = sl.read_table("cars")
    assert unpack_job(Packer().job((frame,)))[0].equals(frame)


def test_a_batch_holds_one_copy_of_a_large_array():
    packer, table = Packer(), np.arange(500_000.0)
    jobs = [packer.job((table, index)) for index in range(3)]
    assert len({id(part.data) for job in jobs for part in job.parts.values()}) == 1
    assert all(len(job.data) < 1000 for job in jobs)
    np.testing.assert_array_equal(unpack_job(jobs[2])[0], table)
