"""One visitor and thirty, on a real server on loopback: `python benchmarks/classroom.py`.

It needs the `test` extra and Chromium. The visitors share the cores with the server.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from timing import machine, print_table
from websockets.asyncio.client import connect

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from browser_support import Tab, chromium, serving

CLASS = 30
PAGES = [
    *("", "kernels", "linearity", "degrees-of-freedom", "risk", "compare", "training"),
    *("selection", "constructions", "mechanism", "your-data"),
]


@dataclass
class Run:
    """What one run of the script sent, and when."""

    seconds: float = 0.0
    first_figure: float = float("inf")
    figures: list[str] = field(default_factory=list)
    errors: int = 0
    sliders: dict[str, str] = field(default_factory=dict)  # label: id


def visitor(port: int) -> Any:
    address = f"ws://127.0.0.1:{port}/_stcore/stream"
    return connect(address, subprotocols=["streamlit"], max_size=None, proxy=None, open_timeout=60)  # type: ignore[list-item]


async def request(
    link: Any, page: str, query: str = "", move: tuple[str, float] | None = None
) -> Run:
    asked, run = BackMsg(), Run()
    asked.rerun_script.page_name, asked.rerun_script.query_string = page, query
    if move is not None:
        asked.rerun_script.widget_states.widgets.add(id=move[0]).double_array_value.data.append(
            move[1]
        )
    started = time.perf_counter()
    await link.send(asked.SerializeToString())
    async for frame in link:
        message, run.seconds = ForwardMsg.FromString(frame), time.perf_counter() - started
        element = message.delta.new_element
        if element.HasField("plotly_chart"):
            run.figures.append(element.plotly_chart.spec)
            run.first_figure = min(run.first_figure, run.seconds)
        if element.HasField("slider"):
            run.sliders[element.slider.label] = element.slider.id
        run.errors += element.HasField("exception") or element.alert.format == element.alert.ERROR
        if message.HasField("script_finished"):
            break
    return run


async def view(port: int, page: str, query: str = "") -> Run:
    async with visitor(port) as link:
        return await request(link, page, query)


async def together(port: int, noises: list[float]) -> list[Run]:
    """Everyone opens /kernels; then, at one moment, each moves the noise slider."""
    ready = asyncio.Barrier(len(noises))

    async def student(noise: float) -> Run:
        async with visitor(port) as link:
            slider = (await request(link, "kernels")).sliders["Noise"]
            await ready.wait()
            return await request(link, "kernels", move=(slider, noise))

    return await asyncio.gather(*map(student, noises))


def one_visitor() -> list[str]:
    with serving() as server, chromium() as browser:
        tab, times = Tab(browser, server, 1400, 1000).open("/kernels"), []
        for label, key in [("Noise", "ArrowRight"), ("Context length", "ArrowLeft")] * 6:
            started = time.perf_counter()
            tab.press(label, key)
            times.append(time.perf_counter() - started)
    return [
        "One visitor moves a slider on `/kernels` to a new value, until drawn",
        "1 s",
        _spread(times),
    ]


def warm_pages() -> list[str]:
    with serving() as server:
        cold = {page: asyncio.run(view(server.port, page)) for page in PAGES}
    with serving() as server:
        _until_idle(server.process.pid)
        warm = {page: asyncio.run(view(server.port, page)) for page in PAGES}
    print_table(
        ["Page", "First figure, cold", "Whole page, cold", "First figure, warm"],
        [
            [
                f"`/{p}`",
                f"{cold[p].first_figure:.1f} s",
                f"{cold[p].seconds:.1f} s",
                f"{warm[p].first_figure:.2f} s",
            ]
            for p in PAGES
        ],
    )
    return [
        "First figure of each page at its defaults, warm",
        "1 s",
        _spread([run.first_figure for run in warm.values()]),
    ]


def _until_idle(pid: int) -> None:
    """Left alone, the server prepares its pages, and then rests."""
    started, process = time.perf_counter(), psutil.Process(pid)
    time.sleep(5)
    while process.cpu_percent(interval=5) > 5:
        pass
    print(f"The server was warm within {time.perf_counter() - started - 5:.0f} s of starting.\n")


def a_class() -> list[list[str]]:
    noises = [round(0.2 + 0.01 * student, 2) for student in range(CLASS)]
    with serving() as server:
        same = asyncio.run(together(server.port, [0.9] * CLASS))
        different = asyncio.run(together(server.port, noises))
    with serving() as server:
        alone = [asyncio.run(view(server.port, "kernels", f"noise={noise}")) for noise in noises]
    equal = sum(
        bool(a.figures) and a.figures == b.figures for a, b in zip(alone, different, strict=True)
    )
    return [
        [f"{CLASS} visitors make the same move", "median 1.5 s", _outcome(same)],
        [
            f"{CLASS} visitors make different moves",
            "median 5 s",
            f"{_outcome(different)}; {equal} of {CLASS} equal to the answer alone",
        ],
    ]


def many_views(count: int) -> list[str]:
    """Each by a new visitor: mostly kernels at any n to 64, with other pages and longer prompts."""
    rng, sizes, errors = random.Random(0), [], 0
    with serving() as server:
        for seed in range(count):
            page, n = "kernels", rng.randint(1, 256 if seed % 50 == 0 else 64)
            if seed % 20 == 10:
                page, n = (
                    rng.choice(["linearity", "risk", "compare", "degrees-of-freedom"]),
                    rng.randint(4, 24),
                )
            noise, depth = rng.randint(1, 100) / 100, rng.choice([1, 2, 4, 8])
            query = f"seed={seed}&n={n}&noise={noise}&depth={depth}"
            errors += asyncio.run(view(server.port, page, query)).errors
            sizes.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
    marks = ", ".join(
        f"{sizes[k - 1]:.0f} MB after {k:,}" for k in (count // 2, 3 * count // 4, count)
    )
    return [
        f"{count:,} different views",
        "1,500 MB, and level",
        f"{marks}; most {max(sizes):.0f} MB; {errors} errors",
    ]


def _spread(times: list[float]) -> str:
    return f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s"


def _outcome(runs: list[Run]) -> str:
    return f"{_spread([run.seconds for run in runs])}; {sum(run.errors for run in runs)} errors"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--views", type=int, default=1000)
    views = parser.parse_args().views
    print(machine())
    print_table(
        ["Case", "Target", "Measured"], [one_visitor(), warm_pages(), *a_class(), many_views(views)]
    )
