"""A diagnostic says when its answer could mislead, or when it does not apply."""

import warnings
from functools import partial

import numpy as np
import pytest
import torch

import smootherlab as sl
from smootherlab.learners.base import Learner
from smootherlab.learners.traits import Traits
from smootherlab.tasks import task_from

P = sl.sample(n=20)
ON_DATA = {
    "predict": sl.predict,
    "jacobian": sl.jacobian,
    "df": sl.degrees_of_freedom,
    "df_curve": sl.df_curve,
    "sure": partial(sl.sure, noise=0.1),
    "leave_one_out": sl.leave_one_out,
    "trace_estimate": sl.trace_estimate,
    "covariance_df": partial(sl.covariance_df, draws=4),
    "match": partial(sl.match, implied=False),
}
ON_A_TASK = {
    "sure_study": partial(sl.sure_study, problems=1, draws=2, n=8),
    "linearity": partial(sl.linearity, prompts=1, n=8),
    "evaluate": partial(sl.evaluate, prompts=2, n=8),
    "match": partial(sl.match, problems=1, n=8),
}


@pytest.mark.parametrize("diagnostic", ON_DATA.values(), ids=ON_DATA)
def test_data_far_from_a_networks_range_get_a_warning(diagnostic):
    with pytest.warns(UserWarning, match=r"x runs from 1,9.*y has size.*rescaled") as caught:
        diagnostic("depth-1", 1950 + 50 * P.x, 100 * P.y)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        diagnostic("depth-1", P.x, P.y)
        diagnostic(sl.rescaled("depth-1"), 1950 + 50 * P.x, 100 * P.y)


@pytest.mark.parametrize("study", ON_A_TASK.values(), ids=ON_A_TASK)
def test_a_task_that_nobody_chose_is_named(study):
    with pytest.warns(UserWarning, match="no task of its own.*legendre"):
        study("ols")
    with warnings.catch_warnings(action="error"):
        study("ols", task="legendre")
        study("bayes")


def test_a_fit_that_misses_a_season_is_remarked():
    months = np.arange(240.0)
    y = 3 * np.sin(months * np.pi / 6) + np.random.default_rng(0).normal(0, 0.2, 240)
    stiff, supple = (sl.inspect(f"spline:df={df}", months, y, parts=[]) for df in (6, 100))
    assert f"training error is {stiff.training_error / stiff.noise**2:.0f} times σ²" in str(stiff)
    assert "Lack of fit" not in str(supple)


@pytest.mark.parametrize("family", ["logistic", "ridge", "lasso"])
def test_standardising_frees_a_penalty_from_the_units_of_x(family):
    rng = np.random.default_rng(0)
    x = rng.random((120, 2))
    y, dose = 1.0 * (rng.random(120) < x[:, 0]), x * [0.1, 0.001] + [0, 5]
    raw = f"{family}:penalty=0.01,intercept=true"
    expected = sl.predict(raw, (x - x.mean(0)) / x.std(0), y)
    np.testing.assert_allclose(sl.predict(f"{raw},standardise=true", dose, y), expected, atol=1e-8)
    assert np.ptp(sl.predict(raw, dose, y)) < np.ptp(expected) / 3
    assert "standardise=true" in " ".join(sl.inspect(raw, dose, y, parts=[]).notes)
    assert "units" not in " ".join(sl.inspect(f"{raw},standardise=true", dose, y, parts=[]).notes)


class LastValue(Learner):
    traits = Traits(forecasts=True)

    def __call__(self, x, y, x_query):
        return y[torch.argmax(x[:, 0])].expand(len(x_query))


@pytest.mark.parametrize("diagnostic", [*ON_DATA.values(), sl.inspect], ids=[*ON_DATA, "inspect"])
def test_a_forecaster_is_told_why_in_sample_diagnostics_do_not_apply(diagnostic):
    with pytest.raises(sl.InputError, match=r"is a forecaster.*x_query"):
        diagnostic(LastValue(), [1, 2, 3], [4, 6, 5])
    np.testing.assert_array_equal(sl.jacobian(LastValue(), [1, 2, 3], [4, 6, 5], [4]), [[0, 0, 1]])


def lines(rng, n):
    x = rng.uniform(10, 20, n)
    return x, 50 + rng.normal() * x


@pytest.mark.parametrize("stored", [False, True])
def test_every_study_takes_a_users_prior_or_its_bank(stored):
    task = sl.prior(lines, noise=2.0)
    task = task_from(task.to_settings()) if stored else task
    study = sl.sure_study("ols", 4, 50, 10, task=task)
    assert study.loss.mean() == pytest.approx(2.0**2 * 2 / 10, rel=0.25)  # at the prior's own noise
    assert sl.match("ols", problems=2, n=10, task=task).best == sl.load("ols")
    with pytest.warns(UserWarning, match="two functions at the same x"):
        table = sl.linearity("ols", task=task, prompts=2, n=10)
    np.testing.assert_allclose(table.new_noise_fit, table.new_noise_linear)
    assert table.new_function_fit.isna().all()
