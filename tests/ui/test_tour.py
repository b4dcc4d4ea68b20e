import json
import re
from urllib.parse import parse_qsl

import numpy as np
import pytest
from pages_support import decoded, open_page
from views_support import undefined_in

import smootherlab as sl
from smootherlab.assets import ROOT
from smootherlab.views.tour.steps import STEPS

LESSON = (ROOT / "docs" / "lesson.md").read_text(encoding="utf-8")
GRID = np.linspace(-1, 1, 101)


def tour(**parameters):
    return open_page("tour.py", **parameters)


def sent_to_browser(page):
    sent = (json.loads(part.proto.json) for part in page.app.get("bidi_component"))
    return next(data for data in sent if "points" in data)


def bold_numbers(page):
    return [float(number) for number in re.findall(r"\*\*([-+]?\d[\d.e+-]*)%?\*\*", page.text)]


@pytest.mark.slow
@pytest.mark.parametrize("step", range(1, 10))
def test_each_step_has_a_question_a_figure_a_thing_to_try_and_a_way_on(step):
    page = tour(step=step)
    assert page.app.title[0].value.endswith("?")
    assert page.text.count("Try it.") == 1
    assert not page.app.warning
    assert page.app.get("page_link")
    assert page.app.button(key="previous").disabled == (step == 1)
    assert page.app.button(key="next").disabled == (step == 9)
    assert ("Context length" in [slider.label for slider in page.app.slider]) == (step < 7)
    page.check_exports()


@pytest.mark.parametrize("chosen", [{"learner": "bayes"}, {"depth": "1"}])
def test_the_next_step_keeps_the_learner_and_starts_from_its_own_defaults(chosen):
    page = tour(**chosen, n=5, seed=3, edits="move_0_1")
    page.app.button(key="next").click()
    address = {name: "".join(value) for name, value in page.run().app.query_params.items()}
    assert address == chosen | {"seed": "3", "step": "2"}


def test_edits_in_the_address_give_the_refit_and_the_linear_prediction():
    page = tour(depth=2, edits="add_0.5_1~remove_2~move_-1_0.25~move_4_1.5")
    prompt = sl.sample(n=12)
    x, y = np.delete(np.append(prompt.x, 0.5), 2), np.delete(np.append(prompt.y, 1.25), 2)
    nudge = np.eye(12)[3]  # row 4 of the prompt, once row 2 has gone

    def fit(shift):
        return sl.predict(sl.load("depth-2", dtype="float64"), x, y + shift * nudge, GRID)

    table = page.table("refit")
    np.testing.assert_allclose(table.fit, fit(1.5), atol=1e-4)
    slope = (fit(1e-5) - fit(-1e-5)) / 2e-5
    np.testing.assert_allclose(table.predicted, fit(0) + 1.5 * slope, atol=1e-3)
    gap = np.abs(table.fit - table.predicted).max()
    assert gap > 0.01
    assert bold_numbers(page)[-1] == pytest.approx(gap, abs=1e-3)
    assert [point["y"] for point in sent_to_browser(page)["points"]] == list(y + 1.5 * nudge)
    page.check_exports()


def test_the_prediction_from_j_is_exact_for_a_linear_smoother():
    assert "J was exact" in tour(learner="spline:df=6", edits="move_0_3").text


@pytest.mark.parametrize("edits", ["move_0", "move_0_nan", "add_7_0", "<b>", "move_0_1~" * 101])
def test_damaged_edits_are_named_and_left_out(edits):
    page = tour(learner="bayes", edits=edits)
    assert "left out" in page.app.warning[0].value
    assert [point["y"] for point in sent_to_browser(page)["points"]] == list(sl.sample(n=12).y)


def test_edits_of_missing_points_are_passed_over_and_the_last_point_stays():
    page = tour(learner="bayes", n=1, edits="move_9_1~remove_0")
    assert len(sent_to_browser(page)["points"]) == 1


def test_an_edit_that_the_learner_cannot_fit_can_be_undone():
    page = tour(learner="polynomial:degree=3", n=4, edits="remove_0")
    assert "needs 4 distinct" in page.text
    assert sent_to_browser(page)["edits"] == "remove_0"


@pytest.mark.parametrize("learner", ["constructed-ridge", "logistic"])
def test_a_learner_that_draws_no_curve_is_told_so(learner):
    page = tour(learner=learner)
    assert "stands in" in page.text
    assert page.charts


@pytest.mark.parametrize("step", STEPS[:6], ids=lambda step: step.name)
def test_one_noiseless_point_breaks_no_step(step):
    setting = step.setting("bayes", sl.load("bayes")).at(n=1, noise=0.0)
    for view in step.views:
        chosen = view.complete(setting)
        data = view.data(chosen)
        assert view.figure(data, chosen).data and not undefined_in(view.finding_of(data, chosen))


def test_the_weights_of_a_linear_smoother_add_up_to_its_prediction():
    prompt = sl.sample(n=32)
    expected = sl.predict("bayes", prompt.x, prompt.y, [0.4])[0]
    found = bold_numbers(tour(step=2, learner="bayes", query=0.4))
    assert found == pytest.approx([expected] * 2, abs=0.005)


def test_least_squares_errs_as_theory_says_once_it_holds_the_curve():
    page = tour(step=5)
    errors = page.table("optimism").iloc[4:]
    np.testing.assert_allclose(errors.training, 0.09 * (1 - errors.df / 32), rtol=0.05)
    np.testing.assert_allclose(errors.loss, 0.09 * errors.df / 32, rtol=0.1)
    assert bold_numbers(page)[2:] == [16, 5, 5]
    assert bold_numbers(page)[:2] == pytest.approx([0.09 * 20 / 32, 0.09 * 44 / 32], abs=0.004)
    drawn = {trace["name"]: decoded(trace["y"]) for trace in page.charts[1]["data"]}
    gap = drawn["error on new labels"] - drawn["training error"]
    np.testing.assert_allclose(gap[4:], 2 * 0.09 * errors.df / 32, rtol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("query", re.findall(r"\(http://localhost:8501/\?(\S*&\S*)\)", LESSON))
def test_each_link_of_the_lesson_opens_as_written(query):
    page = tour(**dict(parse_qsl(query)))
    assert page.charts
    assert not page.app.warning and not page.app.toast
