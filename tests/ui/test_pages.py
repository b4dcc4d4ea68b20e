"""The pages that diagnose one learner, through AppTest."""

import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl
from smootherlab import catalog

DIAGNOSING = ["kernels.py", "linearity.py", "degrees_of_freedom.py", "risk.py", "training.py"]


@pytest.mark.parametrize("file", DIAGNOSING)
def test_a_page_draws_shows_its_formula_and_exports_code_that_gives_its_data(file):
    page = open_page(file, depth=1, n=5, seed=3, prompts=2, problems=2)
    assert page.app.latex or any("$" in words.value for words in page.app.markdown)
    assert not page.app.warning
    page.check_exports()


def test_kernels_shows_every_depth_and_bayes_on_one_scale():
    page = open_page("kernels.py", depth=2, n=10, noise=0.3, seed=5, query=0.25)
    heatmaps = [trace for trace in page.charts[1]["data"] if trace["type"] == "heatmap"]
    assert [trace["name"] for trace in heatmaps] == [*catalog.DEPTH_FAMILY, "Bayes"]
    assert {trace["coloraxis"] for trace in heatmaps} == {"coloraxis"}
    frames = [s["line"]["width"] for s in page.charts[1]["layout"]["shapes"] if s["type"] == "rect"]
    assert frames == [1, 5, 1, 1, 1]
    p = sl.sample(n=10, noise=0.3, seed=5)
    drawn = page.table("slices").query("learner == 'Bayes'").weight
    np.testing.assert_allclose(drawn, sl.jacobian("bayes:noise=0.3", p.x, p.y, [0.25])[0])


def test_controls_write_the_url_and_follow_to_the_next_page():
    page = open_page("kernels.py", n=6, query=0.5)
    page.slider("Noise").set_value(0.25)
    page.run().slider("Depth").set_value(1)
    page.run().app.sidebar.button[0].click()
    expected = {"n": "6", "noise": "0.25", "depth": "1", "seed": "1"}
    written = {
        k: v[0] if isinstance(v, list) else v for k, v in page.run().app.query_params.items()
    }
    assert written == expected | {"query": "0.5"}
    page.app.query_params.clear()
    page.app.switch_page("linearity.py")
    code = page.run().exports["linearity"][1]
    assert "sl.load('depth-1')" in code and "task='legendre', n=6, noise=0.25, seed=1" in code


def test_another_task_brings_its_own_prompts():
    page = open_page("kernels.py", n=6, noise=0.3)
    page.app.sidebar.selectbox[0].select("encoder-noise-high")
    page.run()
    assert (page.slider("Noise").value, page.slider("Context length").value) == (0.5, 20)
    assert list(page.exports) == ["filter", "kernels", "fits", "agreement"]
    assert not page.app.select_slider
    page.check_exports()


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({"n": 65}, "up to 64 rows, not 65"),
        ({"n": 4, "noise": 0.5}, "at noise 0.1, not 0.5"),
        ({"n": 4, "task": "curves"}, "on the task legendre"),
        ({"n": 4, "learner": "encoder-noise-low"}, "of 20 rows, not 4"),
    ],
)
def test_leaving_the_training_range_is_said(parameters, said):
    assert said in open_page("kernels.py", **parameters).text


def test_nothing_is_said_inside_the_training_range():
    assert "Outside" not in open_page("kernels.py", learner="adaptive", n=4, noise=0.5).text


def test_nonsense_in_the_url_is_reset_and_said():
    page = open_page(
        "kernels.py", n=-3, noise="loud", seed="1e9", depth=3, task="linear:d=9", query="nan"
    )
    assert (
        page.slider("Context length").value,
        page.slider("Noise").value,
        page.slider("Depth").value,
    ) == (1, 0.1, 8)
    assert len(page.charts) == 3
    assert page.app.toast


def test_a_path_in_the_url_is_never_opened():
    page = open_page("kernels.py", learner=catalog.shipped()["depth-1"])
    assert "There is no learner" in page.text
    assert page.charts == []


def test_a_name_in_the_url_stays_text():
    warning = open_page("kernels.py", learner="![x](http://example.invalid/x)").app.warning[0]
    assert "![" not in warning.value and "://" not in warning.value


def test_binary_labels_get_a_reason_instead_of_sure():
    page = open_page("risk.py", learner="encoder-classification")
    assert "does not apply to binary labels" in page.text
    assert page.charts == []


def test_a_study_past_the_limits_is_refused_with_the_python_that_runs_it(monkeypatch):
    monkeypatch.setattr("smootherlab.ui.service.limits.VIEW_SECONDS", 12)
    page = open_page("linearity.py", learner="constructed-logistic:steps=1000", n=64)
    assert "more than the dashboard gives" in page.text and page.charts == []
    assert "sl.figure('linearity'" in page.app.code[0].value


def test_presentation_hides_prose_and_enlarges_type():
    page = open_page("kernels.py", n=3, present=1)
    assert "narrow blue band" not in page.text
    assert page.charts[0]["layout"]["font"]["size"] == 20
