"""Risk, linearity and degrees of freedom: their figures, their sentences and their exports."""

import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl
from smootherlab.plots.linearity import linearity
from smootherlab.plots.risk import sure_against_risk
from smootherlab.ui import figures

SMALL = {"n": 10, "prompts": 2, "problems": 2, "seed": 3}


@pytest.mark.parametrize("file", ["risk.py", "linearity.py", "degrees_of_freedom.py"])
def test_the_pieces_make_the_table_that_the_export_computes_whole(file):
    open_page(file, learner="spline:df=4", **SMALL).check_exports()


def test_a_figure_fills_in_from_a_preview(monkeypatch):
    drawn = []
    monkeypatch.setattr(figures.Canvas, "draw", lambda _, figure: drawn.append(figure))
    open_page("risk.py", learner="knn:k=2", **SMALL)
    counts = [len(figure.data[0].y) for figure in drawn if figure.data[0].name == "one draw"]
    assert 0 < counts[0] < 40 and counts[-1] == 80


def test_every_panel_is_square_with_all_its_points_around_a_true_diagonal():
    names = ["ols", "knn:k=2"]
    studies = {name: sl.sure_study(name, 2, 5, n=8, task="legendre") for name in names}
    tables = {name: sl.linearity(name, task="legendre", prompts=2, n=8) for name in names}
    for figure in (
        sure_against_risk(studies),
        sure_against_risk(studies, False),
        linearity(tables),
    ):
        spec = figure.to_dict()
        for trace in figure.data:
            across, up = (spec["layout"][f"{axis}axis{trace.xaxis[1:]}"] for axis in "xy")
            assert up["scaleanchor"] == trace.xaxis and across["range"] == up["range"]
            assert up["range"][0] <= np.min([trace.x, trace.y])
            assert up["range"][1] >= np.max([trace.x, trace.y])


@pytest.mark.parametrize(
    ("file", "view", "sentence"),
    [
        ("risk.py", {"learner": "polynomial:degree=2", "noise": 0}, "SURE is the true risk itself"),
        ("linearity.py", {"learner": "polynomial:degree=2"}, "close to a linear smoother"),
        ("linearity.py", {"learner": "lasso:penalty=0.3", "task": "linear:d=5"}, "not one linear"),
        ("linearity.py", {"learner": "lasso:penalty=100"}, "R² is undefined"),
        ("degrees_of_freedom.py", {"learner": "polynomial:degree=2"}, "degree=2 **3.0**"),
    ],
)
def test_the_finding_matches_a_known_answer(file, view, sentence):
    assert sentence in open_page(file, **SMALL, **view).text


def test_a_study_past_the_limit_is_refused_with_its_python(monkeypatch):
    monkeypatch.setattr("smootherlab.ui.service.limits.VIEW_SECONDS", 12)
    page = open_page(
        "degrees_of_freedom.py", learner="constructed-logistic:steps=1000", n=64, prompts=2
    )
    assert "more than the dashboard gives" in page.app.warning[0].value
    assert "sl.df_curve" in page.app.code[0].value
