"""Our answer to the last footnote of Olson (2026): do these models do Bayesian inference?"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from ..catalog import DEPTH_FAMILY
from ..diagnostics.bayes import implied, parts, results
from ..diagnostics.bayes.calibration import KINDS, LEVEL, PLACES
from ..diagnostics.bayes.designs import for_regression
from ..diagnostics.bayes.implied import ImpliedPrior
from ..diagnostics.prompts import Design, task_of
from ..formatting import listed, number, plus_minus
from ..loading import load_name
from ..reports.blocks import Block
from ..statistics import Estimate, mean_and_error
from ..tasks.legendre import Legendre
from .claim import SEED, Claim, Count, ask, with_errors

TASK, DEEPEST = Legendre(), DEPTH_FAMILY[-1]
ENCODERS = ("encoder-noise-low", "encoder-noise-high")


def _priors(name: str, count: Count) -> list[ImpliedPrior]:
    """One for each seed of the prompts. The errors are over these. The figures reuse the first."""
    learner, seeds = load_name(name), max(1, count(300) // 100)
    design = for_regression(
        learner, Design(task_of(learner), implied.usual_length(learner), None, 0)
    )
    return [parts.prior_of(learner, replace(design, seed=SEED + k)) for k in range(seeds)]


def _in_percent(value: float, error: float) -> Estimate:
    return Estimate(100 * value, 100 * error)


def implied_priors(count: Count) -> Iterator[Claim | Block]:
    """Which prior did it learn?"""
    yield (
        "The paper's last footnote leaves open whether such models do amortised Bayesian "
        "inference. These two sections answer for their behaviour, not for their mechanism. The "
        "claims are ours."
    )
    found = {name: _priors(name, count) for name in DEPTH_FAMILY}
    errors = {
        name: mean_and_error([100 * prior.covariance_error for prior in priors])
        for name, priors in found.items()
    }
    deepest = found[DEEPEST][0]
    unexplained = _in_percent(deepest.unexplained, deepest.standard_error)
    yield Claim(
        "A deep model's J gives back its training prior",
        f"{DEEPEST}: covariance {plus_minus(*errors[DEEPEST])}% from the truth, with rank "
        f"{listed(sorted({prior.rank for prior in found[DEEPEST]}), 'or')} and "
        f"{plus_minus(*unexplained)}% of J unexplained",
        f"within 15%, with rank {TASK.terms}",
        (prior.covariance_error < 0.15 and prior.rank == TASK.terms for prior in found[DEEPEST]),
    )
    yield Claim(
        "Depth sharpens the prior",
        f"Error of the covariance, in %: {with_errors(errors)}",
        "falls at each step, for each seed",
        (
            shallow.covariance_error > deep.covariance_error
            for pair in pairwise(found.values())
            for shallow, deep in zip(*pair, strict=True)
        ),
    )
    yield from ask("prior", DEPTH_FAMILY).blocks
    yield from ask("prior-eigenvalues", DEEPEST).blocks
    encoders = {name: _priors(name, count) for name in ENCODERS}
    ratios = {k: mean_and_error([p.signal_to_noise for p in each]) for k, each in encoders.items()}
    truths = {name: priors[0].truth.signal_to_noise for name, priors in encoders.items()}
    yield Claim(
        "Each noise encoder has learned its ratio of prior to noise",
        f"Var f ÷ σ²: {with_errors(ratios)}; truly {listed(number(t, 2) for t in truths.values())}",
        "each within 15%",
        (abs(ratios[name].value / truths[name] - 1) < 0.15 for name in ENCODERS),
    )


def bayesian(count: Count) -> Iterator[Claim | Block]:
    """Is it Bayesian?"""
    tests = ask("bayes-tests", DEEPEST, prompts=max(4, count(64)))
    identities = tests.data[tests.data.test.isin(results.OF_EVERY_RULE)]
    sizes = {row.test: Estimate(row.value, row.standard_error) for row in identities.itertuples()}
    yield Claim(
        "A deep model does exact Bayesian inference",
        f"{DEEPEST}: {with_errors(sizes)}",
        "each is 0, as for the Bayes rule",
        identities.result == results.PASSES,
    )
    yield from tests.blocks
    removed = {
        row["distance"]: _in_percent(row["removed"], row["standard_error"])
        for row in tests.data.attrs["averaging"]
    }
    yield Claim(
        "Averaging over row orders improves it",
        f"% of squared distance removed: {with_errors(removed)}",
        "each exceeds two standard errors",
        (share > 2 * error for share, error in removed.values()),
    )
    table = pd.concat(
        ask("coverage", DEEPEST, n=n, prompts=count(200)).data.assign(n=n) for n in (4, 8, 32)
    )
    new = table[(table["where"] == PLACES[1]) & (table.interval == KINDS[0])].itertuples()
    posterior = {f"n = {row.n}:": _in_percent(row.coverage, row.standard_error) for row in new}
    yield Claim(
        "Its J gives calibrated posterior intervals",
        f"% of f covered at new x: {with_errors(posterior)}",
        f"within 3 points of {100 * LEVEL:.0f} at each n",
        (abs(share.value - 100 * LEVEL) <= 3 for share in posterior.values()),
    )
    yield table[["n", "where", "interval", "coverage", "standard_error"]]


SECTIONS = (implied_priors, bayesian)
