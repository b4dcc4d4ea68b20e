"""The dashboard's speed for one visitor and for thirty.

`python benchmarks/classroom.py [moves] [restart] [class]`. It needs the `test` extra and Chromium,
and the visitors share the cores with the server.
"""

import argparse
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from servers import Server, Tab, Visitor, chromium, current, view
from timing import machine, print_table

CLASS = 30
STUDIES = ("risk", "linearity", "degrees-of-freedom")
PAGES = (
    *("", "kernels", *STUDIES, "compare", "prior", "training", "selection", "constructions"),
    *("mechanism", "your-data", "your-checkpoint", "your-training"),
)
FIRST_TRACE = "JSON.stringify(document.querySelector('.js-plotly-plot')?.data?.[0].y ?? null)"


def _moves(server: Server, repeats: int) -> dict[str, tuple[float, float]]:
    """Median seconds from a step of the Noise slider to the first new points, and to the last."""
    found = {}
    with chromium() as browser:
        for page in STUDIES:
            tab, first, last = Tab(browser, server).open(f"/{page}"), [], []
            for _ in range(repeats):
                before, slider = tab.page.evaluate(FIRST_TRACE), tab.slider("Noise")
                slider.focus()
                with tab.rerun():
                    started = time.perf_counter()
                    tab.page.keyboard.press("ArrowRight")
                    changed = f"old => ![old, 'null'].includes({FIRST_TRACE})"
                    tab.page.wait_for_function(changed, arg=before, polling=20)
                    first.append(time.perf_counter() - started)
                last.append(time.perf_counter() - started)
            found[page] = statistics.median(first), statistics.median(last)
            tab.page.close()
    return found


def moves(repeats: int) -> None:
    with current() as server:
        times = _moves(server, repeats)
    print_table(
        ["After a move", "First points", "Complete"],
        [[f"`/{page}`", *(f"{taken:.2f} s" for taken in times[page])] for page in STUDIES],
    )


def _openings(server: Server, pages: list[str], private: bool = True) -> dict[str, float]:
    """Seconds until each page is drawn, in a new tab.

    A private window compiles the scripts for every tab. A usual one keeps them after two uses, so
    it first opens a view that shares no results with the timed ones.
    """
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, chromium(None if private else folder) as browser:
        for _ in range(0 if private else 2):
            Tab(browser, server).open("/kernels?learner=ols&seed=99").page.close()
        for page in pages:
            tab, started = Tab(browser, server), time.perf_counter()
            tab.open(f"/{page}")
            seconds[page] = time.perf_counter() - started
            tab.page.close()
    return seconds


def restart(_: int) -> None:
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        with current(cache=Path(folder)) as server:
            columns["First run"] = {page: view(server, page).seconds for page in PAGES}
        for title, private in (("Restarted", False), ("In a private window", True)):
            with current(cache=Path(folder)) as server:
                columns[title] = _openings(server, list(PAGES), private)
    print_table(
        ["Page", *columns],
        [
            [f"`/{page}`", *(f"{t[page]:.1f} s" if page in t else "" for t in columns.values())]
            for page in PAGES
        ],
    )


def _together(server: Server, noises: list[float]) -> float:
    """Everyone opens /kernels, and then moves the Noise slider at one moment. The median wait."""
    ready = threading.Barrier(len(noises))

    def student(noise: float) -> float:
        with Visitor(server) as visitor:
            slider = visitor.open("kernels").control("slider", "Noise").id
            ready.wait(120)
            run = visitor.open("kernels", move=(slider, noise))
        assert run.figures and not run.errors, run.errors
        return float(run.seconds)

    with ThreadPoolExecutor(len(noises)) as students:
        return statistics.median(students.map(student, noises))


def a_class(repeats: int) -> None:
    with current() as server:
        same = statistics.median(_together(server, [0.9 - 0.1 * k] * CLASS) for k in range(repeats))
        different = _together(server, [round(0.2 + 0.01 * k, 2) for k in range(CLASS)])
    print_table(
        [f"{CLASS} visitors", "Median wait"],
        [["The same move", f"{same:.2f} s"], ["Different moves", f"{different:.2f} s"]],
    )


if __name__ == "__main__":
    parts = {"moves": moves, "restart": restart, "class": a_class}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{machine()}\n")
    for part in arguments.parts:
        parts[part](arguments.repeats)
