"""Leave-one-out, traces, covariance df, spectrum, locality and order."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from toolkit_support import Matrix, Pointwise

import smootherlab as sl
from smootherlab.diagnostics import leave_one_out, traces
from smootherlab.diagnostics.kernel import locality, spectrum
from smootherlab.diagnostics.order import order_sensitivity
from smootherlab.diagnostics.summary import summarise


def test_batched_refits_equal_a_plain_loop(monkeypatch):
    monkeypatch.setattr(leave_one_out, "BATCH_NUMBERS", 50)
    model, p = sl.load("depth-2", dtype="float64"), sl.sample(n=12)
    loop = [sl.predict(model, np.delete(p.x, i, 0), np.delete(p.y, i), p.x[i]) for i in range(12)]
    np.testing.assert_allclose(sl.leave_one_out(model, p.x, p.y), np.concatenate(loop), atol=1e-10)


@given(
    st.sampled_from(
        [
            "ols",
            "polynomial:degree=3",
            "gp:length_scale=0.5",
            "nadaraya-watson:bandwidth=0.3",
            "local-linear:bandwidth=0.5",
            "bayes",
        ]
    ),
    st.integers(10, 30),
    st.integers(0, 1000),
)
def test_the_shortcut_is_exact_where_theory_says_so(name, n, seed):
    p = sl.sample(n=n, seed=seed)
    found = summarise(sl.load(name), p.x, p.y)
    np.testing.assert_allclose(found.loo_shortcut, found.loo, atol=1e-6)


def test_the_shortcut_of_ridge_and_knn_refits_another_setting():
    p = sl.sample("linear", n=20)
    for name, other in [("ridge:penalty=0.19", "ridge:penalty=0.2"), ("knn:k=5", "knn:k=4")]:
        found = summarise(sl.load(name), p.x, p.y)
        np.testing.assert_allclose(found.loo_shortcut, sl.leave_one_out(other, p.x, p.y))
        assert not np.allclose(found.loo_shortcut, found.loo)


def test_leave_one_out_names_why_it_cannot_refit():
    with pytest.raises(sl.InputError, match="at least 2 rows"):
        sl.leave_one_out("ols", [1], [1])
    with pytest.raises(sl.InputError, match=r"left out.*k = 3"):
        sl.leave_one_out("knn:k=3", [1, 2, 3], [1, 2, 3])


@pytest.mark.parametrize("method", traces.METHODS.values())
def test_trace_estimates_are_unbiased_and_know_their_error(method):
    rng = np.random.default_rng(0)
    matrix = sl.jacobian("knn:k=5", rng.random(64), np.zeros(64))
    found = [method(lambda z: z @ matrix, 64, 24, rng) for _ in range(600)]
    errors = np.array([e.value for e in found]) - np.trace(matrix)
    assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(600)
    assert np.mean([e.standard_error for e in found]) == pytest.approx(errors.std(), rel=0.15)


def test_xtrace_is_exact_at_low_rank_where_hutchinson_is_not():
    p = sl.sample()
    df = sl.degrees_of_freedom("bayes-mixture", p.x, p.y)
    assert sl.trace_estimate("bayes-mixture", p.x, p.y, 24).value == pytest.approx(df, abs=1e-8)
    plain = sl.trace_estimate("bayes-mixture", p.x, p.y, 24, "hutchinson")
    assert 1e-3 < abs(plain.value - df) < 4 * plain.standard_error
    assert sl.trace_estimate("knn:k=2", p.x, p.y, products=64) == traces.Estimate(32, 0)


def test_a_sketch_gives_unbiased_diagonals_and_row_lengths():
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((12, 12)) * 0.7 ** np.arange(12)
    sketches = [
        traces.Sketch(lambda z: z @ matrix.T, traces.signs(rng, 4, 12)) for _ in range(2000)
    ]
    for part, exact in [("diagonal", matrix.diagonal()), ("row_squares", np.sum(matrix**2, 1))]:
        found = np.array([getattr(sketch, part)() for sketch in sketches])
        assert (abs(found.mean(0) - exact) < 4 * found.std(0) / np.sqrt(2000)).all()


@pytest.mark.parametrize("bad", [{"method": "hutch"}, {"products": 1}, {"seed": -1}])
def test_bad_settings_of_a_trace_estimate_are_refused(bad):
    with pytest.raises(sl.InputError, match=next(iter(bad))):
        sl.trace_estimate("ols", [1, 2, 3], [1, 2, 4], **bad)


def test_hard_thresholding_hides_df_and_soft_thresholding_does_not():
    x, y = np.arange(100), np.zeros(100)
    hard = sl.covariance_df(Pointwise(lambda y: y * (y.abs() > 2)), x, y, noise=1, draws=400)
    kept = 200 * norm.sf(2)
    assert hard.value == pytest.approx(kept + 400 * norm.pdf(2), abs=3 * hard.standard_error)
    assert hard.trace == pytest.approx(kept, abs=0.4)
    assert hard.hides_df
    soft = sl.covariance_df(Pointwise(lambda y: y - y.clamp(-2, 2)), x, y, noise=1, draws=400)
    assert soft.value == pytest.approx(kept, abs=3 * soft.standard_error)
    assert not soft.hides_df


def test_covariance_df_of_a_linear_smoother_is_its_trace():
    p = sl.sample(n=30)
    assert sl.covariance_df("spline:df=7", p.x, p.y).value == pytest.approx(7)
    with pytest.raises(sl.InputError, match="above 0"):
        sl.covariance_df("spline:df=7", p.x, p.y, noise=0)


def test_binary_labels_are_redrawn_as_binary_labels():
    # On 0/1 labels y² is y, with one df a row, though its slope there is 0 or 2.
    found = sl.covariance_df(Pointwise(torch.square), np.arange(40), np.arange(40) < 5, draws=2000)
    assert found.value == pytest.approx(40, abs=3 * found.standard_error)
    assert found.standard_error < 1


def test_the_spectrum_of_a_rotation_and_of_a_projection():
    turn = spectrum(np.array([[0.0, -2], [2, 0]]))
    np.testing.assert_allclose(np.sort_complex(turn.eigenvalues), [-2j, 2j], atol=1e-12)
    assert (*turn.singular_values, turn.asymmetry) == pytest.approx((2, 2, 2))
    assert np.linalg.matrix_rank(turn.eigenvectors) == 2
    p = sl.sample(n=20)
    hat = sl.jacobian("polynomial:degree=3", p.x, p.y)
    found = spectrum(hat)
    np.testing.assert_allclose(found.eigenvalues, [1] * 4 + [0] * 16, atol=1e-12)
    np.testing.assert_allclose(hat @ found.eigenvectors, found.eigenvectors, atol=1e-12)


def test_locality_of_an_average_and_of_nearest_neighbours():
    x = np.random.default_rng(0).random((50, 1))
    assert locality(x, np.full((50, 50), 0.02)).near == pytest.approx(0.1)
    assert locality(x, sl.jacobian("knn:k=5", x, x)).near == pytest.approx(1)
    assert locality(x, sl.jacobian("knn:k=20", x, x)).near == pytest.approx(0.25)
    assert locality(np.ones((50, 1)), np.eye(50)).near == pytest.approx(0.1)  # all equally near


def test_a_decoder_sees_order_from_depth_two_on():
    p, rng = sl.sample(n=16), np.random.default_rng(0)
    one, two = (order_sensitivity(sl.load(f"depth-{k}"), p.x, p.y, 6, 3, rng) for k in (1, 2))
    assert not one.matters and len(one.df) == 0
    assert two.matters and two.df_spread > 1e-3


def test_rescaling_does_not_hide_the_networks_sensitivity_to_order():
    p = sl.sample(n=16)
    x, y = 1900 + 50 * p.x, 800 + 100 * p.y
    found = sl.inspect(sl.rescaled("depth-2"), x, y, parts=["order"])
    mapped = (x - (x.max() + x.min()) / 2) / (np.ptp(x) / 2), (y - y.mean()) / y.std()
    by_hand = sl.inspect("depth-2", *mapped, parts=["order"]).order
    assert found.order.fit_spread == pytest.approx(y.std() * by_hand.fit_spread, rel=1e-3)
    assert found.order.matters and np.ptp(found.order.df) > 0.01 and len(found.order.df) == 8
    assert "always feeds the rows in one order" in " ".join(str(found).split())
    assert not sl.inspect(sl.rescaled("spline"), x, y, parts=["order"]).order.matters


def test_leverage_is_reported_by_position():
    class First(Matrix):
        def jacobian(self, x, y, x_query):
            return self.matrix[: len(x_query)]

    only_first = np.zeros((6, 6))
    only_first[:, 0] = 1
    x, rng = np.arange(6.0)[:, None], np.random.default_rng(0)
    found = order_sensitivity(First(only_first), x, x[:, 0], 2000, 2, rng)
    assert found.fit_spread == pytest.approx(x.std(), rel=0.05)
    np.testing.assert_array_equal(found.leverage, np.eye(6)[[0, 0]])
    assert found.position_effect.argmax() == 0 and found.position_effect.sum() == pytest.approx(0)
