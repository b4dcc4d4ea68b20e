"""The implied prior's time and accuracy, and the accuracy and coverage of intervals from J."""

import time
from collections.abc import Callable

import numpy as np
import torch
from timing import machine, print_table
from torch import Tensor

import smootherlab as sl
from smootherlab.catalog import DEPTH_FAMILY
from smootherlab.formatting import number, percent, plus_minus

Kernel = Callable[[Tensor, Tensor], Tensor]
NOISE = 0.1
LEARNERS = ("bayes", *DEPTH_FAMILY, "encoder-noise-low", "encoder-noise-high", "knn:k=1")


def gaps(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, None] - b[None]).norm(dim=-1)


def gibbs(a: Tensor, b: Tensor) -> Tensor:
    """Its length scale grows along x."""
    left, right = 0.35 + 0.2 * a, 0.35 + 0.2 * b.T
    total = left**2 + right**2
    return (2 * left * right / total).sqrt() * torch.exp(-(gaps(a, b) ** 2) / total)


def gaussian(length: float) -> Kernel:
    return lambda a, b: torch.exp(-((gaps(a, b) / length) ** 2) / 2)


KERNELS = {  # name: (kernel, columns)
    "Gaussian, length 0.03": (gaussian(0.03), 1),
    "Gaussian, length 3": (gaussian(3.0), 1),
    "periodic": (lambda a, b: torch.exp(-2 * torch.sin(5 * gaps(a, b)) ** 2), 1),
    "Gibbs": (gibbs, 1),
    "Gaussian, 3 columns": (gaussian(0.7), 3),
    "cubic, 8 columns": (lambda a, b: (1 + a @ b.T / 8) ** 3, 8),
}


def bayes_rule(kernel: Kernel) -> Callable[..., Tensor]:
    def rule(x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        noise = NOISE**2 * torch.eye(len(x), dtype=x.dtype)
        return kernel(x_query, x) @ torch.linalg.solve(kernel(x, x) + noise, y)

    return rule


def kernels() -> None:
    rows = []
    for name, (kernel, d) in KERNELS.items():
        task = "legendre" if d == 1 else f"linear:d={d}"
        x = torch.tensor(sl.sample(task, n=100, seed=1).x)
        found, truth = sl.implied_prior(bayes_rule(kernel), task, NOISE), kernel(x, x).numpy()
        error = np.linalg.norm(found.covariance(x) - truth) / np.linalg.norm(truth)
        rows.append([name, number(error, 1)])
    print_table(["Kernel, as a plain callable", "Relative error of K"], rows)


def learners() -> None:
    rows = []
    for name in LEARNERS:
        learner = sl.load(name)
        started = time.perf_counter()
        found = sl.implied_prior(learner, learner.traits.task or "legendre")
        taken = time.perf_counter() - started
        ratios = (number(prior.signal_to_noise) for prior in (found, found.truth))
        rows.append(
            [
                *(
                    name,
                    percent(found.covariance_error),
                    str(found.rank),
                    "{} ({})".format(*ratios),
                ),
                f"{plus_minus(100 * found.unexplained, 100 * found.standard_error)}%",
                f"{taken:.1f}" + " (target: 5)" * (name == "depth-8"),
            ]
        )
    print_table(
        ["Learner", "Error of K", "Rank", "Var f/σ² (true)", "Unexplained", "Seconds"], rows
    )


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


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"One thread of {machine()}\n")
    learners()
    kernels()
    intervals()
