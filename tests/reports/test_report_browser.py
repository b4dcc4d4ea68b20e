import pytest

from smootherlab.reports import html
from smootherlab.views.plots import theme

MARKUP = "</script><img src=pixel.png> & $x$"


@pytest.mark.parametrize("build", [html.document, html.fragment])
def test_a_page_and_a_notebooks_frame_draw_their_figures_offline(build, browser, tmp_path):
    figure = theme.figure([theme.points([1], [2], "data")], xaxis=theme.axis(theme.plain(MARKUP)))
    page = tmp_path / "page.html"
    page.write_text(build(MARKUP, ["Before the figure.", figure]), "utf-8-sig")
    with browser.new_context(offline=True) as context:
        tab, events = context.new_page(), []
        tab.on("pageerror", events.append)
        tab.on("request", lambda request: events.append(request.url))
        tab.goto(page.as_uri())
        assert tab.frames[-1].locator(".xtitle").text_content() == MARKUP
        assert tab.locator("h1").text_content() == MARKUP
    assert events == [page.as_uri()]
