"""The instruments: exact Bayes rules pass what theory says they must, and other learners fail."""

import itertools

import numpy as np
import pytest
import torch
from battery_support import GAUSSIAN, OTHER, one_percent_wrong, steps
from scipy import stats

import smootherlab as sl
from smootherlab.diagnostics.bayes import next_label
from smootherlab.diagnostics.bayes.calibration import Calibration
from smootherlab.loading import as_learner

pytestmark = pytest.mark.filterwarnings("ignore:.*has no task of its own")


def failed(tests):
    return set(tests.table.test[tests.table.result == "fails"])


@pytest.mark.parametrize("rule", ["bayes", "bayes-linear:d=3,noise=0.5"])
def test_a_gaussian_rule_meets_every_identity_to_rounding(rule):
    tests = sl.bayes_tests(rule, prompts=12)
    assert not failed(tests) and tests.table.value[:5].max() < 1e-6
    assert tests.table.value[5] == pytest.approx(0.95, abs=0.04)
    assert tests.averaging.empty and "for a Gaussian prior" in tests.verdict


def test_a_rule_that_infers_the_noise_is_a_martingale_with_an_asymmetric_jacobian():
    tests = sl.bayes_tests("bayes-mixture", prompts=4)
    values = tests.table.set_index("test").value
    assert values["symmetry"] > 0.01 and values["dependence on y"] > 0.01
    assert values["martingale"] < 2e-3 and not failed(tests)


def test_the_martingale_test_finds_the_far_modes_of_a_sparse_prior():
    table = sl.bayes_tests(OTHER["sparse"].learner, n=3, prompts=4).table.set_index("test")
    assert table.result[:4].eq("passes").all() and table.value["martingale"] < 1e-5
    assert table.result["dependence on y"] == "not required" and table.bayes.isna().all()


def test_the_quadrature_finds_narrow_modes_at_low_noise():
    table = sl.bayes_tests(steps(0.02, 6).learner, n=3, prompts=4).table.set_index("test")
    assert table.value["martingale"] < 1e-5


def test_a_users_exact_rule_fills_the_bayes_column():
    case = GAUSSIAN["smooth"]
    loaded = sl.load(one_percent_wrong(case).rule, task=case.task, reference=case.rule)
    given = sl.bayes_tests("knn", case.task, prompts=4, reference=case.rule)
    for tests in (sl.bayes_tests(loaded, n=4, prompts=4), given):
        row = tests.table.set_index("test").loc["martingale"]
        assert row.bayes < 1e-8 < 0.01 < row.value and "the reference's" in tests.verdict


@pytest.mark.parametrize("share", [0.75, 0.81, 0.88])
@pytest.mark.parametrize("prompts", [4, 16, 256])
def test_poor_coverage_never_passes_however_wide_its_error_bar(share, prompts):
    rng = np.random.default_rng(prompts)
    for _ in range(200):
        errors = rng.normal(size=(prompts, 5)) * 1.96 / stats.norm.ppf((1 + share) / 2)
        rows = np.c_[(abs(errors) < 1.96).mean(1), (errors**2).mean(1), np.ones(prompts)]
        coverage, _ = Calibration(rows).results(linear=True, infers_noise=False)
        assert coverage == "fails" if prompts == 256 and share < 0.85 else coverage != "passes"


@pytest.mark.slow
def test_rounding_is_not_taken_for_a_failure():
    def in_float32(x, y, x_query):
        kernel = torch.exp(-((torch.cat([x, x_query]) - x.T).float() ** 2) / 0.32)
        return kernel[len(y) :] @ torch.linalg.solve(
            kernel[: len(y)] + 0.002**2 * torch.eye(len(y)), y.float()
        )

    tests = sl.bayes_tests(in_float32, GAUSSIAN["smooth"].task, 16, 0.002, prompts=4)
    assert not failed(tests) and "cannot tell" in tests.verdict and "float64" in tests.verdict


@pytest.mark.parametrize("name", ["knn", "knn:k=1", "nadaraya-watson"])
def test_local_averages_fail(name):
    tests = sl.bayes_tests(name, prompts=4)
    assert "martingale" in failed(tests) and tests.verdict.startswith("It is not exactly Bayesian")
    assert ("symmetry" in failed(tests)) == (name != "knn:k=1")  # whose J is the identity


def test_a_bayes_rule_for_the_wrong_noise_fails_coverage_and_calibration_alone():
    assert failed(sl.bayes_tests("bayes:noise=3", task="legendre", prompts=8)) == {
        "coverage",
        "calibration",
    }


def test_the_drift_of_a_doubled_mean_has_a_closed_form():
    def doubled(x, y, x_query):
        return 2 * y.mean().expand(len(x_query))

    # The fit 2 becomes 1.8 + y/5. That implies y ~ N(9/4, 5/4), so the move is N(1/4, 1/20).
    x, y = np.zeros((9, 1)), np.ones(9)
    found = next_label.by_tweedie(as_learner(doubled), x, y, np.ones((1, 1)), 1.0, reach=3)
    assert found.drift == pytest.approx(0.25 / np.sqrt(0.25**2 + 0.05), rel=1e-6)
    assert found.variance == pytest.approx(0.25)


def recent(x, y, x_query):
    weights = torch.arange(1.0, len(y) + 1) * torch.exp(-((x_query - x.T) ** 2))
    return weights @ y.tanh() / weights.sum(1)


def test_the_average_over_many_orders_nears_that_over_all():
    x, y, at = np.array([0.3, -0.5, 0.9, 0.3]), np.array([1.0, -2.0, 0.5, 0.0]), [0.0, 0.6]
    orders = [list(order) for order in itertools.permutations(range(4))]
    fits = [sl.predict(recent, x[order], y[order], at) for order in orders]
    averaged = sl.order_averaged(recent, 100)
    np.testing.assert_allclose(sl.predict(averaged, x, y, at), np.mean(fits, 0), atol=2e-3)
    few = sl.order_averaged(recent, 3)
    assert np.ptp([sl.predict(few, x[order], y[order], at) for order in orders], axis=0).max() == 0


@pytest.mark.slow
def test_averaging_brings_a_transformer_nearer_to_bayes():
    tests = sl.bayes_tests("depth-4", prompts=8)
    row = tests.averaging.set_index("distance").loc["J from Bayes"]
    assert "row order" in failed(tests) and row.removed > 3 * row.standard_error
    assert "row order" not in failed(sl.bayes_tests(sl.order_averaged("depth-1", 2), prompts=4))


def test_posterior_intervals_cover_where_bands_without_bias_do_not():
    table = sl.figure_data("coverage", "bayes", n=3, prompts=150)
    shares = table.set_index(["where", "interval"]).coverage
    assert shares["at new x", "posterior"] == pytest.approx(0.95, abs=0.03)
    assert shares["at the rows", "posterior"] == pytest.approx(0.95, abs=0.03)
    assert shares["at new x", "noise only"] < 0.6


@pytest.mark.parametrize(
    "wrong", [{"n": 1}, {"prompts": 1}, {"noise": 0}, {"task": "classification"}]
)
def test_bad_settings_are_refused(wrong):
    with pytest.raises(sl.InputError):
        sl.bayes_tests("ridge", **wrong)
