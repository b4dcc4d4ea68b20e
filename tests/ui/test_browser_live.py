"""Live figures under a real pointer, finger and keyboard."""

import io
import re

import numpy as np
import pytest
from browser_support import DRAWN
from PIL import Image
from playwright.sync_api import expect
from views_support import ask

import smootherlab as sl

PATIENCE = 120_000
PLOTS = "[...document.querySelectorAll('.js-plotly-plot')]"
ON_SHOW = f"""[
  {PLOTS}.map(plot => plot.data.map(trace => Array.from(trace.y, y => y.toFixed(2)))),
  [...document.querySelectorAll("[class*=st-key-finding-]")].map(words => words.innerText),
]"""


def grab(tab, label):
    thumb = tab.slider(label).locator("../..").bounding_box()
    x, y = thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2
    tab.page.mouse.move(x, y)
    tab.page.mouse.down()
    return x, y


def boxes(tab):
    return [chart.bounding_box() for chart in tab.charts.all()]


def wait_for_bayes_slice(tab, n, noise=0.1, query=0.0):
    prompt = sl.sample(n=n, noise=noise)
    row = sl.jacobian(f"bayes:noise={noise}", prompt.x, prompt.y, [query])[0]
    tab.page.wait_for_function(
        f"""row => {{
          const drawn = {PLOTS}[2].data.at(-1).y;
          return drawn.length === row.length && row.every((w, i) => Math.abs(w - drawn[i]) < 1e-3);
        }}""",
        arg=row[np.argsort(prompt.x[:, 0])].tolist(),
    )


def sent_ahead(tab, slider):
    """Wait for every position of a slider to reach the browser."""
    return tab.page.expect_event("requestfinished", lambda sent: f"along={slider}" in sent.url)


def requests_from_now_on(tab):
    sent = []
    tab.page.on("request", lambda request: "along=" in request.url or sent.append(request.url))
    return sent


def test_the_query_is_followed_without_the_server_and_exported_as_drawn(tab):
    page = tab.page
    with sent_ahead(tab, "query"):
        tab.open("/kernels?n=12")
    x, y = grab(tab, "Query")
    frames = requests_from_now_on(tab)
    page.mouse.move(x + 50, y, steps=3)
    query = float(tab.slider("Query").input_value())
    wait_for_bayes_slice(tab, 12, query=query)
    assert query > 0.3 and frames == [] and "query" not in page.url
    heatmap = tab.charts.nth(1)
    panel, line = (
        heatmap.locator(s).first.bounding_box() for s in (".nsewdrag", "[data-index='1']")
    )
    down = (line["y"] + line["height"] / 2 - panel["y"]) / panel["height"]
    assert 2 * down - 1 == pytest.approx(query, abs=0.02)
    assert page.evaluate(f"{PLOTS}[1].layout.shapes[1].y0") == pytest.approx(query)

    with tab.rerun():
        page.mouse.up()
    assert page.url.endswith(f"query={query:g}")
    page.get_by_role("button", name="Image, data and code").nth(1).click()
    expect(page.get_by_test_id("stCode").last).to_contain_text(f"query={query:g}")
    with page.expect_download() as image:
        page.get_by_role("button", name="Image as SVG").last.click()
    assert "Bayes, df" in image.value.path().read_text(encoding="utf-8")


def test_after_another_slider_has_rested_the_query_needs_no_server_again(tab):
    page = tab.page
    with sent_ahead(tab, "depth"):
        tab.open("/kernels?n=12")
    with sent_ahead(tab, "query"):
        tab.press("Noise", "ArrowRight")
    page.wait_for_function(DRAWN)
    x, y = grab(tab, "Query")
    sent = requests_from_now_on(tab)
    page.mouse.move(x + 50, y, steps=3)
    wait_for_bayes_slice(tab, 12, 0.11, float(tab.slider("Query").input_value()))
    assert sent == []


def test_a_drag_of_the_noise_ends_on_its_last_value_and_moves_nothing(tab):
    page = tab.open("/kernels?n=12").page
    before, words = boxes(tab), page.get_by_text("Share of J unexplained").inner_text()
    x, y = grab(tab, "Noise")
    for pixels in (30, 150, 60, 100):  # quicker than the answers come
        page.mouse.move(x + pixels, y)
    noise = float(tab.slider("Noise").input_value())
    wait_for_bayes_slice(tab, 12, noise)
    meanwhile = ask("kernels", [f"depth-{k}" for k in (1, 2, 4, 8)], n=12, noise=noise).finding
    expect(page.locator(".live-words")).to_have_text(meanwhile, timeout=PATIENCE)
    assert "noise" not in page.url and meanwhile != words
    page.mouse.up()
    page.get_by_text("Outside the training range").wait_for()
    expect(page.locator(".live-words")).to_be_empty(timeout=PATIENCE)
    assert page.get_by_text("Share of J unexplained").inner_text() == meanwhile
    for old, new in zip(before, boxes(tab), strict=True):
        assert new == pytest.approx(old, abs=2)
    page.go_back()
    wait_for_bayes_slice(tab, 12)
    expect(tab.slider("Noise")).to_have_value("0.1", timeout=PATIENCE)


def test_play_runs_through_n_and_a_stop_keeps_that_view(tab):
    page = tab.open("/kernels?learner=knn:k=1&n=40").page
    page.get_by_role("button", name="Play").click()
    page.wait_for_function(f"{PLOTS}[1].data[0].z.length < 10")
    page.get_by_role("button", name="Stop").click()
    page.wait_for_url(lambda address: "n=40" not in address)
    n = int(tab.slider("Context length").input_value())
    assert page.url.endswith(f"n={n}")
    wait_for_bayes_slice(tab, n)


@pytest.mark.parametrize("present", [0, 1])
def test_the_board_fits_a_projector_and_grows_with_the_window(tab, present):
    tab.open(f"/kernels?n=12&present={present}")
    heatmaps, slices = (
        [panel.bounding_box() for panel in tab.charts.nth(k).locator(".nsewdrag").all()]
        for k in (1, 2)
    )
    assert len(heatmaps) == 5 and max(box["y"] + box["height"] for box in boxes(tab)) <= 720
    for above, below in zip(heatmaps, slices, strict=True):
        assert above["width"] == pytest.approx(above["height"], abs=2) and above["width"] > 150
        assert (below["x"], below["width"]) == pytest.approx((above["x"], above["width"]), abs=2)
    tab.page.set_viewport_size({"width": 1920, "height": 1080})
    tab.page.wait_for_function(f"{PLOTS}[1].querySelector('.nsewdrag').getBBox().height > 250")


def test_a_swipe_on_a_figure_scrolls_the_page_and_reaches_the_last_heatmap(tab):
    page = tab.page
    page.set_viewport_size({"width": 390, "height": 700})
    touch = page.context.new_cdp_session(page)
    touch.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    tab.open("/kernels?n=12")

    def swipe(chart, across, down):
        box = tab.charts.nth(chart).bounding_box()
        x, y = 300, box["y"] + box["height"] / 2
        for kind, share in [("Start", 0), ("Move", 0.3), ("Move", 0.6), ("Move", 1), ("End", None)]:
            points = [] if share is None else [{"x": x + share * across, "y": y + share * down}]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    swipe(1, -280, 0)
    page.wait_for_function(f"{PLOTS}.slice(1).every(p => p.getBoundingClientRect().left < -150)")
    swipe(0, 0, -120)
    page.wait_for_function("document.querySelector('[data-testid=stMain]').scrollTop > 50")
    assert "query" not in page.url


def test_page_down_turns_the_step_after_a_point_or_a_slider_was_used(tab):
    page = tab.open("/?present=1&learner=bayes").page
    page.locator("circle[role=slider][tabindex='0']").focus()
    with tab.rerun():
        page.keyboard.press("PageDown")
    tab.press("Query", "ArrowRight")
    assert page.url.endswith("step=2&query=0.01")
    with tab.rerun():
        page.keyboard.press("PageDown")
    assert page.url.endswith("present=1&learner=bayes&step=3")


@pytest.mark.parametrize(
    ("path", "label", "name"),
    [("/kernels?learner=knn:k=2&n=20", "Context length", "n"), ("/?step=8", "Noise", "noise")],
)
def test_a_release_during_a_slow_request_ends_everything_on_one_value(tab, path, label, name):
    page, held = tab.open(path).page, []
    page.route(re.compile(r"/views\?(?!.*along=)"), lambda route: held.append(route))
    x, y = grab(tab, label)
    with page.expect_request(re.compile(r"/views\?(?!.*along=)")):
        page.mouse.move(x + 15, y)
    page.mouse.move(x + 30, y)
    with tab.rerun():
        page.mouse.up()
    with page.expect_event("requestfinished"):
        held[0].continue_()  # the answer for where the hand was comes last
    value = tab.slider(label).input_value()
    assert f"{name}={value}" in page.url
    page.get_by_role("button", name="Image, data and code").first.click()
    expect(page.get_by_test_id("stCode").last).to_contain_text(f"{name}={value}")
    page.wait_for_timeout(500)  # a figure that is out of view is drawn after a rest
    ended = page.evaluate(ON_SHOW)
    assert ended == tab.open(page.url.removeprefix(tab.server.address)).page.evaluate(ON_SHOW)


def test_the_mark_of_step_8_follows_a_drag(tab):
    x, y = grab(tab.open("/?step=8"), "Noise")
    tab.page.mouse.move(x - 60, y)
    noise = float(tab.slider("Noise").input_value())
    assert noise < 0.5
    tab.page.wait_for_function(f"{PLOTS}[1].layout.shapes[0].x0 === {noise}")


def test_a_repainted_heatmap_has_each_entry_of_j_in_its_cell_and_on_hover(tab):
    page = tab.open("/kernels?learner=knn:k=1&n=5").page
    tab.press("Context length", "ArrowRight")
    page.wait_for_function(f"{PLOTS}[1].data[0].z.length === 6")
    panel = tab.charts.nth(1).locator(".nsewdrag").first
    picture = np.array(Image.open(io.BytesIO(panel.screenshot())).convert("RGB"), int)
    edges = np.array(page.evaluate(f"Array.from({PLOTS}[1].data[0].x)"))
    centres = ((edges[1:] + edges[:-1]) / 4 + 0.5) * len(picture)
    red, _, blue = picture[np.ix_(*[centres.astype(int)] * 2)].transpose(2, 0, 1)
    np.testing.assert_array_equal(blue - red > 50, np.eye(6))
    panel.hover(position={"x": centres[1], "y": centres[1]}, force=True)
    expect(tab.charts.nth(1).locator(".hovertext")).to_have_text("1.000")
