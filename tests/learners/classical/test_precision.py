"""The classical smoothers against scikit-learn, SciPy and their definitions in long arithmetic."""

from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline, make_smoothing_spline
from sklearn import linear_model
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.neighbors import KNeighborsRegressor

import smootherlab as sl

designs = given(st.integers(0, 10**6), st.integers(3, 30), st.integers(1, 12), st.booleans())


def problem(seed, n, d):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, d)) * rng.uniform(0.3, 3, d) + rng.normal(size=d)
    return x, x[:, 0] + rng.normal(size=n), rng.normal(size=(5, d))


def assert_near(got, expected, tolerance):
    expected = np.array(expected, dtype=float)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def long_ridge(features, at, weights=None, ridge=0):
    """at·(FᵀWF + ridge·I)⁻¹FᵀW, from lists of rows."""
    features = mp.matrix(features)
    weighted = features.T * mp.diag(weights or [1] * features.rows)
    gram = weighted * features + ridge * mp.eye(features.cols)
    return np.array((mp.matrix(at) * gram**-1 * weighted).tolist(), dtype=float)


@designs
def test_least_squares_and_ridge_agree_with_scikit_learn(seed, n, d, intercept):
    x, y, queries = problem(seed, n, d)
    for learner, peer in [
        (sl.load("ols", intercept=intercept), linear_model.LinearRegression(tol=1e-12)),
        (sl.load("ridge", penalty=0.3, intercept=intercept), linear_model.Ridge(0.3 * n)),
    ]:
        expected = peer.set_params(fit_intercept=intercept).fit(x, y).predict(queries)
        assert_near(sl.predict(learner, x, y, queries), expected, 1e-9)


@designs
def test_lasso_agrees_with_scikit_learn(seed, n, d, intercept):
    x, y, queries = problem(seed, n, d)
    peer = linear_model.Lasso(0.1, fit_intercept=intercept, tol=1e-13, max_iter=10**6).fit(x, y)
    lasso = sl.load("lasso", penalty=0.1, intercept=intercept)
    assert_near(sl.predict(lasso, x, y, queries), peer.predict(queries), 1e-7)
    active = np.count_nonzero(peer.coef_)
    assert sl.degrees_of_freedom(lasso, x, y) == pytest.approx(active + intercept)


@designs
def test_logistic_agrees_with_scikit_learn(seed, n, d, intercept):
    x, y, queries = problem(seed, n, d)
    y = 1.0 * (y > np.median(y))
    peer = linear_model.LogisticRegression(
        C=1 / (0.02 * n), fit_intercept=intercept, solver="newton-cholesky", tol=1e-11
    )
    learner = sl.load("logistic", penalty=0.02, intercept=intercept)
    assert_near(
        sl.predict(learner, x, y, queries), peer.fit(x, y).predict_proba(queries)[:, 1], 1e-7
    )


@designs
def test_neighbours_and_gp_agree_with_scikit_learn(seed, n, d, wide):
    x, y, queries = problem(seed, n, d)
    length = 6.0 if wide else 2.0
    for learner, peer in [
        (sl.load("knn", k=3), KNeighborsRegressor(3)),
        (
            sl.load("gp", length_scale=length, amplitude=2, noise=0.3),
            GaussianProcessRegressor(4 * RBF(length), alpha=0.09, optimizer=None),
        ),
    ]:
        assert_near(sl.predict(learner, x, y, queries), peer.fit(x, y).predict(queries), 1e-9)


def test_spline_agrees_with_scipy_and_with_its_two_limits():
    rng = np.random.default_rng(0)
    x, y = np.arange(20) + rng.uniform(0, 0.8, 20), rng.normal(size=20)
    queries = np.linspace(x[0], x[-1], 33)
    df = sum(
        make_smoothing_spline(x, unit, lam=2.0)(at) for at, unit in zip(x, np.eye(20), strict=True)
    )
    for setting, expected in [
        (df, make_smoothing_spline(x, y, lam=2.0)(queries)),
        (20, CubicSpline(x, y, bc_type="natural")(queries)),
        (2, np.polyval(np.polyfit(x, y, 1), queries)),
    ]:
        assert_near(sl.predict(sl.load("spline", df=setting), x, y, queries), expected, 1e-10)


@pytest.mark.parametrize("penalty", ["1e-24", "1e-9", "1e-3", "1e4"])
@pytest.mark.parametrize("gap", [1e-4, 1e-9, 1e-15])
@mp.workdps(120)
def test_spline_on_nearly_tied_x(gap, penalty):
    x = np.array([0, gap, 0.2, 0.3, 0.3 + gap, 0.3 + 2 * gap, 0.3 + 5 * gap, 0.5, 0.9, 1, 30])
    m, h = len(x), [mp.mpf(b) - mp.mpf(a) for a, b in pairwise(x)]
    differences, overlaps = mp.zeros(m, m - 2), mp.zeros(m - 2)
    for j in range(m - 2):  # Reinsch's form
        differences[j : j + 3, j] = mp.matrix([1 / h[j], -1 / h[j] - 1 / h[j + 1], 1 / h[j + 1]])
        overlaps[j, j] = (h[j] + h[j + 1]) / 3
        if j:
            overlaps[j, j - 1] = overlaps[j - 1, j] = h[j] / 6
    roughness = differences * overlaps**-1 * differences.T
    expected = np.array(((mp.eye(m) + mp.mpf(penalty) * roughness) ** -1).tolist(), dtype=float)
    assert_near(sl.jacobian(sl.load("spline", df=np.trace(expected)), x, x), expected, 1e-9)


@pytest.mark.parametrize("degree", [3, 9])
@mp.workdps(200)
def test_polynomial_with_an_outlier_in_x(degree):
    x, queries = np.append(np.linspace(0, 1, 14), 1000), [0.33, 1.0, 1000]
    powers = [[[mp.mpf(v) ** k for k in range(degree + 1)] for v in at] for at in (x, queries)]
    got = sl.jacobian(sl.load("polynomial", degree=degree), x, x, queries)
    assert_near(got, long_ridge(*powers), 1e-9)


@pytest.mark.parametrize("penalty", [0, 1e-20, 1.0])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
@mp.workdps(150)
def test_ridge_on_columns_in_wildly_different_units(penalty, order):
    x = (problem(0, 12, 4)[0] * [1e-10, 1, 1e-3, 1e14])[:, order]
    expected = long_ridge(x.tolist(), x.tolist(), ridge=12 * mp.mpf(penalty))
    assert_near(sl.jacobian(sl.load("ridge", penalty=penalty), x, x[:, 0]), expected, 1e-10)


LOCAL_DESIGNS = {
    "a gap": ([[0], [0.1], [0.25], [0.25], [0.5], [9.6], [9.7], [10]], [[0.2], [3], [5.05], [14]]),
    "a grid": (
        [[i, j] for i in range(4) for j in (0, 3, 6)] + [[1, 3]],
        [[1.5, 0.2], [0.3, 3.4], [-1, 7], [1, 3]],
    ),
    "scattered": (problem(1, 12, 3)[0].tolist(), problem(1, 12, 3)[2].tolist()),
}


@pytest.mark.parametrize("bandwidth", [0.1, 0.3, 0.7, 3.0])
@pytest.mark.parametrize("design", LOCAL_DESIGNS)
@mp.workdps(1200)
def test_local_linear_where_weights_underflow(design, bandwidth):
    x, queries = LOCAL_DESIGNS[design]
    got = sl.jacobian(sl.load("local-linear", bandwidth=bandwidth), x, np.zeros(len(x)), queries)
    for row, query in zip(got, queries, strict=True):
        offsets = [[mp.mpf(a) - b for a, b in zip(point, query, strict=True)] for point in x]
        weights = [mp.exp(-(mp.norm(offset) ** 2) / (2 * bandwidth**2)) for offset in offsets]
        features = [[1, *offset] for offset in offsets]
        assert_near(row, long_ridge(features, [[1] + [0] * len(query)], weights)[0], 1e-8)
