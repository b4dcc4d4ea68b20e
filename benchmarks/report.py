"""The time for a whole report, beside one Jacobian, and for the summary of a long table."""

from functools import partial

import torch
from timing import machine, print_table, seconds

import smootherlab as sl
from smootherlab.diagnostics.summary import summarise
from smootherlab.learners.base import Learner
from smootherlab.tasks import Prompt


def whole_report(learner: Learner, prompt: Prompt) -> None:
    report = sl.inspect(learner, prompt.x, prompt.y)
    str(report), report.to_json(), report.to_html()


def main() -> None:
    torch.set_num_threads(1)
    print(f"{machine()}, one thread\n")
    learner, prompt = sl.load("depth-8"), sl.sample(n=64)
    jacobian = seconds(partial(sl.jacobian, learner, prompt.x, prompt.y))
    work = partial(whole_report, learner, prompt)
    # The implied prior and the Bayes tests depend on the learner alone, and are remembered.
    reports = {"First": seconds(work, 1, warm_up=False), "On further data": seconds(work, 3)}
    print_table(
        ["Report for depth-8, n = 64, as text, JSON and HTML", "Seconds", "Jacobians' worth"],
        [[case, f"{taken:.2f}", f"{taken / jacobian:.0f}"] for case, taken in reports.items()],
    )
    table, rows = sl.sample("curves", n=100_000), []
    for name in ("ols", "spline", "knn", "gp", "general"):
        model = sl.rescaled(name) if name == "general" else sl.load(name)
        taken = seconds(partial(summarise, model, table.x, table.y), repeats=1, warm_up=False)
        rows.append([name, f"{taken:.1f}"])
    print_table(["Summary of 100,000 rows", "Seconds"], rows)


if __name__ == "__main__":
    main()
