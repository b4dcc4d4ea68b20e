import numpy as np
import pytest

import smootherlab as sl
from smootherlab.tasks import TASKS, task_from

MIXTURE = "linear:d=3,noise=0.25+classification:d=3"
SPECS = [*(name for name in TASKS if name != "mixture"), "sparse:d=6,scale=2.0,active=1", MIXTURE]
SPECS += ["legendre:functions=4", "linear:d=2,functions=9"]


@pytest.mark.parametrize("spec", SPECS)
def test_a_task_is_read_back_from_its_text_and_its_settings(spec):
    task = task_from(spec)
    assert str(task) == spec
    assert task_from(task.to_settings()) == task


@pytest.mark.parametrize("spec", SPECS)
def test_sliders_change_only_what_they_name(spec):
    short, long, loud = (
        sl.sample(spec, n, noise, 4) for n, noise in [(5, 0.1), (9, 0.1), (5, 0.3)]
    )
    np.testing.assert_allclose(long.y[:5], short.y)
    np.testing.assert_array_equal(loud.x, short.x)
    np.testing.assert_allclose(loud.y - loud.f, 3 * (short.y - short.f), atol=1e-12)


@pytest.mark.parametrize("spec", ["legendre", "linear:d=7", "sparse:d=7,active=2"])
def test_signals_have_unit_variance_and_the_stated_noise(spec):
    task, rng = task_from(spec), np.random.default_rng(0)
    drawn = task.draw(rng, 8000, 8)
    assert np.mean(drawn.f**2) == pytest.approx(1, abs=0.05)
    assert np.mean(task.values_at(rng, drawn.x) ** 2) == pytest.approx(1, abs=0.05)
    assert np.std(drawn.y - drawn.f) == pytest.approx(0.1, rel=0.02)


def test_sparse_weights_are_sparse():
    p = sl.sample("sparse:d=8,active=3", n=20)
    assert np.sum(np.abs(np.linalg.lstsq(p.x, p.f)[0]) > 1e-9) == 3


def test_unknown_noise_is_log_uniform():
    levels = task_from("legendre-unknown-noise").draw(np.random.default_rng(0), 4000, 1).noise
    np.testing.assert_allclose(np.quantile(levels, [0, 0.5, 1]), [0.03, 0.03**0.5, 1], rtol=0.08)


def test_a_mixture_draws_each_part_half_the_time():
    drawn = task_from(MIXTURE).draw(np.random.default_rng(0), 1000, 4)
    binary = np.isin(drawn.y, [0, 1]).all(1)
    np.testing.assert_array_equal(binary, drawn.component == 1)
    assert binary.mean() == pytest.approx(0.5, abs=0.05)


def test_curves_have_ties_and_labels_of_unit_size():
    drawn = task_from("curves").draw(np.random.default_rng(0), 300, 64)
    tied = np.mean([len(np.unique(x)) < 64 for x in drawn.x])
    assert 0.2 < tied < 0.5
    assert np.abs(drawn.x).max() <= 1
    assert np.mean(drawn.y**2) == pytest.approx(1, abs=0.25)


def test_the_floor_is_the_bayes_rule_on_each_prefix():
    task = task_from("legendre")
    drawn = task.draw(np.random.default_rng(0), 1, 9)
    x, y = drawn.x[0], drawn.y[0]
    expected = [0, *(sl.predict("bayes", x[:t], y[:t], x[t])[0] for t in range(1, 9))]
    np.testing.assert_allclose(task.floor(drawn)[0], expected, atol=1e-9)
