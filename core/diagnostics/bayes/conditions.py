"""Is it Bayesian? Conditions that every posterior mean meets, measured beside the exact rule.

With Gaussian noise of known size, σ²J is the posterior covariance of f at the rows. So J is
symmetric, has no negative eigenvalue, and predicts the fit's own error. Passing is not proof.
"""

import math
from collections.abc import Sized
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...errors import InputError
from ...inputs import Array
from ...learners.base import Learner
from ...learners.capabilities import Predictive
from ...learners.classical.distances import distances
from ...learners.order_averaged import OrderAveraged
from ...progress import track
from ...statistics import Estimate, mean_and_error, ratio_and_error
from ...tasks import Prompt
from .. import basic, kernel
from ..order import as_given, order_sensitivity
from ..prompts import Design, usual_n
from . import designs, next_label
from .calibration import LEVEL, Calibration
from .results import CANNOT_TELL, FAILS, NOT_REQUIRED, OF_EVERY_RULE, ORDERS, PASSES, BayesTests

USUAL_N, SHORT_N, PROMPTS, NEW_ROWS = 16, 3, 32, 24
SHUFFLES = 4  # of each prompt, to measure the effect of row order
AVERAGED_PROMPTS = 12  # to measure what averaging over orders removes
MORE_PROMPTS = (1, 2, 4, 8)  # times as many, for as long as coverage or calibration is in doubt
SLOW_FIT = 0.05  # seconds; such a learner gets no more prompts than were asked for
NEGLIGIBLE = 0.01  # a ‖J‖ below this is not divided by, since J may be rounding alone
SLIGHT = 5e-3  # a departure this small passes, if numerical error can account for it

ANY, KNOWN_NOISE, GAUSSIAN = "any prior", "any prior, σ known", "Gaussian priors"


@dataclass(frozen=True)
class Identity:
    """A measure that is 0 on every prompt."""

    name: str
    measure: str
    holds_for: str
    tolerance: float = 2e-3


IDENTITIES = (
    Identity("symmetry", "‖J − J′‖ ÷ ‖J‖", KNOWN_NOISE),
    Identity("negative eigenvalues", "their share of the spectrum of J + J′", KNOWN_NOISE),
    Identity("row order", "spread of the fit over shuffles ÷ σ", ANY),
    Identity("martingale", "foreseeable share of the next row's effect", ANY, 2e-4),
    Identity("dependence on y", "share of J unexplained by J on new labels", GAUSSIAN, 4e-6),
)
AVERAGES = (
    ("coverage", f"of f by {LEVEL:.0%} intervals at the rows", GAUSSIAN),
    ("calibration", "squared error ÷ σ²Jᵢᵢ at the rows", "the task's prior"),
)


@dataclass(frozen=True)
class _Measured:
    values: Array  # (prompts, identities)
    errors: Array  # the same shape: what numerical error may account for
    sizes: Array  # ‖J‖ on each prompt

    @property
    def linear(self) -> bool:
        """A J of 0 is constant too, but a finite pool of functions gives that."""
        constant = self.values[:, -1].mean() <= IDENTITIES[-1].tolerance + self.errors[:, -1].mean()
        return bool(constant and self.sizes.min() > NEGLIGIBLE * self.sizes.max() > 1e-8)


def usual_length(learner: Learner) -> int:
    """A length that it was trained on, with room for one more row."""
    n = usual_n(learner, max(USUAL_N, learner.traits.shortest_trained_n))
    return n - 1 if n == learner.traits.max_n else n


def bayes_tests(
    learner: Learner,
    design: Design,
    prompts: int = PROMPTS,
    also_short: bool = False,
    reference: Learner | None = None,
) -> BayesTests:
    """With `also_short`, a learner that passes is tried on three rows, and reported if it fails.

    Many rows can leave so little doubt that picking the best function equals the posterior mean.
    """
    design = designs.for_regression(learner, design)
    task, n, rule = design.task, design.n, reference or designs.rule_beside(learner, design)
    drawn = designs.with_new_rows(design, prompts, NEW_ROWS)
    ours = _measured(learner, design, drawn)
    theirs = None if rule is None else _measured(rule, design, drawn)
    # A linear rule cannot infer σ, so it is held to every identity.
    tasks = [each for each in (task, learner.traits.task) if each is not None]
    infers_noise = not ours.linear and any(each.known_noise is None for each in tasks)
    results = _results(ours, learner, infers_noise, theirs is not None and theirs.linear)
    moves, short = ours.sizes.max() > NEGLIGIBLE, replace(design, n=SHORT_N)
    exact = len(OF_EVERY_RULE)
    if also_short and FAILS not in results[:exact] and learner.traits.shortest_trained_n <= SHORT_N:
        with suppress(InputError):  # it may refuse so few rows
            few = _measured(learner, short, designs.with_new_rows(short, prompts, NEW_ROWS))
            if FAILS in _results(few, learner, infers_noise, False)[:exact]:
                return bayes_tests(learner, short, prompts, False, reference)
            moves |= few.sizes.max() > NEGLIGIBLE
    calibration, more, results[5:] = _calibrated(
        learner, design, prompts, ours.linear, infers_noise
    )

    found = [*map(mean_and_error, ours.values.T), calibration.coverage, calibration.ratio]
    beside = [Estimate(math.nan, math.nan)] * len(found)
    if rule is not None and theirs is not None:
        ideal = Calibration.of(rule, more)
        beside = [*map(mean_and_error, theirs.values.T), ideal.coverage, ideal.ratio]
    names = [*((each.name, each.measure, each.holds_for) for each in IDENTITIES), *AVERAGES]
    columns = "test measure holds_for value standard_error bayes bayes_standard_error result"
    rows = zip(names, found, beside, results, strict=True)
    table = pd.DataFrame([(*a, *b, *c, d) for a, b, c, d in rows], columns=columns.split())
    return BayesTests(
        label=learner.label,
        design=design,
        prompts=prompts,
        coverage_prompts=len(more),
        table=table,
        averaging=_averaging(learner, rule, drawn[: AVERAGED_PROMPTS * (results[2] == FAILS)], n),
        beside="Bayes rule" if rule and rule.label.startswith("bayes") else "reference",
        linear=ours.linear,
        infers_noise=infers_noise,
        has_distribution=learner.capability(Predictive) is not None,
        moves=bool(moves),
    )


def _measured(learner: Learner, design: Design, drawn: list[Prompt]) -> _Measured:
    """One seed gives every learner the same shuffles and new labels."""
    n, rng = design.n, np.random.default_rng([design.seed, designs.STREAM, 2])
    rounding = [next_label.rounding_of(learner, p.x[:n], p.y[:n], p.noise) for p in drawn[:3]]
    usual = float(np.median(rounding))
    pairs = list(zip(drawn, [*drawn[1:], drawn[0]], strict=True))
    rows = [_measure(learner, design, *pair, usual, rng) for pair in track(pairs)]
    return _Measured(*map(np.array, zip(*rows, strict=True)))


def _measure(
    learner: Learner,
    design: Design,
    prompt: Prompt,
    other: Prompt,
    rounding: float,
    rng: np.random.Generator,
) -> tuple[list[float], list[float], float]:
    """Each identity's value and numerical error, and ‖J‖."""
    task, n = design.task, design.n
    x, y, noise, queries = prompt.x[:n], prompt.y[:n], prompt.noise, prompt.x[n:]
    jacobian = basic.jacobian(learner, x, y)
    size = max(norm := float(np.linalg.norm(jacobian)), NEGLIGIBLE)
    eigenvalues = np.linalg.eigvalsh(jacobian + jacobian.T)
    order = order_sensitivity(learner, x, y, SHUFFLES, jacobians=0, rng=rng)
    if task.free_design:
        f = task.values_at(rng, x[None])[0]
    else:  # a user's prior cannot draw at these x, so the other prompt lends its nearest values
        f = other.f[distances(x / task.x_units[1], other.x / task.x_units[1]).argmin(1)]
    again = basic.jacobian(learner, x, f + noise * rng.standard_normal(n))
    change = min(1.0, np.nan_to_num(kernel.unexplained(jacobian, again)) * (norm / size) ** 2)
    if own := learner.capability(Predictive):
        label = next_label.by_own_distribution(learner, own, x, y, queries, noise)
    else:
        reach = 4 * max(np.ptp(prompt.y), 2 * task.label_scale)
        linear = change < IDENTITIES[-1].tolerance and norm > NEGLIGIBLE
        label = next_label.by_tweedie(learner, x, y, queries, noise, reach, rounding, linear=linear)
    values = [
        kernel.asymmetry(jacobian) * norm / size,
        abs(eigenvalues.clip(max=0).sum()) / max(np.abs(eigenvalues).sum(), size),
        order.fit_spread / max(noise, 0.01 * np.abs(y).max()),
        label.drift,
        change,
    ]
    # A fit that is rounded by δ has entries of J that are off by about δ/σ.
    in_j = 10 * rounding / noise * n / size
    return values, [in_j, in_j, 10 * rounding / noise, label.error, in_j**2], norm


def _results(ours: _Measured, learner: Learner, infers_noise: bool, gaussian: bool) -> list[str]:
    """Of the identities. `gaussian` is whether the rule beside it is linear."""
    results = []
    for each, value, error in zip(
        IDENTITIES, ours.values.mean(0), ours.errors.mean(0), strict=True
    ):
        needs_noise = each.name == "martingale" and learner.capability(Predictive) is None
        if value <= each.tolerance + min(error, SLIGHT):
            results.append(PASSES)
        elif {ANY: False, KNOWN_NOISE: infers_noise, GAUSSIAN: not gaussian}[each.holds_for]:
            results.append(NOT_REQUIRED)
        elif value <= each.tolerance + error or (needs_noise and infers_noise):
            results.append(CANNOT_TELL)
        else:
            results.append(FAILS)
    return results


def _calibrated(
    learner: Learner, design: Design, prompts: int, linear: bool, infers_noise: bool
) -> tuple[Calibration, list[Prompt], list[str]]:
    """Coverage and calibration, the prompts that it took to judge them, and their results."""
    slow = learner.cost(design.n, design.task.d).fit > SLOW_FIT
    counts = [prompts * times for times in MORE_PROMPTS[: 1 if slow else None]]
    most = min(counts[-1], len(design.task)) if isinstance(design.task, Sized) else counts[-1]
    drawn = designs.with_new_rows(design, max(most, prompts), 0)
    # If σ is held at one value of a range, the prompts do not come from the rule's prior.
    off_prior = infers_noise and design.task.known_noise is None and design.noise is not None
    found = Calibration.of(learner, [])
    for count in counts:
        found = found.joined(Calibration.of(learner, drawn[len(found) : count]))
        results = found.results(linear, infers_noise)
        if off_prior:
            results = [PASSES if result == PASSES else NOT_REQUIRED for result in results]
        if CANNOT_TELL not in results:
            break
    return found, drawn[: len(found)], results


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
