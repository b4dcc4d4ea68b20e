"""A plain function as a task, and the bank of its prompts that a checkpoint stores."""

import json
import random
import warnings

import numpy as np
import pytest
import torch
from scipy import stats

import smootherlab as sl
from smootherlab.tasks import task_from, trusted_task

SOURCE = """
import numpy as np

def waves(rng, n):
    x = rng.uniform(-1, 1, n)
    return x, np.sin(rng.uniform(2, 6) * x)
"""


def lines(rng, n):
    x = rng.uniform(1900, 2000, n)
    return x, 500 + rng.standard_normal() * (x - 1950) / 50


def planes(rng, n):
    x = 3 * rng.standard_normal((n, 3))
    return x, x @ rng.standard_normal(3)


def stored(task):
    return task_from(json.loads(json.dumps(task.to_settings())))


def test_a_study_on_it_gives_the_closed_form():
    task = sl.prior(lines, noise=0.5)
    study = sl.sure_study("ols", task=task, problems=8, draws=100, n=20, noise=0.5)
    assert study.df.mean() == pytest.approx(2, abs=0.2)
    assert study.loss.mean() == pytest.approx(2 * 0.5**2 / 20, rel=0.1)


def test_it_measures_the_units_of_its_draws():
    task = sl.prior(lines)
    assert (task.d, task.gaussian_x, task.x_range) == (1, False, (1900, 2000))
    assert task.label_centre == pytest.approx(500, abs=0.1)
    task = sl.prior(planes)
    assert (task.d, task.gaussian_x) == (3, True)
    np.testing.assert_allclose(task.x_units, [[0] * 3, [3] * 3], atol=0.2)


def test_noise_may_be_a_range_and_classes_get_none():
    drawn = sl.prior(planes, noise=(0.1, 1)).draw(np.random.default_rng(0), 300, 50)
    assert np.log10(drawn.noise).mean() == pytest.approx(-0.5, abs=0.05)
    np.testing.assert_allclose((drawn.y - drawn.f).std(1), drawn.noise, rtol=0.4)
    classes = sl.prior(lambda rng, n: (x := rng.uniform(-1, 1, n), x > 0))
    assert classes.binary and set(sl.sample(classes).y) == {0, 1}


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda rng, n: rng.random(n), "two arrays"),
        (lambda rng, n: (rng.random(n + 1), rng.random(n)), r"x of shape \(7,\)"),
        (lambda rng, n: (rng.random(7), rng.random(7)), r"x of shape \(48,\)"),
        (lambda rng, n: (rng.random(n), rng.random((n, 2))), "f of shape"),
        (lambda rng, n: (rng.random(n), np.full(n, np.nan)), "NaN"),
        (lambda rng, n: (rng.random((n, rng.integers(1, 4))), rng.random(n)), "columns"),
        (lambda rng, n: (np.random.default_rng().random(n), rng.random(n)), "same seed"),
        (lambda n: None, "TypeError.*rng, n"),
        (3, "takes a function"),
    ],
)
def test_a_faulty_function_is_told_its_fault(function, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.prior(function)


@pytest.mark.parametrize("noise", [-1, (1, 0.1), (0, 1), (1, 2, 3), "low", float("nan")])
def test_a_bad_noise_is_refused(noise):
    with pytest.raises(sl.InputError, match="noise"):
        sl.prior(planes, noise)


def test_the_bank_holds_draws_of_the_prior_and_says_when_it_runs_out():
    task = sl.prior(lines, noise=0.2)
    bank = stored(task)
    assert bank == task and bank.key != task.key and bank.noise_range == (0.2, 0.2)
    with warnings.catch_warnings(action="error"):
        drawn = [sl.sample(bank, n=30, seed=seed) for seed in range(len(bank))]
    fits = np.array([np.polyfit((p.x[:, 0] - 1950) / 50, p.f, 1) for p in drawn])
    np.testing.assert_allclose(fits[:, 1], 500, atol=1e-5)
    assert len(set(fits[:, 0])) == len(bank) and fits[:, 0].std() == pytest.approx(1, abs=0.1)
    with pytest.warns(match="run out"):
        sl.sample(bank, seed=len(bank))
    with pytest.warns(match="run out"):
        bank.draw(np.random.default_rng(0), len(bank) + 1, 4)
    with pytest.raises(sl.InputError, match="run out of rows"):
        sl.sample(bank, n=1000)
    with pytest.raises(sl.InputError, match="damaged"):
        task_from(task.to_settings() | {"rows": 7})


@pytest.mark.parametrize(
    "places",
    [
        lambda rng, n: np.arange(n),
        lambda rng, n: rng.exponential(size=n).cumsum(),
        lambda rng, n: np.sort(rng.uniform(-1, 1, n)),
        lambda rng, n: np.sort(rng.lognormal(size=n)),
        lambda rng, n: np.sort(rng.beta(2, 0.5, n)),
        lambda rng, n: np.log(np.linspace(1, 100, n)),
        lambda rng, n: np.linspace(0, rng.uniform(1, 2), n),
    ],
)
def test_a_bank_of_sorted_rows_has_the_gaps_of_its_prior(places):
    with pytest.warns(match="sorted"):
        task = sl.prior(lambda rng, n: (places(rng, n), rng.random(n)))
    live, banked = (t.functions(np.random.default_rng(1), 400, 12)[0] for t in (task, stored(task)))
    for levels in (0.2, 0.5, 0.8):
        gaps = [np.quantile(np.diff(x[..., 0]), levels) for x in (live, banked)]
        assert gaps[1] == pytest.approx(gaps[0], rel=0.15)


def test_a_short_prompt_from_a_bank_of_grids_still_covers_the_range():
    with pytest.warns(match="sorted"):
        task = sl.prior(lambda rng, n: (np.linspace(0, 1, n), rng.random(n)))
    np.testing.assert_allclose(
        sl.sample(stored(task), n=5).x[:, 0], [0, 0.25, 0.5, 0.75, 1], atol=0.01
    )


def test_only_a_trusted_caller_runs_a_file(tmp_path):
    marker = tmp_path / "ran"
    (tmp_path / "priors.py").write_text(f"{SOURCE}\nopen({str(marker)!r}, 'w').close()")
    spec = f"{tmp_path / 'priors.py'}::waves"
    for untrusted in (spec, {"name": spec}):
        with pytest.raises(sl.InputError):
            task_from(untrusted)
    assert not marker.exists()
    task = trusted_task({"name": "priors.py::waves", "noise": [0.1, 0.3]}, tmp_path)
    assert task.x_range == (-1, 1) and task.noise_range == (0.1, 0.3)
    assert trusted_task(task.to_recipe()) == task != trusted_task(f"{spec}:noise=0.2")
    with pytest.raises(sl.InputError, match="Did you mean 'waves'"):
        trusted_task(spec[:-1])


def test_a_prior_takes_settings_which_a_recipe_keeps(tmp_path):
    file = tmp_path / "priors.py"
    file.write_text("def line(rng, n, slope=1):\n    return (x := rng.random(n)), slope * x\n")
    steep = trusted_task(f"{file}::line:slope=3,noise=0.2")
    for task in (steep, trusted_task(steep.to_recipe()), sl.prior(steep.function, 0.2, slope=3)):
        p = sl.sample(task, n=5)
        assert np.allclose(p.f, 3 * p.x[:, 0]) and (str(task), p.noise) == ("line:slope=3", 0.2)
    assert steep != trusted_task(steep.to_recipe() | {"slope": 2})
    with pytest.raises(sl.InputError, match="Did you mean 'slope'"):
        sl.prior(steep.function, slop=3)


def test_prior_gives_a_built_in_task_to_draw_batches_from():
    batch = sl.prior("linear:d=4", noise=0.5).draw(np.random.default_rng(0), 3, 7)
    assert batch.x.shape == (3, 7, 4) and (batch.noise == 0.5).all()
    assert sl.prior("linear", d=4) == sl.prior("linear:d=4")


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: np.random.default_rng(1).random((2, n)).tolist(),
        lambda rng, n: (rng.random(n), np.full(n, random.seed(1) or random.random())),
        lambda rng, n: (rng.random(n), torch.manual_seed(1) and torch.rand(n)),
        lambda rng, n: (rng.random() * rng.random(n), torch.manual_seed(1) and torch.rand(n)),
        lambda rng, n: (rng.random(n), rng.normal(random.seed(1) or random.random(), 0.1, n)),
    ],
)
def test_a_prior_that_seeds_itself_is_refused(draw):
    with pytest.raises(sl.InputError, match="Remove the seed"):
        sl.prior(draw)


def own_slopes(count):
    return np.random.RandomState(0).standard_normal(count)


def by_columns(rng, n):
    x = np.c_[np.ones(n), rng.uniform(-1, 1, n), rng.normal(size=n)]
    return x, x @ own_slopes(3)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: (x := rng.random(n), np.sin(np.random.default_rng(0).uniform(2, 6) * x)),
        lambda rng, n: (x := rng.normal(size=(n, 20)), x @ own_slopes(20)),
        lambda rng, n: (x := rng.random(n), sum(x * random.Random(k).random() for k in (1, 2))),
        lambda rng, n: (x := rng.random(n), x * stats.norm.rvs(random_state=0)),
        by_columns,
    ],
)
def test_a_prior_that_seeds_only_its_function_is_refused(draw):
    with pytest.raises(sl.InputError, match="Remove the seed"):
        sl.prior(draw)


SLOPE = own_slopes(1)


def torch_pool():
    return torch.rand(3, generator=torch.Generator().manual_seed(0)).numpy()


@pytest.mark.parametrize(
    ("draw", "functions"),
    [
        (lambda rng, n: (x := rng.random(n), x * rng.choice(own_slopes(2))), 2),
        (lambda rng, n: (x := rng.random(n), x * np.random.RandomState(rng.integers(3)).rand()), 3),
        (lambda rng, n: (x := rng.random(n), x * rng.choice(torch_pool())), 3),
        (lambda rng, n: (x := own_slopes(n), x * rng.normal()), 20),
        (lambda rng, n: (own_slopes(n), rng.normal(size=n)), 20),
        (lambda rng, n: (rng.random(n), own_slopes(n) * rng.normal(size=n)), 20),
        (
            lambda rng, n: (
                x := rng.random(n),
                x * (random.seed(int(rng.integers(2))) or random.random()),
            ),
            2,
        ),
        (lambda rng, n: (x := rng.random(n), x * SLOPE), 1),
    ],
)
def test_a_prior_may_seed_a_pool_or_a_grid(draw, functions):
    drawn = sl.prior(draw).draw(np.random.default_rng(0), 20, 4)
    assert len(set((drawn.f / drawn.x[..., 0])[:, 0].round(8))) == functions


def test_no_path_among_its_settings_is_stored():
    task = sl.prior(lambda rng, n, file, kind: lines(rng, n), file="/home/me/a.csv", kind="steep")
    assert str(stored(task)) == "your prior:file,kind=steep"


def test_a_prior_may_seed_torch_from_rng_or_fix_one_function():
    def through_torch(rng, n):
        torch.manual_seed(rng.integers(2**31))
        return torch.rand(n), torch.rand(n)

    for task in map(sl.prior, (through_torch, lambda rng, n: (x := rng.random(n), x**2))):
        assert len({sl.sample(task, n=4, seed=seed).f.tobytes() for seed in range(5)}) == 5
