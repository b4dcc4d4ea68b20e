"""Figures that move without a server, opened from a disk in Chromium."""

import re

import numpy as np
import pytest

import smootherlab as sl
from smootherlab import cli
from smootherlab.views.tour.steps import STEPS

DRAWN = """() => [...document.querySelectorAll(".js-plotly-plot")].filter(plot => plot.clientWidth)
  .map(plot => plot._fullData.map(trace => Array.from(trace.y ?? [])))"""


@pytest.fixture
def offline(browser):
    page, faults = browser.new_page(viewport={"width": 390, "height": 844}), []
    page.on("request", lambda sent: re.match("file|data|blob", sent.url) or faults.append(sent.url))
    page.on("pageerror", faults.append)
    yield page
    page.close()
    assert faults == []


def test_the_lesson_is_one_small_file_whose_sliders_work_on_a_phone(
    offline, tmp_path, few_bayes_prompts
):
    file = tmp_path / "lesson.html"
    assert cli.main(["export", "spline:df=6", "--out", str(file)]) == 0
    assert file.stat().st_size < 15e6
    offline.goto(file.as_uri())
    section = offline.locator("section:visible")
    section.get_by_role("slider").press("End")
    prompt, grid = sl.sample(n=12), np.linspace(-1, 1, 101)
    (labels, _, _, fit, _), _ = offline.evaluate(DRAWN)
    assert sorted(np.round(labels - prompt.y, 9)) == [0] * 11 + [3]
    np.testing.assert_allclose(fit, sl.predict("spline:df=6", prompt.x, labels, grid), atol=1e-9)
    assert "J was exact" in section.locator(".finding").inner_text()
    for step in STEPS[1:]:
        offline.get_by_role("link", name="Next").click()
        offline.get_by_role("heading", name=step.question).wait_for()
        before = section.locator(".figures").inner_html()
        slider = section.get_by_role("slider")
        slider.press("End" if slider.input_value() == "0" else "Home")
        assert section.locator(".figures").inner_html() != before
        assert len(offline.evaluate(DRAWN)) == len(step.views)
        assert section.locator(".finding").inner_text()
        assert offline.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_learner_that_draws_no_curve_gets_no_lesson(tmp_path, capsys):
    assert cli.main(["export", "encoder-regression", "--out", str(tmp_path / "lesson.html")]) == 2
    assert "columns of x" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_page_gives_a_figure_whose_play_button_works_from_a_disk(tab, offline, tmp_path):
    tab.open("/kernels?learner=knn:k=1&n=9").page.get_by_text("Image, data and code").first.click()
    with tab.page.expect_download() as download:
        tab.page.get_by_role("button", name="HTML with a slider for n", exact=True).click()
    download.value.save_as(tmp_path / "fits.html")
    offline.goto((tmp_path / "fits.html").as_uri())
    offline.get_by_text("n = 9").wait_for()
    offline.locator(".updatemenu-button", has_text="Play").click()
    offline.get_by_text("n = 64").wait_for()
    offline.wait_for_function(f"({DRAWN})()[0].at(-1).length === 64")
    assert offline.evaluate(DRAWN)[0][-1] == pytest.approx(list(sl.sample(n=64).y))
