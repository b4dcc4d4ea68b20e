"""The dashboard's speed for one visitor and for thirty.

`python benchmarks/classroom.py [moves] [restart] [class] [mixed] [ahead]`. It needs the `test`
extra and Chromium, and the visitors share the cores with the server.
"""

import argparse
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import torch
from servers import Run, Server, Tab, Visitor, chromium, current, view
from timing import machine, print_table, seconds

import smootherlab as sl

CLASS = 30
STUDIES = ("risk", "linearity", "degrees-of-freedom")
PAGES = (
    *(
        "",
        "kernels",
        *STUDIES,
        "stress",
        "compare",
        "prior",
        "training",
        "selection",
        "constructions",
    ),
    *("mechanism", "stress", "your-data", "your-checkpoint", "your-training"),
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
    waits = {}
    with tempfile.TemporaryDirectory() as folder, chromium(None if private else folder) as browser:
        for _ in range(0 if private else 2):
            Tab(browser, server).open("/kernels?learner=ols&seed=99").page.close()
        for page in pages:
            tab, started = Tab(browser, server), time.perf_counter()
            tab.open(f"/{page}")
            waits[page] = time.perf_counter() - started
            tab.page.close()
    return waits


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


def numbers_of_a_move() -> float:
    """Seconds on one thread for the numbers of one move on /kernels, with no server."""
    torch.set_num_threads(1)
    learners = [sl.load(name) for name in ("depth-1", "depth-2", "depth-4", "depth-8", "bayes")]
    prompt, grid = sl.sample(n=64), [[k / 50] for k in range(-50, 51)]

    def move() -> None:
        for learner in learners:
            sl.predict(learner, prompt.x, prompt.y, grid)
            sl.jacobian(learner, prompt.x, prompt.y)
            sl.jacobian(learner, prompt.x, prompt.y, [[0.0]])

    return seconds(move)


def _together(server: Server, students: list[tuple[str, list[float]]]) -> list[list[float]]:
    """Each opens a page, and then moves Noise to each value. All start at one moment."""
    ready = threading.Barrier(len(students))

    def student(address: str, noises: list[float]) -> list[float]:
        with Visitor(server) as visitor:
            slider = visitor.open(address).control("slider", "Noise").id
            ready.wait(120)
            runs = [visitor.open(address, move=(slider, round(noise, 2))) for noise in noises]
        assert all(run.figures and not run.errors for run in runs)
        return [run.seconds for run in runs]

    with ThreadPoolExecutor(len(students)) as threads:
        return list(threads.map(student, *zip(*students, strict=True)))


def _median(waits: list[list[float]]) -> float:
    return statistics.median(wait for each in waits for wait in each)


def a_class(repeats: int) -> None:
    numbers = numbers_of_a_move()
    with current() as server:
        moves = [[("kernels", [0.9 - 0.1 * k])] * CLASS for k in range(repeats)]
        same = statistics.median(_median(_together(server, each)) for each in moves)
        different = _median(_together(server, [("kernels", [0.2 + k / 100]) for k in range(CLASS)]))
    print_table(
        [f"{CLASS} visitors", "Median wait", f"Over one move's numbers, {numbers:.3f} s"],
        [
            [name, f"{wait:.2f} s", f"{wait / numbers:.1f}"]
            for name, wait in [("The same move", same), ("Different moves", different)]
        ],
    )


def mixed(repeats: int) -> None:
    """Everyone keeps moving, each on prompts of their own."""
    pages = ["kernels?"] * 20 + ["?step=3&"] * 10
    noises = [0.2 + 0.1 * k for k in range(repeats + 1)]
    with current() as server:
        waits = _together(server, [(f"{page}seed={k}", noises) for k, page in enumerate(pages)])
    print_table(
        ["All moving", "Median wait", "Longest"],
        [
            [name, f"{_median(group):.1f} s", f"{max(map(max, group)):.1f} s"]
            for name, group in [("20 on `/kernels`", waits[:20]), ("10 on the tour", waits[20:])]
        ],
    )


def ahead(repeats: int) -> None:
    """Ten visitors fetch the positions of Query and Depth ahead, while another moves Noise."""

    def fetch(visitor: Visitor, run: Run) -> None:
        assert all(visitor.ask_ahead(run, slider) for slider in ("query", "depth"))

    waits: list[list[float]] = [[], []]
    with current() as server, ExitStack() as stack:
        mover, *others = (stack.enter_context(Visitor(server)) for _ in range(11))
        slider = mover.open("kernels").control("slider", "Noise").id
        noises = (round(0.2 + k / 100, 2) for k in range(80))
        for round_ in range(repeats):
            runs = [v.open(f"kernels?seed={100 * round_ + k + 1}") for k, v in enumerate(others)]
            with ThreadPoolExecutor(len(others)) as threads:
                for beside, found in enumerate(waits):
                    fetches = threads.map(fetch, others[: 10 * beside], runs)
                    for _ in range(3):
                        time.sleep(0.2)
                        found.append(mover.open("kernels", move=(slider, next(noises))).seconds)
                    list(fetches)
    print_table(
        ["A move alone", "Beside ten visitors' work ahead"],
        [[f"{statistics.median(found):.2f} s" for found in waits]],
    )


if __name__ == "__main__":
    parts = {"moves": moves, "restart": restart, "class": a_class, "mixed": mixed, "ahead": ahead}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{machine()}\n")
    for part in arguments.parts:
        parts[part](arguments.repeats)
