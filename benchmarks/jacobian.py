"""The tuned Jacobian beside torch: `python benchmarks/jacobian.py [speed] [memory] [encoder]`.

Both sides run the model in float32, on one thread, in this one process. The other two parts
run only when named. They start J at the longest context, where the whole of it would take an hour.
"""

import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timing import machine, peak_megabytes, print_table, seconds
from torch import Tensor

import smootherlab as sl
from smootherlab.progress import listening

Fit = Callable[[Tensor], Tensor]
Route = Callable[[Fit, Tensor], Tensor]
PROBLEMS, DRAWS = 16, 40
# A model and its number of queries, by default all rows. Few queries take another route.
LONGEST = [("depth-8", None), ("depth-8", 1), ("smoother", None)]
LONGEST_ENCODER = [("encoder-sparse", None), ("encoder-sparse", 1)]  # the largest; takes minutes
HEADER = ["Case", "Seconds", "torch's fastest route", "Times as fast"]


def row_by_row(fit: Fit, y: Tensor) -> Tensor:
    labels = y.clone().requires_grad_()
    return torch.stack(
        [torch.autograd.grad(row, labels, retain_graph=True)[0] for row in fit(labels)]
    )


def reverse(chunk: int) -> Route:
    return lambda fit, y: torch.func.jacrev(fit, chunk_size=chunk)(y)


ROUTES = [row_by_row, reverse(4), reverse(16), reverse(64)]


def by_torch(route: Route, learner: Any, x: np.ndarray, y: np.ndarray) -> Callable[[], Tensor]:
    rows = torch.tensor(x).float()
    return partial(route, lambda labels: learner(rows, labels, rows), torch.tensor(y).float())


def fastest(learner: Any, x: np.ndarray, y: np.ndarray) -> Route:
    routes = ROUTES if len(y) <= 64 else ROUTES[:2]  # large chunks are then far behind
    return min(routes, key=lambda route: seconds(by_torch(route, learner, x, y), 1, False))


def in_turn(ours: Callable[[], object], theirs: Callable[[], object], rounds: int) -> list[float]:
    """Their median times. They alternate, so that a busy spell slows both."""
    ours()
    times = [[seconds(work, 1, False) for work in (ours, theirs)] for _ in range(rounds)]
    return list(np.median(times, 0))


def row(case: str, ours: float, theirs: float) -> list[str]:
    return [case, f"{ours:.2g}", f"{theirs:.3g}", f"{theirs / ours:.1f}"]


def jacobian_row(name: str, learner: Any, prompt: Any, rounds: int = 3) -> list[str]:
    x, y = prompt.x, prompt.y
    ours = partial(sl.jacobian, learner, x, y)
    theirs = by_torch(fastest(learner, x, y), learner, x, y)
    np.testing.assert_allclose(ours(), theirs(), atol=1e-3)
    return row(f"{name}: J, n = {len(y)}", *in_turn(ours, theirs, rounds))


def curve_row(name: str, learner: Any, prompt: Any) -> list[str]:
    x, y, n = prompt.x, prompt.y, len(prompt.y)
    route = fastest(learner, x[: n // 2], y[: n // 2])

    def theirs() -> object:
        return [by_torch(route, learner, x[:k], y[:k])().trace() for k in range(1, n + 1)]

    ours = partial(sl.df_curve, learner, x, y)
    return row(f"{name}: df curve, n = 1..{n}", *in_turn(ours, theirs, 1))


def speed() -> None:
    model, short = sl.load("depth-8"), sl.sample(n=64)
    study = partial(sl.sure_study, model, problems=PROBLEMS, draws=DRAWS)
    one = seconds(by_torch(fastest(model, short.x, short.y), model, short.x, short.y))
    rows = [
        jacobian_row("`depth-8`", model, short, rounds=15),
        jacobian_row("`depth-8`", model, sl.sample(n=256), rounds=1),
        curve_row("`depth-8`", model, short),
        row(
            f"`depth-8`: SURE study, {PROBLEMS} × {DRAWS}",
            seconds(study, 2),
            PROBLEMS * DRAWS * one,
        ),
        jacobian_row("`smoother`", sl.load("smoother"), sl.sample(n=133)),
    ]
    print_table(HEADER, rows)
    gap = study(problems=4).df - study(problems=4, exact=True).df
    print(f"The study's df is {np.sqrt(np.mean(gap**2)):.2f} rms from exact.\n")


def first_steps(name: str, queries: int | None) -> None:
    """J at the longest context, until its first step is done. No later one needs more memory."""
    learner: Any = sl.load(name)
    prompt = sl.sample(
        "tables:d=12" if name == "smoother" else learner.traits.task, n=learner.traits.max_n
    )

    def stop(share: float) -> None:
        if share > 0:
            raise TimeoutError

    result = np.ones((len(prompt.y), len(prompt.y)))  # its pages, which stopping leaves untouched
    with suppress(TimeoutError), listening(stop):
        sl.jacobian(learner, prompt.x, prompt.y, prompt.x[:queries])
    del result


def memory(cases: list[tuple[str, int | None]]) -> None:
    setup = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import jacobian"
    rows = []
    for name, queries in cases:
        peak = peak_megabytes(setup, f"jacobian.first_steps({name!r}, {queries})")[1]
        n = sl.load(name).traits.max_n or 0
        rows.append([f"`{name}`", f"{queries or n:,} × {n:,}", f"{peak:,.0f}"])
    print_table(["Model", "J", "Peak MB"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "There is a performance drop")
    torch.set_num_threads(1)
    print(f"One thread of {machine()}; torch {torch.__version__}\n")
    for part in sys.argv[1:] or ["speed"]:
        if part == "speed":
            speed()
        else:
            memory({"memory": LONGEST, "encoder": LONGEST_ENCODER}[part])
