"""Categories and gaps on their way to a learner, and `Regressor`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import smootherlab as sl

RNG = np.random.default_rng(0)
CODES, SIZE = np.arange(60) % 3, RNG.random(60)
FRAME = pd.DataFrame({"size": SIZE, "shop": np.array(["north", "east", "west"])[CODES]})
Y = np.array([3, 0, 1])[CODES] + 2 * SIZE + 0.1 * RNG.standard_normal(60)
FORM = np.c_[np.eye(3)[CODES], SIZE]
HAT = FORM @ np.linalg.pinv(FORM)


@pytest.mark.parametrize(
    "x",
    [
        FRAME,
        FRAME.assign(shop=pd.Categorical(10 * CODES)),
        FRAME.assign(shop=FRAME.shop.where(CODES > 0)),
        FRAME.to_numpy().tolist(),
        pl.from_pandas(FRAME),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.assign(shop=CODES.astype(str)),
        FRAME.astype(str),
    ],
    ids=["text", "typed", "empty cells", "lists", "polars", "arrow", "codes", "all text"],
)
def test_a_classical_learner_gets_indicators(x):
    np.testing.assert_allclose(sl.jacobian("ols", x, Y), HAT, atol=1e-10)


def test_queries_are_matched_by_name_and_a_new_level_gets_the_mean_effect():
    weights = np.linalg.lstsq(FORM, Y)[0]
    asked = pd.DataFrame({"shop": ["west", "south"], "size": 0.0})
    np.testing.assert_allclose(sl.predict("ols", FRAME, Y, asked), [weights[2], weights[:3].mean()])
    np.testing.assert_allclose(sl.predict("ols", FRAME, Y, FRAME.iloc[4]), (HAT @ Y)[4])


def test_diagnostics_take_categories():
    assert sl.inspect("ols", FRAME, Y, parts=[]).df == pytest.approx(4)
    assert sl.sure("ridge:penalty=gcv,intercept=true", FRAME, Y, noise=0.1) < 0.01
    assert sl.figure_data("scores", ["knn", "ols"], FRAME, Y).df[1] == pytest.approx(4)


@pytest.mark.filterwarnings("ignore:.*finite differences")
def test_a_pipeline_gets_its_own_levels_and_no_estimator_gets_codes():
    coder = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    fit = sl.predict(make_pipeline(coder, LinearRegression()), FRAME, Y)
    np.testing.assert_allclose(fit, HAT @ Y, atol=1e-8)
    with pytest.raises(sl.InputError, match="string"):
        sl.predict(LinearRegression(), FRAME, Y)


@pytest.mark.parametrize(
    ("learner", "x", "message"),
    [
        ("smoother", FRAME.assign(size=[*map(str, SIZE[1:]), "n/a"]), "numbers, and also 'n/a'"),
        ("smoother", FRAME.assign(shop=[f"id{k}" for k in range(60)]), "text in every row"),
        ("smoother", FRAME.assign(size=np.r_[np.inf, SIZE[1:]]), "infinite"),
        ("ols", FRAME.assign(size=np.r_[np.nan, SIZE[1:]]), "missing"),
        ("spline", FRAME[["shop"]], "Each level of a category counts as a column"),
    ],
)
def test_what_is_ambiguous_or_does_not_fit_is_refused(learner, x, message):
    with pytest.raises(sl.InputError, match=message):
        sl.predict(learner, x, Y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Skipping check")
def test_the_regressor_passes_scikit_learns_checks():
    """scikit-learn itself skips the one for other array libraries, unless SciPy is set for them."""
    results = check_estimator(sl.Regressor(), on_fail=None)
    others = [r["check_name"] for r in results if r["status"] != "passed"]
    assert len(results) > 40 and set(others) <= {"check_array_api_input"}


@pytest.mark.parametrize("learner", ["smoother", "ols"])
def test_the_regressor_cross_validates_on_categories_and_gaps(learner):
    gappy = FRAME.assign(size=FRAME["size"].where(np.arange(60) % 10 > 0))
    assert cross_val_score(sl.Regressor(learner), gappy, Y, cv=3).min() > 0.9
    band = sl.Regressor(learner).fit(gappy[:40], Y[:40]).intervals(gappy[40:], level=0.95)
    assert band.index.equals(gappy.index[40:])
    assert ((band.lower < Y[40:]) & (band.upper > Y[40:])).mean() >= 0.8


def test_the_regressor_rescales_a_network_and_works_in_a_pipeline():
    x, y = 1900 + 50 * SIZE[:, None], 1e3 * Y
    fit = make_pipeline(StandardScaler(), sl.Regressor("general")).fit(x, y).predict(x)
    np.testing.assert_allclose(fit, sl.predict(sl.rescaled("general"), x, y), rtol=1e-4)


def test_the_regressor_pairs_pandas_rows_by_index():
    table = pd.DataFrame({"x": np.arange(6.0)})
    fitted = sl.Regressor("ols").fit(table, (2 * table.x)[::-1])
    assert fitted.predict(table) == pytest.approx(2 * np.arange(6))


def test_the_regressor_states_the_subsample_of_the_report():
    x = RNG.random((5000, 1))
    with pytest.warns(UserWarning, match="subsample of 4,000 of the 5,000 rows"):
        fitted = sl.Regressor("ols").fit(x, x[:, 0] ** 2)
    np.testing.assert_array_equal(fitted.rows_, sl.inspect("ols", x, x[:, 0] ** 2, parts=[]).used)


@pytest.mark.slow
def test_only_the_regressor_imports_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import smootherlab as sl; "
    subprocess.run(
        [sys.executable, "-c", code + "sl.predict('smoother', [1, 2], [3, 5])"], check=True
    )
