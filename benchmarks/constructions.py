"""Time and memory of each construction's Jacobian, beside backward passes through the plain pass.

Run `python benchmarks/constructions.py`. The target is 2 s and 1 GB at the page's defaults.
The estimate is `learner.cost`, by which the dashboard refuses a view beforehand.
"""

from functools import partial
from typing import Any

import torch
from timing import machine, peak_megabytes, print_table, seconds

import smootherlab as sl
from smootherlab import catalog
from smootherlab.constructions.base import Construction

KINDS = [name.partition("-")[2] for name in catalog.NAMED if name.startswith("constructed-")]

SETUP = """
import smootherlab as sl
learner = sl.load("constructed-{kind}", d={d})
prompt = sl.sample(sl.describe(learner).task, n={n})
"""


def plain_jacobian(learner: Construction, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """A backward pass for each query, with whole attention matrices."""
    return torch.autograd.functional.jacobian(
        lambda labels: learner.run(x[None], labels[None], x[None])[0], y
    )


def row(kind: str, n: int, d: int, with_plain: bool) -> list[str]:
    setup, names = SETUP.format(kind=kind, n=n, d=d), dict[str, Any]()
    exec(setup, names)
    learner, prompt = names["learner"], names["prompt"]
    ours = seconds(partial(sl.jacobian, learner, prompt.x, prompt.y), repeats=3)
    _, peak = peak_megabytes(setup, "sl.jacobian(learner, prompt.x, prompt.y)")
    estimate = learner.cost(n, d).jacobian
    cells = [kind, f"{n}, {d}", f"{1000 * ours:.0f}", f"{1000 * estimate:.0f}", f"{peak:.0f}"]
    if not with_plain:
        return [*cells, "", ""]
    x, y = torch.tensor(prompt.x), torch.tensor(prompt.y)
    plain = seconds(partial(plain_jacobian, learner, x, y), repeats=1, warm_up=False)
    return [*cells, f"{1000 * plain:.0f}", f"{plain / ours:.0f}"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(machine(), "one thread\n", sep=", ")
    print_table(
        [
            "Construction",
            "n, d",
            "J (ms)",
            "Estimate (ms)",
            "Peak (MB)",
            "Plain pass (ms)",
            "Ratio",
        ],
        [row(kind, 32, 2, with_plain=True) for kind in KINDS]
        + [row(kind, 256, 5, with_plain=False) for kind in KINDS],
    )
