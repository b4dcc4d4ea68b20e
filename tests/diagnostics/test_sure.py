"""SURE counts what it costs to choose a setting, a subset or a split."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.tree import DecisionTreeRegressor
from toolkit_support import Pointwise

import smootherlab as sl
from smootherlab.diagnostics import traces
from smootherlab.diagnostics.sure import tuning_df
from smootherlab.learners.base import Learner


def divergence(learner, x, y, step=0.004):
    moves = step * np.eye(len(y))
    fits = [sl.predict(learner, x, y + m) - sl.predict(learner, x, y - m) for m in moves]
    return np.trace(fits) / (2 * step)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("spline:df=gcv", "legendre"),
        ("nadaraya-watson:bandwidth=gcv", "legendre"),
        ("ridge:penalty=gcv", "linear:d=8"),
        pytest.param("gp:length_scale=gcv,noise=gcv", "curves", marks=pytest.mark.slow),
    ],
)
def test_a_smooth_choice_is_differentiated(name, task):
    p, learner = sl.sample(task, n=20, noise=0.4, seed=1), sl.load(name)
    held, total = sl.degrees_of_freedom(learner, p.x, p.y), divergence(learner, p.x, p.y)
    found = tuning_df(learner, p.x, p.y, 0.01, 2)  # so little noise reaches no other minimum
    assert found.value == pytest.approx(total - held, rel=0.03) and total - held > 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "task", "draws"),
    [
        ("ridge:penalty=gcv", "linear:d=12", 60),
        ("lasso:penalty=gcv", "sparse:d=4", 60),
        ("polynomial:degree=gcv", "legendre", 150),
        ("knn:k=gcv", "legendre", 200),
    ],
)
def test_sure_is_unbiased_after_tuning(name, task, draws):
    n, noise = 24, 0.7
    study = sl.sure_study(name, problems=2, draws=draws, n=n, noise=noise, task=task)
    squares, traces = [], []
    for problem in range(2):
        p, stream = sl.sample(task, n, 0.0, problem), np.random.default_rng([0, problem, 1])
        errors = noise * stream.spawn(1)[0].standard_normal((draws, n))
        squares += list(np.mean(errors**2, 1))
        traces += [sl.degrees_of_freedom(name, p.x, p.f + error) for error in errors]
    # The noise's own sum of squares has a known mean, and is most of SURE's variance.
    misses, added = study.sure - study.loss - (np.array(squares) - noise**2), study.df - traces
    assert abs(misses.mean()) < 3 * misses.sem() and added.mean() > 2 * added.sem()


def test_the_jumps_of_hard_thresholding_cost_what_theory_says():
    hard, rng = Pointwise(lambda y: y * (y.abs() > 2)), np.random.default_rng(0)
    x = np.arange(200.0)[:, None]
    found = [tuning_df(hard, x, rng.standard_normal(200), 1.0, 1, rng).value for _ in range(60)]
    assert np.mean(found) == pytest.approx(200 * 4 * norm.pdf(2), rel=0.15)


@pytest.mark.filterwarnings("ignore:.*finite diff")
@pytest.mark.parametrize("learner", ["knn:k=gcv", DecisionTreeRegressor(max_leaf_nodes=4)], ids=str)
def test_the_report_and_sure_agree_and_say_what_is_held_fixed(learner):
    p = sl.sample(n=24, noise=1.0)
    found = sl.inspect(learner, p.x, p.y, 1.0, parts=[])
    assert found.sure == pytest.approx(sl.sure(learner, p.x, p.y, 1.0))
    df = found.df + found.tuning_df.value
    assert found.sure == pytest.approx(found.training_error - 1 + 2 * df / 24)
    assert df != found.df and "SURE counts it" in " ".join(found.notes)
    assert "tuning df" in str(found) and '"tuning_df": {"value"' in found.to_json()


def test_a_fixed_learner_pays_nothing_for_tuning():
    p = sl.sample(n=12)
    assert sl.inspect("spline", p.x, p.y, parts=[]).tuning_df is None
    np.testing.assert_allclose(sl.sure_study("spline:df=4", 1, 3, 12, task="legendre").df, 4)


def test_a_study_runs_at_the_models_own_length():
    usual, stated = (sl.sure_study("decoder-noise-mixed", 1, 2, n) for n in (None, 10))
    n = sl.describe("decoder-noise-mixed").trained_n
    assert usual.equals(sl.sure_study("decoder-noise-mixed", 1, 2, n)) and len(stated) == 2


def test_balanced_probes_are_unbiased_and_more_precise_where_j_moves_in_its_span():
    p = sl.sample(n=32)
    anchor = sl.jacobian("depth-8", p.x, p.f)
    change = sl.jacobian("depth-8", p.x, p.y) - anchor
    left, right = traces.balanced(np.eye(32), anchor)
    np.testing.assert_allclose(left.T @ right, np.eye(32), atol=1e-10)
    z = traces.signs(traces.stream(0), 2000, 32)
    left, right = traces.balanced(z, anchor)
    assert (left @ change * right).sum(1).var() < (z @ change * z).sum(1).var() / 3


def test_probing_a_share_of_the_draws_leaves_each_trace_unbiased():
    class Bent(Learner):  # J is nearly a multiple of I, so a probe is precise
        def __call__(self, x, y, x_query):
            return (y / 2 + y**2 / 10)[(x_query - x.T).abs().argmin(1)]

    study = sl.sure_study(Bent(), problems=1, draws=3000, n=4, task="legendre")
    f, stream = sl.sample(n=4).f, np.random.default_rng([0, 0, 1]).spawn(1)[0]
    y = f + 0.1 * stream.standard_normal((3000, 4))
    anchor = study.df.round(9).mode()[0]  # what every draw gets that is not probed
    estimated, true = study.df - anchor, np.sum(1 / 2 + y / 5, 1) - anchor
    assert 0.6 < np.isclose(estimated, 0).mean() < 0.98
    assert (estimated @ true) / (true @ true) == pytest.approx(1, abs=0.25)
    np.testing.assert_allclose(study.loss, np.mean((y / 2 + y**2 / 10 - f) ** 2, 1))


@pytest.mark.parametrize("task", ["linear:noise=0.5", "linear:noise=0.1+linear:noise=2"])
def test_a_study_takes_each_problems_noise_from_the_task(task):
    losses = sl.sure_study("ols", 6, 100, 20, task=task).groupby("problem").loss.mean()
    prompts = [sl.sample(task, 20, seed=seed) for seed in range(6)]
    risks = [p.noise**2 * (p.x.shape[1] + 1) / 20 for p in prompts]
    np.testing.assert_allclose(losses, risks, 0.25)
