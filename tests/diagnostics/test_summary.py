import numpy as np
import pytest
from toolkit_support import Matrix

import smootherlab as sl
from smootherlab.diagnostics import basic, budget
from smootherlab.diagnostics.summary import summarise, sure_error
from smootherlab.diagnostics.sure import stein_estimate
from smootherlab.learners.traits import Traits


def said(summary, words):
    return any(words in note for note in summary.notes)


def test_the_numbers_of_an_asymmetric_smoother():
    rng = np.random.default_rng(0)
    s, y = rng.random((8, 8)) / 8, rng.standard_normal(8)
    found = summarise(Matrix(s), np.arange(8.0)[:, None], y, noise=0.5)
    rss, rest = np.sum((y - s @ y) ** 2), np.eye(8) - s
    assert found.df == pytest.approx(np.trace(s))
    assert found.df_variance == pytest.approx(np.trace(s @ s.T))
    assert found.df_residual == pytest.approx(np.trace(rest @ rest.T))
    assert found.sure == pytest.approx((rss - 2 + 0.5 * np.trace(s)) / 8)
    assert found.sure_error == pytest.approx(np.sqrt(rss + np.trace(s @ s) / 4 - 1) / 8)
    assert found.gcv == pytest.approx(8 * rss / (8 - np.trace(s)) ** 2)
    assert found.loo_error == pytest.approx(np.mean((y - s @ y + s.diagonal() * y) ** 2))


def test_standard_errors_of_a_line_are_the_textbook_ones():
    p = sl.sample(n=25)
    found, x = summarise(sl.load("ols"), p.x, p.y, noise=2.0), p.x[:, 0]
    for at, errors in [(x, found.standard_errors), (found.curve.x, found.curve.standard_errors)]:
        np.testing.assert_allclose(errors, 2 * np.sqrt((1 + (at - x.mean()) ** 2 / x.var()) / 25))


@pytest.mark.parametrize("name", ["nadaraya-watson:bandwidth=0.1", "bayes-mixture"])
def test_sure_is_unbiased_and_its_error_bar_is_its_distance_from_the_loss(name):
    learner, p, draws = sl.load(name), sl.sample(n=24), 300
    misses, bars = [], []
    for y in p.f + np.random.default_rng(1).normal(0, 0.3, (draws, 24)):
        fitted, jacobian = basic.predict(learner, p.x, y), basic.jacobian(learner, p.x, y)
        sure = stein_estimate(y, fitted, np.trace(jacobian), 0.3)
        misses.append(sure - np.mean((fitted - p.f) ** 2))
        bars.append(sure_error(y, fitted, np.trace(jacobian @ jacobian), 0.3))
    assert abs(np.mean(misses)) < 3 * np.std(misses) / np.sqrt(draws)
    assert np.mean(np.nan_to_num(bars) ** 2) == pytest.approx(np.mean(np.square(misses)), rel=0.25)


def test_a_negative_sure_is_kept_and_explained():
    p = sl.sample()
    found = summarise(sl.load("bayes"), p.x, p.y, noise=1.0)
    assert found.sure < 0 and said(found, "negative") and np.isnan(found.sure_error)


@pytest.mark.parametrize(("unit", "noise"), [(1e160, None), (1e-160, None), (1.0, 1e200)])
def test_sizes_that_cannot_be_squared_are_refused(unit, noise):
    p = sl.sample(n=10)
    with pytest.raises(sl.InputError, match="units"):
        summarise(sl.load("ols"), p.x, unit * p.y, noise)


def test_an_interpolator_has_refits_but_no_shortcut_or_gcv():
    p = sl.sample(n=10)
    found = summarise(sl.load("knn:k=1"), p.x, p.y)
    assert np.isnan([found.gcv, found.loo_shortcut_error]).all() and said(found, "leverage 1")
    assert found.loo_error == pytest.approx(
        np.mean((p.y - sl.leave_one_out("knn:k=1", p.x, p.y)) ** 2)
    )


@pytest.mark.parametrize("name", ["logistic", "knn"])
def test_binary_labels_get_no_sure(name):
    p = sl.sample("classification", n=30)
    found = summarise(sl.load(name), p.x, p.y)
    assert np.isnan([found.sure, found.noise]).all() and said(found, "binary")
    variances = found.fitted * (1 - found.fitted)
    np.testing.assert_allclose(found.standard_errors**2, found.jacobian**2 @ variances)


def test_a_long_sorted_table_gets_a_stated_subsample_and_a_fit_at_every_row():
    x = np.linspace(0, 1, 100_000)[:, None]
    y = 3 * x[:, 0] + np.random.default_rng(0).normal(0, 0.5, len(x))
    found = summarise(sl.load("ols"), x, y)
    assert said(found, f"subsample of {found.n:,} of the 100,000") and said(found, "XTrace")
    assert found.jacobian is None and found.df == pytest.approx(2)
    assert (np.diff(found.used) > 0).all() and found.used[[0, -1]].tolist() == [0, 99_999]
    line = np.polyfit(x[found.used, 0], y[found.used], 1)
    np.testing.assert_allclose(found.table_fitted, np.polyval(line, x[:, 0]), atol=1e-9)
    assert found.noise == pytest.approx(0.5, rel=0.01)
    assert found.loo_error == pytest.approx(0.25, rel=0.08) and said(found, "refits at 16 of")


def test_estimates_for_a_nonlinear_learner_agree_with_exact_j():
    p, learner = sl.sample(n=600), sl.load("bayes-mixture")
    found, exact = summarise(learner, p.x, p.y, 0.1), sl.jacobian(learner, p.x, p.y)
    assert found.jacobian is None and said(found, "estimate")
    assert found.df == pytest.approx(np.trace(exact), abs=1e-4)
    np.testing.assert_allclose(found.leverage, exact.diagonal(), atol=1e-4)
    np.testing.assert_allclose(
        found.standard_errors, 0.1 * np.linalg.norm(exact, axis=1), rtol=0.01
    )


def test_the_plan_respects_every_limit_on_rows():
    class Short(Matrix):
        traits = Traits(linear=True, max_n=40)

    assert budget.plan(Short(np.eye(1)), 1000).rows == 40
    assert budget.plan(sl.load("depth-1"), 10**6).rows == 512
    assert budget.plan(sl.load("ols"), 1000, max_rows=50).rows == 50
    assert budget.plan(sl.load("gp:noise=gcv"), 10**6).fits < budget.plan(sl.load("gp"), 512).fits


def test_data_far_from_a_networks_training_are_noted():
    p, model = sl.sample(n=20), sl.load("depth-1")
    assert not said(summarise(model, p.x, p.y), "rescaled")
    for x, y, fault in [
        (p.x + 1900, p.y, "x runs"),
        (p.x, 1000 * p.y, "y has size"),
        (np.sort(p.x, 0), p.y, "sorted"),
    ]:
        assert said(summarise(model, x, y), fault)
        assert not said(summarise(sl.rescaled(model), x, y), fault)
