"""Report a learner's df, risk, kernel and nearest classical smoother, on a table or a prompt."""

import argparse
import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..formatting import short_label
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
    from ..diagnostics.inspection import inspection
    from ..diagnostics.suitability import outside_training
    from ..reports.report import Report
    from ..tasks import trusted_task

    task = prompts.task_of(learner) if arguments.task is None else trusted_task(arguments.task)
    n = arguments.n or prompts.usual_n(learner, min(64, task.max_n or 64))
    name = short_label(str(task))
    prompt = prompts.sample(task, n, noise, arguments.seed)
    found = inspection(learner, prompt.x, prompt.y, prompt.noise, arguments.seed, task=task)
    notes = list(found.notes)
    if arguments.task is None and learner.traits.task is None:
        notes.insert(0, f"{learner.label} has no task, so the prompt is from {name}. See --task.")
    if gap := outside_training(learner, learner.traits.trained_n or n, task, noise):
        notes.insert(0, f"{learner.label} was trained {gap}.")
    return Report(
        **vars(dataclasses.replace(found, notes=tuple(notes))),
        source=f"a prompt of {name}, seed {arguments.seed}",
    )


def _on_a_table(learner: "Learner", noise: float | None, arguments: argparse.Namespace) -> "Report":
    from ..diagnostics.inspection import inspection
    from ..learners.rescaled import for_real_data
    from ..reports.report import Report

    data = table_flags.dataset(arguments)
    fitting, notes = for_real_data(learner), list(data.notes)
    if fitting is not learner:
        notes.append(
            f"{learner.label} was rescaled: it sees the data in the range that it was made for, "
            "in a fixed shuffled order. Results are in the table's units and order."
        )
    found = inspection(fitting, data.x, data.y, noise, arguments.seed, arguments.n)
    return Report(
        **vars(dataclasses.replace(found, notes=(*notes, *found.notes))),
        source=f"{arguments.data.name}: {data.y_name} against {', '.join(data.x_names)}",
        x_names=data.x_names,
        y_name=data.y_name,
        dates=data.x_dates[0],
        lines=data.rows,
    )
