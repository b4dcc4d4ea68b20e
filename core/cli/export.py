"""Write the tour as one HTML file, whose sliders work with no server and no network."""

import argparse
from pathlib import Path

from .terminal import progress_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "learner",
        nargs="?",
        default="depth-8",
        metavar="LEARNER",
        help="a name such as spline:df=6, a checkpoint, a run, or FILE.py::NAME; default: depth-8",
    )
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="lesson.html")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the prompts")


def run(arguments: argparse.Namespace) -> None:
    from ..atomic import require_folder, write_atomically
    from ..loading import from_command_line
    from ..reports import lesson

    require_folder(arguments.out.parent)
    with progress_line():
        page = lesson.document(from_command_line(arguments.learner), arguments.seed)
    write_atomically(arguments.out, page.encode())
    print(f"The lesson is in {arguments.out}")
