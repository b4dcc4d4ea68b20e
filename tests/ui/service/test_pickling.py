"""What may go to a worker process, and what counts as a visitor's own."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import smootherlab as sl
from smootherlab.learners.base import Learner
from smootherlab.learners.traits import Traits
from smootherlab.ui.workers.pickling import pack, unpack


def line(rng, n):
    x = rng.uniform(-1, 1, n)
    return x, rng.normal() * x


class Mean(Learner):
    traits = Traits(linear=True)

    def __call__(self, x, y, x_query):
        return y.mean().expand(len(x_query))


def sent(packed):
    models = {key: unpack(model.data, model.buffers) for key, model in packed.models.items()}
    return unpack(packed.data, packed.buffers, models.get)


@pytest.mark.parametrize("name", ["depth-8", "smoother", "spline:df=gcv", "constructed-ridge"])
def test_our_learners_go_by_name_or_settings(name):
    learner = sl.load(name)
    packed = pack(learner, {})
    assert packed.size < 1000 and packed.portable and not packed.private
    assert sent(packed).key == learner.key


def test_users_code_stays_and_users_weights_and_banks_are_private(tmp_path):
    prior = sl.prior(line)
    for value in (sl.load(Ridge()), prior, Mean(), sl.rescaled(Mean())):
        packed = pack([value], {})
        assert packed.private and not packed.portable
    sl.save("depth-1", tmp_path / "depth-1.safetensors")
    for value in (sl.rescaled(sl.load(tmp_path / "depth-1.safetensors")), prior.bank):
        packed = pack([value], {})
        assert packed.private and packed.portable and sent(packed)[0].key == value.key


def test_a_frame_goes_to_a_worker():
    frame = sl.read_table("cars")
    assert sent(pack(frame, {})).equals(frame)


def test_a_batch_copies_no_array_and_packs_a_model_once():
    models, table, model = {}, np.arange(500_000.0), sl.rescaled("depth-1")
    jobs = [pack((model, table, index), models) for index in range(3)]
    assert all(len(job.data) < 1000 and job.models[model.key] is models[model.key] for job in jobs)
    assert np.shares_memory(sent(jobs[2])[1], table) and jobs[2].size > table.nbytes
