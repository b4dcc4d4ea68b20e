"""Risk and influence curves, against closed forms."""

import numpy as np
import pytest
from views_support import ask

import smootherlab as sl
from smootherlab import work
from smootherlab.tasks import task_from
from smootherlab.tasks.stressed import Stressed

TASK, RULE = "linear:d=3,noise=0.5", "bayes-linear:d=3,noise=0.5"
OLS, ZERO = "bayes-linear:d=3,noise=0.0", "bayes-linear:d=3,noise=100000.0"  # quick in batches
UNCHANGED = [("n", 12), ("signal", 1), ("x_scale", 1), ("x_shift", 0), ("outliers", 0)]


def curve(learner, over, values, **study):
    table = sl.risk_curve(learner, over, values, **{"task": TASK, "n": 12, "prompts": 150} | study)
    return table[table.learner == sl.load(learner).label].set_index("value")


def near(found, expected):
    assert (np.abs(found.risk - expected) < 3.5 * found.risk_se).all()
    assert (found.risk_se < 0.12 * found.risk).all()


def slopes(rng, n):
    x = np.sort(rng.uniform(-1, 1, n))
    return x, rng.normal() * x


def test_least_squares_has_no_bias_and_the_variance_of_an_inverse_wishart():
    found = curve(OLS, "n", [10, 20, 40])
    near(found, 0.25 * 3 / (found.index - 3 - 1))
    assert (found.squared_bias.abs() < 0.1 * found.risk).all()
    np.testing.assert_allclose(found.squared_bias + found.variance, found.risk)
    np.testing.assert_allclose(found.df, 3)


def test_every_value_has_the_same_draws():
    study = {"prompts": 8}
    noise = curve(OLS, "noise", [0.5, 1.5], **study).risk
    assert noise[1.5] == pytest.approx(9 * noise[0.5])
    # Least squares is equivariant, so neither the size of f nor the covariance of x matters to it.
    for over, values in [("signal", [1, 7]), ("x_scale", [1, 4]), ("condition", [1, 100])]:
        np.testing.assert_allclose(curve(OLS, over, values, **study).risk, noise[0.5])
    ridge = [curve(RULE, over, value, **study).risk.item() for over, value in UNCHANGED]
    np.testing.assert_allclose(ridge, ridge[0])


@pytest.mark.parametrize(
    ("over", "value", "square"),
    [("signal", 3, 9), ("x_scale", 2, 4), ("x_shift", 2, 5), ("condition", 50, 1)],
)
def test_predicting_zero_is_all_bias_and_costs_the_mean_square_of_f(over, value, square):
    found = curve(ZERO, over, [value])
    near(found, square)
    assert found.variance.item() < 1e-12


@pytest.mark.parametrize(
    "task", ["curves", "tables:d=2", "linear:functions=4", "linear:scale=9+sparse:d=5,noise=1"]
)
def test_x_that_is_moved_by_nothing_gives_the_prompts_of_the_task(task):
    own = task_from(task)
    usual, unmoved, shifted = (
        each.draw(np.random.default_rng(0), 6, 9)
        for each in (own, Stressed(own, "x_shift", 0), Stressed(own, "x_shift", 0.5))
    )
    np.testing.assert_allclose(unmoved.y, usual.y, atol=1e-12)
    np.testing.assert_allclose(shifted.x, usual.x + 0.5)
    assert not np.allclose(shifted.f, usual.f)


@pytest.mark.parametrize("kind", ["risk-curve", "selection"])
def test_the_first_draft_shows_the_learner(kind):
    with work.using(lambda jobs, draft: [jobs[0]()]):
        figure = sl.figure(kind, OLS, task=f"{TASK}+linear:d=3", n=8, prompts=2)
    assert figure.data[0].name == OLS and np.isfinite(figure.data[0].y).all()


def test_outliers_add_their_variance_to_the_noise():
    found = curve(OLS, "outliers", [0.1, 0.3])
    near(found, (0.25 + 25 * found.index) * 3 / 8)


def test_skewed_x_has_the_stated_condition_number():
    x = Stressed(task_from(TASK), "condition", 30).draw(np.random.default_rng(0), 1, 20_000).x[0]
    assert np.linalg.cond(np.cov(x.T)) == pytest.approx(30, rel=0.06)


def test_the_reference_is_that_of_training_and_is_not_told_of_the_change():
    table = sl.risk_curve(["depth-1", "spline:df=4"], "noise", [1.0], n=8, noise=0.5, prompts=4)
    assert list(table) == ["learner", "value", "risk", "risk_se", "squared_bias", "variance", "df"]
    assert list(table.learner) == ["depth-1", sl.load("spline:df=4").label, "bayes"]
    alone = sl.risk_curve("bayes", "noise", [1.0], n=8, prompts=4)
    assert alone.risk.item() == table.risk[2]


def test_a_users_prior_varies_what_it_can_and_says_what_it_cannot():
    with pytest.warns(UserWarning, match="sorted"):
        prior = sl.prior(slopes, noise=0.5)
    found = curve(line := OLS.replace("d=3", "d=1"), "n", [20, 40], task=prior)
    near(found, 0.25 / found.index)  # so the queries were not the ends of the sorted rows
    assert "There is no reference" in ask("risk-curve", line, task=prior, n=4, prompts=2).finding
    with pytest.raises(sl.InputError, match="needs f at new x"):
        sl.risk_curve(line, "x_shift", task=prior)


def test_a_length_that_a_learner_refuses_leaves_a_gap():
    with pytest.warns(UserWarning, match="no risk at n = 2"):
        found = curve("spline:df=4", "n", [2, 9], task="legendre", prompts=2)
    assert found.risk.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"over": "nois"}, "Did you mean 'noise'"),
        ({"over": "outliers", "values": [2]}, "from 0 to 1"),
        ({"values": [2.5]}, "whole number"),
        ({"values": []}, "list of numbers"),
        ({"over": "condition"}, "One column"),
        ({"over": "noise", "task": "classification:d=1"}, "0 and 1"),
        ({"task": "linear"}, "dimension 1"),
    ],
)
def test_what_cannot_be_varied_is_refused(options, said):
    with pytest.raises(sl.InputError, match=said):
        sl.risk_curve("bayes", **options)


def test_the_sentence_names_the_first_value_past_twice_the_reference():
    study = {"task": TASK, "n": 12, "prompts": 8, "vary": "signal"}
    data, figure, finding, _ = ask("risk-curve", "ridge:penalty=0.2", **study)
    risks = data.pivot(index="value", columns="learner", values="risk")
    ratios = risks["ridge:penalty=0.2"] / risks["Bayes"]
    assert 1 < (first := ratios.index[ratios > 2].min()) < 10
    assert f"first passes twice the risk of Bayes at signal = {first:g} (" in finding
    np.testing.assert_allclose(figure.data[0].y, risks["ridge:penalty=0.2"])
    assert "never passes" in ask("risk-curve", OLS, **study).finding
    assert "already over twice" in ask("risk-curve", ZERO, **study).finding
    study |= {"vary": "n", "levels": [3, 4, 12, 24]}
    assert "of Bayes at n = 4 (" in ask("risk-curve", OLS, **study).finding


def test_the_training_range_is_shaded_and_a_prompt_is_shown_at_its_value():
    study = {"n": 8, "vary": "n", "levels": [2, 8], "prompts": 2}
    box = ask("risk-curve", "depth-1", **study).figure.layout.shapes[0]
    assert (box.x0, box.x1) == pytest.approx((1, 64), rel=0.05)
    moved = ask("stress-kernels", "depth-1", n=8, vary="signal", at=10).data
    p = sl.sample(n=8)
    with pytest.warns(UserWarning, match="outside the range"):
        expected = sl.jacobian("depth-1", p.x, p.y + 9 * p.f)
    np.testing.assert_allclose(moved.weight[:64], expected.ravel(), atol=1e-5)
    truth = ask("stress-fits", "depth-1", n=8, vary="x_shift", at=0.5).figure.data[-1]
    polynomial = np.polyfit(p.x[:, 0], p.f, 4)
    np.testing.assert_allclose(truth.y, np.polyval(polynomial, np.sort(p.x[:, 0]) + 0.5))


def test_the_filter_is_read_on_the_changed_x():
    usual, wide = (
        ask("stress-filter", RULE, n=8, vary="x_scale", at=at, prompts=2) for at in (1, 3)
    )
    np.testing.assert_allclose(wide.data.eigenvalue, 9 * usual.data.eigenvalue)
    np.testing.assert_allclose(wide.data.factor, 1 / (1 + 3 * 0.25 / 8 / wide.data.eigenvalue))


def test_a_linear_smoother_follows_the_line_of_its_hat_matrix():
    p = sl.sample(TASK, n=9)
    hat = (p.x @ np.linalg.pinv(p.x))[4, 4]
    found = sl.influence("ols:intercept=false", p.x, p.y, row=4, moves=[-3, 0, 50])
    np.testing.assert_allclose(found, [[-3, -3 * hat, hat], [0, 0, hat], [50, 50 * hat, hat]])
    assert "follows the straight line" in ask("influence", "ols", p.x, p.y).finding
    with pytest.raises(sl.InputError, match="row must be at most 8"):
        sl.influence("ols:intercept=false", p.x, p.y, row=9)


def test_a_bounded_estimator_discounts_a_far_label():
    def clipped(x, y, x_query):
        return y.tanh().mean().expand(len(x_query))

    x, y = np.arange(5.0), np.array([1, -1, 0, 1, -1.0])
    data, _, finding, _ = ask("influence", clipped, x, y, moves=[1, 8])
    np.testing.assert_allclose(data.change, np.tanh([0, 1, 8]) / 5, atol=1e-6)
    np.testing.assert_allclose(data.leverage, np.cosh([0, 1, 8]) ** -2 / 5, atol=1e-6)
    assert (
        "discounts a far label. A move of 8 changes its fit by 0.2, where J predicts 1.6" in finding
    )
