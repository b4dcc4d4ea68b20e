"""On /your-data, the controls, the address and the figure agree, and no table vanishes silently."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from browser_support import DRAWN
from tables_support import workbook

pytestmark = pytest.mark.slow

START = "/your-data?table=cars&learners=ols"
SHEETS = {
    "low": [["x", "y", "z"], *([k, k % 3, k] for k in range(6))],
    "high": [["day", "height"], *([k, 70 + k % 2] for k in range(6))],
}


def parameters(tab):
    """But for the mark of the file."""
    return {k: v for k, v in parse_qsl(urlsplit(tab.page.url).query) if k != "mark"}


def upload(tab, name, content):
    with tab.rerun():
        file = {"name": name, "mimeType": "text/plain", "buffer": content}
        tab.page.locator("input[type=file]").set_input_files(file)
    # A file that replaces another takes two runs: the uploader is emptied first.
    tab.page.wait_for_function(
        "name => [...document.querySelectorAll('.st-key-control_table *')]"
        ".some(part => [part.value, part.textContent].includes(name))",
        arg=name,
    )
    tab.page.wait_for_function(DRAWN)


def pick(tab, label, option):
    tab.page.locator(f".st-key-control_{label}").get_by_role("combobox").click()
    with tab.rerun():
        tab.page.get_by_role("option", name=option, exact=True).click()


def go(tab, section, title):
    tab.page.get_by_text(section, exact=True).click()
    with tab.rerun():
        tab.page.get_by_role("menuitem", name=title).click()


def drawn_y(tab):
    return tab.charts.first.locator(".ytitle").text_content()


def test_a_table_and_its_choices_outlast_the_menu_and_a_reload(tab):
    content, sigma = workbook(**SHEETS), tab.page.locator(".st-key-control_sigma input")
    upload(tab.open(START), "two.xlsx", content)
    sigma.fill("3")
    with tab.rerun():
        sigma.press("Enter")
    pick(tab, "sheet", "high")
    chosen = {"table": "own", "learners": "ols", "sheet": "2"}
    assert (parameters(tab), sigma.input_value(), drawn_y(tab)) == (chosen, "", "height")

    go(tab, "Bring your own", "Your checkpoint")
    go(tab, "Bring your own", "Your data")
    assert (parameters(tab), drawn_y(tab)) == (chosen, "height")

    with tab.rerun():
        tab.page.reload()
    assert tab.page.get_by_text("gone after a reload").count() == 1 and not tab.charts.count()
    upload(tab, "two.xlsx", content)
    assert (parameters(tab), drawn_y(tab)) == (chosen, "height")

    with tab.rerun():
        tab.page.get_by_role("button", name="Remove my table").click()
    assert (parameters(tab), drawn_y(tab)) == ({"learners": "ols"}, "accel")
    assert not tab.page.get_by_text("two.xlsx").count()


def test_a_refused_file_between_good_ones_leaves_the_controls_alone(tab):
    tab.open(START)
    files = {
        b"x,first\n1,2\n2,3\n3,5\n": "first",
        b"%PDF-1.4": None,
        b"a,b,second\n1,0,2\n2,0,3\n3,1,5\n": "second",
        b"x,y\n01/02/2020,1\n03/04/2020,2\n": None,
        b"x,third\n1,2\n2,3\n3,5\n": "third",
    }
    for place, (content, y) in enumerate(files.items()):
        upload(tab, f"{place}.csv", content)
        assert parameters(tab) == {"table": "own"} | ({} if place else {"learners": "ols"})
        assert drawn_y(tab) == y if y else not tab.charts.count()
    assert "smoother" in tab.page.locator(".st-key-control_learners").inner_text()


def test_no_setting_reaches_another_file_by_replacement_or_by_back(tab):
    first, second = (("x,y\n" + "".join(f"{k},{k % 3 * u}\n" for k in range(9))) for u in (1, 100))
    upload(tab.open(START), "a.csv", first.encode())
    sigma = tab.page.locator(".st-key-control_sigma input")
    sigma.fill("0.2")
    with tab.rerun():
        sigma.press("Enter")
    upload(tab, "b.csv", second.encode())
    assert (parameters(tab), sigma.input_value()) == ({"table": "own"}, "")
    while "sigma" not in parameters(tab):
        with tab.rerun():
            tab.page.go_back()
    assert tab.page.get_by_text("an earlier table than b.csv").count() and not tab.charts.count()
    with tab.rerun():
        tab.page.get_by_role("button", name="Start afresh").click()
    assert (parameters(tab), drawn_y(tab)) == ({"table": "own"}, "y")
