"""SURE, linearity and degrees of freedom: their data, figures and sentences."""

import re

import numpy as np
import pandas as pd
import pytest
from views_support import ask

import smootherlab as sl

SMALL = {"n": 10, "prompts": 2, "seed": 3, "task": "legendre"}


def test_the_pieces_make_the_tables_of_the_public_functions():
    whole = sl.sure_study("spline:df=4", 2, n=10, seed=3, task="legendre")
    pd.testing.assert_frame_equal(sl.figure_data("sure", "spline:df=4", **SMALL).iloc[:, 1:], whole)
    pieces = sl.figure_data("linearity", "spline:df=4", **SMALL).iloc[:, 1:]
    pd.testing.assert_frame_equal(pieces, sl.linearity("spline:df=4", **SMALL))


def test_sure_takes_the_noise_of_the_task():
    """Least squares with d columns and an intercept has a risk of (d + 1)σ²/n."""
    study = sl.figure_data("sure", "ols", task="linear:d=5,noise=0.5", n=20)
    assert study.loss.mean() == pytest.approx(6 * 0.25 / 20, rel=0.08)
    assert sl.sure_study("ols", task="linear:d=5,noise=0.5", n=20).loss.equals(study.loss)


@pytest.mark.parametrize(
    ("kind", "options"), [("sure", {}), ("sure", {"close_up": True}), ("linearity", {})]
)
def test_every_panel_is_square_with_all_its_points_around_a_true_diagonal(kind, options):
    figure = ask(kind, ["ols", "knn:k=2"], **SMALL, **options).figure
    spec = figure.to_dict()
    for trace in figure.data:
        across, up = (spec["layout"][f"{axis}axis{trace.xaxis[1:]}"] for axis in "xy")
        assert up["scaleanchor"] == trace.xaxis and across["range"] == up["range"]
        assert up["range"][0] <= np.min([trace.x, trace.y])
        assert up["range"][1] >= np.max([trace.x, trace.y])


@pytest.mark.parametrize(
    ("kind", "learner", "setting", "sentence"),
    [
        ("sure", "polynomial:degree=2", {"noise": 0}, "SURE is the true risk itself"),
        ("linearity", "polynomial:degree=2", {}, "close to a linear smoother"),
        ("linearity", "lasso:penalty=0.3", {"task": "linear:d=5"}, "not one linear"),
        ("linearity", "lasso:penalty=100", {}, "R² is undefined"),
        ("df", "polynomial:degree=2", {}, "degree=2 3.0"),
        ("df-by-noise", "polynomial:degree=2", {}, "degree=2 3.0 → 3.0"),
    ],
)
def test_the_finding_matches_a_known_answer(kind, learner, setting, sentence):
    assert sentence in ask(kind, learner, **SMALL | setting).finding


def numbers_in(words):
    return [
        float(found)
        for found in re.findall(r"(?<![\w.-])-?\d+\.?\d*(?:e-?\d+)?", words.replace("−", "-"))
    ]


def drawn(figure, name):
    return next(trace for trace in figure.data if trace.name == name)


@pytest.mark.parametrize(
    "learner", ["depth-8", "adaptive", "bayes-mixture", "smoother", "encoder-classification"]
)
def test_each_sentence_gives_the_numbers_of_its_figure(learner):
    setting = {"n": 8} | ({"task": "legendre", "noise": 0.3} if "class" not in learner else {})
    learners = {"mine": learner}
    _, figure, finding, _ = ask("kernels", learners, **setting)
    J, S = (np.array(heatmap.z, float) for heatmap in figure.data)
    unexplained = 100 * ((J - S) ** 2).sum() / (J**2).sum()
    assert numbers_in(finding)[-1] == pytest.approx(min(unexplained, 100), rel=0.06, abs=0.01)

    _, figure, finding, _ = ask("df", learners, prompts=2, **setting)
    means = [trace.y[-1] for trace in figure.data if trace.name and trace.showlegend is None]
    assert numbers_in(finding) == pytest.approx([8, *means], abs=0.051)

    if "class" not in learner:
        _, figure, finding, _ = ask("sure-by-function", learners, prompts=2, draws=4, **setting)
        means = [np.mean(drawn(figure, name).y) for name in ("mean SURE", "true risk")]
        assert numbers_in(finding)[:2] == pytest.approx(means, rel=0.01)
