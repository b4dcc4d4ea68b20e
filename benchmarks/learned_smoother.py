"""`smoother` beside its rivals: on test curves, a seasonal series and real tables; and its speed.

`python benchmarks/learned_smoother.py [MODEL]` also takes the folder of another training run.
"""

import json
import sys
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy import exp, pi, sin
from timing import machine, peak_megabytes, print_table, seconds

import smootherlab as sl
from smootherlab.assets import ROOT
from smootherlab.formatting import plus_minus
from smootherlab.inputs import Array, Indices
from smootherlab.learners.base import Learner
from smootherlab.statistics import Estimate, mean_and_error, ratio_and_error

DATA = ROOT / "tests" / "data"
SPLINE, DRAWS = "spline:df=gcv", 12
PEERS = {"gam": "mgcv", "ridge": "ridge", "forest": "a random forest"}
JUMPS = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
HEIGHTS = np.array([4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2])

# The last three are from Donoho and Johnstone (1994).
CURVES: dict[str, Callable[[Array], Array]] = {
    "sine": lambda t: sin(12 * t),
    "line": lambda t: t,
    "square root": np.sqrt,
    "decay": lambda t: exp(-5 * t),
    "kink": lambda t: np.abs(t - 0.37),
    "logistic": lambda t: 1 / (1 + exp(-12 * (t - 0.4))),
    "sine with a peak": lambda t: sin(8 * t - 4) + 2 * exp(-480 * (t - 0.5) ** 2),
    "trend with a season": lambda t: 6 * t + sin(24 * pi * t),
    "Gu and Wahba": lambda t: (
        0.2 * t**11 * (10 * (1 - t)) ** 6 + 10 * (10 * t) ** 3 * (1 - t) ** 10
    ),
    "Doppler": lambda t: np.sqrt(t * (1 - t)) * sin(2.1 * pi / (t + 0.05)),
    "HeaviSine": lambda t: 4 * sin(4 * pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t),
    "Blocks": lambda t: (t[:, None] > JUMPS) @ HEIGHTS,
}


def geometric_mean(ratios: list[Estimate]) -> Estimate:
    """Its error comes from those of the ratios, which are independent."""
    values, errors = np.array([[*ratio] for ratio in ratios]).T
    mean = float(exp(np.log(values).mean()))
    return Estimate(mean, mean * float(np.linalg.norm(errors / values)) / len(ratios))


def over_data_sets(ratios: list[float]) -> Estimate:
    """A geometric mean, whose error comes from the spread between data sets."""
    mean, error = mean_and_error(np.log(ratios))
    return Estimate(exp(mean), exp(mean) * error)


def risk_ratio(learner: Learner, curve: Callable[[Array], Array], seed: int) -> Estimate:
    """Risk over the spline's, at two lengths, two noise levels, and even and random t."""
    rng, spread, ratios = np.random.default_rng(seed), curve(np.linspace(0, 1, 1001)).std(), []
    for n, share, even in product((50, 200), (1 / 2, 1 / 7), (True, False)):
        risks = []
        for _ in range(DRAWS):
            t = np.linspace(0, 1, n) if even else rng.random(n)
            y = curve(t) + share * spread * rng.standard_normal(n)
            risks.append(
                [np.mean((sl.predict(m, t, y) - curve(t)) ** 2) for m in (learner, SPLINE)]
            )
        ratios.append(ratio_and_error(*np.transpose(risks)))
    return geometric_mean(ratios)


def held_out(answer: Callable[..., Any], x: Array, y: Array, fold: Indices) -> Array:
    """`answer(x, y, x_query)` for each row, from the other folds."""
    parts = [answer(x[fold != k], y[fold != k], x[fold == k]) for k in np.unique(fold)]
    return np.concatenate(parts)[np.argsort(np.argsort(fold, kind="stable"))]


def seasonal_ratio(learner: Learner) -> Estimate:
    """Forty years of months: a bending trend, a season with an overtone, and little noise."""
    rng, year = np.random.default_rng(0), np.arange(480) / 12
    season = 3 * sin(2 * pi * year) + 0.7 * sin(4 * pi * year + 1)
    y = 315 + 0.8 * year + 0.012 * year**2 + season + 0.25 * rng.standard_normal(480)
    fold = rng.permutation(480) % 10

    def errors(model: Any) -> Array:
        return (held_out(lambda *rows: sl.predict(model, *rows), year, y, fold) - y) ** 2

    return ratio_and_error(errors(learner), errors(SPLINE))


def real_tables(file: str) -> Iterator[tuple[str, Array, Array, Indices, Any]]:
    """Each table's name, x, y and folds, and its peers' errors on those folds."""
    for name, data in json.loads((DATA / file).read_text()).items():
        x, y, fold = (np.array(data[key]) for key in ("x", "y", "fold"))
        yield name, x, y, fold, data["mse"]


def headlines(learner: Learner) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
    """The headline figures, and the ratio on each curve and table."""
    cases = {name: risk_ratio(learner, CURVES[name], seed) for seed, name in enumerate(CURVES)}
    found = {
        "risk ÷ the spline's, twelve curves": geometric_mean(list(cases.values())),
        "error ÷ the spline's, a monthly series": seasonal_ratio(learner),
    }
    covered = []
    for columns, file in (("one", "cross_validation.json"), ("2 to 10", "several_columns.json")):
        ratios: dict[str, list[float]] = {}
        for name, x, y, fold, peers in real_tables(file):
            fit, lower, upper = held_out(lambda *rows: sl.intervals(learner, *rows), x, y, fold).T
            covered.append((lower <= y) & (y <= upper))
            cases[f"{name}: coverage"] = mean_and_error(covered[-1])
            for peer, error in (peers if isinstance(peers, dict) else {"gam": peers}).items():
                ratios.setdefault(peer, []).append(np.mean((fit - y) ** 2) / error)
                cases[f"{name} ÷ {PEERS[peer]}"] = Estimate(ratios[peer][-1], np.nan)
        for peer, values in ratios.items():
            title = f"error ÷ {PEERS[peer]}'s, {columns} column{'s' * (columns != 'one')}"
            found[title] = over_data_sets(values)
    found["coverage of 90% intervals"] = mean_and_error(np.concatenate(covered))
    return found, cases


def speed(name: str) -> None:
    setup = (
        f"import smootherlab as sl; model = sl.rescaled({name!r})\n"
        "p = sl.sample('tables:d=10', n=500)"
    )
    work = "sl.intervals(model, p.x, p.y)"
    names: dict[str, Any] = {}
    exec(setup, names)
    taken, (_, peak) = seconds(lambda: eval(work, names)), peak_megabytes(setup, work)
    print(f"500 rows and 10 columns: fit and intervals in {taken:.2f} s and {peak:.0f} MB.")


def main() -> None:
    torch.set_num_threads(1)
    name = sys.argv[1] if sys.argv[1:] else "smoother"
    print(f"One thread of {machine()}\n")
    for table in headlines(sl.rescaled(name)):
        print_table(["Case", "Measured"], [[case, plus_minus(*v)] for case, v in table.items()])
    speed(name)


if __name__ == "__main__":
    main()
