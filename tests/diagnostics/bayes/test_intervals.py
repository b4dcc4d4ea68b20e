"""Intervals against closed forms, and their coverage."""

import numpy as np
import pytest
import torch
from scipy import optimize, stats

import smootherlab as sl
from smootherlab.learners.base import Learner
from smootherlab.learners.traits import Cost

Z = stats.norm.ppf(0.95)


def kernel(a, b):
    return torch.exp(-torch.cdist(a, b).square() / (2 * 0.3**2))


def gaussian_process(x, y, x_query):
    return kernel(x_query, x) @ torch.linalg.solve(kernel(x, x) + 0.01 * torch.eye(len(x)), y)


def half_width(table):
    return ((table.upper - table.lower) / 2).to_numpy()


def legendre_deviation(x, at):
    scale = np.sqrt((2 * np.arange(5) + 1) / 5)
    rows, queries = (np.polynomial.legendre.legvander(v.ravel(), 4) * scale for v in (x, at))
    return np.sqrt(np.sum(queries @ np.linalg.inv(rows.T @ rows / 0.01 + np.eye(5)) * queries, 1))


@pytest.mark.parametrize("n", [1, 3, 8, 64])
def test_the_bayes_rule_gives_the_exact_posterior(n):
    p, grid = sl.sample(n=n, seed=1), np.linspace(-1, 1, 21)
    for at in (None, grid):
        exact = legendre_deviation(p.x, p.x if at is None else at)
        function, label = (
            sl.intervals("bayes", p.x, p.y, at, of=of) for of in ("function", "label")
        )
        np.testing.assert_allclose(half_width(function), Z * exact, rtol=1e-6)
        np.testing.assert_allclose(half_width(label), Z * np.hypot(exact, 0.1), rtol=1e-6)
        np.testing.assert_allclose(label.fit, sl.predict("bayes", p.x, p.y, at), atol=1e-9)
    assert function.attrs["method"] == "J and σ = 0.1 (the task's)"
    assert "own" in label.attrs["method"]


def test_a_plain_callable_gives_its_posterior_at_rows_and_new_inputs_together():
    p = sl.sample(n=12, seed=2)
    x, at = torch.tensor(p.x), torch.tensor(np.r_[p.x[:3], [[0.1], [1.5]]])
    across = kernel(at, x)
    exact = 1 - (across @ torch.linalg.inv(kernel(x, x) + 0.01 * torch.eye(12)) * across).sum(1)
    found = sl.intervals(gaussian_process, p.x, p.y, at, noise=0.1)
    np.testing.assert_allclose(half_width(found), Z * np.sqrt(exact.numpy() + 0.01), rtol=1e-4)


def test_depth_8_is_typically_near_the_exact_posterior():
    grid, misses = np.linspace(-1, 1, 15), []
    for seed in range(12):
        p = sl.sample(n=8, seed=seed)
        found = half_width(sl.intervals("depth-8", p.x, p.y, grid, of="function"))
        misses += list(np.abs(found / (Z * legendre_deviation(p.x, grid)) - 1))
    assert np.median(np.nan_to_num(misses, nan=np.inf)) < 0.12


def test_a_leverage_of_one_is_reported_and_not_clipped():
    p = sl.sample(n=20)
    function = sl.intervals("knn:k=1", p.x, p.y, [0.0, 0.5], of="function", noise=0.1)
    assert function.lower.isna().all() and "undefined at 2 queries" in function.attrs["method"]
    label = sl.intervals("knn:k=1", p.x, p.y, [0.0, 0.5], noise=0.1)
    np.testing.assert_allclose(half_width(label), Z * 0.1 * 2**0.5)
    assert "leaves out its bias" in label.attrs["notes"][0]


@pytest.mark.parametrize("columns", [1, 3])
def test_a_long_table_is_subsampled_and_still_covered(columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, columns))
    y = x.sum(1) + rng.normal(size=len(x))
    found = sl.intervals("ols", x, y, noise=1.0)
    assert np.mean((found.lower < y) & (y < found.upper)) == pytest.approx(0.9, abs=0.01)
    assert "subsample" in found.attrs["notes"][0] and "interpolated" in found.attrs["notes"][1]


class SlowOnManyColumns(Learner):
    def cost(self, n, d):
        return Cost(d / 128)

    def __call__(self, x, y, x_query):
        return y.mean().expand(len(x_query))


def test_the_budget_of_refits_counts_the_columns():
    x, at = np.random.default_rng(0).normal(size=(2, 100, 8))
    found = sl.intervals(SlowOnManyColumns(), x, x[:, 0], at, noise=1.0)
    assert "at 48 of the 100" in found.attrs["notes"][0]  # 3 s at 1/16 s a fit


def test_label_intervals_allow_for_a_learner_that_misfits():
    p = sl.sample(n=300, seed=3)
    found = sl.intervals("ols", p.x, p.y)
    assert np.mean((found.lower < p.y) & (p.y < found.upper)) > 0.85
    assert "residuals" in found.attrs["method"]
    assert "too narrow" in sl.intervals("ols", p.x, p.y, noise=0.1).attrs["notes"][0]


@pytest.mark.parametrize("of", ["label", "function"])
@pytest.mark.parametrize(("n", "d"), [(3, 1), (5, 1), (9, 4)])
def test_least_squares_gets_students_interval(n, d, of):
    rng = np.random.default_rng(n)
    x, y, at = rng.normal(size=(n, d)), rng.normal(size=n), rng.normal(size=(4, d))
    rows, queries, df = np.c_[np.ones(n), x], np.c_[np.ones(4), at], n - d - 1
    leverage = np.sum(queries @ np.linalg.inv(rows.T @ rows) * queries, 1)
    variance = np.linalg.lstsq(rows, y)[1] / df * (leverage + (of == "label"))
    found = half_width(sl.intervals("ols", x, y, at, of=of))
    np.testing.assert_allclose(found, stats.t.ppf(0.95, df) * np.sqrt(variance), rtol=1e-6)


@pytest.mark.parametrize(
    ("learner", "x", "y"),
    [("smoother", [1], [3.7]), ("knn:k=1", [1, 2, 3], [5, 5, 5]), ("ols", [1, 2], [3, 5])],
)
def test_rows_that_cannot_show_the_noise_need_it_given(learner, x, y):
    with pytest.raises(sl.InputError, match="as noise, or use more rows"):
        sl.intervals(learner, x, y, [2.5])
    assert half_width(sl.intervals(learner, x, y, [2.5], noise=0.5)) >= Z * 0.5


@pytest.mark.parametrize("df", [2.01, 5, 11.5])
def test_the_spline_has_the_posterior_of_its_penalty_without_refits(df, monkeypatch):
    rng = np.random.default_rng(0)
    grid = np.sort(rng.uniform(0, 10, 30))
    counts = np.bincount(np.r_[3:27:2, 5, 5], minlength=30)  # queries: at, between and beyond rows
    # Reinsch's form of ∫f″², for values on the grid.
    gaps, differences = (
        np.diff(grid),
        np.diff(np.diff(np.eye(30), axis=0) / np.diff(grid)[:, None], axis=0),
    )
    sides = np.diag(gaps[1:-1], 1) / 6
    penalty = differences.T @ np.linalg.solve(
        np.diag(gaps[1:] + gaps[:-1]) / 3 + sides + sides.T, differences
    )

    def variances(log):
        return np.linalg.inv(np.diag(counts) + np.exp(log) * penalty).diagonal()

    exact = variances(optimize.brentq(lambda log: counts @ variances(log) - df, -15, 12))
    monkeypatch.delattr("smootherlab.diagnostics.bayes.posterior._refit")
    x = grid.repeat(counts)
    found = sl.intervals(f"spline:df={df}", x, np.sin(x), grid, of="function", noise=1.0)
    np.testing.assert_allclose(half_width(found), Z * np.sqrt(exact), rtol=1e-4)


def test_the_gp_learner_agrees_with_refits_of_the_same_rule():
    p, at = sl.sample(n=12), np.linspace(-1.5, 1.5, 7)
    ours, theirs = (
        sl.intervals(learner, p.x, p.y, at, of="function", noise=0.1)
        for learner in ("gp:length_scale=0.3,amplitude=2,noise=0.2", gaussian_process)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_a_posterior_with_two_modes_gets_its_whole_variance():
    def sign(x, y, x_query):
        """f is x or −x, and σ is 0.1."""
        return x_query[:, 0] * torch.tanh(x[:, 0] @ y / 0.01)

    found = sl.intervals(sign, [0.05, 0.1], [0.0, 0.1], [1.0, 2.0], of="function", noise=0.1)
    np.testing.assert_allclose(half_width(found), Z * np.array([1, 2]) / np.cosh(1), rtol=0.02)


@pytest.mark.parametrize(
    "learner", ["logistic:intercept=true", pytest.param("smoother", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("chance", [0.015, 0.3, 0.98])
def test_a_rare_class_is_covered(learner, chance):
    rng, model, hits, widths = np.random.default_rng(1), sl.load(learner), [], []
    for _ in range(25):
        x, y = rng.random(100), 1.0 * (rng.random(100) < chance)
        found = sl.intervals(model, x, y, [0.2, 0.7], of="function")
        hits += list(((found.lower <= chance) & (chance <= found.upper))[found.lower.notna()])
        widths += list(found.upper - found.lower)
    assert len(hits) > 40
    assert np.mean(hits) >= 0.8 and np.nanmedian(widths) < 2 * chance * (1 - chance) + 0.1


def test_a_probability_gets_its_beta_posterior():
    def laplace(x, y, x_query):
        return ((y.sum() + 1) / (len(y) + 2)).expand(len(x_query))

    x, y = np.arange(10.0), np.array([1.0, 1, 1, 0, 0, 0, 0, 0, 0, 0])
    found = sl.intervals(laplace, x, y, [3.5], of="function")
    np.testing.assert_allclose(found.iloc[0, 1:], stats.beta(4, 8).interval(0.9), rtol=1e-6)
    with pytest.raises(sl.InputError, match='of="function"'):
        sl.intervals("logistic", x, y)


@pytest.mark.parametrize("wrong", [{"level": 90}, {"level": 0}, {"of": "mean"}, {"noise": -1}])
def test_bad_settings_are_refused(wrong):
    with pytest.raises(sl.InputError):
        sl.intervals("bayes", [0.0, 0.5], [1.0, 2.0], **wrong)


@pytest.mark.parametrize("rule", ["bayes", "bayes-mixture"])
def test_evaluate_finds_the_bayes_rules_calibrated(rule):
    table = sl.evaluate(rule, prompts=150, n=8)
    assert table.coverage.mean() == pytest.approx(0.9, abs=0.03)
    wrong = sl.evaluate("bayes:noise=0.03", task=sl.load(rule).traits.task, prompts=150, n=8)
    assert wrong.coverage.mean() < 0.6 and wrong.log_score.mean() < table.log_score.mean() - 1


def test_the_log_score_nears_that_of_the_noise():
    score = sl.evaluate("bayes", prompts=100, n=400).log_score.mean()
    assert score == pytest.approx(-stats.norm(scale=0.1).entropy(), abs=0.06)


def test_evaluate_covers_by_leverage_where_there_is_no_distribution():
    table = sl.evaluate("ols:intercept=false", task="linear:d=3,noise=0.5", n=6, prompts=1000)
    assert table.coverage.mean() == pytest.approx(0.9, abs=0.03) and "log_score" not in table
    assert "coverage" not in sl.evaluate("bayes", prompts=2, level=None)
