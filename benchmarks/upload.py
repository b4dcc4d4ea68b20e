"""Upload a GPT-2 of the papers' size in Chromium, and visit every page that takes a learner."""

import tempfile
import time
from pathlib import Path

from fairness import watching
from servers import Tab, chromium, current
from timing import machine, print_table

from checkpoints import write_gpt2

PAGES = {
    "Diagnose": [
        "Kernels",
        "Linearity",
        "Degrees of freedom",
        "Risk",
        "Stress",
        "Compare",
        "Prior",
    ],
    "Look inside": ["Training", "Selection", "Mechanism"],
}
STAY = 10  # seconds
FORGET = "document.querySelectorAll('.js-plotly-plot').forEach(plot => (plot.dataset.old = 1))"
FIRST = "document.querySelector('.js-plotly-plot:not([data-old]) svg')"


def visit(tab: Tab, section: str, title: str, sizes: list[float]) -> list[str]:
    """The visitor stays for a while, and leaves a long study unfinished."""
    tab.page.get_by_text(section, exact=True).click()
    tab.page.evaluate(FORGET)
    del sizes[:-1]
    started, runs, first, progress = time.perf_counter(), tab.runs, "none", False
    tab.page.get_by_role("menuitem", name=title, exact=True).click()
    while (taken := time.perf_counter() - started) < STAY and (tab.runs == runs or first == "none"):
        if first == "none" and tab.page.evaluate(f"Boolean({FIRST})"):
            first = f"{taken:.1f}"
        progress = progress or tab.page.get_by_test_id("stProgress").count() > 0
        tab.page.wait_for_timeout(100)
    assert not tab.faults, tab.faults
    complete = f"over {STAY}" if tab.runs == runs else f"{taken:.0f}"
    return [title, first, complete, "yes" * progress, f"{max(sizes):.2f}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, current() as server, chromium() as browser:
        write_gpt2(Path(folder))
        tab = Tab(browser, server).open("/your-checkpoint?learner=bayes")
        with watching(server) as sizes:
            tab.page.evaluate(FORGET)
            started = time.perf_counter()
            with tab.rerun():
                tab.page.locator("input[type=file]").set_input_files(list(Path(folder).iterdir()))
            tab.page.get_by_text("Showing: your run").wait_for()
            tab.page.wait_for_function(FIRST)
            taken = time.perf_counter() - started
            rows = [["The upload, and its page", "", f"{taken:.0f}", "", f"{max(sizes):.2f}"]]
            rows += [
                visit(tab, section, title, sizes) for section in PAGES for title in PAGES[section]
            ]
    print(f"{machine()}. Memory is that of the server and its workers.\n")
    print_table(["Page", "First figure (s)", "Complete (s)", "Progress shown", "GB"], rows)


if __name__ == "__main__":
    main()
