"""The implied prior and the Bayesian tests, as tables and sentences for a page or a report."""

from typing import Any

import pandas as pd

from ..diagnostics.bayes import comparison
from ..diagnostics.bayes.conditions import BayesTests
from ..diagnostics.bayes.implied import ImpliedPrior
from ..formatting import UNDEFINED, fixed, number, percent
from ..views.plots import prior as plots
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


def tests_table(tests: BayesTests) -> pd.DataFrame:
    """`BayesTests.table` as people read it. Without a Bayes rule, that column is left out."""

    def written(value: float, error: float) -> str:
        if value < 0.0005 or pd.isna(value):
            return UNDEFINED if pd.isna(value) else "0"
        return f"{fixed(value, 3)} ± {fixed(error, 3)}"

    table = tests.table
    shown = {
        "test": table.test,
        "result": table.result,
        "learner": list(map(written, table.value, table.standard_error)),
        "Bayes rule": list(map(written, table.bayes, table.bayes_standard_error)),
        "what is measured": table.measure,
        "must hold for": table.holds_for,
    }
    return pd.DataFrame(shown).drop(columns=["Bayes rule"] if table.bayes.isna().all() else [])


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
            tests_table(tests).drop(columns="what is measured"),
        ]
    return blocks


def figures(found: ImpliedPrior | None) -> list[Block]:
    if found is None:
        return []
    return [
        Heading("Functions from the implied prior"),
        plots.draws(comparison.draws(found), found.label, x_name=plots.x_title(found.task.d)),
        plots.eigenvalues(comparison.eigenvalues(found), found.label),
    ]


def as_json(found: ImpliedPrior | None, tests: BayesTests | None) -> dict[str, Any]:
    names = "verdict unexplained standard_error rank signal_to_noise noise covariance_error"
    return {
        "implied_prior": found
        and {name: getattr(found, name) for name in names.split()}
        | {"eigenvalues": found.eigenvalues[:32], "by_length": found.by_length},
        "bayes_tests": tests
        and {name: getattr(tests, name) for name in ("verdict", "n", "table", "averaging")},
    }
