"""Calls at the edge of what is possible get an answer or a message, never a crash."""

import numpy as np
import pandas as pd
import pytest
import torch

import smootherlab as sl

X = np.linspace(-1, 1, 8)
Y = X**2
LONG = np.linspace(0, 1, 100_000)


@pytest.mark.parametrize(
    "learner", ["depth-1", "bayes", "ols", "constructed-ridge", sl.rescaled("ols")]
)
def test_a_direct_call_of_the_wrong_shape_names_the_right_one(learner):
    model = sl.load(learner) if isinstance(learner, str) else learner
    x, y = torch.tensor(X)[:, None], torch.tensor(Y)
    for prompt in [(y, y, y), (x, y[1:], x), (x, x, x), (x[:0], y[:0], x), (x.numpy(), Y, x)]:
        with pytest.raises(sl.InputError, match=r"tensors x \(n, d\)"):
            model(*prompt)


@pytest.mark.parametrize(("name", "df"), [("ols:intercept=true", 2), ("polynomial:degree=3", 4)])
def test_a_classical_df_needs_no_whole_jacobian(name, df):
    assert sl.degrees_of_freedom(name, LONG, LONG**2) == pytest.approx(df)
    assert sl.df_curve(name, LONG, LONG**2, [len(LONG)]) == pytest.approx([df])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sl.jacobian("ols", LONG, LONG), "80 GB"),
        (lambda: sl.degrees_of_freedom("bayes", LONG, LONG), "80 GB"),
        (lambda: sl.sure_study("ols", draws=10**12), "Lower draws or n"),
        (lambda: sl.sure("ols", X, Y, 1e200), "too large to square"),
        (lambda: sl.predict("bayes", 1e60 * X, Y), "x is too large"),
        (lambda: sl.predict("bayes-linear:d=1", 1e200 * X, Y), "x is too large"),
    ],
)
def test_what_is_too_large_is_refused(call, cause):
    with pytest.raises(sl.InputError, match=cause):
        call()


def test_a_folder_is_not_a_place_to_save(tmp_path):
    with pytest.raises(sl.InputError, match="it is a folder"):
        sl.save("bayes", tmp_path)


def test_a_config_stands_for_its_run(tmp_path):
    (tmp_path / "config.yaml").write_text("model: {}\n")
    sl.save("spline:df=3", tmp_path / "model.safetensors")
    assert sl.degrees_of_freedom(tmp_path / "config.yaml", X, Y) == pytest.approx(3)


def test_a_header_of_numbers_is_pointed_to(tmp_path):
    path = tmp_path / "years.csv"
    path.write_text("2019,2020\n1,2\n2,3\n3,5\n")
    with pytest.raises(sl.InputError, match="set header to its line"):
        sl.read_table(path, ["2020"])
    assert sl.read_table(path, ["2020"], header=1)["2020"].tolist() == [2, 3, 5]


@pytest.mark.parametrize(
    "name",
    [
        *("ridge", "lasso", "logistic", "knn:k=3", "local-linear", "gp", "gp:noise=0.01"),
        *("spline:df=2", "spline:df=4.5", "spline:df=7", "spline:df=gcv", "polynomial"),
    ],
)
def test_a_classical_df_is_the_trace_of_its_jacobian(name):
    x, y = np.append(X[:7], X[2]), [0, 1, 0, 1, 1, 1, 1, 1]
    trace = sl.jacobian(name, x, y).trace()
    assert sl.degrees_of_freedom(name, x, y) == pytest.approx(trace, abs=1e-9)


def test_dates_as_python_objects_are_days():
    dates, days = pd.date_range("2020-01-01", periods=8), np.arange(8)
    noon = pd.Timestamp("2020-01-03 13:00+01:00")
    expected = sl.predict("spline:df=4", days, Y, [2.5])
    for x in (dates.date, list(dates), pd.Series(dates.date)):
        assert sl.predict("spline:df=4", x, Y, noon) == pytest.approx(expected)
    with pytest.raises(sl.InputError, match="real numbers"):
        sl.predict("ols", [noon, 3], [1, 2])
    with pytest.raises(sl.InputError, match="missing"):
        sl.predict("ols", [noon, None], [1, 2])
