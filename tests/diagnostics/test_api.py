"""The public contract, against closed forms, finite differences and plain loops."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import smootherlab as sl
from smootherlab import catalog

PROMPT = sl.sample("legendre", n=12, noise=0.1, seed=0)
X, Y = PROMPT.x[:, 0], PROMPT.y


def features(x):
    return np.stack([special.eval_legendre(k, x) * np.sqrt((2 * k + 1) / 5) for k in range(5)], -1)


def ridge_smoother(x, noise):
    phi = features(x)
    return phi @ np.linalg.solve(phi.T @ phi + noise**2 * np.eye(5), phi.T)


def differences(learner, x, y, x_query=None, step=1e-6):
    columns = [
        sl.predict(learner, x, y + nudge, x_query) - sl.predict(learner, x, y - nudge, x_query)
        for nudge in step * np.eye(len(y))
    ]
    return np.array(columns).T / (2 * step)


def test_every_public_name_exists_and_is_documented():
    for name in sl.__all__:
        assert getattr(sl, name).__doc__, name


@given(n=st.integers(1, 40), noise=st.floats(0.02, 2), seed=st.integers(0, 99))
def test_bayes_is_the_closed_form(n, noise, seed):
    p, bayes = sl.sample(n=n, noise=noise, seed=seed), sl.load("bayes", noise=noise)
    smoother = ridge_smoother(p.x[:, 0], noise)
    np.testing.assert_allclose(sl.jacobian(bayes, p.x, p.y), smoother, atol=1e-9)
    np.testing.assert_allclose(sl.predict(bayes, p.x, p.y), smoother @ p.y, atol=1e-9)
    expected = np.mean((smoother @ p.y - p.y) ** 2) - noise**2 + 2 * noise**2 * smoother.trace() / n
    assert sl.sure(bayes, p.x, p.y, noise) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("n", "noise"), [(3, 0.3), (12, 0.05), (40, 2.0)])
def test_the_mixture_rule_is_the_integral_over_the_noise(n, noise):
    p = sl.sample(n=n, noise=noise, seed=1)
    x, phi = p.x[:, 0], features(p.x[:, 0])

    def weighted_fit(log_noise):
        covariance = phi @ phi.T + np.exp(2 * log_noise) * np.eye(n)
        evidence = stats.multivariate_normal(cov=covariance).pdf(p.y)
        return evidence * np.append(ridge_smoother(x, np.exp(log_noise)) @ p.y, 1)

    total = integrate.quad_vec(weighted_fit, np.log(0.03), 0, epsabs=0, epsrel=1e-9)[0]
    np.testing.assert_allclose(
        sl.predict("bayes-mixture", x, p.y), total[:-1] / total[-1], atol=1e-8
    )
    np.testing.assert_allclose(
        sl.jacobian("bayes-mixture", x, p.y), differences("bayes-mixture", x, p.y), atol=1e-7
    )


def test_the_linear_mixture_rule_weighs_two_ridges_by_their_evidence():
    p = sl.sample("linear:d=3", n=6, noise=0.25, seed=2)
    covariances = [p.x @ p.x.T / 3 + noise**2 * np.eye(6) for noise in (0.1, 0.5)]
    evidence = [stats.multivariate_normal(cov=c).pdf(p.y) for c in covariances]
    fits = [p.x @ p.x.T / 3 @ np.linalg.solve(c, p.y) for c in covariances]
    got = sl.predict("bayes-linear:d=3,noise=0.1/0.5", p.x, p.y)
    np.testing.assert_allclose(got, np.average(fits, 0, evidence))


@pytest.mark.parametrize("name", catalog.shipped())
def test_each_shipped_model_has_the_jacobian_of_finite_differences(name):
    learner = sl.load(name, dtype="float64")
    p = sl.sample(sl.describe(learner).task, n=7, seed=3)
    queries = p.x[:3] * 0.9
    np.testing.assert_allclose(
        sl.jacobian(learner, p.x, p.y, queries), differences(learner, p.x, p.y, queries), atol=1e-6
    )
    alone = [sl.predict(learner, p.x, p.y, query[None])[0] for query in queries]
    np.testing.assert_allclose(sl.predict(learner, p.x, p.y, queries), alone, atol=1e-12)


@pytest.mark.parametrize("name", ["depth-2", "decoder-noise-mixed"])
def test_the_training_pass_equals_one_prompt_for_each_prefix(name):
    learner = sl.load(name, dtype="float64")
    p = sl.sample(sl.describe(learner).task, n=6)
    together = learner.predict_next(torch.tensor(p.x[None]), torch.tensor(p.y[None]))[0]
    apart = [sl.predict(learner, p.x[:t], p.y[:t], p.x[t : t + 1])[0] for t in range(1, 6)]
    np.testing.assert_allclose(together[1:], apart, atol=1e-12)


def test_lists_tensors_and_frames_give_the_same_answer():
    expected = sl.jacobian("depth-1", X, Y)
    for x, y in [
        (X.tolist(), Y.tolist()),
        (torch.tensor(X, requires_grad=True), torch.tensor(Y)[:, None]),
        (pd.DataFrame({"x": X}, index=range(5, 17)), pd.Series(Y, dtype="Float64")),
        (X[::-1].copy()[::-1], Y),
    ]:
        np.testing.assert_array_equal(sl.jacobian("depth-1", x, y), expected)


def test_query_columns_are_matched_by_name():
    p = sl.sample("linear:d=2", n=8)
    frame = pd.DataFrame(p.x, columns=["a", "b"])
    np.testing.assert_array_equal(
        sl.predict("ols", frame, p.y, frame[["b", "a"]]), sl.predict("ols", p.x, p.y)
    )


@pytest.mark.parametrize("name", ["depth-1", "encoder-noise-mixed", "bayes-mixture"])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradients_switched_off_outside_change_nothing(name, mode):
    p = sl.sample(sl.describe(name).task, n=5)
    expected = sl.jacobian(name, p.x, p.y)
    with mode():
        np.testing.assert_allclose(sl.jacobian(name, p.x, p.y), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sl.predict("depth-1", X, Y[:-1]), "12 rows but y has 11"),
        (lambda: sl.predict("depth-1", [], []), "empty"),
        (lambda: sl.predict("depth-1", X, np.where(X > 0, np.nan, Y)), "NaN"),
        (lambda: sl.predict("depth-1", [1, 2], pd.array([1, None])), "NaN"),
        (lambda: sl.predict("depth-1", [1, 2], np.ma.array([1, 2], mask=[0, 1])), "NaN"),
        (lambda: sl.predict("depth-1", [1, 2], ["a", "b"]), "real numbers"),
        (lambda: sl.predict("depth-1", [[1], [1, 2]], [1, 2]), "equal length"),
        (lambda: sl.predict("depth-1", [1j, 2], [1, 2]), "real numbers"),
        (lambda: sl.predict("depth-1", X, np.ones((12, 2))), r"shape \(n,\)"),
        (lambda: sl.predict("depth-1", X, Y, np.ones((2, 3))), "x_query must have shape"),
        (lambda: sl.jacobian("depth-1", np.ones((12, 2)), Y), "dimension 1"),
        (lambda: sl.df_curve("depth-1", np.ones((12, 2)), Y), "dimension 1"),
        (lambda: sl.jacobian("depth-1", X, Y * 1e300), "rescaled"),
        (lambda: sl.df_curve("depth-1", X, Y, [13]), "at most 12"),
        (lambda: sl.predict("depth-1", np.zeros(5000), np.zeros(5000)), "at most 4096 rows"),
        (lambda: sl.sure("depth-1", X, Y, -1), "standard deviation"),
        (lambda: sl.sure("depth-1", X, Y, float("nan")), "finite"),
        (lambda: sl.sure_study("encoder-classification"), "binary"),
        (lambda: sl.sure_study("bayes", draws=0), "draws"),
        (lambda: sl.predict("encoder-classification", np.ones((2, 5)), [0, 2]), "0 or 1"),
        (lambda: sl.load("depht-8"), "Did you mean 'depth-8'"),
        (lambda: sl.load("depth-8", df=3), "only setting is dtype"),
        (lambda: sl.load("depth-8", dtype="int8"), "dtype"),
        (lambda: sl.load("bayes", nois=1), "Did you mean 'noise'"),
        (lambda: sl.load("bayes:noise"), "spline:df=6"),
        (lambda: sl.load("bayes", noise="loud"), "number"),
        (lambda: sl.sample("legandre"), "Did you mean 'legendre'"),
        (lambda: sl.sample(n=2.5), "whole number"),
        (lambda: sl.sample(seed=-1), "at least 0"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(sl.InputError, match=cause):
        call()


def test_describe():
    described = sl.describe("depth-8")
    assert (described.task, described.d, described.trained_n, described.noise) == (
        "legendre",
        1,
        64,
        0.1,
    )
    np.testing.assert_allclose(
        sl.jacobian(described.reference, X, Y), ridge_smoother(X, 0.1), atol=1e-10
    )
    assert sl.describe("adaptive").noise is None
    unknown = sl.describe(lambda x, y, x_query: y.mean().expand(len(x_query)))
    assert (unknown.task, unknown.d, unknown.trained_n, unknown.noise, unknown.reference) == (
        None,
    ) * 5


def test_the_study_estimates_df_on_the_draws_of_the_exact_one():
    quick, exact = (sl.sure_study("depth-4", 2, 12, n=32, exact=exact) for exact in (False, True))
    assert list(quick) == ["problem", "draw", "sure", "loss", "df"]
    np.testing.assert_allclose(quick.loss, exact.loss, rtol=1e-3)
    assert 0 < np.sqrt(np.mean((quick.df - exact.df) ** 2)) < 0.3
    np.testing.assert_allclose(
        quick.sure - exact.sure, 2 * 0.01 * (quick.df - exact.df) / 32, atol=1e-6
    )


@pytest.mark.parametrize("name", ["bayes", "depth-1"])
def test_sure_is_unbiased(name):
    study = sl.sure_study(name, problems=3, draws=300, n=16, noise=0.2)
    gap = study.sure - study.loss
    assert abs(gap.mean()) < 3 * gap.sem() < 0.15 * study.loss.mean()


def test_linearity_passes_a_linear_rule_and_sees_through_standardising():
    linear = sl.linearity("bayes", prompts=2, n=10)
    np.testing.assert_allclose(linear.fit, linear.affine, atol=1e-12)
    np.testing.assert_allclose(linear.new_function_fit, linear.new_function_linear, atol=1e-12)
    standardised = sl.linearity(sl.rescaled(sl.load("depth-1", dtype="float64")), prompts=2, n=10)
    np.testing.assert_allclose(standardised.fit, standardised.affine, atol=1e-9)
    assert (standardised.new_function_fit - standardised.new_function_linear).abs().max() > 0.05


def test_evaluate_finds_the_known_risk_of_least_squares():
    """σ²·d/(n − d − 1) for Gaussian x."""
    table = sl.evaluate(
        "ols:intercept=false", task="linear:d=3,noise=0.5", n=12, prompts=1500, level=None
    )
    assert abs(table.risk.mean() - 0.25 * 3 / 8) < 3 * table.risk.sem()
    assert abs(table.error.mean() - 0.25 * 11 / 8) < 3 * table.error.sem()


class TestRescaled:
    learner = sl.rescaled(sl.load("depth-2", dtype="float64"))

    def test_jacobian_is_differentiated_through_the_standardising(self):
        x, y = 1900 + 50 * X, 40 * Y - 7
        jacobian = sl.jacobian(self.learner, x, y, x[:5] + 1)
        np.testing.assert_allclose(
            jacobian, differences(self.learner, x, y, x[:5] + 1, 1e-4), atol=1e-7
        )
        np.testing.assert_allclose(jacobian.sum(1), 1)

    def test_pullback_is_the_product_with_the_jacobian(self):
        x, y, weights = torch.tensor(PROMPT.x), torch.tensor(Y), torch.tensor(np.cos(7 * X))
        _, product = self.learner.pullback(x[None], y[None], x[None], weights[None])
        np.testing.assert_allclose(product[0], weights.numpy() @ sl.jacobian(self.learner, X, Y))

    @given(
        scale=st.sampled_from([1e-200, 1e-9, 3.0, 1e200]),
        shift=st.sampled_from([0, 1e4]),
        seed=st.integers(0, 9),
    )
    def test_units_and_order_do_not_matter(self, scale, shift, seed):
        order = np.random.default_rng(seed).permutation(len(Y))
        x, y = scale * (X[order] + shift), scale * (Y[order] - shift)
        fit, jacobian = sl.predict(self.learner, X, Y), sl.jacobian(self.learner, X, Y)
        np.testing.assert_allclose(
            sl.predict(self.learner, x, y) / scale + shift, fit[order], atol=1e-8
        )
        np.testing.assert_allclose(
            sl.jacobian(self.learner, x, y), jacobian[np.ix_(order, order)], atol=1e-8
        )

    def test_constant_labels_and_constant_inputs(self):
        np.testing.assert_array_equal(sl.predict(self.learner, X, np.full(12, 0.1)), 0.1)
        np.testing.assert_allclose(sl.jacobian(self.learner, X, np.full(12, 0.1)), 1 / 12)
        at_seven, at_zero = (sl.jacobian(self.learner, np.full(12, x), Y) for x in (7.0, 0.0))
        np.testing.assert_array_equal(at_seven, at_zero)

    def test_dates_are_days(self):
        days = np.round(500 * X)
        dates = pd.Series(pd.Timestamp("2001-01-01", tz="UTC") + pd.to_timedelta(days, "D"))
        np.testing.assert_allclose(
            sl.predict(self.learner, dates, Y), sl.predict(self.learner, days, Y)
        )

    def test_a_classifier_keeps_its_labels(self):
        p = sl.sample("classification", n=10)
        fit = sl.predict(sl.rescaled("encoder-classification"), 100 * p.x + 5, p.y)
        assert ((fit >= 0) & (fit <= 1)).all()
        assert np.mean((fit > 0.5) == p.y) >= 0.9


def test_a_study_of_a_black_box_agrees_with_one_by_autograd():
    def soft(x, y, x_query):
        return torch.tanh(torch.softmax(-9 * (x_query - x.T) ** 2, 1) @ y)

    with pytest.warns(UserWarning, match="finite differences"):
        blind = sl.sure_study(lambda x, y, x_query: soft(x, y.detach(), x_query), 1, 6, n=10)
    exact = sl.sure_study(soft, 1, 6, n=10, exact=True)
    np.testing.assert_allclose(blind.loss, exact.loss)
    np.testing.assert_allclose(blind.df, exact.df, atol=0.15)
    np.testing.assert_allclose(blind.df, sl.sure_study(soft, 1, 6, n=10).df, rtol=1e-5)
