"""The tuned Jacobian beside torch's fastest route: `python benchmarks/jacobian.py [--threads N]`.

Both sides run the model in float32, at equal threads, in this one process.
"""

import argparse
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import torch
from timing import machine, peak_megabytes, print_table, seconds
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

import smootherlab as sl
from smootherlab.models.tuned.kernels import product

Fit = Callable[[Tensor], Tensor]
Route = Callable[[Fit, Tensor], Tensor]
MODEL, PROBLEMS, DRAWS = "depth-8", 16, 40


def row_by_row(fit: Fit, y: Tensor) -> Tensor:
    labels = y.clone().requires_grad_()
    return torch.stack(
        [torch.autograd.grad(row, labels, retain_graph=True)[0] for row in fit(labels)]
    )


def reverse(chunk: int | None) -> Route:
    return lambda fit, y: torch.func.jacrev(fit, chunk_size=chunk)(y)


ROUTES: dict[str, Route] = {
    "a backward pass per row": row_by_row,
    **{f"jacrev, chunks of {chunk}": reverse(chunk) for chunk in (2, 4, 8, 16, 32)},
    "jacrev": reverse(None),
    "jacfwd": lambda fit, y: torch.func.jacfwd(fit)(y),
}


def by_torch(route: Route, n: int, model: str = MODEL) -> Callable[[], Tensor]:
    learner, prompt = sl.load(model), sl.sample(n=n)
    x, y = torch.tensor(prompt.x).float(), torch.tensor(prompt.y).float()
    return partial(route, lambda labels: learner(x, labels, x), y)


def fastest(n: int, model: str = MODEL) -> list[str]:
    """The routes that came within a fifth of the best."""
    warm, once = n <= 64, {}
    for name, route in ROUTES.items():
        if n >= 256 and name in ("jacrev", "jacfwd"):  # far behind, and they take gigabytes
            continue
        with suppress(NotImplementedError):  # fused attention has no forward mode
            once[name] = seconds(by_torch(route, n, model), 3 if warm else 1, warm)
    return sorted(
        (name for name in once if once[name] < 1.2 * min(once.values())), key=once.__getitem__
    )[:3]


def in_turn(
    routes: list[str], n: int, ours: Callable[[], object], rounds: int, model: str = MODEL
) -> tuple[str, float, float]:
    """The best route, its median time and ours. They alternate, so a busy spell slows both.

    At n = 64 each runs twice and the second counts, or it would pay for the caches and the heap
    that the one before it left.
    """
    ours()
    works = [*(by_torch(ROUTES[name], n, model) for name in routes), ours]
    *theirs, mine = np.median(
        [[seconds(work, 1, n <= 64) for work in works] for _ in range(rounds)], 0
    )
    return routes[int(np.argmin(theirs))], min(theirs), mine


def whole_curve(route: str, ours: Callable[[], object]) -> tuple[str, float, float]:
    ours()
    theirs, mine = 0.0, []
    for n in range(1, 65):
        theirs += min(seconds(by_torch(ROUTES[name], n), 1, False) for name in {route, "jacrev"})
        mine.append(seconds(ours, 1, False))
    return f"at each n, the faster of jacrev and {route}", theirs, float(np.median(mine))


def operations(work: Callable[[], object]) -> int:
    """Floating-point operations in the matrix products that `work` does."""
    linear = getattr(torch.ops.mkldnn, "_linear_pointwise", None)

    def linear_count(rows: torch.Size, *_: object, out_shape: torch.Size, **__: object) -> int:
        return 2 * rows.numel() * out_shape[-1]

    def accumulate_count(_: torch.Size, left: torch.Size, right: torch.Size, **__: object) -> int:
        return 2 * left.numel() * right[-1]

    rules = {torch.ops.aten.baddbmm_: accumulate_count} | ({linear: linear_count} if linear else {})
    with FlopCounterMode(display=False, custom_mapping=rules) as counter:
        counter.mod_tracker.__exit__()  # its hooks make `autograd.grad` fail on a module's input
        work()
    return counter.get_total_flops()


def multiply_rates() -> tuple[float, float]:
    """Operations a second on 1024² matrices: by torch.mm, and by the best kernel that torch has."""
    a = torch.randn(1024, 1024)
    plain, best = (2 * 1024**3 / seconds(partial(f, a, a), 15) for f in (torch.mm, product))
    return plain, max(plain, best)


def tuned(function: Callable[..., object], n: int, model: str = MODEL) -> Callable[[], object]:
    prompt = sl.sample(n=n)
    return partial(function, sl.load(model), prompt.x, prompt.y)


def compare() -> None:
    plain_rate, rate = multiply_rates()
    print(
        f"Matrix products: {plain_rate / 1e9:.0f} GFLOP/s by torch.mm, {rate / 1e9:.0f} at best\n"
    )
    short, long, curve = tuned(sl.jacobian, 64), tuned(sl.jacobian, 256), tuned(sl.df_curve, 64)
    study, routes = partial(sl.sure_study, MODEL, PROBLEMS, DRAWS), fastest(64)
    np.testing.assert_allclose(by_torch(ROUTES[routes[0]], 64)(), np.asarray(short()), atol=1e-5)
    route, one, ours = in_turn(routes, 64, study, 5)
    count, cells = PROBLEMS * DRAWS, tuned(sl.jacobian, 133, "smoother")
    for_cells = in_turn(fastest(133, "smoother")[:2], 133, cells, 5, "smoother")
    cases: list[tuple[str, Callable[[], object], str, float, float]] = [
        ("J, n = 64", short, *in_turn(routes, 64, short, 15)),
        ("J, n = 256", long, *in_turn(fastest(256)[:2], 256, long, 3)),
        ("df curve, n = 1..64", curve, *whole_curve(routes[0], curve)),
        (f"SURE study, {PROBLEMS} × {DRAWS}", study, f"{count} × {route}", count * one, ours),
        ("`smoother`: J, n = 133", cells, *for_cells),
    ]
    rows = [
        [
            case,
            f"{theirs:.3g} s ({peer})",
            f"{mine:.3g} s",
            f"{theirs / mine:.1f}",
            f"{operations(work) / mine / rate:.0%}",
        ]
        for case, work, peer, theirs, mine in cases
    ]
    print_table(
        ["Case", "Fastest torch route", "Tuned", "Ratio", "Share of the best product rate"], rows
    )
    gap = study().df - study(exact=True).df
    print(f"The study's df is {np.sqrt(np.mean(gap**2)):.3f} rms from exact.\n")


def growth() -> None:
    rows = []
    for n in (64, 128, 256, 512, 640):
        setup = (
            f"import smootherlab as sl; m = sl.load({MODEL!r}); p = sl.sample(n={n}); sl.jacobian"
        )
        idle, peak = peak_megabytes(setup, "sl.jacobian(m, p.x, p.y)")
        time = seconds(tuned(sl.jacobian, n), 3 if n <= 256 else 1, warm_up=n <= 256)
        rows.append([str(n), f"{time:.3g} s", f"{peak - idle:.0f} MB"])
    print_table(["n", "Time for J", "Memory above idle"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "There is a performance drop")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    torch.set_num_threads(parser.parse_args().threads)
    print(f"{machine()}; torch {torch.__version__}, {torch.get_num_threads()} thread(s)")
    compare()
    growth()
