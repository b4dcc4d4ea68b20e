import math

import numpy as np
import pytest

from smootherlab import formatting as f
from smootherlab.statistics import log_log_slope, mean_and_error, ratio_and_error
from smootherlab.subsample import subsample


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (f.number(-0.0), "0"),
        (f.number(15882.3), "15,882"),
        (f.number(999.7), "1,000"),
        (f.number(2.5e-7), "2.5e-7"),
        (f.number(3e10), "3e10"),
        (f.number(math.nan), "–"),
        (f.fixed(-0.01), "0.0"),
        (f.plus_minus(1.23456, 0.0456), "1.235 ± 0.046"),
        (f.plus_minus(5.0, 0.0), "5"),
        (f.percent(0.025), "2.5%"),
        (f.counted(1, "step"), "1 step"),
        (f.counted(1200, "query", "queries"), "1,200 queries"),
        (f.listed("abc"), "a, b and c"),
        (f.listed("abcd", most=2), "a, b and 2 more"),
        (f.short_label("linear:scale=1.4142135623730951,d=20"), "linear:scale=1.41,d=20"),
    ],
)
def test_how_numbers_are_written(written, expected):
    assert written == expected


def test_standard_errors_match_the_spread_of_repeated_estimates():
    rng, x = np.random.default_rng(0), np.array([1.0, 2, 4, 8])
    found = []
    for _ in range(1000):
        a = rng.normal(3, 1, 50)
        y = x**-0.5 + 0.01 * rng.standard_normal(4)
        ratio = ratio_and_error(2 * a + rng.standard_normal(50), a)
        found.append([[*mean_and_error(a)], [*ratio], [*log_log_slope(x, y, 0.01)]])
    values, errors = np.transpose(found, (2, 0, 1))
    assert values.mean(0) == pytest.approx([3, 2, -0.5], rel=0.01)
    assert errors.mean(0) == pytest.approx(values.std(0), rel=0.1)


def test_a_slope_needs_two_positive_points():
    assert log_log_slope([1, 2, 4], [1, 0, 16]).value == pytest.approx(2)
    assert math.isnan(log_log_slope([1, 2], [1, -1]).value)


def test_a_subsample_spans_x_and_keeps_the_order_of_the_table():
    x = np.random.default_rng(0).permutation(1000)[:, None].astype(float)
    rows = subsample(x, 50)
    assert (np.diff(rows) > 0).all()
    assert sorted(x[rows, 0] // 20) == list(range(50))
    assert {0, 999} <= set(x[rows, 0])
