"""Retake the manual's pictures from a real dashboard: `python docs/pictures.py`."""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent
sys.path.append(str(DOCS.parent / "tests"))
from browser_support import Tab, chromium, offline_images, serving  # noqa: E402

VIEWS = {
    "lesson-kernel": "/?step=2",
    "lesson-bayes": "/?step=3",
    "lesson-sure": "/?step=5",
    "prior": "/prior",
    "your-data": "/your-data",
    "your-data-effects": "/your-data?table=diabetes",
}


def picture(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content)).convert("RGB")


def keep(content: bytes, name: str) -> None:
    small = picture(content).quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    small.save(DOCS / "images" / f"{name}.png", optimize=True)


def walk_through() -> None:
    """Run the page's own code, which leaves model.onnx in the working folder."""
    page = (DOCS / "your-model.md").read_text(encoding="utf-8")
    code = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0]
    with offline_images():
        exec(code.replace("kernels.svg", "kernels.png"), {})
    keep(Path("kernels.png").read_bytes(), "your-model")


def animation(tab: Tab) -> None:
    """A drag of the query, and then one of the context's length."""
    page, frames = tab.open("/kernels").page, []
    for label, moves, wait in (
        ("Query", [*range(0, 70, 10), *range(70, -70, -10), *range(-70, 1, 10)], 100),
        ("Context length", [*range(0, -39, -3), *range(-39, 1, 3)], 700),
    ):
        thumb = tab.slider(label).locator("../..").bounding_box()
        x, y = thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        for move in moves:
            page.mouse.move(x + move, y)
            page.wait_for_timeout(wait)
            frames.append(picture(page.screenshot()))
        page.mouse.up()
    # One palette for all, so that a frame stores only what changed.
    palette = frames[0].quantize(256, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        DOCS / "images" / "live.gif", save_all=True, append_images=rest, duration=140, loop=0
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        walk_through()
        with serving() as server, chromium() as browser:
            tab = Tab(browser, server)
            animation(tab)
            for name, address in VIEWS.items():
                keep(tab.open(address).page.screenshot(), name)
            tab.open("/your-checkpoint?learner=bayes")
            with tab.rerun():
                tab.page.locator("input[type=file]").set_input_files("model.onnx")
            tab.page.get_by_text(re.compile(r"model, df \d")).wait_for()
            keep(tab.page.screenshot(), "your-checkpoint")


if __name__ == "__main__":
    main()
