import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl
from smootherlab.ui import figures
from smootherlab.ui.pages.compare.details import DETAILS


def scores(page):
    return page.table("scores").set_index("learner")


def test_by_default_the_classical_smoothers_match_the_first_learners_df():
    page, p = open_page("compare.py", depth=1, n=16), sl.sample(n=16)
    table, df = scores(page), sl.degrees_of_freedom("depth-1", p.x, p.y)
    assert list(table.index) == ["depth-1", "spline", "knn", "Bayes"]
    assert table.df[["depth-1", "spline"]].tolist() == pytest.approx([df, df], rel=1e-4)
    assert table.sure["Bayes"] == pytest.approx(sl.sure("bayes", p.x, p.y, 0.1))
    gap = sl.jacobian("depth-1", p.x, p.y) - sl.jacobian("bayes", p.x, p.y)
    np.testing.assert_allclose(page.table("differences")["minus Bayes"], gap.ravel(), atol=1e-4)
    assert len(page.charts) == 6 and "of J unexplained" in page.text and len(page.app.table) == 1


@pytest.mark.parametrize("rule", ["gcv", "sure"])
def test_typed_settings_are_kept_and_the_rest_are_tuned(rule):
    page = open_page("compare.py", learner="bayes", beside="spline:df=3;spline", tune=rule, n=16)
    p = sl.sample(n=16)
    tuned = sl.tune("spline", p.x, p.y, rule, noise=0.1 if rule == "sure" else None)
    assert scores(page).df[1:].tolist() == pytest.approx([3, tuned.df])


def test_a_learner_that_cannot_take_the_prompt_is_left_out_with_its_reason():
    page = open_page(
        "compare.py", learner="ols", task="linear", beside="spline;nonsense;ridge", n=12
    )
    assert list(scores(page).index) == ["ols", "ridge", "Bayes"]
    assert "spline is left out" in page.text and "nonsense is left out" in page.text
    assert "ridge is tuned by GCV instead" in page.text  # it cannot reach 6 df on 5 columns
    page.check_exports()


def test_the_code_under_each_figure_gives_its_data():
    open_page("compare.py", learner="spline", beside="knn", n=10).check_exports()


@pytest.mark.parametrize("detail", list(DETAILS)[1:])
def test_the_code_under_each_further_diagnostic_gives_its_data(detail):
    page = open_page("compare.py", depth=2, beside="", n=8, detail=detail)
    name, namespace = list(page.exports)[-1], {}
    exec(figures.script(page.exports[name][1]), namespace)
    ours, theirs = (t.select_dtypes("number") for t in (page.table(name), namespace["table"]))
    assert len(page.charts) == 6
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    "view",
    [
        {"depth": 1, "n": 1},
        {"learner": "bayes", "noise": 0, "n": 6},
        {"learner": "logistic", "n": 12},
    ],
)
def test_awkward_views_still_draw(view):
    for detail in DETAILS:
        assert len(open_page("compare.py", detail=detail, **view).charts) >= 4
