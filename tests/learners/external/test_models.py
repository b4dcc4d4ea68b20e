"""Users' models, each with a flaw that would give a plausible but wrong J."""

import re
import warnings

import numpy as np
import pytest
import torch
from scipy import special
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from torch import nn

import smootherlab as sl
from smootherlab.diagnostics.checks import findings
from smootherlab.loading import as_learner

RNG = np.random.default_rng(1)
X = RNG.uniform(-1, 1, (20, 1))
Y = np.sin(3 * X[:, 0]) + 0.3 * RNG.standard_normal(20) + 0.5
KERNEL = np.exp(-8 * (X - X.T) ** 2)
S = KERNEL / KERNEL.sum(1, keepdims=True)
CENTRED = 0.5 * S @ (np.eye(20) - 1 / 20) + 1 / 20


def weights(x, x_query):
    return (-8 * (x_query - x.T) ** 2).softmax(1)


def smoother(x, y, x_query):
    return weights(x, x_query) @ y


def curved(x, y, x_query):
    return weights(x, x_query) @ y.tanh()


def detached_mean(x, y, x_query):
    mean = y.mean().detach()
    return mean + 0.5 * smoother(x, y - mean, x_query)


def in_numpy(x, y, x_query):
    kernel = np.exp(-8 * (x_query.astype(float) - x.T) ** 2)
    return kernel @ y / kernel.sum(axis=1)


def overwriting(x, y, x_query):
    output = smoother(x.clone(), y.clone(), x_query.clone())
    for part in (x, y, x_query):
        part.zero_()
    return output


def squeezing(x, y, x_query):
    return (-8 * (x_query.squeeze()[:, None] - x.squeeze()) ** 2).softmax(1) @ y


def with_float32_constants(x, y, x_query):
    return smoother(x @ torch.eye(1), y, x_query)


def with_inner_autograd(x, y, x_query):
    w = torch.zeros_like(y, requires_grad=True)
    step = torch.autograd.grad(((w - y) ** 2).sum() / 2, w, create_graph=True)[0]
    return smoother(x, -step, x_query)


class Dropping(nn.Module):
    def __init__(self):
        super().__init__()
        self.rate, self.dropout = nn.Parameter(torch.tensor([[1.0]])), nn.Dropout(0.5)

    def forward(self, x, y, x_query):
        return smoother(x @ self.rate, self.dropout(y), x_query)[:, None]


def fused(x, y, x_query):
    query = torch.cat([16 * x_query, torch.ones_like(x_query)], 1)[None, None]
    key = torch.cat([x, -8 * x**2], 1)[None, None]
    value = torch.stack([y, y], 1)[None, None]
    return nn.functional.scaled_dot_product_attention(query, key, value, scale=1.0)[0, 0, :, 0]


def close(got, wanted, tolerance):
    assert np.abs(got - wanted).max() <= tolerance * np.abs(wanted).max()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model",
    [
        smoother,
        overwriting,
        sl.load(with_float32_constants, dtype="float32"),
        with_inner_autograd,
        fused,
        Dropping(),
    ],
)
def test_sound_gradients_are_used_without_a_warning(model):
    x, y = X.copy(), Y.copy()
    with torch.inference_mode():
        close(sl.jacobian(model, x, y), S, 1e-5)
        close(sl.predict(model, x, y, x[:1]), S[:1] @ Y, 1e-5)
    assert np.array_equal(x, X) and np.array_equal(y, Y)
    checks = sl.check(model, x, y)
    assert checks.independent_queries and checks.autograd_agrees and not checks.jumps


def test_a_users_module_is_left_as_it_was():
    module = Dropping()
    sl.jacobian(module, X, Y)
    assert module.training and module.rate.grad is None and module.rate.dtype == torch.float32


@pytest.mark.parametrize(
    ("model", "wanted", "tolerance"),
    [
        (torch.no_grad()(curved), S / np.cosh(Y) ** 2, 1e-8),
        (torch.inference_mode()(smoother), S, 1e-8),
        (in_numpy, S, 1e-8),
        (lambda x, y, q: S @ y.numpy() if len(q) == 20 else smoother(x, y.detach(), q), S, 1e-8),
        (detached_mean, CENTRED, 1e-8),
        (lambda *p: smoother(*p).detach() + 0 * p[1].sum(), S, 1e-8),
        (
            lambda *p: curved(*(v.detach().float() for v in p)).double() * 1.0000001,
            S / np.cosh(Y) ** 2,
            1e-3,
        ),
        (lambda *p: detached_mean(*(v.float() for v in p)), CENTRED, 1e-3),
    ],
)
def test_cut_gradients_fall_back_to_differences_and_say_so(model, wanted, tolerance):
    with pytest.warns(UserWarning, match="finite differences"):
        close(sl.jacobian(model, X, Y), wanted, tolerance)
    checks = sl.check(model, X, Y)
    assert checks.route == "differences" and checks.independent_queries
    assert not checks.autograd_agrees and not checks.jumps


@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-8), (0, 1e9), (100, 1)])
@pytest.mark.filterwarnings("ignore:.*finite differences")
def test_the_step_follows_the_units_of_a_float32_model(shift, scale):
    model = torch.no_grad()(lambda *prompt: smoother(*(v.float() for v in prompt)))
    close(sl.jacobian(model, X, shift + scale * Y), S, 2e-3)


@pytest.mark.filterwarnings("ignore:.*finite differences")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("cut", [True, False])
@pytest.mark.parametrize("n", [5, 20])
def test_half_precision_behind_exact_standardising(dtype, cut, n):
    """At small steps only the standardising moves, and that slope is steady but wrong."""

    def model(x, y, x_query):
        x_query = x_query + 0.1 * (x_query - x_query.mean())  # so each must be answered alone
        z = ((y - y.mean()) / y.std()).to(dtype).double()
        return y.mean() + y.std() * smoother(x, z.detach() if cut else z, x_query)

    close(sl.jacobian(model, X[:n], Y[:n]), KERNEL[:n, :n] / KERNEL[:n, :n].sum(1)[:, None], 0.1)


@pytest.mark.parametrize("precision", [torch.float64, torch.float32, None])
@pytest.mark.parametrize("noise", [0.1, 0.3])
def test_a_posterior_that_has_made_up_its_mind_has_a_tiny_j_and_no_fault(precision, noise, recwarn):
    slopes = torch.tensor(np.random.default_rng(0).standard_normal((24, 2)))

    def pool(x, y, x_query):
        x, y, x_query, w = (v.to(precision or v.dtype) for v in (x, y, x_query, slopes))
        fit = x_query @ ((-(y - w @ x.T).square().sum(1) / (2 * noise**2)).softmax(0) @ w)
        return fit if precision else fit.detach()

    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((16, 2))
        fits = x @ slopes.numpy().T
        y = fits[:, seed] + noise * rng.standard_normal(16)
        chances = special.softmax(-((y - fits.T) ** 2).sum(1) / (2 * noise**2))
        wanted = np.cov(fits, aweights=chances, ddof=0) / noise**2
        floor = 2e-4 if precision == torch.float32 else 1e-6
        assert np.abs(sl.jacobian(pool, x, y) - wanted).max() < floor + 1e-3 * wanted.max()
        checks = sl.check(pool, x, y)
        assert not checks.jumps and checks.autograd_agrees is (precision and True)
    assert not re.search("rough|jumps", " ".join(str(each.message) for each in recwarn))
    assert not (precision and recwarn)


def test_a_model_that_rounds_its_labels_is_not_taken_for_a_flat_one():
    with pytest.warns(UserWarning, match="rough"):
        jacobian = sl.jacobian(lambda x, y, q: smoother(x, y.round(decimals=1), q), X, Y)
    close(jacobian.trace(), S.trace(), 0.3)


@pytest.mark.parametrize("outlier", [0, 1e5])
@pytest.mark.parametrize("n", [11, 20])
def test_the_median_weighs_only_the_middle_labels(n, outlier, recwarn):
    y = np.r_[Y[0] + outlier, Y[1:n]]
    wanted = np.mean([np.arange(n) == j for j in y.argsort()[[(n - 1) // 2, n // 2]]], 0)
    close(sl.jacobian(DummyRegressor(strategy="median"), X[:n], y)[0], wanted, 1e-6)
    assert not re.search("rough|jumps", " ".join(str(each.message) for each in recwarn))


def test_a_reference_may_be_a_plain_function():
    close(sl.predict(sl.describe(sl.load(curved, reference=smoother)).reference, X, Y), S @ Y, 1e-9)


def test_a_gradient_that_is_cut_on_some_prompts_only():
    def sometimes(x, y, x_query):
        mean = y.mean().detach() if y.mean() > 5 else y.mean()
        return mean + 0.5 * smoother(x, y - mean, x_query)

    learner = as_learner(sometimes)
    close(sl.jacobian(learner, X, Y), CENTRED, 1e-12)
    with pytest.warns(UserWarning, match="finite differences"):
        close(sl.jacobian(learner, X, Y + 10), CENTRED, 1e-7)
        x, y = torch.tensor(X).expand(2, -1, -1), torch.tensor(np.stack([Y, Y + 10]))
        close(learner.pullback(x, y, x, y)[1].numpy(), y.numpy() @ CENTRED, 1e-7)


def test_calling_the_learner_gives_checked_gradients():
    x, y = torch.tensor(X), torch.tensor(Y, requires_grad=True)
    with pytest.warns(UserWarning):
        as_learner(detached_mean)(x, y, x)[3].backward()
    close(y.grad.numpy(), CENTRED[3], 1e-8)


def test_dependent_queries_are_answered_alone():
    def unmasked(x, y, x_query):
        labels = torch.cat([y, torch.zeros_like(x_query[:, 0])])
        return smoother(torch.cat([x, x_query]), labels, x_query)

    alone = KERNEL / (KERNEL.sum(1, keepdims=True) + 1)
    close(sl.predict(unmasked, X, Y), alone @ Y, 1e-12)
    close(sl.jacobian(unmasked, X, Y), alone, 1e-12)
    assert sl.check(unmasked).independent_queries is False
    with pytest.warns(UserWarning, match="finite differences"):
        close(sl.jacobian(torch.no_grad()(unmasked), X, Y), alone, 1e-8)


@pytest.mark.parametrize("ask", [sl.jacobian, sl.degrees_of_freedom, sl.df_curve])
def test_a_model_that_does_not_repeat_has_no_jacobian(ask):
    def noisy(x, y, x_query):
        return smoother(x, y, x_query) + 1e-3 * torch.randn(len(x_query))

    with pytest.raises(sl.InputError, match="not repeatable"):
        ask(noisy, X, Y)
    close(sl.predict(noisy, X, Y), S @ Y, 1e-2)
    assert sl.check(noisy).route is None


@pytest.mark.parametrize("factor", [1.0, 1.01])
def test_an_offered_jacobian_is_used_only_if_it_is_right(factor):
    model = torch.no_grad()(smoother)
    model.jacobian = lambda x, y, x_query: factor * weights(x, x_query)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        close(sl.jacobian(model, X, Y), S, 1e-8)
    assert bool(caught) == (factor != 1)
    assert sl.check(model).route == ("jacobian" if factor == 1 else "differences")


def test_a_model_describes_itself_through_attributes():
    module = Dropping()
    module.task, module.trained_n, module.dimension = "legendre:noise=0.2", 40, 1
    found = sl.describe(module)
    assert (found.d, found.trained_n, found.noise, found.reference.name) == (1, 40, 0.2, "bayes")
    module.task = "regression"
    assert sl.describe(module).task is None


def test_a_lazy_module_is_not_given_a_width_by_our_probes():
    (module := Dropping()).first = nn.LazyLinear(2)
    with pytest.raises(sl.InputError, match="Call it once"):
        sl.load(module)
    module.first(torch.ones(1, 3))
    close(sl.jacobian(module, X, Y), S, 1e-5)


def test_a_trained_reference_may_be_named():
    assert sl.describe(sl.load(smoother, reference="depth-1")).reference is sl.load("depth-1")


@pytest.mark.filterwarnings("ignore:.*finite differences")
def test_a_function_that_calls_numpy_gets_arrays():
    def shrunk(x, y, x_query):
        kernel = np.exp(-8 * (x_query - x.T) ** 2)
        return kernel @ y / kernel.sum(1) * y.std()

    close(sl.predict(shrunk, X, Y), S @ Y * Y.std(), 1e-12)
    through_spread = np.outer(S @ Y, Y - Y.mean()) / (20 * Y.std())
    close(sl.jacobian(shrunk, X, Y), S * Y.std() + through_spread, 1e-6)


@pytest.mark.filterwarnings("ignore:.*finite differences")
def test_a_function_whose_answers_on_arrays_and_tensors_differ_is_asked_which():
    def slope(x, y, x_query):
        return x_query[:, 0] * (x[:, 0] * y).mean() / x.var()

    with pytest.raises(sl.InputError, match=r"arrays=True\) or arrays=False"):
        sl.predict(slope, X, Y)
    close(sl.predict(sl.load(slope, arrays=True), X, Y), slope(X, Y, X), 1e-12)
    close(sl.predict(sl.load(slope, arrays=False), X, Y), slope(X, Y, X) * 19 / 20, 1e-12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x, y, q: y, "shape"),
        (lambda x, y, q: weights(x, q), "shape"),
        (lambda x, y, q: None, "NoneType"),
        (lambda x, y, q: {"mean": y}, "dict"),
        (lambda x, y, q: 1 / 0, "ZeroDivisionError"),
        (lambda x, y, q: q[:, 0] * np.nan, "NaN"),
        (lambda x, y: y, "not a learner"),
        (squeezing, r"squeeze\(-1\)"),
        (with_float32_constants, "dtype='float32'"),
        (nn.Linear(1, 1), "not a learner"),
        (3, "not a learner"),
        (Ridge, "instance"),
        (Ridge(alpha=-1), "alpha.*Check its settings"),
        (SVC(), "predict_proba"),
        (LogisticRegression(), "0 or 1"),
    ],
)
@pytest.mark.parametrize("ask", [sl.predict, sl.jacobian])
def test_faults_are_named(model, message, ask):
    with pytest.raises(sl.InputError, match=message):
        ask(model, X, Y)


@pytest.mark.filterwarnings("ignore:.*finite differences")
class TestEstimators:
    def test_a_pipeline_has_its_hat_matrix(self):
        pipeline = make_pipeline(
            PolynomialFeatures(3, include_bias=False), StandardScaler(), Ridge(2.0)
        )
        z = pipeline[:-1].fit_transform(X)
        hat = z @ np.linalg.solve(z.T @ z + 2 * np.eye(3), z.T) + 1 / 20
        close(sl.jacobian(pipeline, X, Y), hat, 1e-8)
        assert not hasattr(pipeline[-1], "coef_")

    def test_nested_seeds_are_fixed_on_a_clone(self):
        pipeline = make_pipeline(StandardScaler(), ExtraTreesRegressor(2, max_depth=2))
        shuffled = RidgeCV(np.geomspace(0.1, 30, 3), cv=KFold(2, shuffle=True))
        for model in (pipeline, shuffled):
            assert len({sl.predict(model, X, Y).tobytes() for _ in range(3)}) == 1
        assert pipeline[-1].random_state is None and shuffled.cv.random_state is None

    def test_a_tree_counts_its_leaves_and_its_search_costs_more(self):
        tree = DecisionTreeRegressor(max_leaf_nodes=4)
        with pytest.warns(UserWarning, match="covariance df"):
            assert sl.degrees_of_freedom(tree, X, Y) == pytest.approx(4, abs=1e-6)
        checks = sl.check(tree, X, Y)
        assert checks.jumps and checks.covariance_df > 5

    def test_a_forest_whose_ties_break_by_rounding_has_no_spikes(self):
        x = np.random.default_rng(0).standard_normal((20, 3))
        forest = RandomForestRegressor(3)
        assert np.abs(sl.jacobian(forest, x, Y)).max() < 10
        assert "covariance df" in str(sl.check(forest, x, Y))

    def test_a_classifier_gives_probabilities_and_flips(self):
        labels, model = (Y > 0.5).astype(int), LogisticRegression()
        ends = [
            LogisticRegression().fit(X, np.r_[first, labels[1:]]).predict_proba(X)[:, 1]
            for first in (0, 1)
        ]
        close(sl.predict(model, X, labels), ends[labels[0]], 1e-12)
        close(sl.jacobian(model, X, labels)[:, 0], ends[1] - ends[0], 1e-12)
        assert sl.describe(model).binary

    def test_the_df_curve_is_nan_where_it_cannot_fit(self):
        curve = sl.df_curve(KNeighborsRegressor(4), X, Y, [1, 3, 4, 10])
        np.testing.assert_allclose(curve, [np.nan, np.nan, 1, 2.5], atol=1e-8)


@pytest.mark.filterwarnings("ignore:.*finite differences")
@pytest.mark.parametrize("model", [smoother, curved])
def test_the_sure_study_is_the_same_by_either_route(model):
    settings = {"problems": 1, "draws": 4, "n": 12, "task": "legendre"}
    by_autograd = sl.sure_study(model, **settings)
    close(sl.sure_study(torch.no_grad()(model), **settings).df, by_autograd.df, 1e-7)


def test_only_outside_models_have_findings():
    assert findings(sl.load("bayes"), X, Y) == ()
    assert "detached" in " ".join(findings(sl.rescaled(detached_mean), X, Y))
    assert sl.check("bayes").autograd_agrees
