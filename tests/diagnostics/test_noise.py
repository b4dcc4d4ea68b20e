import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smootherlab as sl


def test_one_column_is_gassers_estimator():
    rng = np.random.default_rng(0)
    x, y = np.sort(rng.random(30)), rng.standard_normal(30)
    terms = []
    for i in range(1, 29):
        a = (x[i + 1] - x[i]) / (x[i + 1] - x[i - 1])
        terms.append((a * y[i - 1] + (1 - a) * y[i + 1] - y[i]) ** 2 / (1 + a**2 + (1 - a) ** 2))
    assert sl.estimate_noise(x, y) == pytest.approx(np.sqrt(np.mean(terms)))


def test_its_square_is_unbiased_on_a_steep_line_with_ties():
    rng = np.random.default_rng(1)
    x = np.array([0, 0, 0, 1, 2, 2, 4, 5, 7, 7, 7, 8, 9, 11, 12.0])
    squares = [sl.estimate_noise(x, 50 * x + rng.normal(0, 2, 15)) ** 2 for _ in range(1500)]
    assert abs(np.mean(squares) - 4) < 3 * np.std(squares) / np.sqrt(1500)


def test_many_repeats_give_the_pure_error_whatever_the_curve():
    x = np.repeat([0.0, 1, 2], 4)
    y = np.repeat([0.0, 100, -50], 4) + np.tile([-1.0, 1, -1, 1], 3)
    assert sl.estimate_noise(x, y) == pytest.approx(np.sqrt(12 / 9))


@pytest.mark.parametrize(
    ("n", "d", "f"),
    [
        (200, 2, lambda x: np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1])),
        (200, 5, lambda x: np.sin(3 * x[:, 0]) + x[:, 1] ** 2),
        (150, 10, lambda x: 5 * x.sum(1)),
        (20_000, 3, lambda x: np.sin(4 * x.sum(1))),
    ],
)
def test_several_columns(n, d, f):
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, (n, d))
    assert sl.estimate_noise(x, f(x) + rng.normal(0, 0.1, n)) == pytest.approx(0.1, rel=0.2)


@given(st.integers(0, 1000), st.integers(1, 3), st.sampled_from([1e-170, 1.0, 1e170]))
def test_order_units_and_constant_columns_do_not_matter(seed, d, unit):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 15, (20, d)).astype(float)
    y, order = np.sin(x.sum(1)) + rng.standard_normal(20), rng.permutation(20)
    moved = np.c_[(x + 1900) * unit, np.ones(20)][order]
    expected = sl.estimate_noise(x, y)
    assert sl.estimate_noise(moved, unit * (y[order] + 7)) / unit == pytest.approx(expected)


def test_constant_labels_have_no_noise_and_a_constant_x_leaves_only_noise():
    assert sl.estimate_noise([1, 2, 3], [5, 5, 5]) == 0
    assert sl.estimate_noise([1, 1, 1], [1, 2, 6]) == pytest.approx(np.std([1, 2, 6], ddof=1))


@pytest.mark.parametrize("x", [[1.0], [1.0, 2.0], np.eye(4)])
def test_too_few_rows_are_refused(x):
    with pytest.raises(sl.InputError, match="cannot be estimated"):
        sl.estimate_noise(x, np.arange(len(x)))
