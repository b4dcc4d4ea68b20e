"""The match names a smoother from its answers alone, and says when none fits."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from battery_support import GAUSSIAN, NOT_BAYESIAN, OTHER, one_percent_wrong
from sklearn.neighbors import KNeighborsRegressor
from views_support import ask

import smootherlab as sl
from smootherlab.diagnostics import match as matching
from smootherlab.formatting import share as written

pytestmark = pytest.mark.filterwarnings("ignore:.*no task of its own")


def black_box(learner):
    return lambda x, y, x_query: learner(x, y, x_query)


@pytest.mark.parametrize(
    ("name", "settings", "task"),
    [
        ("ols", {"intercept": True}, "legendre"),  # also a polynomial, a spline and a ridge
        ("ols", {"intercept": False}, "linear"),
        ("ridge", {"penalty": 0.0712345, "intercept": False}, "linear"),
        ("ridge", {"penalty": 2.3, "intercept": True}, "linear:d=40"),
        ("ridge", {"penalty": 0.4, "intercept": True, "standardise": True}, "linear"),
        ("lasso", {"penalty": 0.1, "intercept": True, "standardise": True}, "sparse"),
        ("lasso", {"penalty": 0.123456, "intercept": True}, "sparse"),
        ("lasso", {"penalty": 0.0003, "intercept": False}, "linear"),  # keeps every column
        ("logistic", {"penalty": 0.0234, "intercept": False}, "classification"),
        ("polynomial", {"degree": 5, "penalty": 0}, "legendre"),
        ("polynomial", {"degree": 8, "penalty": 0.37}, "legendre"),
        ("knn", {"k": 17}, "legendre"),
        ("nadaraya-watson", {"bandwidth": 0.0876543}, "legendre"),
        ("nadaraya-watson", {"bandwidth": 1.3}, "classification"),
        ("local-linear", {"bandwidth": 0.9}, "linear:d=2"),
        ("spline", {"df": 7.654321}, "legendre"),
        ("gp", {"length_scale": 0.345678, "noise": 0.0456789}, "legendre"),
        ("gp", {"length_scale": 2.5, "noise": 0.7}, "linear"),
        ("gradient-descent", {"steps": 3, "rate": 0.4}, "linear:d=8"),
        ("newton", {"steps": 5, "rate": 0.03}, "linear:d=8"),
    ],
)
def test_a_black_box_is_recovered(name, settings, task):
    p = sl.sample(task, n=32)
    result = sl.match(black_box(sl.load(name, **settings)), p.x, p.y)
    assert result.best.name == name and result.fits_well
    assert {key: getattr(result.best, key) for key in settings} == pytest.approx(settings, rel=0.01)
    assert result.table["unexplained"][0] < 1e-6


def test_a_gp_is_recovered_in_years_up_to_its_amplitude():
    x, y = np.arange(1980, 2010).repeat(2), np.random.default_rng(0).normal(900, 100, 60)
    best = sl.match(black_box(sl.load("gp", length_scale=4, amplitude=45, noise=18)), x, y).best
    assert (best.length_scale, best.noise / best.amplitude) == pytest.approx((4, 0.4), rel=0.01)


@pytest.mark.filterwarnings("ignore:.*finite differences")
def test_an_estimator_without_gradients_is_recovered():
    p = sl.sample(n=20)
    assert sl.match(KNeighborsRegressor(4), p.x, p.y).best == sl.load("knn", k=4)


def test_single_precision_does_not_favour_a_richer_family():
    def cubic(x, y, x_query):
        features, at = (torch.vander(v[:, 0].float(), 4) for v in (x, x_query))
        return at @ torch.linalg.solve(features.T @ features, features.T @ y.float())

    assert sl.match(cubic, problems=2, n=24).best == sl.load("polynomial", degree=3)


def test_the_bayes_rule_is_a_polynomial_ridge():
    result = sl.match("bayes", problems=2)
    assert result.verdict.startswith(
        "nearest to a degree-4 polynomial ridge, which leaves under 0.01%"
    )
    assert result.best == sl.load("polynomial:degree=4,penalty=0.01,domain=-1/1")
    assert result.table["setting"][0] == "degree 4, penalty 0.01 on [-1, 1]"


def share_left(learner, candidate, p):
    jacobian = sl.jacobian(learner, p.x, p.y)
    return np.sum((jacobian - sl.jacobian(candidate, p.x, p.y)) ** 2) / np.sum(jacobian**2)


@pytest.mark.parametrize(
    ("name", "seed"), [pytest.param("depth-8", 1, marks=pytest.mark.slow), ("depth-4", 0)]
)
def test_a_polynomial_is_not_called_a_gaussian_process(name, seed):
    p = sl.sample(seed=seed)
    result = sl.match(name, p.x, p.y, implied=False)
    shares = result.table.set_index("family").unexplained
    assert shares["gp"] < shares["polynomial"]  # by a little, at its flat limit
    assert result.verdict.startswith("nearest to a degree-4 polynomial,")
    assert result.best == sl.load("polynomial:degree=4") and "Gaussian" not in result.verdict
    assert shares["reference"] == pytest.approx(share_left(name, "bayes", p))
    for typed, share in zip(result.table.learner, shares, strict=True):
        assert share_left(name, typed, p) == pytest.approx(share, rel=1e-6)


def test_the_learner_in_a_verdict_leaves_the_share_beside_it():
    name, task = "encoder-noise-mixed", "linear:d=20,noise=0.3"
    verdict = sl.match(name, problems=3, task=task, implied=False).verdict
    typed, stated = re.search(r"the one learner (\S+) leaves ([^;]+)", verdict).groups()
    shares = [share_left(name, typed, sl.sample(task, 20, seed=seed)) for seed in range(3)]
    assert stated == written(np.mean(shares)) and "mean over 3 prompts" in verdict


@pytest.fixture(scope="module")
def triangular():
    def smoother(x, y, x_query):
        weights = (1 - torch.cdist(x_query, x) / 0.4).relu()
        return weights @ y / weights.sum(1)

    return smoother, sl.match(smoother, problems=3, n=24)


def test_shares_follow_their_definition(triangular):
    smoother, result = triangular
    p, table = sl.sample(n=24), result.table
    jacobian = sl.jacobian(smoother, p.x, p.y)

    def share(member):
        return np.sum((jacobian - sl.jacobian(member, p.x, p.y)) ** 2) / np.sum(jacobian**2)

    assert table["family"][0] == "nadaraya-watson"
    assert result.shares["nadaraya-watson"][0] == pytest.approx(share(result.best))
    for name, setting, values in [
        ("knn", "k", range(1, 25)),
        ("spline", "df", np.linspace(2, 12, 30)),
        ("gp", "length_scale", np.geomspace(0.05, 2, 20)),
    ]:
        least = min(share(sl.load(name, **{setting: value})) for value in values)
        assert result.shares[name][0] <= least + 1e-12
    np.testing.assert_allclose(table["unexplained"], np.mean(result.shares.to_numpy(), 0))
    np.testing.assert_allclose(table["spread"], np.std(result.shares.to_numpy(), 0, ddof=1))
    assert np.diff(table["unexplained"]).min() > -1e-4
    assert [sl.load(text).label for text in table["learner"]] == table["learner"].tolist()


def test_the_figure_shows_the_table(triangular):
    smoother, result = triangular
    bars, dots = ask("match", smoother, prompts=3, n=24).figure.data
    assert list(bars.y) == result.table["family"].tolist()
    np.testing.assert_allclose(bars.x, result.table["unexplained"])
    assert len(dots.x) == result.shares.size


def test_a_simpler_family_within_the_spread_is_named():
    first = torch.tensor(sl.sample(n=24).x)

    def two_faced(x, y, x_query):
        return sl.load("knn:k=3" if (x == first).all() else "gp:length_scale=0.3")(x, y, x_query)

    result = sl.match(two_faced, problems=3, n=24)
    assert result.verdict.startswith("nearest to ")
    assert " is within the spread, at " in result.verdict


def test_it_says_when_nothing_fits():
    def mirrored(x, y, x_query):
        return sl.load("nadaraya-watson", bandwidth=0.1)(x, y, -x_query)

    result = sl.match(mirrored, problems=1, n=24)
    assert result.verdict.startswith("no classical smoother fits well") and not result.fits_well


def test_families_that_do_not_apply_are_skipped():
    regression, classes = (
        set(sl.match("knn", problems=1, n=16, task=task).table["family"])
        for task in ("linear", "classification")
    )
    assert regression - {"reference"} == {
        "ols",
        "ridge",
        "lasso",
        "knn",
        "nadaraya-watson",
        "local-linear",
        "gp",
        "gradient-descent",
        "newton",
    }
    assert classes == regression | {"logistic"}


@pytest.mark.parametrize(
    ("x", "y"),
    [([3], [2]), ([1, 2], [0, 0]), ([5] * 4, [1, 2, 3, 5]), ([0, 1e-200, 3e-200], [7] * 3)],
)
def test_next_to_no_data(x, y):
    assert sl.match("ols", x, y).best == sl.load("ols")


def test_a_long_context_is_thinned_and_the_verdict_says_so(monkeypatch):
    monkeypatch.setattr(matching, "MAX_ROWS", 20)
    result = sl.match("spline:df=5", problems=1, n=200)
    assert result.best.df == 5 and result.verdict.endswith("20 of the rows are the context")


@pytest.mark.parametrize(
    ("learner", "arguments", "cause"),
    [
        ("lasso:penalty=1000", {"problems": 2}, "J = 0"),
        ("ols", {"x": [1, 2, 3]}, "y is missing"),
        ("ols", {"x": [1, 2], "y": [1, 2], "n": 5}, "Leave them out"),
        ("ols", {"problems": 0}, "at least 1"),
    ],
)
def test_refusals(learner, arguments, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.match(learner, **arguments)


def test_descent_in_one_column_is_not_taken_for_a_ridge_that_changes_with_the_prompt():
    for name in ("gradient-descent:steps=3,rate=0.4", "ridge:penalty=0.0712345"):
        assert sl.match(name, problems=2, n=12).best.name == name.partition(":")[0]


def test_a_preconditioned_step_is_pointed_out():
    def step(x, y, x_query):
        return x_query @ (torch.linspace(0.2, 1, 4).double() * (y @ x)) / len(y)

    verdict = sl.match(step, problems=2, n=12, task="linear:d=4").verdict
    assert verdict.startswith(
        "nearest to one preconditioned gradient step, which leaves under 0.01%"
    )


@pytest.mark.parametrize(
    ("learner", "n", "cause"),
    [
        ("depth-8", 2, "on 2 rows"),
        (one_percent_wrong(GAUSSIAN["very low noise"]).learner, 16, "passes through the labels"),
        ("ols:intercept=false", 5, "passes through the labels"),
    ],
)
def test_too_few_rows_or_interpolation_name_no_family(learner, n, cause):
    task = "linear:d=5" if n == 5 else None
    result = sl.match(learner, problems=1, n=n, task=task, implied=False)
    assert result.answer == "these rows cannot tell the families apart" and not result.fits_well
    assert cause in result.verdict


def test_a_table_with_a_category_is_matched_as_the_learner_reads_it():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"size": rng.normal(size=30), "kind": rng.choice(["a", "b", "c"], 30)})
    y = rng.normal(size=30)
    assert sl.match("ols", x, y).best == sl.load("ols")
    assert sl.inspect("ridge", x, y, parts=["match"]).match.best == sl.load("ridge")


def test_a_loose_likeness_is_not_passed_off_as_a_name():
    p = sl.sample(n=32)
    assert "only a likeness" in sl.match("depth-1", p.x, p.y, implied=False).verdict
    result = sl.match(GAUSSIAN["periodic"].learner, problems=1, n=12, implied=False)
    assert not result.fits_well


def test_a_share_past_100_percent_comes_with_its_reason():
    verdict = sl.match("encoder-classification", problems=1).verdict
    assert re.search(r"reference leaves over 100%, since that J is [\d.]+ times as large", verdict)


CANNOT_TELL, POOR = "these rows cannot tell", "no classical smoother fits well"
KNOWN = {  # what may be said of each rule; a rule outside every family must show a share
    "smooth": "nearest to a Gaussian process of length scale 0.4 and noise 0.1,",
    "smooth, high noise": "nearest to a Gaussian process of length scale 0.25 and noise 1,",
    "rough": "nearest to a Matérn-1/2 Gaussian process of length scale 0.5 ",
    "Matérn-3/2": "nearest to a Matérn-3/2 Gaussian process of length scale 0.3 ",
    "very low noise": "nearest to a Matérn-5/2 Gaussian process of length scale 0.25 ",
    "three columns": "nearest to a Matérn-5/2 Gaussian process of length scale 0.9 ",
    "periodic": POOR,
    "rough, not stationary": CANNOT_TELL,
    "sparse": "nearest to least squares on chosen columns",
    "best column": "nearest to least squares on chosen columns",
    "unknown noise": "nearest to a Gaussian process",
    "local average": "nearest to a Nadaraya–Watson smoother of bandwidth 0.1,",
    "three neighbours": "nearest to 3-nearest neighbours",
    "recent rows": POOR,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*finite diff")
@pytest.mark.parametrize("name", [*GAUSSIAN, *OTHER, *NOT_BAYESIAN])
def test_the_match_is_right_on_known_rules(name):
    learner = (GAUSSIAN | OTHER | NOT_BAYESIAN)[name].learner
    if name == "pool":
        with pytest.raises(sl.InputError, match="J = 0"):
            sl.match(learner, problems=1, n=32, implied=False)
        return
    result = sl.match(learner, problems=1, n=32, implied=False)
    assert result.verdict.startswith(KNOWN.get(name, ""))
    assert name in KNOWN or result.table.unexplained.min() > 0.01
