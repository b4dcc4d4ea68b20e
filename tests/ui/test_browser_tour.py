from contextlib import closing

import numpy as np
from browser_support import Tab
from playwright.sync_api import expect

import smootherlab as sl

PATIENCE = 180_000


def button(tab, name):
    return tab.page.get_by_role("button", name=name).last


def click(tab, name):
    with tab.rerun():
        button(tab, name).click()


def marked(tab):
    return tab.page.locator("circle[role=slider][tabindex='0']")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def labels(tab):
    """Each point's label, by its accessible name."""
    marked(tab).wait_for()
    read = "all => all.map(c => [c.ariaLabel, Number(c.ariaValueNow)])"
    return dict(tab.page.locator("circle[role=slider]").evaluate_all(read))


def curve(tab, name):
    """In pixels."""
    points = tab.page.locator(f"polyline.{name}").get_attribute("points")
    return np.array([float(pair.split(",")[1]) for pair in points.split()])


def test_the_whole_tour_is_walked_with_each_figure_in_view(tab):
    tab.open("/")
    questions = set()
    for step in range(1, 10):
        if step > 1:
            click(tab, "Next")
            assert tab.page.url.endswith(f"/?step={step}")
        questions.add(tab.page.get_by_role("heading", level=1).inner_text())
        for part in (tab.charts.first, tab.page.get_by_text("Try it."), button(tab, "Next")):
            box = part.bounding_box()
            assert box["y"] > 0 and box["y"] + box["height"] <= 720, step
        assert tab.faults == []
    assert len(questions) == 9
    with tab.rerun():
        tab.page.get_by_role("link", name="Train your own").click()
    assert "/your-training" in tab.page.url


def test_a_dragged_point_moves_the_fit_at_once_and_a_link_restores_it(tab, browser):
    page, before = tab.open("/?learner=bayes").page, labels(tab)
    (x, y), runs, start = centre(marked(tab)), tab.runs, curve(tab, "fit")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y - 40, steps=2)
    predicted = curve(tab, "predicted")
    assert np.abs(predicted - start).max() > 10
    assert tab.runs == runs
    with tab.rerun():
        page.mouse.up()
    # The Bayes rule is linear, so the browser's prediction must be the server's refit.
    assert np.abs(curve(tab, "fit") - predicted).max() < 1
    assert "J was exact" in page.get_by_text("The label moved").inner_text()
    assert sum(label != before[name] for name, label in labels(tab).items()) == 1

    click(tab, "Add a point")
    click(tab, "Make an outlier")
    other = Tab(browser, tab.server)
    with closing(other.page):
        other.open(page.url.removeprefix(tab.server.address))
        assert len(labels(other)) == 13 and labels(other) == labels(tab)
        for name in ("before", "predicted", "fit"):
            np.testing.assert_allclose(curve(other, name), curve(tab, name))

    button(tab, "Image, data and code").click()
    for kind, start in [("PNG", b"\x89PNG"), ("SVG", b"<svg")]:
        with page.expect_download() as download:
            button(tab, f"Image as {kind}").click()
        assert download.value.path().read_bytes().startswith(start)
    page.keyboard.press("Escape")
    click(tab, "Reset")
    assert labels(tab) == before and "edits" not in page.url


def test_the_keyboard_chooses_moves_and_removes_a_point(tab):
    page, before = tab.open("/?learner=bayes").page, labels(tab)
    with tab.rerun():
        marked(tab).press("Home")
    first = marked(tab).get_attribute("aria-label")
    assert first.startswith("Label 1 of 12")
    with tab.rerun():
        page.keyboard.press("PageDown")
    assert labels(tab)[first] < before[first] and "edits=move" in page.url
    with tab.rerun():
        page.keyboard.press("Delete")
    assert len(labels(tab)) == 11
    expect(marked(tab)).to_be_focused()


def test_a_finger_drags_a_point_on_a_phone(tab):
    page = tab.page
    page.set_viewport_size({"width": 390, "height": 844})
    touch = page.context.new_cdp_session(page)
    touch.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    before = labels(tab.open("/?learner=bayes"))
    marked(tab).scroll_into_view_if_needed()
    x, y = centre(marked(tab))
    with tab.rerun():
        for kind, heights in [("Start", [y]), ("Move", [y - 20]), ("Move", [y - 50]), ("End", [])]:
            points = [{"x": x, "y": height} for height in heights]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    assert sum(labels(tab).values()) > sum(before.values()) + 0.5
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")


def test_a_model_is_trained_stopped_downloaded_and_opened(tab, tmp_path):
    page = tab.open("/your-training?steps=3000").page
    button(tab, "Train").click()
    page.get_by_test_id("stPlotlyChart").get_by_text("Bayes floor").first.wait_for()
    click(tab, "Stop")
    stopped = page.get_by_text("Stopped at step").inner_text()
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_text("Download").last.click()
    download.value.save_as(tmp_path / "mine.safetensors")
    steps = len(sl.training_log(tmp_path / "mine.safetensors").losses)
    assert stopped.startswith(f"Stopped at step {steps:,}.") and steps < 3000
    button(tab, "Open it on").click()
    with tab.rerun():
        page.get_by_role("menuitem", name="Kernels").click()
    expect(tab.charts.first).to_contain_text("my-model", timeout=PATIENCE)
    assert page.url.endswith("/kernels?learner=my-model")
