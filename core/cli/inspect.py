"""Report a learner's df, risk, kernel and nearest classical smoother, on a table or a prompt."""

import argparse
import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..formatting import short_label
from ..notes import Note
from ..settings import require, whole
from . import table_flags
from .terminal import progress_line

if TYPE_CHECKING:
    from ..learners.base import Learner
    from ..reports.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("learner", metavar="LEARNER", help="a name (spline:df=6), a path, or my_model.py::learner")
    table_flags.configure(parser)
    add("--task", metavar="TASK", help="draws the prompt: linear:d=3, or priors.py::waves")
    add("--noise", type=float, metavar="SD", help="σ; else estimated, or the task's own")
    add(
        "--n", type=int, metavar="N", help="the prompt's rows, or the most rows of the table to use"
    )
    add("--seed", type=int, default=0, metavar="N", help="picks the prompt and the random draws")
    add("--json", action="store_true", help="print one JSON object")
    add("--html", type=Path, metavar="FILE", help="write one page that opens offline")


def run(arguments: argparse.Namespace) -> None:
    from ..inputs import as_noise

    _require_consistent(arguments)
    noise = None if arguments.noise is None else as_noise(arguments.noise)
    # Whatever a user's model prints must not end up in the JSON.
    with contextlib.redirect_stdout(sys.stderr), progress_line():
        from ..loading import from_command_line

        learner = from_command_line(arguments.learner)
        report_on = _on_a_prompt if arguments.data is None else _on_a_table
        report = report_on(learner, noise, arguments)
    if arguments.html is not None:
        report.to_html(arguments.html)
    if arguments.json:
        print(report.to_json())
    elif arguments.html is None:
        print(report)
    else:
        print(*report.notes, f"The report is in {arguments.html}", sep="\n")


def _require_consistent(arguments: argparse.Namespace) -> None:
    data, page = arguments.data, arguments.html
    require(
        not (data and arguments.task),
        "--task draws a prompt and --data reads one. Give only one of them.",
    )
    whole(arguments.seed, "--seed", least=0)
    if arguments.n is not None:
        whole(arguments.n, "--n", most=10**6)
    table_flags.require_data(arguments)
    require(
        not (data and page and page.resolve() == data.resolve()),
        f"--html {page} would overwrite the data. Choose another name.",
    )


def _on_a_prompt(
    learner: "Learner", noise: float | None, arguments: argparse.Namespace
) -> "Report":
    from ..diagnostics import prompts
    from ..diagnostics.suitability import outside_training
    from ..reports.report import report_on
    from ..tasks import trusted_task
    from ..views.rows import named_rows

    task = prompts.task_of(learner) if arguments.task is None else trusted_task(arguments.task)
    n = arguments.n or prompts.usual_n(learner, min(64, task.max_n or 64))
    name, seed, notes = short_label(str(task)), arguments.seed, []
    if gap := outside_training(learner, learner.traits.trained_n or n, task, noise):
        notes.append(Note(f"{learner.label} was trained {gap}.", "training"))
    if arguments.task is None and learner.traits.task is None:
        words = f"{learner.label} has no task, so the prompt is from {name}. See --task."
        notes.append(Note(words, "data"))
    prompt, source = prompts.sample(task, n, noise, seed), f"a prompt of {name}, seed {seed}"
    rows = named_rows(prompt.x, prompt.y, None, None)
    return report_on(learner, rows, prompt.noise, seed, task=task, source=source, notes=notes)


def _on_a_table(learner: "Learner", noise: float | None, arguments: argparse.Namespace) -> "Report":
    from ..learners.encoded import encoded
    from ..learners.rescaled import for_real_data
    from ..reports.report import report_on
    from ..views.rows import table_rows

    data = table_flags.dataset(arguments)
    fitting, notes = for_real_data(learner), [Note(note, "data") for note in data.notes]
    if fitting is not learner:
        words = (
            f"{learner.label} was rescaled: it sees the data in the range that it was made for, "
            "in a fixed shuffled order. Results are in the table's units and order."
        )
        notes.append(Note(words, "data"))
    rows = table_rows(*data.frames())
    fitting = encoded(fitting, rows.encoding)
    source = f"{arguments.data.name}: {data.y_name} against {', '.join(data.x_names)}"
    return report_on(
        fitting, rows, noise, arguments.seed, max_rows=arguments.n, source=source, notes=notes
    )
