"""The df is that of the object passed, on the data as they were passed."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from modules_support import Causal, close
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor, LinearRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import smootherlab as sl

RNG = np.random.default_rng(1)
X = RNG.uniform(-1, 1, (20, 1))
Y = np.sin(3 * X[:, 0]) + 0.3 * RNG.standard_normal(20)
pytestmark = pytest.mark.filterwarnings("ignore:.*finite differences")


class Wrapping(BaseEstimator):
    def __init__(self, **settings):
        self.inner = Ridge(**settings)

    def fit(self, x, y):
        self.fitted_ = self.inner.fit(x, y) is not None
        return self

    def predict(self, x):
        return self.inner.predict(x)


class Continuing(BaseEstimator):
    def fit(self, x, y):
        self.level_ = (getattr(self, "level_", y.mean()) + y.mean()) / 2
        return self

    def predict(self, x):
        return np.full(len(x), self.level_)


def test_settings_made_outside_init_are_kept():
    later = Wrapping()
    later.inner.alpha = 100
    spread = np.sum((X - X.mean()) ** 2)
    for model in (Wrapping(alpha=100), later, make_pipeline(Wrapping(alpha=100)).fit(X, -Y)):
        assert sl.degrees_of_freedom(model, X, Y) == pytest.approx(1 + spread / (spread + 100))


def test_an_earlier_fit_leaks_nothing():
    def boosted(**settings):
        return GradientBoostingRegressor(n_estimators=3, **settings)

    hidden = Wrapping()
    hidden.inner = boosted(warm_start=True)
    for used in (boosted(warm_start=True), make_pipeline(boosted(warm_start=True)), hidden):
        close(sl.predict(used.fit(X, 9 - Y), X, Y), boosted().fit(X, Y).predict(X), 1e-12)
    assert hidden.inner.warm_start
    assert sl.degrees_of_freedom(Continuing().fit(X, 9 - Y), X, Y) == pytest.approx(1)


def test_fit_may_return_another_object():
    class Specification:
        def fit(self, x, y):
            return LinearRegression().fit(x, y)

        def predict(self, x):
            return np.zeros(len(x))

    assert sl.degrees_of_freedom(Specification(), X, Y) == pytest.approx(2)


@pytest.mark.filterwarnings("error")
def test_an_estimator_may_offer_its_jacobian():
    model = Continuing()
    model.jacobian = lambda x, y, x_query: np.full((len(x_query), len(y)), 1 / len(y))
    close(sl.jacobian(model, X, Y), np.full((20, 20), 0.05), 0)


class SinglePrecisionTree:
    def __init__(self, output):
        self.tree, self.output = DecisionTreeRegressor(max_leaf_nodes=4), output

    def fit(self, x, y):
        self.tree.fit(x, y.astype(np.float32))

    def predict(self, x):
        return self.tree.predict(x).astype(self.output)


@pytest.mark.parametrize("output", [np.float32, np.float64])
def test_a_float32_tree_counts_its_leaves_unless_rounding_drowns_the_labels(output):
    tree = SinglePrecisionTree(output)
    for shift in (0, 300):
        assert sl.degrees_of_freedom(tree, X, Y + shift) == pytest.approx(4, abs=0.02)
    for shift in (-1e6, 1e8):
        with pytest.raises(sl.InputError, match="Centre them"):
            sl.degrees_of_freedom(tree, X, Y + shift)


def test_a_given_step_finds_the_slope_at_labels_far_from_0():
    def mean(x, y, x_query):
        return np.full(len(x_query), y.astype(np.float32).mean())

    for learner in (mean, sl.load(mean, difference_step=0.1)):
        with pytest.raises(sl.InputError, match="difference_step=1000"):
            sl.degrees_of_freedom(learner, X, Y + 1e6)
    df = sl.degrees_of_freedom(sl.load(mean, difference_step=1000), X, Y + 1e6)
    assert df == pytest.approx(1, abs=0.01)


def test_a_given_step_is_kept_for_a_curved_fit_in_float64():
    def curved(x, y, x_query):
        return np.full(len(x_query), np.median(y) + np.tanh(8 * (y - y.mean())).mean())

    near, far = (sl.jacobian(sl.load(curved, difference_step=0.1), X, Y + k) for k in (0, 5000))
    np.testing.assert_allclose(far, near, atol=1e-9)


@pytest.mark.parametrize(("n", "seed"), [(12, 0), (30, 1)])
def test_no_step_crosses_the_jumps_of_boosted_trees(n, seed):
    p, model = sl.sample(n=n, seed=seed), HistGradientBoostingRegressor(max_iter=3)
    model.min_samples_leaf = 3
    moved = [model.fit(p.x, p.y + 1e-4 * one).predict(p.x) for one in np.eye(n)]
    by_hand = (moved - model.fit(p.x, p.y).predict(p.x)).trace() / 1e-4
    assert sl.degrees_of_freedom(model, p.x, p.y) == pytest.approx(by_hand, abs=0.01)


def test_a_loose_solver_is_rough_and_the_advice_mends_it():
    with pytest.warns(UserWarning, match=r"rough.*SVR\(tol=1e-9\)"):
        sl.degrees_of_freedom(SVR(), X, Y)
    on_the_margin = np.sum(np.abs(SVR(tol=1e-9).fit(X, Y).dual_coef_) < 1)
    assert sl.degrees_of_freedom(SVR(tol=1e-9), X, Y) == pytest.approx(on_the_margin, abs=0.01)


COUNTS = np.r_[0, 0, RNG.poisson(np.exp(1 + X[2:, 0]))].astype(float)


@pytest.mark.parametrize("labels", [COUNTS, COUNTS + 1e-7])
def test_labels_at_the_edge_of_a_models_range(labels):
    assert sl.degrees_of_freedom(PoissonRegressor(alpha=0), X, labels) == pytest.approx(2, 0.01)
    study = sl.trace_estimate(PoissonRegressor(alpha=0), X, labels, products=20)
    assert study.value == pytest.approx(2, 0.01)


def test_edges_at_both_ends_and_a_model_that_answers_nan():
    def shares(x, y, x_query):
        y = y.detach()
        return torch.where((y.min() < 0) | (y.max() > 1), torch.nan, (y**2).mean()) + 0 * x_query

    labels = np.r_[0, 1, RNG.uniform(size=18)]
    close(sl.jacobian(shares, X, labels)[0], 2 * labels / 20, 1e-6)
    gamma = GammaRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    assert sl.check(gamma, X, np.r_[1e-9, COUNTS[1:] + 1]).route == "differences"


TABLE = {"junk": RNG.normal(size=20), "dose": X[:, 0], "age": RNG.integers(20, 70, 20)}
FRAMES = [pd.DataFrame(TABLE), pl.DataFrame(TABLE), pl.DataFrame(TABLE).lazy(), pa.table(TABLE)]


def picking(columns):
    return make_pipeline(make_column_transformer(("passthrough", columns)), LinearRegression())


def hat(column):
    design = np.c_[np.ones(20), TABLE[column]]
    return design @ np.linalg.pinv(design)


@pytest.mark.parametrize("frame", FRAMES, ids=lambda frame: type(frame).__name__)
def test_a_frame_of_any_library_reaches_a_pipeline_with_its_names(frame):
    close(sl.predict(picking(["dose"]), frame, pl.Series(Y)), hat("dose") @ Y, 1e-9)
    close(sl.predict(sl.rescaled(picking(["dose"])), frame, pa.array(Y)), hat("dose") @ Y, 1e-9)
    close(sl.predict("ridge", frame, Y, frame), sl.predict("ridge", FRAMES[0].to_numpy(), Y), 0)


def test_a_frame_keeps_its_types_and_still_suits_models_of_arrays():
    class Slicing(Wrapping):
        def fit(self, x, y):
            return super().fit(x[:, 1:2], y)

        def predict(self, x):
            return super().predict(x[:, 1:2])

    def by_name(x, y, x_query):
        return np.polyval(np.polyfit(x["dose"], y, 1), x_query["dose"])

    whole_numbers = picking(make_column_selector(dtype_include="integer"))
    for model, column in [(whole_numbers, "age"), (Slicing(alpha=0), "dose"), (by_name, "dose")]:
        close(sl.predict(model, FRAMES[0], Y), hat(column) @ Y, 1e-9)
    report = sl.inspect(picking(["dose"]), FRAMES[0][:8], Y[:8], parts=[])
    assert report.df == pytest.approx(2)


@pytest.mark.parametrize("name", ["depth-2", "encoder-noise-mixed", "constructed-ridge", "module"])
def test_autocast_changes_nothing(name):
    learner = sl.load(Causal(), task="legendre") if name == "module" else sl.load(name)
    prompt = sl.sample(sl.describe(learner).task, n=6)

    def answers():
        x, y = torch.tensor(prompt.x), torch.tensor(prompt.y)
        asks = (sl.jacobian, sl.predict, sl.df_curve, sl.leave_one_out)
        direct = learner(x, y, x).numpy(), learner.jacobian(x, y, x).numpy().ravel()
        risk = sl.evaluate(learner, prompts=2, n=6, sequential=True).risk
        return np.hstack([*(ask(learner, x, y).ravel() for ask in asks), *direct, risk])

    with torch.autocast("cpu"):
        inside = answers()
    np.testing.assert_array_equal(inside, answers())
