"""Our own studies: where the shipped models break, and when a model only memorises."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..formatting import fixed, number
from ..reports.blocks import Block
from ..statistics import Estimate, mean_and_error
from ..views import diversity
from ..views.risk_curve import BROKEN
from .claim import SEED, Claim, Count, ask, with_errors

CHANGES = {"condition": (1, 100), "x_shift": (0, 2), "x_scale": (1, 3), "signal": (1, 10)}
MOVES = (0, 1, 3, 10)  # up to 100σ


def _ratios(data: pd.DataFrame, learner: str, vary: str) -> dict[str, Estimate]:
    rows = data[data.learner == learner].itertuples()
    return {f"{vary} = {row.value:g}:": Estimate(row.ratio, row.ratio_se) for row in rows}


def off_the_prior(count: Count) -> Iterator[Claim | Block]:
    """Off the training task."""
    name, ratios, blocks = "encoder-regression", dict[str, Estimate](), list[Block]()
    for vary, (usual, changed) in CHANGES.items():
        levels = np.linspace(usual, changed, 4).tolist()
        answer = ask("risk-curve", name, vary=vary, levels=levels, prompts=count(400))
        ratios |= _ratios(answer.data[answer.data.value == changed], name, vary)
        blocks += answer.blocks
    yield Claim(
        "A trained encoder stays near its ridge when x or f changes",
        f"Risk of {name} ÷ ridge's: {with_errors(ratios)}",
        f"under {BROKEN} for each change",
        (ratio < BROKEN for ratio, _ in ratios.values()),
    )
    yield from blocks
    name, study = "encoder-noiseless", {"noise": 0.5, "prompts": count(400)}
    answer = ask("risk-curve", name, levels=[3, 4, 5, 6, 7, 8, 10], **study)
    rows = answer.data[answer.data.learner == name].set_index("value")
    peak = rows.risk.idxmax()
    risks = {f"n = {n}:": Estimate(*rows.loc[n, ["risk", "risk_se"]]) for n in (3, peak, 10)}
    top, *ends = (risks[f"n = {n}:"] for n in (peak, 3, 10))
    yield Claim(
        "Trained without noise, it has a double descent on noisy labels",
        f"Risk of {name} at σ = 0.5, with d = 5: {with_errors(risks)}",
        "a peak within 1 of n = d, two standard errors above both ends",
        [
            abs(peak - 5) <= 1
            and all(
                top.value - e.value > 2 * np.hypot(top.standard_error, e.standard_error)
                for e in ends
            )
        ],
    )
    yield from answer.blocks


def outliers(count: Count) -> Iterator[Claim | Block]:
    """Outliers."""
    name = "depth-8"
    tables = (ask("influence", name, moves=MOVES, seed=SEED + k).data for k in range(count(24)))
    moved = pd.concat(tables).query("learner == @name").groupby("move").leverage
    leverages = {f"{move / 0.1:g}σ:": mean_and_error(each) for move, each in moved}
    start, *_, far = leverages.values()
    answer = ask("risk-curve", name, vary="outliers", levels=[0, 0.05, 0.2], prompts=count(32))
    ratios = _ratios(answer.data[answer.data.value > 0], name, "outliers")
    yield Claim(
        "A deep model rejects outliers that it never saw",
        f"Leverage of a label moved by {with_errors(leverages)}. Risk of {name} ÷ Bayes's: "
        f"{with_errors(ratios)}",
        "under a tenth of the leverage at 100σ, and under half the risk",
        [abs(far.value) < start.value / 10, *(ratio < 0.5 for ratio, _ in ratios.values())],
    )
    yield from (*ask("influence", name).blocks, *answer.blocks)


def task_diversity(count: Count) -> Iterator[Claim | Block]:
    """Memorise or learn?"""
    answer = ask("diversity")
    means, nearer = diversity.by_size(answer.data), diversity.nearer_to_ridge(answer.data)
    ends = nearer.risk.groupby(answer.data.functions).mean()
    yield Claim(
        "A model memorises a small pool of functions, and learns ridge from a large one",
        f"Risk on new functions, where ridge has {number(means.ridge_risk.mean(), 2)}. "
        + "; ".join(
            f"M = {m.Index:,}: {number(m.risk, 2)} (the pool's rule {number(m.pool_risk, 2)})"
            for m in means.itertuples()
        ),
        "each seed is nearer to the pool's rule at the least M, and to ridge at the greatest",
        [ends.iloc[0] == 0, ends.iloc[-1] == 1],
    )
    agree = nearer.df == nearer.risk
    yield Claim(
        "df on the pool tells which, without a new function",
        f"It agrees with the risk in {agree.sum()} of {len(agree)} runs. df goes from "
        f"{fixed(means.df.iloc[0])} to {fixed(means.df.iloc[-1])}",
        "nearer to the same rule in every run",
        agree,
    )
    yield from answer.blocks
    answer = ask("transience")
    run = diversity.longest_run(answer.data)
    best, last = run.loc[run.risk.idxmin()], run.iloc[-1]
    yield Claim(
        "On a middling pool it first learns, and then memorises",
        f"One run at M = {answer.data.functions[0]}. Risk on new functions and df: "
        + "; ".join(
            f"{number(r.risk, 2)} and {fixed(r.df)} at step {r.name:,}" for r in (best, last)
        )
        + f". The pool's rule has {number(last.pool_risk, 2)} and {fixed(last.pool_df)}, "
        f"and ridge {number(last.ridge_risk, 2)} and {fixed(last.ridge_df)}",
        "df and risk get two thirds of the way to ridge, and end at one third or less",
        (course == diversity.TRANSIENT for course in diversity.courses(run).values()),
    )
    yield from answer.blocks
    yield "These are read from the shipped results in checkpoints/diversity and transience."


SECTIONS = (off_the_prior, outliers, task_diversity)
