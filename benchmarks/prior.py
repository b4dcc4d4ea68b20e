"""The implied prior's time and accuracy, intervals from J, and `/prior` on a new server."""

import time
from functools import partial

import numpy as np
import torch
from servers import cores_in_use, current, view
from timing import machine, print_table, seconds

import smootherlab as sl
from smootherlab.catalog import DEPTH_FAMILY
from smootherlab.formatting import number, percent, plus_minus, share

LEARNERS = ("bayes", *DEPTH_FAMILY, "encoder-noise-low", "encoder-noise-high")


def learners() -> None:
    rows = []
    for name in LEARNERS:
        learner = sl.load(name)
        started = time.perf_counter()
        found = sl.implied_prior(learner)
        taken = time.perf_counter() - started
        errors = map(percent, (found.covariance_error, found.correlation_error))
        scale = f"{number(found.signal_to_noise)} ({number(found.truth.signal_to_noise)})"
        rows.append([name, *errors, scale, share(found.unexplained), f"{taken:.1f}"])
    header = ["Learner", "Error of K", "Of its shape", "Var f/σ² (true)", "J unexplained"]
    print_table([*header, "Seconds"], rows)


def nearly_matern() -> None:
    from battery_support import matern, one_percent_wrong, process  # `servers` finds the tests

    rows = []
    for smoothness, length, noise in [(0.5, 0.5, 0.03), (1.5, 0.3, 0.04), (2.5, 0.25, 0.05)]:
        case = one_percent_wrong(process(matern(smoothness, length), noise))
        found, x = sl.implied_prior(case.learner), sl.sample(case.task, 100).x
        error = np.linalg.norm(found.correlation(x) - case.kernel(x, x))
        error /= np.linalg.norm(case.kernel(x, x))
        truth = f"ν = {smoothness}, length {length}, σ = {noise}"
        rows.append([truth, found.kernel, percent(float(error)), share(found.unexplained)])
    print_table(["0.99 × a Matérn rule", "Named", "Error of the shape", "J unexplained"], rows)


def width_error(name: str, n: int) -> float:
    """The median relative error of a posterior interval's width, at the rows and on a grid."""
    errors = []
    for seed in range(16):
        p = sl.sample(n=n, seed=seed)
        at = np.append(p.x, np.linspace(-1, 1, 11))
        ours, exact = (sl.intervals(k, p.x, p.y, at, of="function") for k in (name, "bayes"))
        errors += list(((ours.upper - ours.lower) / (exact.upper - exact.lower) - 1).abs())
    return float(np.median(np.nan_to_num(errors, nan=np.inf)))


def intervals() -> None:
    rows = []
    for name in ("bayes", "depth-8"):
        for n in (4, 8, 32):
            table = sl.figure_data("coverage", name, n=n, prompts=200)
            shares = map(plus_minus, 100 * table.coverage, 100 * table.standard_error)
            rows.append([name, str(n), percent(width_error(name, n)), *shares])
    kinds = [f"{row.interval}, {row.where}" for row in table.itertuples()]
    print_table(["Learner", "n", "Error of the width", *kinds], rows)
    p, at = sl.sample(n=10_000), np.linspace(-1, 1, 10_000)
    times = [
        seconds(partial(call, "spline", p.x, p.y, at), 3) for call in (sl.predict, sl.intervals)
    ]
    row = ["10,000 rows and queries", *(f"{taken:.2f}" for taken in times)]
    print_table(["Seconds for `spline`", "The fit", "Its intervals"], [row])


def page() -> None:
    with current() as server:
        view(server, "your-checkpoint")
        while cores_in_use(server) > 0.05:  # until it has finished starting
            pass
        run = view(server, "prior")
    row = ["`/prior` with an empty cache", f"{run.first_figure:.2f}", f"{run.seconds:.2f}"]
    print_table(["Seconds", "First figure", "All"], [row])


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"One thread of {machine()}\n")
    page()
    learners()
    nearly_matern()
    intervals()
