"""Implied priors against the kernels that made the learners."""

import json
import pickle

import numpy as np
import pytest
import torch

import smootherlab as sl
from smootherlab.diagnostics.bayes import parts
from smootherlab.tasks import task_from

pytestmark = pytest.mark.filterwarnings("ignore:.*has no task of its own")
GRID = np.linspace(-1, 1, 41)[:, None]


def squared_distances(a, b):
    return ((a[:, None] - b[None]) ** 2).sum(-1)


def matern(a, b):
    gaps = np.sqrt(5 * squared_distances(a, b)) / 0.4
    return (1 + gaps + gaps**2 / 3) * np.exp(-gaps)


KERNELS = {
    "short": lambda a, b: np.exp(-squared_distances(a, b) / (2 * 0.03**2)),
    "long": lambda a, b: 25 * np.exp(-squared_distances(a, b) / (2 * 3.0**2)),
    "periodic": lambda a, b: np.exp(-2 * np.sin(5 * (a - b.T)) ** 2),
}


def rule_of(kernel, noise=0.1, mean=lambda x: 0 * x[:, 0], dtype=torch.float64, least_rows=1):
    def gaussian_process(x, y, x_query):
        if len(y) < least_rows:
            raise ValueError("too few rows")
        x, x_query = x.numpy(), x_query.numpy()
        gram, across, at_rows, at_queries = (
            torch.tensor(part, dtype=dtype)
            for part in (kernel(x, x), kernel(x_query, x), mean(x), mean(x_query))
        )
        system = gram + noise**2 * torch.eye(len(x), dtype=dtype)
        return at_queries + across @ torch.linalg.solve(system, y.to(dtype) - at_rows)

    return gaussian_process


def legendre_kernel(x):
    features = np.polynomial.legendre.legvander(x[:, 0], 4) * np.sqrt((2 * np.arange(5) + 1) / 5)
    return features @ features.T


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


@pytest.fixture(scope="module")
def of_bayes():
    return sl.implied_prior("bayes")


def test_the_bayes_rule_gives_back_the_legendre_prior(of_bayes):
    assert error(of_bayes.covariance(GRID), legendre_kernel(GRID)) < 1e-8
    np.testing.assert_allclose(of_bayes.eigenvalues[:7], [20] * 5 + [0] * 2, rtol=0.03, atol=1e-6)
    assert of_bayes.rank == 5 and of_bayes.unexplained < 1e-10
    assert of_bayes.verdict.startswith("It is the Bayes rule")


def test_draws_and_eigenfunctions_follow_the_covariance(of_bayes):
    draws = of_bayes.sample(GRID[:, 0], count=4000, seed=1)
    assert error(draws.T @ draws / 4000, legendre_kernel(GRID)) < 0.08
    np.testing.assert_array_equal(
        of_bayes.sample(GRID, 2, seed=1), of_bayes.sample(GRID, 2, seed=1)
    )
    functions = of_bayes.eigenfunctions(GRID, 5)
    rebuilt = 0.01 * functions.T * of_bayes.eigenvalues[:5] @ functions
    assert error(rebuilt, legendre_kernel(GRID)) < 1e-6


def test_its_bayes_rule_is_a_learner_that_pickles(of_bayes):
    p, rule = sl.sample(n=9, seed=4), pickle.loads(pickle.dumps(of_bayes)).learner
    for function in (sl.predict, sl.jacobian, sl.intervals):
        ours, theirs = (function(learner, p.x, p.y, GRID) for learner in (rule, "bayes"))
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("name", ["short", pytest.param("long", marks=pytest.mark.slow)])
def test_a_plain_callable_gives_back_its_kernel(name):
    found = sl.implied_prior(rule_of(KERNELS[name], noise=0.2), noise=0.2)
    assert error(found.covariance(GRID), KERNELS[name](GRID, GRID)) < 1e-5


@pytest.mark.slow
def test_several_columns_and_a_mean_are_read_back():
    def mean(x):
        return 3 + x[:, 0] * x[:, 1]

    found = sl.implied_prior(rule_of(matern, mean=mean), task="linear:d=3")
    x = 0.3 * np.random.default_rng(0).normal(size=(30, 3))
    assert error(found.covariance(x), matern(x, x)) < 1e-5
    np.testing.assert_allclose(found.mean(x), mean(x), rtol=1e-5)
    with pytest.raises(sl.InputError, match=r"\(m, 3\)"):
        found.covariance(GRID)


@pytest.mark.slow
def test_single_precision_at_low_noise_is_still_read():
    found = sl.implied_prior(rule_of(KERNELS["short"], 0.01, dtype=torch.float32), noise=0.01)
    assert error(found.covariance(GRID), KERNELS["short"](GRID, GRID)) < 0.01


@pytest.mark.slow
def test_the_fit_finds_a_kernel_where_one_row_is_refused():
    found = sl.implied_prior(rule_of(KERNELS["periodic"], least_rows=2))
    assert found.kernel == "periodic, period 0.63, length 1.0"
    assert error(found.covariance(GRID), KERNELS["periodic"](GRID, GRID)) < 0.05


@pytest.mark.slow
def test_depth_8_learned_its_training_prior():
    found = parts.prior_on(sl.load("depth-8"), task_from("legendre"))
    assert error(found.covariance(GRID), legendre_kernel(GRID)) < 0.15
    assert found.rank == 5 and found.explains and found.bounded and found.overlap > 0.99
    assert 0 < found.standard_error < found.unexplained < 0.1


def test_the_nearest_neighbour_gets_no_name_and_no_scale():
    found = sl.implied_prior("knn:k=1")
    assert not (found.exact or found.kernel or found.bounded) and found.unexplained > 0.05


def test_without_noise_it_has_a_shape_and_borrows_the_tasks_scale():
    found = sl.implied_prior(rule_of(matern, noise=1e-4), noise=0)
    assert found.kernel == "Matérn-5/2, length 0.40" and "scale is not identified" in found.verdict
    assert error(found.correlation(GRID), matern(GRID, GRID)) < 1e-3
    assert found.covariance(GRID)[0, 0] == pytest.approx(1, rel=0.1)  # of the Legendre prior


def test_least_squares_has_no_finite_variance():
    found = sl.implied_prior("ols")
    assert found.overlap == pytest.approx(2 / 5, abs=0.01)  # lines, among five polynomials
    assert found.rank == 2 and not found.bounded and "not identified" in found.verdict


def lines(rng, n):
    x = rng.uniform(10, 14, n)
    return x, rng.normal() + rng.normal() * (x - 12)


@pytest.mark.slow
def test_the_bank_of_a_users_prior_supplies_the_prompts_and_the_truth():
    def kernel(a, b):
        return 1 + (a - 12) * (b.T - 12)

    task, x = sl.prior(lines, noise=0.3), 12 + 1.9 * GRID
    found = sl.implied_prior(rule_of(kernel, 0.3), task_from(task.to_settings()))
    assert error(found.covariance(x), kernel(x, x)) < 1e-5
    assert error(found.truth.covariance(x), kernel(x, x)) < 0.15
    assert found.covariance_error < 2 * found.sampling_error < 0.2


def test_its_bayes_rule_is_a_candidate_in_the_match_and_follows_rescaling():
    x = np.linspace(1900, 2000, 30)
    y = 500 + 40 * np.sin(x / 20)
    table = sl.match(sl.rescaled("depth-1"), x, y).table.set_index("family")
    rule = parts.prior_on(sl.load("depth-1"), task_from("legendre")).learner
    ours, theirs = (sl.jacobian(sl.rescaled(each), x, y) for each in ("depth-1", rule))
    assert table.unexplained["implied prior"] == pytest.approx(error(theirs, ours) ** 2)
    assert parts.implied_rule(sl.load("knn"), 1) is None
    assert parts.implied_rule(sl.load("encoder-classification"), 5) is None


def test_the_report_has_the_prior_and_the_tests():
    p = sl.sample(n=12)
    report = sl.inspect("bayes", p.x, p.y, parts=["implied_prior", "bayes_tests"])
    assert "effective rank 5" in repr(report) and "martingale" in repr(report)
    entries = json.loads(report.to_json())
    assert entries["implied_prior"]["rank"] == 5 and entries["bayes_tests"]["n"] == 16
    assert "Functions from the implied prior" in report.to_html()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("encoder-classification",), "0 or 1"),
        (("ridge", "linear:d=200"), "fewer than 128 columns"),
        (("depth-1", "linear:d=3"), "dimension 1"),
        ((lambda x, y, x_query: 0 * y.sum() + x_query[:, 0],), "J = 0"),
    ],
)
def test_what_implies_no_prior_is_refused(arguments, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.implied_prior(*arguments)
