"""`smoother` on tables as they are: `python benchmarks/ordinary_tables.py`.

Each row is an RMS error from f, over that of a fit which is spared the difficulty.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy import exp, pi, sin
from numpy.random import Generator
from timing import print_table

import smootherlab as sl
from smootherlab.formatting import counted
from smootherlab.inputs import Array

DRAWS, N, NOISE = 6, 240, 0.25
Curve = Callable[[Array], Array]
CURVES: dict[str, Curve] = {
    "a line": lambda t: 3 * t,
    "a bend": lambda t: np.cos(5 * t),
    "a season": lambda t: t + sin(2 * pi * 15 * t),
    "narrow peaks": lambda t: 4 * exp(-(((t[:, None] - [0.2, 0.55, 0.8]) / 0.014) ** 2)).sum(1),
    "a step": lambda t: np.where(t > 0.4, 2.0, 0.0),
    "a spike of a few rows": lambda t: t + 4 * exp(-(((t - 0.5) / 0.006) ** 2)),
}
EFFECTS: list[Curve] = [lambda z: 2 * z, np.zeros_like, lambda z: exp(z), lambda z: sin(3 * z)]


def named(curve: str, others: int) -> str:
    return f"{curve} beside {counted(others, 'column')}" if others else curve


def table(rng: Generator, curve: str, others: int = 0) -> tuple[Array, Array, Array]:
    """x, y and f. The curve runs along the first column."""
    x = rng.random((N, 1 + others))
    f = CURVES[curve](x[:, 0]) + sum(EFFECTS[j % 4](x[:, 1 + j]) for j in range(others))
    return x, f + NOISE * rng.standard_normal(N), f


def error(x: Any, y: Array, f: Array, x_query: Any = None) -> float:
    return float(np.mean((sl.predict("smoother", x, y, x_query) - f) ** 2))


def idle_columns(rng: Generator) -> tuple[float, float]:
    x, y, f = table(rng, "a season")
    flag = np.arange(N) == 7
    idle = np.c_[x, np.full(N, 5.0), rng.choice([0.1 + 0.2, 0.3], N), 1.8 * x + 32, flag]
    return error(idle, y, f), error(x, y, f)


def copied_rows(rng: Generator) -> tuple[float, float]:
    x, y, f = table(rng, "a bend", 1)
    rows = np.repeat(np.arange(N), rng.integers(1, 4, N))
    return error(x[rows], y[rows], f, x), error(x, y, f)


def beside(curve: str, others: int, rng: Generator) -> tuple[float, float]:
    x, y, f = table(rng, curve, others)
    alone = CURVES[curve](x[:, 0])
    return error(x, y, f), error(x[:, 0], y - f + alone, alone)


def beside_curves(rng: Generator) -> tuple[float, float]:
    (x, y, f), z = table(rng, "narrow peaks"), rng.random((N, 5))
    others = sin(2 * pi * z[:, 0]) + 4 * (z[:, 1] - 0.5) ** 2 + z[:, 2:].sum(1)
    return error(np.c_[x, z], y + others, f + others), error(x, y, f)


def wild_labels(curve: str, others: int, size: float, rng: Generator) -> tuple[float, float]:
    x, y, f = table(rng, curve, others)
    wild = (np.arange(N) < N // 20) * rng.choice([-1, 1], N) * rng.uniform(1, 3, N)
    return error(x, y + size * NOISE * wild, f), error(x, y, f)


def mistyped_x(curve: str, others: int, rng: Generator) -> tuple[float, float]:
    x, y, f = table(rng, curve, others)
    typed = x.copy()
    typed[0, 0] *= 100
    return error(typed, y, f), error(x, y, f)


def decades(curve: str, rng: Generator) -> tuple[float, float]:
    x, y, f = table(rng, curve, 1)
    return error(np.c_[10 ** (8 * x[:, 0]), x[:, 1]], y, f), error(x, y, f)


def category(levels: int, curve: str, rng: Generator, exact: bool = False) -> tuple[float, float]:
    """The peer is least squares on the levels, and on a line, a quartic or the `exact` curve."""
    (x, y, f), codes = table(rng, curve), np.arange(N) % levels
    effects = rng.standard_normal(levels)[codes]
    frame = pd.DataFrame({"x": x[:, 0], "shop": [f"shop {code}" for code in codes]})
    along_x = f if exact or curve == "a line" else x ** np.arange(1, 5)
    form = np.c_[np.eye(levels)[codes], along_x]
    known = form @ np.linalg.lstsq(form, y + effects)[0]
    return error(frame, y + effects, f + effects), float(np.mean((known - f - effects) ** 2))


def new_level(rng: Generator) -> tuple[float, float]:
    """The peer knows f, and gives the new level the mean of the others."""
    (x, y, f), codes, effects = table(rng, "a bend"), np.arange(N) % 12, rng.standard_normal(13)
    frame = pd.DataFrame({"x": x[:, 0], "shop": pd.Categorical(codes)})
    ours = error(frame, y + effects[codes], f + effects[12], frame.assign(shop=12))
    return ours, (effects[:12].mean() - effects[12]) ** 2


def gaps(curve: str, others: int, rng: Generator) -> tuple[float, float]:
    x, y, f = table(rng, curve, others)
    x[rng.random(x.shape) < 0.1] = np.nan
    return error(x, y, f), error(np.where(np.isnan(x), np.nanmedian(x, 0), x), y, f)


def cases() -> Iterator[tuple[str, str, Callable[[Generator], tuple[float, float]]]]:
    yield "Constant, nearly constant and duplicated columns", "the clean table", idle_columns
    yield "Rows up to three times", "the clean table", copied_rows
    for curve in ("a season", "narrow peaks"):
        for k in (1, 3, 5):
            yield named(curve, k), "that column alone", partial(beside, curve, k)
    for curve, k in (("a bend", 0), ("a bend", 3), ("a season", 0), ("narrow peaks", 0)):
        for size in (10, 10_000):
            title = f"5% of labels off by {size:,}σ or more, on {named(curve, k)}"
            yield title, "the clean table", partial(wild_labels, curve, k, size)
    for curve, k in (("a line", 0), ("a season", 1)):
        yield f"One x times 100, on {curve}", "the clean table", partial(mistyped_x, curve, k)
        yield f"Eight decades of x, on {curve}", "the fit on log x", partial(decades, curve)
    for levels in (2, 8, 50):
        for curve in ("a line", "a bend"):
            yield f"{levels} levels and {curve}", "the true form", partial(category, levels, curve)
    yield "A level that only a query has", "f and the levels' mean", new_level
    for curve, k in (("a bend", 0), ("a season", 1), ("a bend", 4)):
        yield f"10% of x missing, {named(curve, k)}", "medians", partial(gaps, curve, k)
    yield "Narrow peaks beside 5 columns, two strongly curved", "that column alone", beside_curves
    for curve, size in product(("a step", "a spike of a few rows"), (10, 10_000)):
        title = f"5% of labels off by {size:,}σ or more, on {curve}"
        yield title, "the clean table", partial(wild_labels, curve, 0, size)
    yield "2 levels and a bend", "the exact curve", partial(category, 2, "a bend", exact=True)


def coverage(curve: str, others: int, copies: int) -> float:
    covered = []
    for rng in map(np.random.default_rng, range(DRAWS)):
        (x, y, _), (new_x, new_y, _) = table(rng, curve, others), table(rng, curve, others)
        band = sl.intervals("smoother", x.repeat(copies, 0), y.repeat(copies), new_x)
        covered.append((band.lower <= new_y) & (new_y <= band.upper))
    return float(np.mean(covered))


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = []
    for seed, (title, peer, errors) in enumerate(cases()):
        ours, theirs = np.sum([errors(np.random.default_rng([seed, k])) for k in range(DRAWS)], 0)
        rows.append([title[0].upper() + title[1:], peer, f"{np.sqrt(ours / theirs):.2f}"])
    print_table(["Table", "Peer", "RMS error over the peer's"], rows)
    for curve, k, copies in (("a bend", 0, 1), ("a bend", 0, 2), ("a season", 3, 1)):
        title = f"{named(curve, k)}, with each row {'twice' if copies > 1 else 'once'}"
        print(f"90% intervals cover {coverage(curve, k, copies):.1%} on {title}.")
