"""The views of a user's table, against least squares done by hand."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from views_support import ask

import smootherlab as sl
from smootherlab.ui.your_data.learners import LOGISTIC, RIVALS, SPLINE
from smootherlab.views.your_data.held_out import calibration

CARS = sl.read_table("cars")
DIABETES = sl.read_table("diabetes", ["sex", "bmi", "bp", "progression"])


def test_the_band_and_the_held_out_error_are_those_of_least_squares():
    x, y = CARS.to_numpy().T
    effects = ask("effects", "ols", CARS.speed, CARS.dist, sigma=15, level=0.8)
    curve = effects.data.dropna(subset="fit")
    leverage = 1 / len(x) + (curve.x - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2)
    reach = stats.norm.ppf(0.9) * 15 * np.sqrt(1 + leverage)
    np.testing.assert_allclose(curve.upper, np.polyval(np.polyfit(x, y, 1), curve.x) + reach, 1e-4)
    assert effects.figure.layout.xaxis.title.text == "speed" and "80% interval" in effects.caption
    folds = np.random.default_rng(0).permutation(50) % 5
    misses = [
        y[i] - np.polyval(np.polyfit(x[folds != k], y[folds != k], 1), x[i])
        for i, k in enumerate(folds)
    ]
    error = np.sqrt(np.mean(np.square(misses)))
    assert f"error of {error:.3g}." in ask("held-out", "ols", x, y).finding


def test_several_columns_show_their_slopes_and_the_rows_that_move_one():
    x, y = DIABETES.iloc[:, :3], DIABETES.progression
    design, data = np.c_[np.ones(len(x)), x], ask("effects", "ols", x, y).data
    slopes = np.linalg.lstsq(design, y)[0]
    for name, slope in zip(x.columns, slopes[1:], strict=True):
        curve, points = (data[data.column == name].dropna(subset=part) for part in ("fit", "y"))
        np.testing.assert_allclose(np.diff(curve.fit) / np.diff(curve.x), slope)
        heights = np.interp(points.x, curve.x, curve.fit)
        np.testing.assert_allclose(points.y - heights, y - design @ slopes, atol=1e-6)
    weights = pd.Series(design[5] @ np.linalg.pinv(design), x.index)
    top, row = weights[weights.abs().nlargest(10).index], ask("row-weights", "ols", x, y, line=7)
    assert row.data.weight.tolist() == pytest.approx(top.tolist())
    strongest = top.index.drop(7, errors="ignore")[0]
    assert f"line {strongest} moves the prediction for line 7" in row.finding
    leverage = ask("leverage", "ols", x, y).data.leverage
    np.testing.assert_allclose(leverage, np.diag(design @ np.linalg.pinv(design)), atol=1e-8)


def test_a_learner_that_refuses_steps_aside():
    data = ask("effects", ["logistic", "ols"], CARS.speed, CARS.dist).data
    assert data.attrs["notes"][0].startswith("logistic") and data.lower.count() == 201
    assert data.learner.dropna().unique().tolist() == ["ols"]


def doses(unit, columns=1):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (60, columns))
    died = rng.uniform(size=60) < 1 / (1 + np.exp(6 - 12 * x[:, 0]))
    return pd.DataFrame(x * [unit, 1][:columns]).add_prefix("dose"), pd.Series(
        died * 1, name="died"
    )


@pytest.mark.parametrize(("several", "binary"), RIVALS)
def test_no_default_depends_on_the_units_of_x(several, binary):
    for name in RIVALS[several, binary]:
        small, large = (sl.predict(name, *doses(unit, 1 + several)) for unit in (1e-3, 1e4))
        np.testing.assert_allclose(small, large, atol=1e-4)
        assert np.ptp(small) > 0.7


@pytest.mark.parametrize("columns", [1, 2])
def test_a_binary_outcome_gets_probabilities_and_their_calibration(columns):
    x, y = doses(0.1, columns)
    held = ask("held-out", LOGISTIC, x, y)
    groups = calibration(held.data)
    assert groups.observed @ groups.rows == pytest.approx(y.sum()) and "Brier" in held.finding
    assert np.abs(groups.observed - groups.predicted).max() < 0.2
    curve = ask("effects", LOGISTIC, x, y).data.query("column == 'dose0'").fit.dropna()
    assert curve.iloc[0] < 0.1 and curve.iloc[-1] > 0.9


@pytest.mark.parametrize(
    ("x", "y", "ends"),
    [
        ([1], [2], (2, 2)),
        ([1, 1, 1], [2, 3, 4], (3, 3)),
        ([1, 2, 3, 4] * 3, [5] * 12, (5, 5)),
        ([1, 2, 3, 4, 5] * 3, [2, 4, 6, 8, 10] * 3, (2, 10)),
    ],
)
def test_a_degenerate_table_gets_its_plain_answer(x, y, ends):
    learners = {"smoother": "smoother", "spline": SPLINE}
    curves = ask("effects", learners, x, y).data.groupby("learner").fit
    assert "smoother" in curves.groups
    np.testing.assert_allclose(curves.first(), ends[0], atol=0.2)
    np.testing.assert_allclose(curves.last(), ends[1], atol=0.2)
    if len(y) >= 10:
        assert "Clearly worse: spline" not in ask("held-out", learners, x, y).finding


def test_a_smoothers_probability_stays_between_0_and_1():
    x = np.arange(40.0)
    y = pd.Series(pd.Categorical(np.where(x < 20, "no", "yes")), name="ill")
    assert sl.predict(SPLINE, x, y).max() > 1.01
    for kind in ("effects", "held-out"):
        fit = ask(kind, SPLINE, x, y).data.fit
        assert (fit.min(), fit.max()) == (0, 1)
    assert ask("effects", SPLINE, x, y).figure.layout.yaxis.ticktext[::2] == ("no: 0", "yes: 1")


def test_a_categorys_effects_are_drawn_by_name():
    rng = np.random.default_rng(0)
    means = {"north": 0.0, "east": 3.0, "<west>": -2.0}
    shop = pd.Series(rng.choice(list(means), 60), name="shop")
    y = shop.map(means) + 0.1 * rng.normal(size=60)
    effects = ask("effects", ["smoother", "ols"], shop, y)
    for _, fits in effects.data.groupby("learner"):
        assert dict(zip(fits.level, fits.fit, strict=True)) == pytest.approx(means, abs=0.15)
    assert effects.figure.layout.xaxis.ticktext == ("&lt;west&gt;", "east", "north")


def test_a_discounted_label_is_marked_and_flattens_nothing():
    x = np.linspace(0, 6, 60)
    y = np.sin(x) + 0.1 * np.random.default_rng(0).normal(size=60)
    assert not ask("effects", "smoother", x, y).finding
    y[17] = 10_000
    effects = ask("effects", "smoother", x, y)
    (marked,) = (trace for trace in effects.figure.data if trace.name == "discounted")
    assert list(marked.x) == [x[17]] and marked.y[0] < effects.figure.layout.yaxis.range[1] < 2
    assert "discounted 1 label" in effects.finding and "on line 17." in effects.finding
    held = ask("held-out", ["smoother", "ols"], x, y)
    assert (
        re.search(r"errors are: smoother 0\.(09|1)", held.finding)
        and held.figure.layout.yaxis.range[1] < 2
    )
