"""Choosing a smoother's setting, against plain loops over settings."""

import numpy as np
import pytest

import smootherlab as sl

CURVE, SPARSE = sl.sample("legendre", n=40, noise=0.4), sl.sample("sparse", n=40, noise=0.5)
# family, the setting that is chosen, values to compare with, and a prompt
SEARCHES = [
    ("ridge", "penalty", np.geomspace(1e-4, 10, 40), SPARSE),
    ("lasso", "penalty", np.geomspace(1e-3, 1, 100), SPARSE),
    ("lasso:intercept=true", "penalty", np.geomspace(1e-3, 1, 100), SPARSE),
    ("polynomial", "degree", range(15), CURVE),
    ("polynomial:degree=10", "penalty", np.geomspace(1e-4, 10, 40), CURVE),
    ("knn", "k", range(2, 41), CURVE),
    ("nadaraya-watson", "bandwidth", np.geomspace(0.02, 2, 40), CURVE),
    ("local-linear", "bandwidth", np.geomspace(0.03, 2, 40), CURVE),
    ("spline", "df", np.linspace(2, 25, 40), CURVE),
    ("gp", "length_scale", np.geomspace(0.1, 3, 20), CURVE),
    ("gp:length_scale=0.4", "noise", np.geomspace(0.01, 3, 20), CURVE),
]


def gcv(learner, x, y):
    rss = np.mean((y - sl.predict(learner, x, y)) ** 2)
    return rss / (1 - sl.degrees_of_freedom(learner, x, y) / len(y)) ** 2


@pytest.mark.parametrize("by", ["gcv", "sure"])
@pytest.mark.parametrize(("family", "setting", "values", "p"), SEARCHES)
def test_no_other_setting_scores_better(family, setting, values, p, by):
    def score(learner):
        return gcv(learner, p.x, p.y) if by == "gcv" else sl.sure(learner, p.x, p.y, p.noise)

    chosen = sl.tune(family, p.x, p.y, by=by, noise=p.noise if by == "sure" else None)
    least = min(score(sl.load(family, **{setting: value})) for value in values)
    assert score(chosen) <= least + 2e-4 * abs(least)
    assert "gcv" not in chosen.label


def test_neighbours_are_chosen_rightly_among_ties():
    x, y = CURVE.x.round(1), CURVE.y
    scores = {k: gcv(sl.load("knn", k=k), x, y) for k in range(1, 41)}
    assert gcv(sl.tune("knn", x, y), x, y) == pytest.approx(min(scores.values()))


@pytest.mark.parametrize(("family", "setting", "values", "p"), SEARCHES)
def test_df_is_reached(family, setting, values, p):
    chosen = sl.tune(family, p.x, p.y, df=5)
    assert sl.degrees_of_freedom(chosen, p.x, p.y) == pytest.approx(5, abs=1e-8)


def test_df_of_another_learner():
    chosen = sl.tune("spline", CURVE.x, CURVE.y, by="df", df=sl.load("bayes", noise=0.4))
    assert chosen.df == pytest.approx(sl.degrees_of_freedom("bayes:noise=0.4", CURVE.x, CURVE.y))
    assert sl.tune("spline", CURVE.x, CURVE.y, df="ols").df == pytest.approx(2)


def test_logistic_is_tuned_to_a_df():
    p = sl.sample("classification", n=40)
    assert sl.degrees_of_freedom(sl.tune("logistic", p.x, p.y, df=3), p.x, p.y) == pytest.approx(3)


def test_sure_estimates_the_noise_when_it_is_not_given():
    noise = sl.estimate_noise(CURVE.x, CURVE.y)
    expected = sl.tune("spline", CURVE.x, CURVE.y, noise=noise)
    assert sl.tune("spline", CURVE.x, CURVE.y, by="sure") == expected


def test_a_gcv_setting_is_chosen_on_each_prompt_and_held_fixed_in_j():
    choosing, chosen = sl.load("spline:df=gcv"), set()
    for seed in range(3):
        p = sl.sample(n=40, noise=0.3, seed=seed)
        fixed = sl.tune("spline", p.x, p.y)
        chosen.add(fixed)
        np.testing.assert_allclose(sl.predict(choosing, p.x, p.y), sl.predict(fixed, p.x, p.y))
        np.testing.assert_allclose(sl.jacobian(choosing, p.x, p.y), sl.jacobian(fixed, p.x, p.y))
    assert len(chosen) == 3 and fixed.traits.linear and not choosing.traits.linear


def test_among_exact_fits_the_smoothest_wins():
    x = CURVE.x[:, 0]
    assert sl.tune("polynomial", x, 1 + x**2).degree == 2
    assert sl.tune("spline", x, 1 + x).df == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    ("family", "arguments", "cause"),
    [
        ("ols", {}, "no smoothing setting"),
        ("splines", {}, "Did you mean 'spline'"),
        ("spline:df=4", {}, "nothing to choose"),
        ("spline", {"by": "aic"}, "gcv, sure, df"),
        ("spline", {"by": "df"}, "go together"),
        ("spline", {"by": "gcv", "noise": 1}, "Leave it out"),
        ("spline", {"df": float("nan")}, "finite"),
        ("ridge", {"df": 7}, "cannot reach 7"),
        ("logistic", {"noise": 1}, "binary"),
        ("logistic", {}, "binary labels"),
        (sl.load("spline"), {}, "name"),
    ],
)
def test_refusals(family, arguments, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.tune(family, CURVE.x, CURVE.y, **arguments)
