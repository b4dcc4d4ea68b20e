"""From a slider's move until its figures are drawn, in Chromium.

    python benchmarks/sliders.py [--repeats 4] [--only Noise]

A move is a key press, or a drag by one stride. The slider is held until then.
Noise and n go to values that the server has not seen. The window is tall enough to show every
figure, and the time runs to the first frame after the last change in any of them.
The peer is the time that one thread takes for the numbers of a move of Noise.
"""

import argparse
import statistics

from classroom import numbers_of_a_move
from servers import Server, Tab, chromium, current
from timing import machine, print_table

# name: address, the slider's label, the sign of each move in turn, pixels in a stride
SLIDERS = {
    "Query, /kernels": ("/kernels", "Query", [1], 12),
    "Depth, /kernels": ("/kernels", "Depth", [-1, 1], 65),
    "Layer, /constructions": ("/constructions", "Layer", [1, -1], 110),
    "Layer, /mechanism": ("/mechanism?part=Attention", "Layer", [1, -1], 110),
    "Noise, /kernels": ("/kernels", "Noise", [1], 8),
    "n, /kernels": ("/kernels", "Context length", [-1], 2),
}
WATCH = """() => {
  window.timing = {};
  for (const type of ["keydown", "pointermove"]) {
    addEventListener(type, (event) => (timing.moved ??= event.timeStamp), true);
  }
  new MutationObserver((changes) => {
    const drawing = ({ target }) => target.closest?.(".js-plotly-plot svg");
    if (!changes.some(drawing)) return;
    requestAnimationFrame(() => setTimeout(() => (timing.drawn = performance.now())));
  }).observe(document.body, { subtree: true, childList: true, attributes: true });
}"""
SETTLED = """() => timing.drawn && performance.now() - timing.drawn > 400
  && document.querySelector("[data-test-script-state=notRunning]")"""


def move(tab: Tab, label: str, pixels: int, gesture: str) -> float:
    """Seconds until drawn."""
    page, slider = tab.page, tab.slider(label)
    slider.focus()
    if gesture == "drag":
        thumb = slider.locator("../..").bounding_box()
        x, y = thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
    page.wait_for_timeout(1000)  # the hand rests between moves
    page.evaluate("window.timing = {}")
    if gesture == "key":
        with tab.rerun():
            page.keyboard.press("ArrowRight" if pixels > 0 else "ArrowLeft")
    else:
        page.mouse.move(x + pixels, y)
        page.wait_for_function(SETTLED, polling=100)
        with tab.rerun():
            page.mouse.up()
    page.wait_for_function(SETTLED, polling=100)
    return float(page.evaluate("timing.drawn - timing.moved")) / 1000


def measure(server: Server, names: list[str], repeats: int) -> dict[tuple[str, str], float]:
    medians = {}
    with chromium() as browser:
        tab = Tab(browser, server, 1280, 2200)
        for name in names:
            path, label, signs, stride = SLIDERS[name]
            tab.open(path).page.evaluate(WATCH)
            strides = (stride * signs[turn % len(signs)] for turn in range(2 * repeats + 1))
            move(tab, label, next(strides), "key")  # the first move warms the browser's code
            for gesture in ("key", "drag"):
                times = [move(tab, label, next(strides), gesture) for _ in range(repeats)]
                medians[name, gesture] = statistics.median(times)
            assert not tab.faults, tab.faults
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--only", default="", help="sliders whose names contain this")
    options = parser.parse_args()
    names = [name for name in SLIDERS if options.only in name]
    with current() as server:
        now = measure(server, names, options.repeats)
    numbers = numbers_of_a_move()
    print(f"{machine()}. The numbers of a move take {numbers:.3f} s.")
    cells = {key: f"{taken:.2f} s, {taken / numbers:.1f}×" for key, taken in now.items()}
    rows = [[name, cells[name, "drag"], cells[name, "key"]] for name in names]
    print_table(["Until drawn, and over the numbers' time", "Drag", "Key"], rows)


if __name__ == "__main__":
    main()
