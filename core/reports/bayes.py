"""The implied prior and the Bayesian tests, as tables and sentences for a page or a report."""

from typing import Any

from ..diagnostics.bayes.conditions import BayesTests
from ..diagnostics.bayes.implied import ImpliedPrior
from ..formatting import number, percent
from ..views import prior_tables
from ..views.bayes_tests import readable
from ..views.plots import prior as plots
from ..views.setting import Setting
from .blocks import Block, Heading


def in_full(found: ImpliedPrior) -> str:
    """The verdict, and how the implied prior compares with the task's."""
    if not found.bounded:
        return found.verdict
    estimated = "" if found.truth_is_exact else ", as estimated from its draws"
    gap = f"{percent(found.covariance_error)} from" if found.covariance_error < 2 else "far from"
    return (
        f"{found.verdict} Its covariance is {gap} the task's{estimated}. The ratio of prior to "
        f"noise variance is {number(found.signal_to_noise)}, where the task's is "
        f"{number(found.truth.signal_to_noise)}."
    )


def tables(found: ImpliedPrior | None, tests: BayesTests | None) -> list[Block]:
    blocks: list[Block] = []
    if found is not None:
        leading = ", ".join(number(value) for value in found.eigenvalues[:6].round(3))
        blocks += [
            Heading("Implied prior"),
            f"On prompts of {found.task} with σ = {number(found.noise)}, in that task's units. "
            f"{in_full(found)} The leading eigenvalues of K/σ² are {leading}.",
        ]
    if tests is not None:
        blocks += [
            Heading("Is it Bayesian?"),
            f"On {tests.prompts} prompts of {tests.task} with n = {tests.n}. {tests.verdict} "
            f"{tests.gain}".strip(),
            readable(tests.table).drop(columns="what is measured"),
        ]
    return blocks


def figures(found: ImpliedPrior | None) -> list[Block]:
    if found is None:
        return []
    draws = prior_tables.draws(found).query("draw < 5").assign(learner=found.label)
    setting = Setting({found.label: found.learner}, found.task, 1, None, options={"height": 340})
    return [Heading("Functions from the implied prior"), plots.draws(draws, setting)]


def as_json(found: ImpliedPrior | None, tests: BayesTests | None) -> dict[str, Any]:
    names = "verdict unexplained standard_error rank signal_to_noise noise covariance_error"
    return {
        "implied_prior": found
        and {name: getattr(found, name) for name in names.split()}
        | {"eigenvalues": found.eigenvalues[:32], "by_length": found.by_length},
        "bayes_tests": tests
        and {name: getattr(tests, name) for name in ("verdict", "n", "table", "averaging")},
    }
