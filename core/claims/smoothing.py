"""Olson (2026): the depth family as smoothers."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..catalog import DEPTH_FAMILY
from ..diagnostics.evaluation import evaluate
from ..diagnostics.kernel import locality
from ..formatting import plus_minus
from ..loading import load_name
from ..reports.blocks import Block
from ..statistics import Estimate, mean_and_error, ratio_and_error
from ..tasks.legendre import Legendre
from ..views.kernels import matrices_of
from ..views.view import tables_of
from .claim import SEED, Answer, Claim, Count, ask, with_errors

TASK, N, NOISE = Legendre(), 64, 0.1
DEEPEST, BAYES = DEPTH_FAMILY[-1], "Bayes"
PRINTED_FLOOR = 0.0732  # the Bayes rule's loss, as the paper gives it


def _ask(kind: str, learners: Any = DEPTH_FAMILY, **options: Any) -> Answer:
    return ask(kind, learners, task=TASK, n=N, noise=NOISE, **options)


def _clearly_falls(table: pd.DataFrame, names: tuple[str, ...]) -> list[bool]:
    """Whether each column exceeds the next by over two standard errors, on paired prompts."""
    falls = (mean_and_error(table[first] - table[second]) for first, second in pairwise(names))
    return [fall > 2 * error for fall, error in falls]


def _means(table: pd.DataFrame) -> dict[str, Estimate]:
    return {str(name): mean_and_error(column) for name, column in table.items()}


def _share_of(table: pd.DataFrame, top: pd.Series, bottom: pd.Series) -> Estimate:
    """Σ top²/Σ bottom², with the standard error over prompts."""
    return ratio_and_error(*(part.pow(2).groupby(table.prompt).mean() for part in (top, bottom)))


def linearity(count: Count) -> Iterator[Claim | Block]:
    """Linearity."""
    answer = _ask("linearity", prompts=count(32))
    tables = tables_of(answer.data)

    def r_squared(actual: str, predicted: str) -> dict[str, Estimate]:
        missed = {
            name: _share_of(t, t[actual] - t[predicted], t[actual] - t[actual].mean())
            for name, t in tables.items()
        }
        return {name: Estimate(1 - share, error) for name, (share, error) in missed.items()}

    same, fresh = r_squared("fit", "affine"), r_squared("new_function_fit", "new_function_linear")
    yield Claim(
        "The fit is close to Jy + b",
        f"R²: {with_errors(same)}",
        "R² ≥ 0.99 at each depth",
        (r >= 0.99 for r, _ in same.values()),
    )
    yield Claim(
        "It is nearly a linear smoother, so one J also serves a new function's labels",
        f"R²: {with_errors(fresh)}",
        "R² ≥ 0.99 at each depth",
        (r >= 0.99 for r, _ in fresh.values()),
    )
    squares = {name: _share_of(t, t.offset, t.fit) for name, t in tables.items()}
    sizes = {
        name: Estimate(100 * s**0.5, 50 * error / s**0.5) for name, (s, error) in squares.items()
    }
    yield Claim(
        "b is small",
        f"Size of b, in % of the fit's: {with_errors(sizes)}",
        "under 5% at each depth",
        (s < 5 for s, _ in sizes.values()),
    )
    yield from answer.blocks


def kernels(count: Count) -> Iterator[Claim | Block]:
    """Kernels."""
    answers = [_ask("kernels", seed=SEED + index) for index in range(count(32))]
    near = pd.DataFrame(
        {
            name: 100 * locality(answer.setting.prompt.x, jacobian).near
            for name, jacobian in matrices_of(answer.data, answer.setting).items()
        }
        for answer in answers
    )
    yield Claim(
        "Shallow models are more local than Bayes, and depth spreads the kernel",
        f"% of |J| on the nearest tenth of the rows: {with_errors(_means(near))}",
        "falls at each step, and again to Bayes from depth 2, by two standard errors",
        _clearly_falls(near, DEPTH_FAMILY) + _clearly_falls(near, (DEPTH_FAMILY[1], BAYES)),
    )
    yield from answers[0].blocks
    yield from _ask("slices").blocks


def degrees_of_freedom(count: Count) -> Iterator[Claim | Block]:
    """Degrees of freedom."""
    answer = _ask("df", prompts=count(32))
    table = answer.data
    at = {
        n: rows.pivot(index="prompt", columns="learner", values="df")[[*DEPTH_FAMILY, BAYES]]
        for n, rows in table.groupby("n")
    }
    steps = [(2, 4), (4, 16), (16, N)]
    rises = {(a, b): _means((at[b] - at[a])[list(DEPTH_FAMILY)]) for a, b in steps}
    yield Claim(
        "df rises with n",
        ". ".join(f"From n = {a} to {b}: {with_errors(rise)}" for (a, b), rise in rises.items()),
        "each rise exceeds two standard errors",
        (rise > 2 * error for each in rises.values() for rise, error in each.values()),
    )
    yield Claim(
        "Deeper models use fewer degrees of freedom",
        f"df at n = {N}: {with_errors(_means(at[N]))}",
        "falls at each step in depth, by two standard errors",
        _clearly_falls(at[N], DEPTH_FAMILY),
    )
    largest = table[table.learner == BAYES].df.max()
    yield Claim(
        "The Bayes rule's df tends to P = 5 from below",
        f"At n = {N}: {plus_minus(*mean_and_error(at[N][BAYES]))}; largest {largest:.4f}",
        "never above 5, and within 0.05 of it",
        [TASK.terms - 0.05 < at[N][BAYES].mean() and largest <= TASK.terms],
    )
    yield from answer.blocks


def risk_estimates(count: Count) -> Iterator[Claim | Block]:
    """SURE."""
    answer = _ask("sure", prompts=count(16), draws=count(40), close_up=True)
    studies = tables_of(answer.data)
    ratios = {name: ratio_and_error(s.sure, s.loss) for name, s in studies.items()}
    yield Claim(
        "SURE is unbiased",
        f"Mean SURE ÷ true risk: {with_errors(ratios)}",
        "within three standard errors of 1 at each depth",
        (abs(ratio - 1) <= 3 * error for ratio, error in ratios.values()),
    )
    study = studies[DEEPEST]
    spread = mean_and_error(
        (study.sure - study.loss).groupby(study.problem).std() / study.loss.mean()
    )
    yield Claim(
        "One SURE can be well off",
        f"Its error's standard deviation ÷ the risk, at {DEEPEST}: {plus_minus(*spread)}",
        "above 0.5",
        [spread.value > 0.5],
    )
    yield answer.blocks[0]
    yield f"{count(16)} functions × {count(40)} noise draws; bars are two standard errors."


def training(count: Count) -> Iterator[Claim | Block]:
    """Training."""
    answer = _ask("training")
    logs = tables_of(answer.data)
    drops = {}
    for name, log in logs.items():
        tenth = len(log) // 10
        before, last = (
            ratio_and_error(part.loss, part.floor)
            for part in (log[-2 * tenth : -tenth], log[-tenth:])
        )
        error = np.hypot(before.standard_error, last.standard_error) / before.value
        drops[name] = Estimate(100 * (1 - last.value / before.value), 100 * error)
    yield Claim(
        "Training has converged",
        f"Fall of loss ÷ floor over the last tenth of the steps, in %: {with_errors(drops)}",
        "under 1% at each depth",
        (drop < 1 for drop, _ in drops.values()),
    )
    study, pair = (TASK, count(2000), N, NOISE, SEED), [load_name(DEEPEST), load_name("bayes")]
    losses = (evaluate(rule, *study, sequential=True).error for rule in pair)
    risks = (evaluate(rule, *study).risk for rule in pair)
    ratios = {
        "loss ÷ floor": ratio_and_error(*losses),
        f"risk ÷ Bayes risk at n = {N}": ratio_and_error(*risks),
    }
    yield Claim(
        "A deep model gets close to the Bayes rule",
        f"{DEEPEST}: {with_errors(ratios)}",
        "each under 1.1",
        (r < 1.1 for r, _ in ratios.values()),
    )
    floor, error = mean_and_error(logs[DEEPEST].floor)
    yield Claim(
        f"The Bayes floor is {PRINTED_FLOOR}",
        f"{plus_minus(floor, error)} over the {len(logs[DEEPEST]):,} training batches",
        "within three standard errors",
        [abs(floor - PRINTED_FLOOR) <= 3 * error],
    )
    yield from answer.blocks


SECTIONS = (linearity, kernels, degrees_of_freedom, risk_estimates, training)
