"""What kind of statistician are SmolLM2 and Chronos-Bolt? It needs the `pretrained` extra."""

import sys
from pathlib import Path

import numpy as np
from timing import print_table

import smootherlab as sl
from smootherlab.formatting import plus_minus
from smootherlab.loading import from_command_line
from smootherlab.statistics import mean_and_error

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
PROMPTS, ROWS, MONTHS = 8, 8, 96


def show(title: str, measured: list[dict[str, float]]) -> None:
    means = {what: mean_and_error([each[what] for each in measured]) for what in measured[0]}
    print_table([title, "Mean"], [[what, plus_minus(*mean)] for what, mean in means.items()])


def language_model() -> None:
    learner, measured = from_command_line(f"{EXAMPLES}/language_model.py::learner"), []
    for seed in range(PROMPTS):
        p = sl.sample(n=ROWS + 16, seed=seed)
        x, y, new = p.x[:ROWS], p.y[:ROWS], p.x[ROWS:]
        jacobian = sl.jacobian(learner, x, y, np.vstack([x, new[:4]]))
        between, found = jacobian[ROWS:], {"df": jacobian[:ROWS].trace()}
        found["the Bayes rule's df"] = sl.degrees_of_freedom("bayes", x, y)
        nearest = np.abs(new[:4] - x.T).argmin(1)
        found["at a new x, weight on the nearest row"] = between[range(4), nearest].mean()
        found["at a new x, weight on the last row"] = between[:, -1].mean()
        found["at a new x, weight on all rows"] = between.sum(1).mean()
        for name, model in {"SmolLM2": learner, "mean": f"knn:k={ROWS}", "Bayes": "bayes"}.items():
            found[f"risk at new x: {name}"] = np.mean(
                (sl.predict(model, x, y, new) - p.f[ROWS:]) ** 2
            )
        measured.append(found)
    show(f"SmolLM2, {PROMPTS} legendre prompts of n = {ROWS}", measured)


def forecaster() -> None:
    learner, month = (
        from_command_line(f"{EXAMPLES}/forecaster.py::learner"),
        np.arange(MONTHS + 1.0),
    )
    rng, lags = np.random.default_rng(0), np.arange(MONTHS, 0, -1)
    kinds = {
        "noise": lambda: rng.standard_normal(MONTHS + 1),
        "a random walk": lambda: rng.standard_normal(MONTHS + 1).cumsum(),
        "a season": lambda: (
            rng.standard_normal(12)[month.astype(int) % 12] + 0.3 * rng.standard_normal(MONTHS + 1)
        ),
    }
    for kind, draw in kinds.items():
        measured = []
        for _ in range(48):
            y = draw()
            prompt = month[:-1], y[:-1], month[-1:]
            weights, band = sl.jacobian(learner, *prompt)[0], sl.intervals(learner, *prompt, 0.8)
            measured.append(
                {
                    "weight on the last value": weights[-1],
                    "weight on the same month of earlier years": weights[lags % 12 == 0].sum(),
                    "coverage of 80% intervals": band.lower[0] <= y[-1] <= band.upper[0],
                }
            )
        show(f"Chronos-Bolt, one step after {MONTHS} months of {kind}", measured)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["language", "forecaster"]:
        {"language": language_model, "forecaster": forecaster}[part]()
