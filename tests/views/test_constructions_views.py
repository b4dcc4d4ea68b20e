"""The views of a construction, against plain loops."""

import re

import numpy as np
import pytest
from views_support import ask

import smootherlab as sl

RIDGE = "constructed-ridge:steps=4,rate=0.3,penalty=0"
SMALL = {"task": "linear:d=2", "n": 8}


def descent(x, y, steps):
    """w after each step, for labels (n,) or (n, k)."""
    path = [np.zeros_like(x.T @ y)]
    for _ in range(steps):
        path.append(path[-1] - 0.3 * x.T @ (x @ path[-1] - y) / len(x))
    return np.array(path)


def test_every_figure_of_a_layer_shows_that_many_steps():
    prompt = sl.sample(**SMALL)
    path, J = descent(prompt.x, prompt.y, 4), prompt.x @ descent(prompt.x, np.eye(8), 4)
    stream = ask("stream", RIDGE, layer=3, **SMALL)
    np.testing.assert_allclose(stream.data[["w1", "w2"]], np.tile(path[3], (9, 1)))
    assert stream.finding.startswith("Layer 3 of 5: gradient step, with 2 heads. Steps done: 3")
    paths = ask("descent", RIDGE, prompt.x, prompt.y, layer=3, df=True)
    rings, ours, plain, _ = paths.figure.data
    np.testing.assert_allclose(np.c_[ours.x, ours.y], path[:4], atol=1e-12)
    np.testing.assert_allclose(np.c_[plain.x, plain.y], path, atol=1e-12)
    row, column = np.unravel_index(np.argmin(rings.z), np.shape(rings.z))
    least = np.linalg.lstsq(prompt.x, prompt.y)[0]
    np.testing.assert_allclose([rings.x[column], rings.y[row]], least, atol=np.ptp(rings.x) / 20)
    assert f"df there is {J[3].trace():.2f}" in paths.finding and "has df 2.00" in paths.finding
    np.testing.assert_allclose(ask("df-by-step", RIDGE, **SMALL).data.df, J.trace(0, 1, 2))
    np.testing.assert_allclose(
        ask("step-kernel", RIDGE, layer=2, **SMALL).data.weight, J[2].ravel()
    )


def test_the_weights_shown_give_the_next_layers_stream():
    lasso = "constructed-lasso:steps=2"
    h, after = (ask("stream", lasso, layer=layer, **SMALL).data.to_numpy() for layer in (1, 2))
    heads = [ask("weights", lasso, layer=2, head=head, **SMALL).data for head in (1, 2, 3)]
    heads = [
        {k: rows.to_numpy() for k, rows in t.set_index("matrix").groupby(level=0)} for t in heads
    ]
    h = h + sum((h @ m["query"].T @ m["key"] @ h.T).clip(0) @ h @ m["value"].T for m in heads) / 9
    mlp = heads[0]
    np.testing.assert_allclose(h + (h @ mlp["mlp_in"].T).clip(0) @ mlp["mlp_out"], after, atol=1e-9)


@pytest.mark.parametrize(
    ("learner", "setting", "says"),
    [
        ("lasso:steps=4", {"task": "sparse:d=9", "n": 5}, "5 training rows for 9 columns"),
        ("lasso:steps=3,penalty=9", SMALL, "w stays 0"),
        ("logistic:steps=3,link=probit", {"task": "classification:d=1", "n": 1}, "under its"),
        ("network:steps=2", {"n": 6, "layer": 2}, "no bound applies"),
        ("ridge:steps=5,rate=3", SMALL, "above 2/L"),
        ("ridge:steps=1,penalty=0", SMALL | {"conditioning": 100, "layer": 0}, "number κ"),
    ],
)
def test_the_path_says_where_the_theory_stops(learner, setting, says):
    answer = ask("descent", f"constructed-{learner}", **setting)
    assert says in " ".join([answer.finding, *answer.data.attrs["limits"]])
    for kind in ("stream", "df-by-step", "step-kernel"):
        ask(kind, f"constructed-{learner}", **setting)


@pytest.mark.parametrize(
    ("learner", "setting", "says"),
    [
        ("validation", SMALL | {"conditioning": 5}, "held-out rows"),
        ("validation", {"task": "linear:d=2", "n": 1}, "none to hold out"),
        ("label-test", {"task": "classification:d=2", "n": 8}, "the gate is 1"),
        ("label-test", SMALL, "the gate is 0"),
    ],
)
def test_the_candidates_weights_are_those_on_the_curve(learner, setting, says):
    data, figure, finding, _ = ask("candidates", f"constructed-{learner}:steps=2", **setting)
    (here,) = data[data.iloc[:, 0] == figure.layout.shapes[0].x0].to_dict("records")
    assert says in finding
    assert all(f"{name}: {here[name]:.2f}" in finding for name in data.columns[1:3])


@pytest.mark.slow
def test_a_diverging_background_prompt_is_left_out_and_counted():
    table, *_, caption = ask(
        "candidates", "constructed-validation:rate=1.5", task="linear:d=2", n=32
    )
    assert 0 < table.diverged.max() < 24
    np.testing.assert_allclose(table.filter(like="mean").sum(axis=1), 1)
    assert f"less up to {table.diverged.max()} on which descent diverges" in caption


@pytest.mark.parametrize(
    ("kind", "learner", "options", "cause"),
    [
        ("descent", "bayes", {}, "Use a construction"),
        ("stream", RIDGE, {"layer": 6}, "at most 5"),
        ("weights", RIDGE, {"head": 3}, "at most 2"),
        ("descent", RIDGE, {"conditioning": 0}, "1 or more"),
        ("candidates", RIDGE, {}, "runs one algorithm"),
        ("guarantee", None, {"study": "speed"}, "compounding"),
    ],
)
def test_refusals(kind, learner, options, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.figure(kind, learner, **options)


@pytest.mark.parametrize(
    ("learner", "task"),
    [("label-test", "classification:d=2"), ("validation:penalties=0/2", "linear:d=2")],
)
def test_the_limit_that_is_named_is_low_enough_for_every_descent(learner, task):
    def limits(rate, steps):
        model = sl.load(f"constructed-{learner}", rate=rate, steps=steps)
        return " ".join(ask("descent", model, task=task, n=32).data.attrs["limits"])

    with pytest.raises(sl.InputError, match="diverges") as refusal:
        limits(12, 40)
    named = re.search(r"2/L = ([\d.]*\d)", str(refusal.value))
    assert "2/L" not in limits(0.99 * float(named[1]), 40)
    assert named[0] in limits(1.01 * float(named[1]), 2)
