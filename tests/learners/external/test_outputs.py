"""Models that return a distribution or quantiles, against SciPy."""

import numpy as np
import pytest
import torch
from modules_support import Causal, Kernel, by_hand, close, kernel_jacobian
from scipy import stats
from torch import distributions as dist

import smootherlab as sl
from smootherlab.learners.capabilities import Predictive
from smootherlab.views.api import asked

PROMPT = sl.sample("legendre", n=10)
X, Y, AT = PROMPT.x, PROMPT.y, np.linspace(-1, 1, 5)[:, None]
FIT, J = sl.predict(Kernel(), X, Y, AT), kernel_jacobian(X, Y, AT)
LEVELS = (0.05, 0.25, 0.75, 0.95)


def mixture(fit):
    halves = dist.Categorical(torch.ones(*fit.shape, 2))
    return dist.MixtureSameFamily(halves, dist.Normal(torch.stack([fit, fit], -1), 0.3))


@pytest.mark.parametrize(
    ("answer", "twin"),
    [
        (lambda fit: dist.Normal(fit, 0.3), stats.norm(FIT, 0.3)),
        (lambda fit: dist.Normal(fit[..., None], 0.3), stats.norm(FIT, 0.3)),
        (lambda fit: dist.Independent(dist.Laplace(fit, 0.3), 1), stats.laplace(FIT, 0.3)),
        (lambda fit: dist.StudentT(3.0, fit, 0.3), stats.t(3, FIT, 0.3)),
        (lambda fit: dist.Cauchy(fit, 0.3), stats.cauchy(FIT, 0.3)),
        (lambda fit: dist.Gamma(fit + 2, 1.0), stats.gamma(FIT + 2)),
        (lambda fit: dist.MultivariateNormal(fit, torch.eye(fit.shape[1])), stats.norm(FIT)),
        (mixture, stats.norm(FIT, 0.3)),
    ],
)
def test_a_distribution_gives_j_intervals_and_a_density(answer, twin):
    learner = sl.load(Kernel(answer))
    close(sl.jacobian(learner, X, Y, AT), J, 1e-5)
    bounds = sl.intervals(learner, X, Y, AT)
    assert "own" in bounds.attrs["method"]
    close(bounds[["lower", "upper"]].to_numpy().T, [twin.ppf(0.05), twin.ppf(0.95)], 1e-4)
    labels = np.array([-1.0, 0.2, 0.5, 1.0, 2.0])
    found = learner.capability(Predictive).distribution(*map(torch.tensor, (X, Y, AT)))
    np.testing.assert_allclose(found.log_density(torch.tensor(labels)), twin.logpdf(labels), 1e-4)


def test_j_is_that_of_the_mean_where_the_median_differs():
    model = Kernel(lambda fit: dist.LogNormal(fit, 1.0))
    close(sl.jacobian(model, X, Y, AT), np.exp(FIT + 0.5)[:, None] * J, 1e-5)


def test_a_distribution_of_counts_has_intervals_and_no_density():
    model = Kernel(lambda fit: dist.Poisson(20 + fit))
    assert (
        np.abs(sl.intervals(model, X, Y, AT).upper - stats.poisson(20 + FIT).ppf(0.95)).max() <= 1
    )
    assert "log_score" not in sl.evaluate(model, task="legendre", prompts=1, n=8)


@pytest.mark.parametrize("as_mapping", [True, False])
def test_quantiles_give_the_j_of_their_median(as_mapping):
    def answer(fit):
        each = {level: fit + 0.3 * stats.norm.ppf(level) for level in LEVELS}
        return each if as_mapping else torch.stack(list(each.values()), -1)

    learner = sl.load(Kernel(answer), quantiles=None if as_mapping else LEVELS)
    close(sl.jacobian(learner, X, Y, AT), J, 1e-5)
    close(sl.intervals(learner, X, Y, AT, 0.8).upper, stats.norm(FIT, 0.3).ppf(0.9), 1e-5)
    with pytest.warns(UserWarning, match="normal tails"):
        close(sl.intervals(learner, X, Y, AT, 0.99).lower, stats.norm(FIT, 0.3).ppf(0.005), 1e-5)
    if not as_mapping:
        with pytest.raises(sl.InputError, match="give their levels"):
            sl.predict(Kernel(answer), X, Y, AT)


def test_a_sequence_of_distributions_is_read_at_its_last_place():
    class Uncertain(Causal):
        def forward(self, xs, ys):
            return dist.Normal(super().forward(xs, ys), 2 + xs[..., 0])

    fit = by_hand(Causal(d=2), np.c_[X, X**2], Y)[0]
    bounds = sl.intervals(Uncertain(d=2), np.c_[X, X**2], Y)
    close(bounds.upper, stats.norm(fit, 2 + X[:, 0]).ppf(0.95), 1e-5)


def test_evaluate_scores_the_distribution_of_a_function_of_one_prompt():
    def standard(x, y, x_query):
        return dist.Normal(0 * (x_query @ x.T @ y), 1.0)

    scores = sl.evaluate(standard, task="legendre", prompts=3, n=6)
    close(scores.log_score, -(scores.error + np.log(2 * np.pi)) / 2, 1e-6)
    assert sl.load(Kernel()).capability(Predictive) is None


def test_a_figure_knows_the_distribution_of_a_function_of_several_columns():
    def of_three(x, y, x_query):
        return dist.Normal(x_query[:, 2] * y.mean(), 1.0)

    setting = asked("coverage", ["ols", of_three], task="linear:d=3", n=8)[1]
    assert setting.learners["of_three"].capability(Predictive)
