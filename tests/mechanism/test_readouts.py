import math

import numpy as np
import pandas as pd
import pytest
import torch
from mechanism_support import LAYOUTS, NewtonSchulz, Scripted, random_network

import smootherlab as sl
from smootherlab.diagnostics.algorithms import reading
from smootherlab.learners.capabilities import OutputForm
from smootherlab.learners.traits import Traits
from smootherlab.mechanism import sampling
from smootherlab.mechanism.activations import hidden_states
from smootherlab.mechanism.iterations import nearest_counts
from smootherlab.mechanism.regression import Regression
from smootherlab.views.mechanism.algorithms import resemblance


def descent_smoother(x, steps, rate, penalty):
    n, weights = len(x), np.zeros(x.T.shape)
    for _ in range(steps):
        weights -= rate * (x.T @ (x @ weights - np.eye(n)) / n + penalty * weights)
    return x @ weights


def nearest(name, x, kernel, **settings):
    return nearest_counts(sl.load(name, **settings), [reading(x, kernel)])[0]


def bilinear(found):
    return found.table[found.table.kind == "bilinear"]


@pytest.fixture(scope="module")
def ridge():
    learner = sl.load("constructed-ridge", steps=8, rate=0.3, penalty=0.05)
    return sl.readouts(learner, n=24)


def test_layer_l_of_the_constructed_ridge_is_l_gradient_steps(ridge):
    rows = bilinear(ridge)
    assert rows.gradient_steps.tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 8]  # the last layer reads out
    for row in rows.itertuples():
        plain = row.gradient_gain * descent_smoother(ridge.prompt.x, min(row.layer, 8), 0.3, 0.05)
        missed = np.linalg.norm(ridge.kernels[row.layer, "bilinear"] - plain)
        assert missed / np.linalg.norm(plain) < (0.08 if row.layer < 8 else 1e-7)
    assert "ℓ gradient steps** at 8 of 9" in resemblance(rows)


def test_the_last_steps_readout_reads_every_earlier_step_exactly(ridge):
    last = ridge.learner(8)
    x, y = (torch.tensor(values)[None] for values in (ridge.prompt.x, ridge.prompt.y))
    for layer, state in hidden_states(last.inner, range(1, 9), x, y, x).items():
        plain = descent_smoother(ridge.prompt.x, layer, 0.3, 0.05) @ ridge.prompt.y
        np.testing.assert_allclose(
            last.read(state, last.inner.output_form(x, y, x), y, x)[0], plain, atol=1e-6
        )


def test_a_linear_readout_cannot_multiply_the_weights_by_x(ridge):
    rows = ridge.table[(ridge.table.kind == "linear") & (ridge.table.layer < 9)]
    np.testing.assert_allclose(rows.risk, rows.shuffled_risk, rtol=0.05)
    assert rows.gradient_steps.isna().all()
    assert (bilinear(ridge).risk < bilinear(ridge).shuffled_risk / 3).all()


@pytest.mark.parametrize("seed", [1, 2])
def test_the_count_holds_at_the_default_rate_and_other_seeds(seed):
    found = sl.readouts("constructed-ridge:steps=6", n=20, seed=seed, layers=[1, 2, 4, 6])
    assert bilinear(found).gradient_steps.tolist() == [1, 2, 4, 6]


def test_layers_that_run_newtons_iteration_are_told_from_gradient_descent():
    rows = bilinear(sl.readouts(NewtonSchulz(), n=12, noise=0))
    assert rows.newton_iterations.tolist() == [1, 2, 3, 4, 5]
    assert (rows.newton_unexplained < rows.gradient_unexplained).all()
    assert rows.gradient_steps.diff().dropna().is_monotonic_increasing


@pytest.mark.parametrize("rounds", [1, 3, 5])
def test_nearest_counts_against_plain_loops(rounds):
    x = np.random.default_rng(0).standard_normal((9, 6))
    system = x.T @ x / 9 + 0.02 * np.eye(6)
    inverse = system / np.linalg.norm(system, 2) ** 2
    for _ in range(rounds):
        inverse = 2 * inverse - inverse @ system @ inverse
    descended = descent_smoother(x, rounds, 0.2, 0.02)
    for found in (
        nearest("gradient-descent", x, 3 * descended, rate=0.2, penalty=0.02),
        nearest("newton", x, 3 * x @ inverse @ x.T / 9, penalty=0.02),
    ):
        assert (found.steps, found.gain) == (rounds, pytest.approx(3))
        assert found.unexplained < 1e-12


def test_unexplained_is_the_share_of_j_that_the_nearest_smoother_misses():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((9, 3))
    kernel = descent_smoother(x, 4, 0.2, 0.0) + 0.05 * rng.standard_normal((9, 9))
    found = nearest("gradient-descent", x, kernel, rate=0.2)
    missed = kernel - found.gain * descent_smoother(x, int(found.steps), 0.2, 0.0)
    assert found.unexplained == pytest.approx(np.sum(missed**2) / np.sum(kernel**2))


def test_counts_that_cannot_be_known():
    x = np.random.default_rng(0).standard_normal((9, 3))
    converged = x @ np.linalg.pinv(x)
    assert nearest("gradient-descent", x, converged).steps == math.inf
    assert nearest("newton", x, converged).steps == math.inf
    assert math.isnan(nearest("gradient-descent", x, np.zeros((9, 9))).steps)
    assert math.isnan(nearest("gradient-descent", x[:, :1], converged).steps)
    assert nearest("gradient-descent", x, descent_smoother(x, 2, 50.0, 0.0), rate=50.0).steps == 2


@pytest.mark.parametrize(("width", "p"), [(6, 3), (60, 9)], ids=["direct", "iterative"])
def test_the_regression_recovers_a_planted_readout(width, p):
    rng = np.random.default_rng(0)
    states = 3 + rng.standard_normal((300, 8, width)) * rng.uniform(0.01, 10, width)
    multipliers = rng.standard_normal((300, 8, p))
    multipliers[..., 0] = 0.5
    matrix, offset = rng.standard_normal((width, p)), rng.standard_normal(p)
    found = Regression(states, multipliers).fit(((states @ matrix + offset) * multipliers).sum(-1))
    np.testing.assert_allclose(found[0], matrix, atol=1e-3)
    np.testing.assert_allclose(found[1], offset, atol=1e-2)


def test_the_regression_does_not_fit_noise_with_more_products_than_rows():
    rng = np.random.default_rng(0)
    states, multipliers = rng.standard_normal((60, 4, 100)), rng.standard_normal((60, 4, 9))
    multipliers[..., 0] = 1
    matrix, _ = Regression(states, multipliers).fit(rng.standard_normal((60, 4)))
    assert np.sum(matrix**2) < 0.1  # the variance that it would add at fresh rows


@pytest.mark.parametrize("layout", LAYOUTS)
def test_readouts_are_learners_and_the_last_is_the_model(layout):
    model = random_network(layout)
    found = sl.readouts(model, n=6, prompts=30)
    x, y = found.prompt.x, found.prompt.y
    np.testing.assert_array_equal(x, sl.sample("linear:d=2", n=6).x)
    np.testing.assert_allclose(found.kernels[2, "linear"], sl.jacobian(model, x, y), atol=1e-5)
    for (layer, kind), kernel in found.kernels.items():
        readout = found.learner(layer, kind)
        moved = [
            sl.predict(readout, x, y + e) - sl.predict(readout, x, y - e) for e in np.eye(6) / 1e5
        ]
        np.testing.assert_allclose(kernel, np.transpose(moved) * 1e5 / 2, atol=1e-6)
        np.testing.assert_allclose(kernel, sl.jacobian(readout, x, y), atol=1e-9)


def test_a_classifiers_readouts_are_probabilities():
    model = random_network("encoder", link="logistic")
    found = sl.readouts(model, prompts=30)
    x, y = found.prompt.x, found.prompt.y
    last, first = (sl.predict(found.learner(layer, "linear"), x, y) for layer in (2, 1))
    np.testing.assert_allclose(last, sl.predict(model, x, y), atol=1e-5)
    assert ((first > 0) & (first < 1)).all()


def test_the_legendre_task_is_read_and_matched_on_its_own_polynomials():
    found = sl.readouts(random_network(d=1, task="legendre:terms=3"), prompts=20)
    assert str(found.basis) == "the first 3 Legendre polynomials"
    x, y = found.prompt.x, found.prompt.y
    bayes = reading(found.basis(x), sl.jacobian("bayes:terms=3", x, y))
    (count,) = nearest_counts(found.algorithms[1], [bayes])
    assert (count.steps, count.gain) == (math.inf, pytest.approx(1))


@pytest.mark.parametrize(
    ("steps", "iterations", "unexplained", "verdict"),
    [
        ([2, 4, 6, 8, 10], [3, 3, 3, 3, 3], 0.05, "resembles gradient descent"),
        ([2, 4, 8, 30, 400], [1, 2, 3, 4, 5], 0.05, "resembles Newton"),
        ([2, 4, 6, 8, 10], [1, 2, 3, 4, 5], 0.05, "cannot be told apart"),
        ([2, 4, 6, 8, 10], [1, 2, 3, 4, 5], 0.5, "resembles neither"),
        ([1, 1, 2, 2, 2], [1, 2, 3, math.inf, 5], 0.05, "resembles neither"),
        ([2, 4, 6, 8, 10], [1, 2, 3, 4, 5], [0.1, 0.1, 0.4, 0.1, 0.1], "resembles neither"),
        ([9, 7, 6, math.inf, 2], [math.inf] * 5, 0.05, "resembles neither"),
        ([1, 5, *[math.inf] * 3], [2, 5, *[math.inf] * 3], 0.01, "reaches ridge by layer 3"),
        ([math.nan] * 5, [math.nan] * 5, 1.0, "No count"),
    ],
)
def test_the_verdict_follows_the_numbers(steps, iterations, unexplained, verdict):
    rows = pd.DataFrame({"gradient_steps": steps, "newton_iterations": iterations})
    rows = rows.assign(
        layer=range(1, 6), gradient_unexplained=unexplained, newton_unexplained=unexplained
    )
    assert verdict in resemblance(rows)


def years(rng, n):
    x = np.sort(rng.uniform(1900, 2000, n))
    return x, 500 + 40 * rng.standard_normal() * (x - 1950) / 50


class Standardising(Scripted):
    """Its one layer holds the least-squares line through standardised labels."""

    traits = Traits(dimension=1)

    def output_form(self, x, y, x_query):
        spread = (y.var(1, keepdim=True) + 1e-12).sqrt()
        return OutputForm(y.mean(1, keepdim=True), spread, x_query[..., :0])

    def design(self, x):
        return torch.cat([torch.ones_like(x), (x - 1950) / 50], -1)

    def state(self, layer, x, y):
        centre, scale, _ = self.output_form(x, y, x)
        line = torch.linalg.pinv(self.design(x)) @ ((y - centre) / scale)[..., None]
        return layer * line[..., 0]

    def answer(self, h, x, y, x_query):
        centre, scale, _ = self.output_form(x, y, x)
        return centre + scale * (h * self.design(x_query)).sum(-1)


@pytest.mark.filterwarnings("ignore:.*x sorted")
@pytest.mark.parametrize("stored", [False, True], ids=["prior", "bank"])
def test_a_model_that_standardises_is_read_on_a_users_prior(stored):
    task = sl.prior(years, noise=5)
    found = sl.readouts(Standardising(), n=16, task=task.bank if stored else task, prompts=90)
    np.testing.assert_allclose(found.kernels[1, "bilinear"], found.model_kernel, atol=2e-3)
    # A line fitted to n rows has risk near 2σ²/n, unless the queries lie beyond the context.
    assert found.model_risk == pytest.approx(2 * 25 / 16, rel=0.5)


@pytest.mark.filterwarnings("ignore:.*x sorted")
def test_a_bank_gives_different_functions_for_fitting_and_scoring():
    bank = sl.prior(years, noise=5).bank
    sets = sampling.draw_fitting_and_held_out(bank, 0, (360, 120), 8, 4)
    fitting, held_out = ({f.tobytes() for f in np.sort(part.prompts.f)} for part in sets)
    assert len(fitting | held_out) == 480


def test_refusals(ridge):
    model = random_network()
    for call, cause in [
        (lambda: sl.readouts(model, layers=[3]), "at most 2"),
        (lambda: sl.readouts(model, layers=[]), "empty"),
        (lambda: sl.readouts(model, layers=1), "list"),
        (lambda: sl.readouts(model, prompts=3), "at least 20"),
        (lambda: sl.readouts(model, task="legendre"), "dimension 2"),
        (lambda: sl.readouts(random_network("interleaved"), n=31), "at most 30 rows"),
        (lambda: ridge.learner(10), "Choose from: 1, 2"),
        (lambda: ridge.learner(1, "cubic"), "'linear' or 'bilinear'"),
        (lambda: sl.predict(ridge.learner(1), [0.1, 0.2], [1, 2]), "another dimension"),
    ]:
        with pytest.raises(sl.InputError, match=cause):
            call()
