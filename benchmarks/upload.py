"""Upload a GPT-2 of the papers' size in Chromium, and visit every page that takes a learner."""

import tempfile
import time
from pathlib import Path

from fairness import watching
from servers import Tab, chromium, current
from timing import machine, print_table

from checkpoints import write_gpt2

PAGES = {
    "Diagnose": ["Kernels", "Linearity", "Degrees of freedom", "Risk", "Compare", "Prior"],
    "Look inside": ["Training", "Selection", "Mechanism"],
}
FORGET = "document.querySelectorAll('.js-plotly-plot').forEach(plot => (plot.dataset.old = 1))"
FIRST = "document.querySelector('.js-plotly-plot:not([data-old]) svg')"


def visit(tab: Tab, section: str, title: str) -> list[str]:
    tab.page.evaluate(FORGET)
    tab.page.get_by_text(section, exact=True).click()
    with tab.rerun(patience=900):
        started = time.perf_counter()
        tab.page.get_by_role("menuitem", name=title, exact=True).click()
        tab.page.wait_for_function(FIRST, polling=50)
        first = time.perf_counter() - started
    assert not tab.faults, tab.faults
    return [title, f"{first:.1f}", f"{time.perf_counter() - started:.0f}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, current() as server, chromium() as browser:
        write_gpt2(Path(folder))
        tab = Tab(browser, server).open("/your-checkpoint?learner=bayes")
        with watching(server) as sizes:
            with tab.rerun():
                started = time.perf_counter()
                tab.page.locator("input[type=file]").set_input_files(list(Path(folder).iterdir()))
            tab.page.locator(".js-plotly-plot").get_by_text("your run, df").wait_for()
            rows = [["The upload itself", *[f"{time.perf_counter() - started:.1f}"] * 2]]
            rows += [visit(tab, section, title) for section in PAGES for title in PAGES[section]]
    print(
        f"{machine()}. The server and its workers took at most {max(sizes):.2f} GB (target: 2).\n"
    )
    print_table(["Page", "First figure (5 s)", "Complete (s)"], rows)


if __name__ == "__main__":
    main()
