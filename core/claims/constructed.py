"""Bai et al. (2023): the guarantee of each construction."""

from collections.abc import Iterator

import numpy as np

from ..catalog import named
from ..constructions import guarantees
from ..constructions.unrolled import ROUND_OFF, Unrolled, unroll
from ..constructions.validation import ConstructedValidation
from ..diagnostics.prompts import samples, task_of
from ..formatting import number, plus_minus
from ..reports.blocks import Block
from ..statistics import Estimate
from ..views.constructions.guarantees import slope_of
from .claim import SEED, Answer, Claim, Count, ask, with_errors


def _study(name: str, count: Count) -> Answer:
    return ask("guarantee", study=name, prompts=count(guarantees.STUDIES[name].prompts))


def _runs(name: str, count: Count) -> list[Unrolled]:
    learner = named(name)
    prompts = samples(task_of(learner), count(24), 32, None, SEED)
    return [unroll(learner, p.x, p.y, p.x[:1]) for p in prompts]


def _matches_plain_loop(claim: str, runs: list[Unrolled]) -> Claim:
    worst = max(run.error.max() for run in runs)
    return Claim(
        claim,
        f"Largest gap from a plain loop, in any layer of {len(runs)} prompts: {number(worst, 1)}",
        f"under {number(ROUND_OFF)}",
        [worst < ROUND_OFF],
    )


def gradient_descent(count: Count) -> Iterator[Claim | Block]:
    """Gradient descent."""
    yield _matches_plain_loop(
        "One attention layer takes one gradient step", _runs("constructed-ridge", count)
    )
    study = _study("steps", count)
    table = study.data
    yield Claim(
        "2κ·log(BxBw/2ε) steps reach accuracy ε",
        f"Largest error ÷ ε, for κ from {table.condition.min()} to {table.condition.max()}: "
        f"{number((table.worst / table.theory).max(), 2)}",
        "at most 1 for each κ and ε",
        table.worst <= table.theory,
    )
    yield from study.blocks


def smooth_losses(count: Count) -> Iterator[Claim | Block]:
    """Smooth losses."""
    study = _study("heads", count)
    table = study.data
    slopes = {link: slope_of(rows) for link, rows in table.groupby("series")}
    yield Claim(
        "More heads represent a loss's derivative better",
        f"Log-log slope of the error against the heads: {with_errors(slopes)}",
        "−0.5 or steeper for each link",
        (slope <= -0.5 for slope, _ in slopes.values()),
    )
    yield Claim(
        "On a convex loss, errors add up at most linearly",
        f"Largest error ÷ (steps·ε): {number(table.worst_share_of_bound.max(), 2)}",
        "at most 1 for each link and number of heads",
        table.worst_share_of_bound <= 1,
    )
    yield from study.blocks


def two_layer_network(count: Count) -> Iterator[Claim | Block]:
    """Descent on a two-layer network."""
    study = _study("compounding", count)
    late = study.data[study.data.step >= 5].groupby("series", sort=False)
    growth = {name: slope_of(rows) for name, rows in late}
    yield Claim(
        "Without convexity, the error compounds",
        "Log-log slope of the error against the step: "
        + "; ".join(f"{name} {slope:.2f}" for name, (slope, _) in growth.items()),
        "faster than linear (slope above 1) for the network at each rate",
        (slope > 1 for name, (slope, _) in growth.items() if name.startswith("network")),
    )
    yield from study.blocks


def lasso(count: Count) -> Iterator[Claim | Block]:
    """The lasso."""
    yield _matches_plain_loop(
        "An MLP soft-thresholds exactly, so layers run proximal gradient",
        _runs("constructed-lasso", count),
    )
    study = _study("lasso", count)
    table = study.data
    ends = table[table.step == table.step.max()]
    gaps = {row.series: Estimate(row.gap, row.standard_error) for row in ends.itertuples()}
    yield Claim(
        "On sparse prompts with d > n it converges linearly",
        f"Objective above its minimum after {table.step.max()} steps: {with_errors(gaps)}; the 1/t "
        f"bound is {number(ends.theory.min(), 2)} or more",
        "a thousand times under the 1/t bound at each n",
        ends.gap < ends.theory / 1000,
    )
    yield from study.blocks


def classical_risks(count: Count) -> Iterator[Claim | Block]:
    """Classical risks."""
    study = _study("risk", count)
    table = study.data
    slopes = {name: slope_of(rows) for name, rows in table.groupby("series", sort=False)}
    ratio = table.excess_risk / table.classical
    yield Claim(
        "The classical risks carry over",
        f"Log-log slope against n: {with_errors(slopes)}. Risk ÷ the classical estimator's: "
        f"{ratio.min():.2f} to {ratio.max():.2f}",
        "slope −0.8 or steeper, and at most 10% above the classical estimator",
        [*(slope <= -0.8 for slope, _ in slopes.values()), *(ratio <= 1.1)],
    )
    yield from study.blocks


def validation(count: Count) -> Iterator[Claim | Block]:
    """Selection by validation."""
    runs = _runs("constructed-validation", count)
    weights = np.array([list((run.selection or {}).values()) for run in runs])
    losses = np.array([run.validation_losses for run in runs])
    regret = ((weights * losses).sum(1) - losses.min(1)).max()
    off, tolerance = np.abs(weights.sum(1) - 1).max(), ConstructedValidation().tolerance
    yield Claim(
        "Three layers mix the candidates, and pick a near-minimiser",
        f"Over {len(runs)} prompts: least weight {number(weights.min(), 1)}; "
        f"their sum is {number(off, 1)} from 1; "
        f"validation loss above the least by {number(regret, 1)}",
        f"non-negative, summing to 1, and within γ = {tolerance:g}",
        [weights.min() > -ROUND_OFF, off < ROUND_OFF, regret <= tolerance],
    )
    study = _study("validation", count)
    table = study.data
    slope, error = slope_of(table)
    yield Claim(
        "Its excess over the Bayes mixture falls at least like n^(−1/3)",
        f"Log-log slope {plus_minus(slope, error)}",
        "−1/3 or steeper, by two standard errors",
        [slope + 2 * error <= -1 / 3],
    )
    yield from study.blocks


def label_test(count: Count) -> Iterator[Claim | Block]:
    """The label test."""
    study = _study("gate", count)
    table = study.data
    binary, gaussian = (table[table.series == f"labels {kind}"] for kind in ("0/1", "N(0, 1)"))
    shares = binary.exact_share.min(), gaussian[gaussian.n >= 16].exact_share.min()
    prompts = study.setting["prompts"]
    yield Claim(
        "A gate tells classification from regression",
        f"Of {prompts:,} prompts at each n, it is exactly 1 on {shares[0]:.1%} with 0/1 labels, "
        f"and exactly 0 on {shares[1]:.1%} with Gaussian ones from n = 16",
        "all of each",
        (share == 1 for share in shares),
    )
    yield from study.blocks


SECTIONS = (
    gradient_descent,
    smooth_losses,
    two_layer_network,
    lasso,
    classical_risks,
    validation,
    label_test,
)
