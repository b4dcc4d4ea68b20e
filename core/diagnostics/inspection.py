"""Every diagnostic of one learner on one data set."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Array
from ..learners.base import Learner
from ..learners.capabilities import Checkable
from ..progress import track
from ..statistics import Estimate
from ..subsample import subsample
from ..tasks import Task
from . import basic, traces
from .bayes.conditions import BayesTests
from .bayes.implied import ImpliedPrior
from .bayes.parts import prior_on, tests_on
from .budget import LEAST_FITS, exact_rows, plan
from .covariance import CovarianceDf, by_refits
from .families import Target
from .kernel import Locality, Spectrum, locality, spectrum
from .match import Match, fixed_rows, ranked
from .order import OrderSensitivity, order_sensitivity
from .prompts import reference_for
from .summary import Summary, summarise

LONGEST_STUDY, SHORTER_STUDY = 512, 256  # rows
DRAWS, SHUFFLES, PRODUCTS = 48, 8, 24


@dataclass(frozen=True, repr=False)
class Inspection(Summary):
    """A part that was not asked for is None. So is one that failed, and a note says why."""

    study_x: Array  # the rows on which the parts below were found
    study_jacobian: Array
    spectrum: Spectrum
    locality: Locality
    trace_estimates: dict[str, Estimate]
    locality_by_length: dict[int, float] | None
    order: OrderSensitivity | None
    covariance_df: CovarianceDf | None
    match: Match | None
    implied_prior: ImpliedPrior | None  # this and the next need a task for regression
    bayes_tests: BayesTests | None
    reference_label: str | None
    reference_jacobian: Array | None
    reference_spectrum: Spectrum | None


@dataclass(frozen=True)
class _Subject(Target):
    """A fit and its J, on rows few enough for the costlier diagnostics."""

    learner: Learner
    reference: Learner | None
    summary: Summary
    seed: int
    task: Task | None = None  # on whose prompts to read its prior

    @property
    def fits(self) -> int:
        return plan(self.learner, len(self.y), d=self.x.shape[1]).fits

    @property
    def more_jacobians(self) -> int:
        return 0 if self.learner.capability(Checkable) else 2 * self.fits // len(self.y)


def _locality_by_length(s: _Subject) -> dict[int, float]:
    """`near` on nested random subsets. It rises with n if the learner localises."""
    n, order, shares = len(s.y), traces.stream(s.seed).permutation(len(s.y)), {}
    for length in (n // 4, n // 2):
        if length >= 10 and not s.learner.capability(Checkable):
            rows = np.sort(order[:length])
            with suppress(InputError):  # too few rows for this learner
                jacobian = basic.jacobian(s.learner, s.x[rows], s.y[rows])
                shares[length] = locality(s.x[rows], jacobian).near
    return shares | {n: locality(s.x, s.jacobian).near}


def _order(s: _Subject) -> OrderSensitivity:
    return order_sensitivity(s.learner, s.x, s.y, SHUFFLES, s.more_jacobians, traces.stream(s.seed))


def _covariance_df(s: _Subject) -> CovarianceDf:
    noise = None if s.summary.binary else s.summary.noise
    draws, rng = min(DRAWS, max(s.fits // 3, LEAST_FITS)), traces.stream(s.seed)
    differentiate = not s.learner.capability(Checkable)
    return by_refits(s.learner, s.x, s.fitted, noise, draws, rng, s.jacobian, differentiate)


def _match(s: _Subject) -> Match:
    fixed = fixed_rows(s.learner, s.reference, s.x.shape[1], implied=True)
    return ranked(s.learner.label, [s], fixed, s.summary.n)


def _reference_jacobian(s: _Subject) -> Array | None:
    if s.reference is None or s.reference.key == s.learner.key:
        return None
    return basic.jacobian(s.reference, s.x, s.y)


# The parts that need more fits, by their field. A new one also needs a section in the report.
PARTS: dict[str, Callable[[_Subject], Any]] = {
    "locality_by_length": _locality_by_length,
    "order": _order,
    "covariance_df": _covariance_df,
    "match": _match,
    "implied_prior": lambda s: s.task and prior_on(s.learner, s.task),
    "bayes_tests": lambda s: s.task and tests_on(s.learner, s.task),
    "reference_jacobian": _reference_jacobian,
}


def inspection(
    learner: Learner,
    x: Array,
    y: Array,
    noise: float | None,
    seed: int = 0,
    max_rows: int | None = None,
    parts: Collection[str] | None = None,
    task: Task | None = None,
) -> Inspection:
    """`task` is where the data came from, if that is known and not the learner's own."""
    summary = summarise(learner, x, y, noise, max_rows, with_covariance=False)  # it is a part here
    task = task or learner.traits.task
    reference = learner.traits.reference if task is None else reference_for(learner, task, noise)
    subject, notes = _subject(learner, reference, summary, seed), list(summary.notes)
    if task is not None and not summary.binary and task.noise_range[1] > 0:
        subject = replace(subject, task=task)
    if len(subject.y) < summary.n:
        notes.append(
            "The kernel, spectrum, locality, order, covariance df and match are those of a refit "
            f"to a subsample of {len(subject.y)} rows."
        )
    if parts is None:
        parts = set(PARTS)
        if subject.task is not None and learner.traits.by_differences:
            parts = parts - {"implied_prior", "bayes_tests"}
            notes.append(
                "The implied prior and the Bayes tests are left out, since each needs about 100 "
                "Jacobians by finite differences. smootherlab.implied_prior and "
                "smootherlab.bayes_tests find them."
            )
    found: dict[str, Any] = dict.fromkeys(PARTS)
    for name in track([name for name in PARTS if name in parts]):
        try:
            found[name] = PARTS[name](subject)
        except InputError as error:
            notes.append(f"The part {name} is left out. {error}")
    jacobian, theirs, found["notes"] = subject.jacobian, found["reference_jacobian"], tuple(notes)
    return Inspection(
        **(vars(summary) | found),
        study_x=subject.x,
        study_jacobian=jacobian,
        spectrum=spectrum(jacobian),
        locality=locality(subject.x, jacobian),
        trace_estimates={
            name: method(lambda z: z @ jacobian, len(jacobian), PRODUCTS, traces.stream(seed))
            for name, method in traces.METHODS.items()
        },
        reference_label=None if theirs is None or reference is None else reference.label,
        reference_spectrum=None if theirs is None else spectrum(theirs),
    )


def _subject(learner: Learner, reference: Learner | None, summary: Summary, seed: int) -> _Subject:
    x, y, fitted, jacobian = summary.x, summary.y, summary.fitted, summary.jacobian
    if jacobian is None or (summary.table_rows > LONGEST_STUDY and summary.n > SHORTER_STUDY):
        rows = subsample(x, min(SHORTER_STUDY, exact_rows(learner, *x.shape)))
        x, y = x[rows], y[rows]
        fitted, jacobian = basic.predict(learner, x, y), basic.jacobian(learner, x, y)
    return _Subject(x, y, fitted, jacobian, learner, reference, summary, seed)
