"""The results of the Bayes tests, and their verdict in words."""

from dataclasses import dataclass

import pandas as pd

from ...formatting import listed, number, percent, plus_minus
from ...tasks import Task
from ..prompts import Design

PASSES, FAILS, CANNOT_TELL, NOT_REQUIRED = "passes", "fails", "cannot tell", "not required"
OF_EVERY_RULE = ("symmetry", "negative eigenvalues", "row order", "martingale")
ORDERS = 8  # of the rows, over which a fit is averaged


@dataclass(frozen=True, eq=False, repr=False)
class BayesTests:
    """`table` has a row per test.

    test, measure, holds_for       its name, what is measured, and which Bayes rules must pass it
    value, standard_error          0 is ideal, or 0.95 for coverage and 1 for calibration
    bayes, bayes_standard_error    the same for the task's Bayes rule or the reference; else NaN
    result                         "passes", "fails", "cannot tell" or "not required"

    `averaging` has a row per distance: its mean `before` and `after` averaging the learner over
    row orders, the share `removed`, and that share's `standard_error`. It is empty if the order
    does not matter.
    """

    label: str
    design: Design
    prompts: int
    coverage_prompts: int  # of coverage and calibration, which take more while they are in doubt
    table: pd.DataFrame
    averaging: pd.DataFrame
    beside: str  # whose values are in the column `bayes`: "Bayes rule" or "reference"
    linear: bool  # J does not depend on y
    infers_noise: bool
    has_distribution: bool  # its own, of a new label
    moves: bool  # J is not 0 on every prompt

    def __repr__(self) -> str:
        shown = self.table.drop(columns="measure").to_string(index=False, float_format="%.4f")
        return "\n".join([f"{self.label} on {self.task}: {self.verdict}", shown, self.gain]).strip()

    @property
    def task(self) -> Task:
        return self.design.task

    @property
    def n(self) -> int:
        return self.design.n

    @property
    def verdict(self) -> str:
        return " ".join([self.headline, *self.qualifications])

    @property
    def headline(self) -> str:
        if failed := self._with(FAILS, *OF_EVERY_RULE):
            # Without row order, what failed might pass for a rule that infers σ or assumes another.
            holds = "row order" in failed or self.linear or self.design.noise is None
            holds |= "martingale" in failed and self.has_distribution
            condition = "" if holds else f", if σ = {number(self.design.noise or 0)} is known"
            return f"It is not exactly Bayesian{condition}: it fails on {listed(failed)}."
        if failed := self._with(FAILS, "coverage", "calibration"):
            return (
                "It may be Bayesian, but not under this task's prior and noise: it fails on "
                f"{listed(failed)}."
            )
        if open_tests := self._with(CANNOT_TELL, *OF_EVERY_RULE):
            return (
                "These tests cannot tell whether it is Bayesian: it fails none, but they cannot "
                f"judge {listed(open_tests)}."
            )
        if self._with(FAILS, "dependence on y"):
            return (
                "It may be Bayesian, but not under this task's prior: its J depends on y, and the "
                f"{self.beside}'s does not."
            )
        kind = "a prior that is not Gaussian" + ", or an unknown σ" * self.infers_noise
        return (
            f"It passes as a Bayes rule would, for {'a Gaussian prior' if self.linear else kind}."
        )

    @property
    def qualifications(self) -> list[str]:
        tests = self.table.set_index("test")
        cover, notes = tests.loc["coverage"], []
        exact = "" if pd.isna(cover.bayes) else f", and the {self.beside}'s {percent(cover.bayes)}"
        notes.append(f"At the rows, its 95% intervals cover {percent(cover.value)} of f{exact}.")
        if cover.result == NOT_REQUIRED:
            notes.append("They are normal bands, which need not cover 95% under other posteriors.")
        if unsure := self._with(CANNOT_TELL, "coverage", "calibration"):
            notes.append(f"More prompts are needed to judge {listed(unsure)}.")
        if excused := self._with(NOT_REQUIRED, *OF_EVERY_RULE):
            notes.append(
                f"It has to infer σ, and then a Bayes rule need not pass on {listed(excused)}."
            )
        if open_tests := self._with(CANNOT_TELL, *OF_EVERY_RULE):
            notes.append(
                "The martingale test needs a task with one known σ, or a learner that gives its "
                "distribution of a new label."
                if "martingale" in open_tests and self.infers_noise and not self.has_distribution
                else f"Numerical error could account for its result on {listed(open_tests)}: run "
                "it in float64, or with more noise."
            )
        if not self.moves:
            notes.append(f"J is about 0 at n = {self.n}, so these prompts test little: lower n.")
        return notes + ["Passing is not proof."] * self.headline.startswith("It passes")

    @property
    def gain(self) -> str:
        """`averaging` in words."""
        shares = listed(
            f"of its {row.distance} by {plus_minus(100 * row.removed, 100 * row.standard_error)}%"
            for row in self.averaging.itertuples()
        )
        return shares and f"Averaging over {ORDERS} row orders cuts the squared distance {shares}."

    def _with(self, result: str, *tests: str) -> list[str]:
        return list(self.table.test[self.table.test.isin(tests) & (self.table.result == result)])
