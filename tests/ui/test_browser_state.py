"""However a view was reached, it is the view that its address opens in a new tab."""

from urllib.parse import urlsplit

import pytest
from browser_support import Tab

pytestmark = pytest.mark.slow

SHOWN = """() => {
  const all = (selector, inside = document) => [...inside.querySelectorAll(selector)];
  const value = input => input.type === "checkbox" ? input.checked : input.value;
  return {
    controls: all("[class*=st-key-control_]").map(control => [
      control.className.match(/st-key-control_(\\S+)/)[1],
      all("input", control).map(input => [value(input), input.min, input.max]),
      all("[aria-checked=true], [data-testid=stSliderThumbValue]", control).map(e => e.textContent),
    ]),
    findings: all("[data-testid=stMain] strong").map(bold => bold.textContent),
    traces: all(".js-plotly-plot").filter(plot => !plot.closest("details"))
      .map(plot => plot.data.map(trace => trace.name)),
  };
}"""


def pick(label, option):
    def act(tab):
        box = tab.page.get_by_role("combobox", name=label).first
        box.click()
        box.fill(option)
        tab.page.get_by_role("option", name=option).first.click()

    return act


def press(label, key):
    return lambda tab: tab.slider(label).press(key)


def menu(section, title):
    def act(tab):
        tab.page.get_by_text(section, exact=True).click()
        tab.page.get_by_role("menuitem", name=title).click()

    return act


def back(tab):
    tab.page.go_back()


JOURNEYS = {
    "a range changes": (
        "/constructions",
        [press("Steps", "ArrowLeft"), pick("Construction", "Lasso")],
    ),
    "the learner changes": (
        "/kernels?learner=ols&n=100&noise=0.5",
        [pick("Learner", "decoder-noise-mixed"), press("Context length", "ArrowLeft")],
    ),
    "the page changes": (
        "/kernels?depth=1&n=8&query=0.5",
        [menu("Look inside", "Mechanism"), menu("Diagnose", "Kernels")],
    ),
    "back to a bare address": ("/kernels", [press("Depth", "Home"), back]),
}


@pytest.mark.parametrize(("path", "steps"), JOURNEYS.values(), ids=JOURNEYS)
def test_controls_address_and_figures_agree(tab, browser, server, path, steps):
    stranger, before = Tab(browser, server), tab.open(path).page.evaluate(SHOWN)
    for step in steps:
        tab.page.bring_to_front()
        with tab.rerun():
            step(tab)
        tab.page.wait_for_timeout(500)  # a figure that is out of view is drawn after a rest
        shown, address = tab.page.evaluate(SHOWN), urlsplit(tab.page.url)
        assert shown["controls"] and shown != before
        assert shown == stranger.open(f"{address.path}?{address.query}").page.evaluate(SHOWN)
        before = shown
    stranger.page.close()
