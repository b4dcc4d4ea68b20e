"""The dashboard in real Chromium. The `tab` fixture fails on any fault or outside request."""

import io
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from browser_support import Tab

import smootherlab as sl
from smootherlab.assets import ROOT

FIGURE_DATA = (
    "[...document.querySelectorAll('.js-plotly-plot')].map(plot => JSON.stringify(plot.data))"
)


def parameters(tab):
    return dict(parse_qsl(urlsplit(tab.page.url).query))


def test_a_link_restores_what_the_controls_made(tab, browser, server):
    tab.open("/kernels?n=12")
    first = tab.page.evaluate(FIGURE_DATA)
    tab.press("Depth", "ArrowLeft")
    tab.press("Noise", "ArrowRight")
    tab.press("Context length", "ArrowRight")
    with tab.rerun():
        tab.page.get_by_role("button", name="New prompt").click()
    assert parameters(tab) == {"depth": "4", "noise": "0.11", "n": "13", "seed": "1"}
    other = Tab(browser, server).open(tab.page.url.removeprefix(server.address))
    assert other.page.evaluate(FIGURE_DATA) == tab.page.evaluate(FIGURE_DATA) != first
    other.page.close()


def test_choices_follow_the_visitor_to_another_page(tab):
    tab.open("/kernels?n=7&depth=1&query=0.5")
    tab.page.get_by_text("Diagnose", exact=True).click()
    with tab.rerun():
        tab.page.get_by_role("menuitem", name="Linearity").click()
    assert parameters(tab) == {"n": "7", "depth": "1"}
    assert tab.slider("Context length").input_value() == "7"


def test_a_click_on_the_fit_or_a_heatmap_moves_the_query(tab):
    tab.page.set_viewport_size({"width": 1280, "height": 1200})
    tab.open("/kernels?n=24")
    for chart, across, down, side in [(0, 0.85, 0.4, 1), (1, 0.3, 0.1, -1)]:
        box = tab.charts.nth(chart).locator(".nsewdrag").first.bounding_box()
        with tab.rerun():
            tab.page.mouse.click(
                box["x"] + across * box["width"], box["y"] + down * box["height"], delay=50
            )
        assert side * float(parameters(tab)["query"]) > 0.5


def test_a_figure_gives_its_data_and_its_image(tab):
    tab.open("/linearity?depth=1&n=5")
    tab.page.get_by_role("button", name="Image, data and code").click()
    with tab.page.expect_download() as image:
        tab.page.get_by_role("button", name="Image as PNG").click()
    assert image.value.path().read_bytes().startswith(b"\x89PNG")
    with tab.page.expect_download() as data:
        tab.page.get_by_role("button", name="Data as CSV").click()
    table = pd.read_csv(io.BytesIO(data.value.path().read_bytes()))
    pd.testing.assert_frame_equal(
        table.drop(columns="learner"), sl.linearity("depth-1", n=5), atol=1e-6
    )


def test_the_risk_study_fills_in_and_a_slider_cancels_it(tab):
    tab.page.goto(tab.server.address + "/risk?n=128&seed=77")
    tab.charts.first.locator(".point").first.wait_for()
    tab.press("Context length", "Home")
    assert tab.runs == 1  # the first run never finished
    assert parameters(tab)["n"] == "1"


def test_a_study_is_redrawn_in_place_up_to_its_last_point_and_fills_the_screen(tab):
    chart = tab.open("/risk?depth=2&n=24&problems=6").charts.first
    chart.evaluate("chart => (chart.dataset.first = 1)")
    tab.press("Noise", "ArrowRight")
    assert chart.get_attribute("data-first") == "1"
    drawn = chart.locator(".js-plotly-plot").evaluate("plot => [...plot.data[0].y]")
    assert drawn == pytest.approx(
        list(sl.sure_study("depth-2", 6, n=24, noise=0.11).sure), abs=1e-5
    )
    chart.get_by_role("button", name="Full screen").click()
    wide = "document.querySelector('.main-svg').clientWidth === innerWidth"
    tab.page.wait_for_function(wide)


def upload(tab, path):
    with tab.rerun():
        tab.page.locator("input[type=file]").set_input_files(path)


def test_an_uploaded_checkpoint_is_its_visitor_s_alone(tab, browser, server, tmp_path):
    sl.save("depth-1", tmp_path / "mine.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "mine.safetensors").read_bytes()[:999])
    upload(tab.open("/your-checkpoint?n=8"), tmp_path / "cut.safetensors")
    upload(tab, tmp_path / "mine.safetensors")
    tab.charts.first.wait_for()
    tab.page.wait_for_url("**learner=mine**")
    assert float(tab.slider("Query").input_value()) == 0  # though the refusal had removed it
    tab.page.get_by_text("Diagnose", exact=True).click()
    with tab.rerun():
        tab.page.get_by_role("menuitem", name="Kernels").click()
    assert '"name":"mine"' in tab.page.evaluate(FIGURE_DATA)[0]
    other = Tab(browser, server).open("/kernels?learner=mine")
    assert other.page.get_by_text("There is no learner").is_visible()
    other.page.close()


def test_an_uploaded_table_is_fitted_and_its_names_stay_text(tab, tmp_path):
    name = "![a](http://example.invalid/a.png) <a href='http://example.invalid'>b</a>"
    table = pd.read_csv(ROOT / "samples" / "cars.csv").rename(columns={"dist": name})
    table.to_csv(tmp_path / "mine.csv", sep=";", decimal=",", index=False)
    upload(tab.open("/your-data"), tmp_path / "mine.csv")
    assert tab.charts.first.get_by_text("example.invalid/a.png").count() > 0
    assert tab.page.locator("a[href*=example], img[src*=example]").count() == 0


@pytest.mark.parametrize("size", [(1280, 720), (390, 844)])
def test_nothing_overflows_the_window(tab, size):
    tab.page.set_viewport_size({"width": size[0], "height": size[1]})
    tab.open("/kernels?n=12")
    main = tab.page.get_by_test_id("stMain")
    assert main.evaluate("main => main.scrollWidth <= main.clientWidth")
    assert tab.charts.first.bounding_box()["y"] < size[1] / 2
