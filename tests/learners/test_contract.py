"""One contract, held by every learner, bare and inside every wrapper."""

import dataclasses

import numpy as np
import pytest
import torch
from modules_support import Causal, Kernel
from sklearn.linear_model import Ridge

import smootherlab as sl
from smootherlab import catalog
from smootherlab.diagnostics import basic, budget, prompts
from smootherlab.learners.capabilities import Predictive
from smootherlab.learners.traits import Traits
from smootherlab.loading import as_learner
from smootherlab.mechanism.activations import anatomy

N = 7
pytestmark = pytest.mark.filterwarnings("ignore:.*finite differences")


def kernel_average(x, y, x_query):
    return (-2 * (x_query - x.T) ** 2).softmax(1) @ y.tanh()


# learners/external/test_estimators.py holds their df against closed forms, on awkward data.
USERS = {
    "function": kernel_average,
    "estimator": Ridge(alpha=2.0),
    "sequence-module": Causal().double(),
    "module-with-queries": Kernel().double(),
    "distribution": Kernel(lambda fit: torch.distributions.Normal(fit, 0.3)).double(),
    "quantiles": Kernel(lambda fit: {0.05: fit - 1, 0.5: fit, 0.95: fit + 1}).double(),
}
SETTINGS = {"spline": "spline:df=4", "polynomial": "polynomial:degree=2", "knn": "knn:k=3"}
LEARNERS = [*catalog.names(), "spline:df=gcv", *USERS]


def pushed(learner):
    width = anatomy(learner, prompts.task_of(learner).d).width
    return sl.pushed(learner, 1, np.linspace(-1e-3, 1e-3, width))


# name: (how to wrap, whether it needs a transformer, the traits that it may change)
WRAPPERS = {
    "bare": (lambda learner: learner, False, set()),
    "rescaled": (sl.rescaled, False, {"wants_rescaling", "rescaled", "reference", "snapshots"}),
    "order-averaged": (
        lambda learner: sl.order_averaged(learner, 2),
        False,
        {"ignores_order", "snapshots"},
    ),
    "without-heads": (
        lambda learner: sl.without_heads(learner, [(1, 1)]),
        True,
        {"linear", "snapshots"},
    ),
    "pushed": (pushed, True, {"linear", "snapshots"}),
}


def bare(name):
    if name in catalog.shipped():
        return sl.load(name, dtype="float64")
    if name.startswith("constructed-"):
        return sl.load(name, steps=2)
    return as_learner(USERS.get(name, SETTINGS.get(name, name)))


def suits(name, wrapper):
    """Every learner is tested bare, and one of each architecture inside the wrappers."""
    if name in catalog.shipped():
        return wrapper == "bare" or name in ONE_OF_EACH
    return not WRAPPERS[wrapper][1] or name.startswith("constructed-")


ONE_OF_EACH = ("depth-2", "general", "smoother", "decoder-task-mixed", "encoder-classification")
CASES = [(name, wrapper) for name in LEARNERS for wrapper in WRAPPERS if suits(name, wrapper)]


@pytest.fixture(params=CASES, ids="/".join)
def case(request):
    name, wrapper = request.param
    inner, (wrap, _, changes) = bare(name), WRAPPERS[wrapper]
    return inner, wrap(inner), changes


@pytest.mark.parametrize("wrapper", ["without-heads", "pushed"])
def test_a_learner_without_layers_is_refused(wrapper):
    with pytest.raises(sl.InputError, match="no layers"):
        WRAPPERS[wrapper][0](sl.load("ridge"))


def prompt_for(learner):
    task = prompts.task_of(learner).components[0]
    drawn = sl.sample(task, n=N + 2, seed=1)
    return drawn.x[:N], drawn.y[:N], drawn.x[N:]


def test_the_contract(case):
    inner, learner, changes = case
    x, y, queries = prompt_for(inner)
    close = {"rtol": 1e-5, "atol": 1e-6}

    for field in dataclasses.fields(Traits):
        if field.name not in changes:
            assert getattr(learner.traits, field.name) == getattr(inner.traits, field.name), (
                field.name
            )
    assert (learner.key == inner.key) == (learner is inner)

    fit = basic.predict(learner, x, y, queries)
    np.testing.assert_allclose(basic.predict(learner, x, y, queries[1:]), fit[1:], **close)
    np.testing.assert_allclose(
        basic.predict_batch(learner, x, np.stack([y, y]), queries)[1], fit, **close
    )

    jacobian, weights = basic.jacobian(learner, x, y, queries), np.array([[0.3, -1.0]])
    again, product = basic.pullback(learner, x, y[None], weights, queries)
    np.testing.assert_allclose(again[0], fit, **close)
    np.testing.assert_allclose(product, weights @ jacobian, **close)
    if not learner.traits.tunes:  # J holds a chosen setting fixed
        move = np.linspace(0.2, 1, N) * np.where(y > 0.5, -1e-7, 1e-7)  # classes stay in [0, 1]
        change = basic.predict(learner, x, y + move, queries) - fit
        np.testing.assert_allclose(1e7 * change, 1e7 * jacobian @ move, rtol=2e-3, atol=2e-4)
    if learner.traits.linear:
        np.testing.assert_allclose(basic.jacobian(learner, x, y**2, queries), jacobian, **close)
    if inner.traits.ignores_order:
        np.testing.assert_allclose(basic.predict(learner, x[::-1], y[::-1], queries), fit, **close)

    df = basic.jacobian(learner, x, y).trace()
    assert basic.degrees_of_freedom(learner, x, y) == pytest.approx(df, abs=1e-6)
    assert basic.df_curve(learner, x, y, [N])[0] == pytest.approx(df, abs=1e-6)

    if predictive := learner.capability(Predictive):
        distribution = predictive.distribution(*map(torch.tensor, (x, y, queries)))
        assert (distribution.quantile(0.05) < distribution.quantile(0.95)).all()
    if learner.traits.dimension:
        with pytest.raises(sl.InputError, match="dimension"):
            sl.predict(learner, np.hstack([x, x]), y)


def test_rescaling_keeps_the_log_the_budget_and_the_distribution():
    assert len(sl.training_log(sl.rescaled("depth-1")).losses) == len(
        sl.training_log("depth-1").losses
    )
    for name in ("spline:df=gcv", "spline:df=6", "depth-8"):
        assert budget.plan(sl.rescaled(name), 10_000) == budget.plan(sl.load(name), 10_000)
    assert sl.rescaled("bayes").capability(Predictive) and not sl.rescaled("knn").capability(
        Predictive
    )
