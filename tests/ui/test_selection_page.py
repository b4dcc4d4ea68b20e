import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl
from smootherlab.diagnostics import selection
from smootherlab.tasks import task_from


def colours(chart):
    marks = {t["name"]: t.get("line") or t["marker"] for t in chart["data"] if "name" in t}
    return {name: mark["color"] for name, mark in marks.items()}


@pytest.mark.slow
@pytest.mark.parametrize("experiment", ["noise-small", "labels"])
def test_a_model_keeps_its_colour_and_the_exports_give_the_data(experiment):
    view = {"experiment": experiment, "prompts": 50, "noise": 0.5}
    page = open_page("algorithm_selection.py", learner="encoder-classification", **view)
    first, second = map(colours, page.charts)
    models = selection.EXPERIMENTS[experiment].models
    assert [first[name] for name in models] == [second[name] for name in models]
    assert ("encoder-classification is left out" in page.text) == (experiment != "labels")
    assert not page.app.warning
    page.check_exports()


def test_the_nearest_ridge_to_a_ridge_is_itself():
    p = sl.sample("linear:d=6", n=9)
    jacobian = sl.jacobian("ridge:penalty=0.07,intercept=false", p.x, p.y)
    assert selection.nearest_penalty(jacobian, p.x) == pytest.approx(0.07, rel=0.03)


def test_only_a_model_that_selects_changes_shape_with_the_kind_of_label():
    def curve(name, kind):
        table = selection.responses(sl.load(name), task_from("linear"), 10, 0.0, 60, 0, kind)
        return table.f, table.prediction

    f, fit = curve("ols:intercept=false", selection.REAL)
    np.testing.assert_allclose(fit, f, atol=1e-9)
    for name, at_zero in [("ols:intercept=false", [0, 0]), ("encoder-task-mixed", [0, 0.5])]:
        found = [np.interp(0, *curve(name, kind)) for kind in (selection.REAL, selection.CLASSES)]
        assert found == pytest.approx(at_zero, abs=0.1)
