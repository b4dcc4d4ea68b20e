"""Olson (2026): the depth family as smoothers."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from ..catalog import DEPTH_FAMILY
from ..diagnostics import basic, df_studies, kernel
from ..diagnostics import linearity as linear
from ..diagnostics.evaluation import evaluate
from ..diagnostics.kernel import locality
from ..diagnostics.prompts import samples
from ..diagnostics.sure import sure_study
from ..formatting import plus_minus
from ..loading import load_name
from ..reports.blocks import Block
from ..statistics import Estimate, mean_and_error, ratio_and_error
from ..tasks.legendre import Legendre
from ..training import history
from ..views.plots import df as df_plots
from ..views.plots import kernels as kernel_plots
from ..views.plots.linearity import linearity as linearity_plot
from ..views.plots.risk import sure_against_risk
from ..views.plots.training import loss_curves
from .claim import SEED, Claim, Count, with_errors

TASK, N, NOISE = Legendre(), 64, 0.1
DEEPEST, BAYES = DEPTH_FAMILY[-1], "bayes"
EVERYONE = (*DEPTH_FAMILY, BAYES)
PRINTED_FLOOR = 0.0732  # the Bayes rule's loss, as the paper gives it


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
    tables = {
        name: linear.linearity(name, task=TASK, prompts=count(32), n=N, noise=NOISE, seed=SEED)
        for name in DEPTH_FAMILY
    }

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
    for name, table in tables.items():
        yield f"{name}, a point for each row of {count(32)} prompts:"
        yield linearity_plot({name: table})


def kernels(count: Count) -> Iterator[Claim | Block]:
    """Kernels."""
    prompts = samples(TASK, count(32), N, NOISE, SEED)
    found = {
        name: [basic.jacobian(load_name(name), p.x, p.y) for p in prompts] for name in EVERYONE
    }
    near = pd.DataFrame(
        {
            name: [
                100 * locality(p.x, jacobian).near
                for p, jacobian in zip(prompts, each, strict=True)
            ]
            for name, each in found.items()
        }
    )
    yield Claim(
        "Shallow models are more local than Bayes, and depth spreads the kernel",
        f"% of |J| on the nearest tenth of the rows: {with_errors(_means(near))}",
        "falls at each step, and again to Bayes from depth 2, by two standard errors",
        _clearly_falls(near, DEPTH_FAMILY) + _clearly_falls(near, (DEPTH_FAMILY[1], BAYES)),
    )
    x, y = prompts[0].x, prompts[0].y
    yield kernel_plots.heatmaps(x, {name: each[0] for name, each in found.items()})
    rows = {name: kernel.slice_at(load_name(name), x, y, 0.0) for name in EVERYONE}
    yield kernel_plots.slices(x, rows, BAYES, 0.0)
    yield (
        "J and its row at the origin, on one prompt. The largest "
        f"{kernel_plots.CLIPPED_SHARE:.1%} of entries are clipped."
    )


def degrees_of_freedom(count: Count) -> Iterator[Claim | Block]:
    """Degrees of freedom."""
    table = df_studies.stacked(
        {
            name: df_studies.df_by_length(load_name(name), TASK, count(32), N, NOISE, SEED)
            for name in EVERYONE
        }
    )
    at = {
        n: rows.pivot(index="prompt", columns="learner", values="df")[list(EVERYONE)]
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
    yield df_plots.by_length(table, "", BAYES, TASK.df_ceiling, N)
    yield f"Means over {count(32)} prompts, with bands of one standard deviation."


def risk_estimates(count: Count) -> Iterator[Claim | Block]:
    """SURE."""
    studies = {
        name: sure_study(name, count(16), count(40), N, NOISE, SEED, task=TASK)
        for name in DEPTH_FAMILY
    }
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
    yield sure_against_risk({DEEPEST: study}, draws=False)
    yield (
        f"{DEEPEST}: {count(16)} problems × {count(40)} noise draws; bars are two standard errors."
    )


def training(count: Count) -> Iterator[Claim | Block]:
    """Training."""
    logs = {name: history.training_log(load_name(name)).losses for name in DEPTH_FAMILY}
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
    losses = {
        name: evaluate(load_name(name), TASK, count(2000), N, NOISE, SEED, True).error
        for name in (DEEPEST, BAYES)
    }
    risks = {
        name: evaluate(load_name(name), TASK, count(2000), N, NOISE, SEED).risk for name in losses
    }
    ratios = {
        "loss ÷ floor": ratio_and_error(*losses.values()),
        f"risk ÷ Bayes risk at n = {N}": ratio_and_error(*risks.values()),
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
    yield loss_curves({name: history.smoothed(log) for name, log in logs.items()})
    yield (
        f"Moving averages over {history.WINDOW} steps, against the Bayes rule on the same batches."
    )


SECTIONS = (linearity, kernels, degrees_of_freedom, risk_estimates, training)
