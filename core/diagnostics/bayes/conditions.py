"""Is it Bayesian? Conditions that every posterior mean meets, measured beside the task's own rule.

With Gaussian noise of known size, σ²J is the posterior covariance of f at the rows. So J is
symmetric, has no negative eigenvalue, and gives calibrated intervals. Passing is not proof.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...formatting import listed, percent
from ...inputs import Array
from ...learners.base import Learner
from ...learners.order_averaged import OrderAveraged
from ...progress import track
from ...statistics import mean_and_error, ratio_and_error
from ...tasks import Prompt, Task
from .. import basic
from ..order import as_given, order_sensitivity
from ..prompts import Design, usual_n
from . import designs, martingale, posterior
from .coverage import LEVEL, covered

USUAL_N, PROMPTS, NEW_ROWS = 16, 32, 24
SHUFFLES = 4  # of each prompt, to measure the effect of row order
ORDERS, AVERAGED_PROMPTS = 8, 12  # to measure what averaging over orders removes
ERRORS = 3  # standard errors, beyond which a difference counts

ANY, KNOWN_NOISE, GAUSSIAN = "any prior", "any prior, σ known", "Gaussian priors"
PASSES, FAILS, NOT_REQUIRED = "passes", "fails", "not required"


@dataclass(frozen=True)
class Condition:
    name: str
    measure: str
    holds_for: str
    tolerance: float = 2e-3  # what float32 or a finite difference may leave
    ideal: float = 0.0


CONDITIONS = (
    Condition("symmetry", "‖J − Jᵀ‖ ÷ 2‖J‖", KNOWN_NOISE),
    Condition("negative eigenvalues", "their share of the spectrum of J + Jᵀ", KNOWN_NOISE),
    Condition("row order", "spread of the fit over shuffles ÷ σ", ANY),
    Condition("martingale", "foreseeable share of the next row's effect", ANY, 0.02),
    Condition("dependence on y", "change in J on new labels ÷ ‖J‖", GAUSSIAN),
    Condition("coverage", f"of f by {LEVEL:.0%} intervals at the rows", KNOWN_NOISE, 0.01, LEVEL),
)


@dataclass(frozen=True, eq=False, repr=False)
class BayesTests:
    """`table` has a row per test.

    test, measure, holds_for       its name, what is measured, and which Bayes rules must pass it
    value, standard_error          the mean over the prompts; 0 is ideal, or 0.95 for coverage
    bayes, bayes_standard_error    the same for the task's Bayes rule; NaN if it has none
    result                         "passes", "fails" or "not required"

    `averaging` has a row per distance: its mean `before` and `after` averaging the learner over
    row orders, the share `removed`, and that share's `standard_error`. It is empty if the order
    does not matter.
    """

    label: str
    task: Task
    n: int
    prompts: int
    table: pd.DataFrame
    averaging: pd.DataFrame

    def __repr__(self) -> str:
        shown = self.table.drop(columns="measure").to_string(index=False, float_format="%.3f")
        return "\n".join([f"{self.label} on {self.task}: {self.verdict}", shown, self.gain]).strip()

    @property
    def identities(self) -> pd.DataFrame:
        """The rows of `table` that a Bayes rule passes whatever its prior."""
        return self.table[~self.table.test.isin(["dependence on y", "coverage"])]

    @property
    def verdict(self) -> str:
        failed = self.identities.test[self.identities.result == FAILS]
        tests = self.table.set_index("test")
        found = tests.value["coverage"]
        intervals = f"{LEVEL:.0%} intervals cover {percent(found)} of the true values"
        miscalibrated = tests.result["coverage"] == FAILS
        if len(failed):
            its = "Its" if miscalibrated else "Yet its"
            return f"It is not exactly Bayesian: it fails on {listed(failed)}. {its} {intervals}."
        if miscalibrated:
            return (
                f"It may be Bayesian, but not under this task's prior and noise. Its {intervals}."
            )
        linear = tests.value["dependence on y"] <= Condition.tolerance
        kind = "a Gaussian prior" if linear else "a prior that is not Gaussian, or an unknown σ"
        return f"It passes as a Bayes rule would, for {kind}. Passing is not proof."

    @property
    def gain(self) -> str:
        """`averaging` in words."""
        shares = listed(
            f"of its {row.distance} by {100 * row.removed:z.0f} ± {100 * row.standard_error:.0f}%"
            for row in self.averaging.itertuples()
        )
        return shares and f"Averaging over {ORDERS} row orders cuts the squared distance {shares}."


def usual_length(learner: Learner) -> int:
    """A length that it was trained on, with room for one more row."""
    n = usual_n(learner, max(USUAL_N, learner.traits.shortest_trained_n))
    return n - 1 if n == learner.traits.max_n else n


def bayes_tests(learner: Learner, design: Design, prompts: int = PROMPTS) -> BayesTests:
    design = designs.for_regression(learner, design)
    task, n, seed = design.task, design.n, design.seed
    drawn, rule = designs.with_new_rows(design, prompts, NEW_ROWS), designs.bayes_rule(design)
    ours = _measurements(learner, task, drawn, n, seed)
    theirs = ours * math.nan if rule is None else _measurements(rule, task, drawn, n, seed)
    infers_noise = any(t and t.known_noise is None for t in (task, learner.traits.task))
    rows = [
        (
            *(condition.name, condition.measure, condition.holds_for),
            *(*mean_and_error(values), *mean_and_error(bayes)),
            _result(condition, values, bayes, n, infers_noise),
        )
        for condition, values, bayes in zip(CONDITIONS, ours.T, theirs.T, strict=True)
    ]
    names = "test measure holds_for value standard_error bayes bayes_standard_error result"
    table = pd.DataFrame(rows, columns=names.split())
    order_matters = table.set_index("test").result["row order"] == FAILS
    averaging = _averaging(learner, rule, drawn[: AVERAGED_PROMPTS * order_matters], n)
    return BayesTests(learner.label, task, n, prompts, table, averaging)


def _measurements(learner: Learner, task: Task, drawn: list[Prompt], n: int, seed: int) -> Array:
    """(prompts, conditions). One seed gives every learner the same shuffles and new labels."""
    rng = np.random.default_rng([seed, designs.STREAM, 2])
    return np.array([_measure(learner, task, prompt, n, rng) for prompt in track(drawn)])


def _measure(
    learner: Learner, task: Task, prompt: Prompt, n: int, rng: np.random.Generator
) -> list[float]:
    x, y, f, noise = prompt.x[:n], prompt.y[:n], prompt.f[:n], prompt.noise
    jacobian = basic.jacobian(learner, x, y)
    size = float(np.linalg.norm(jacobian)) or 1.0
    eigenvalues = np.linalg.eigvalsh(jacobian + jacobian.T)
    order = order_sensitivity(learner, x, y, SHUFFLES, jacobians=0, rng=rng)
    # A user's prior cannot draw a new function at these x, so there only the noise is new.
    other = task.values_at(rng, x[None])[0] if task.free_design else f
    again = basic.jacobian(learner, x, other + noise * rng.standard_normal(n))
    return [
        float(np.linalg.norm(jacobian - jacobian.T)) / (2 * size),
        abs(eigenvalues.clip(max=0).sum()) / (np.abs(eigenvalues).sum() or 1.0),
        order.fit_spread / max(noise, 0.01 * np.abs(y).max()),
        martingale.drift(learner, x, y, prompt.x[n:], noise),
        float(np.linalg.norm(again - jacobian)) / size,
        covered(
            basic.predict(learner, x, y),
            f,
            posterior.relative_variance_at_rows(jacobian.diagonal()),
            noise,
        ),
    ]


def _result(condition: Condition, values: Array, bayes: Array, n: int, infers_noise: bool) -> str:
    """It passes if it is at the ideal, or no farther from it than the task's Bayes rule is."""
    (value, error), (excess, paired_error) = mean_and_error(values), mean_and_error(values - bayes)
    if condition.ideal:  # coverage varies by chance, where the others are identities
        least_error = math.sqrt(LEVEL * (1 - LEVEL) / (n * len(values)))
        near = abs(value - LEVEL) <= condition.tolerance + ERRORS * max(error, least_error)
        like_bayes = abs(excess) <= condition.tolerance
    else:
        near = value <= condition.tolerance
        like_bayes = bayes.mean() > condition.tolerance and excess <= ERRORS * paired_error
    if near or like_bayes:
        return PASSES
    excused = condition.holds_for == GAUSSIAN or (condition.holds_for != ANY and infers_noise)
    return NOT_REQUIRED if excused and not condition.ideal and np.isnan(excess) else FAILS


def _averaging(learner: Learner, rule: Learner | None, drawn: list[Prompt], n: int) -> pd.DataFrame:
    """Mean squared distances at the rows, for the learner and for its average over row orders."""

    def distances(model: Learner, prompt: Prompt) -> dict[str, float]:
        asked = prompt.x[:n], prompt.y[:n]
        fit, found = basic.predict(model, *asked), {}
        if rule is not None:
            gap = basic.jacobian(model, *asked) - basic.jacobian(rule, *asked)
            found["J from Bayes"] = float(np.mean(gap**2))
            found["fit from Bayes"] = float(np.mean((fit - basic.predict(rule, *asked)) ** 2))
        return found | {"fit from the truth": float(np.mean((fit - prompt.f[:n]) ** 2))}

    before, after = (
        pd.DataFrame([distances(model, prompt) for prompt in track(drawn)])
        for model in (learner, OrderAveraged(as_given(learner), ORDERS, 0))
    )
    rows = []
    for name in before:
        left, error = ratio_and_error(after[name], before[name])
        rows.append((name, before[name].mean(), after[name].mean(), 1 - left, error))
    return pd.DataFrame(rows, columns=["distance", "before", "after", "removed", "standard_error"])
