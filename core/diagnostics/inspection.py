"""Every diagnostic of one learner on one data set."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from ..errors import InputError
from ..inputs import Array
from ..learners.base import Learner
from ..learners.derivatives import Derivatives
from ..progress import track
from ..settings import require
from ..statistics import Estimate
from ..subsample import subsample
from . import basic, traces
from .budget import LEAST_FITS, plan
from .covariance import CovarianceDf, covariance_df, redrawn_labels
from .locality import Locality, locality
from .match import Match, match
from .order import OrderSensitivity, order_sensitivity
from .prompts import reference_for
from .spectrum import Spectrum, spectrum
from .summary import Summary, has_binary_labels, summarise

LONGEST_STUDY, SHORTER_STUDY = 512, 256  # rows
DRAWS, SHUFFLES, MORE_JACOBIANS, PRODUCTS = 48, 8, 4, 24


@dataclass(frozen=True)
class Study:
    """A fit and its J on rows few enough for the costlier diagnostics, which are its methods."""

    learner: Learner
    x: Array
    y: Array
    fitted: Array
    jacobian: Array
    noise: float
    costly: bool  # an outside model's J may take 2n fits, so no more are asked for
    seed: int

    @classmethod
    def of(cls, learner: Learner, summary: Summary, seed: int = 0) -> "Study":
        x, y, fitted, jacobian = summary.x, summary.y, summary.fitted, summary.jacobian
        if jacobian is None or (summary.table_rows > LONGEST_STUDY and summary.n > SHORTER_STUDY):
            rows = subsample(x, SHORTER_STUDY)
            x, y = x[rows], y[rows]
            fitted, jacobian = basic.predict(learner, x, y), basic.jacobian(learner, x, y)
        return cls(learner, x, y, fitted, jacobian, summary.noise, bool(summary.checks), seed)

    @property
    def _rng(self) -> np.random.Generator:
        """A fresh stream, apart from the one that `sample` draws with the same seed."""
        return np.random.default_rng([self.seed, 2])

    @property
    def _fits(self) -> int:
        return plan(self.learner, len(self.y)).fits

    @property
    def _jacobians(self) -> int:
        return 0 if self.costly else min(MORE_JACOBIANS, 2 * self._fits // len(self.y))

    @property
    def _label_noise(self) -> float | None:
        if has_binary_labels(self.learner, self.y):
            return None
        require(self.noise > 0, "The labels cannot be redrawn without noise. Give a level above 0.")
        return self.noise

    def spectrum(self) -> Spectrum:
        return spectrum(self.jacobian)

    def locality(self) -> Locality:
        return locality(self.x, self.jacobian)

    def locality_by_length(self) -> dict[int, float]:
        """`near` on nested random subsets. It rises with n if the learner localises."""
        n, order, shares = len(self.y), self._rng.permutation(len(self.y)), {}
        for length in [k for k in (n // 4, n // 2) if k >= 10 and not self.costly]:
            rows = np.sort(order[:length])
            try:
                jacobian = basic.jacobian(self.learner, self.x[rows], self.y[rows])
            except InputError:  # too few rows for this learner
                continue
            shares[length] = locality(self.x[rows], jacobian).near
        return shares | {n: self.locality().near}

    def order(self) -> OrderSensitivity:
        return order_sensitivity(self.learner, self.x, self.y, SHUFFLES, self._jacobians, self._rng)

    def covariance_df(self, draws: int | None = None) -> CovarianceDf:
        return covariance_df(
            self.learner,
            self.x,
            self.fitted,
            self._label_noise,
            draws or min(DRAWS, max(self._fits // 3, LEAST_FITS)),
            self._rng,
            self.jacobian,
            differentiate=not self.costly,
        )

    def trace_estimates(self) -> dict[str, Estimate]:
        """What each estimator would have made of this J."""
        return {
            name: method(lambda z: z @ self.jacobian, len(self.y), PRODUCTS, self._rng)
            for name, method in traces.METHODS.items()
        }

    def match(self) -> Match:
        """On the data, and on labels redrawn around the fit if J depends on them."""
        if self.learner.traits.linear or self._jacobians < 2 or not self.noise > 0:
            return match(_Replay(self), [(self.x, self.y)])
        redrawn = redrawn_labels(self.fitted, self.noise, self._jacobians - 1, self._rng)
        return match(self.learner, [(self.x, y) for y in (self.y, *redrawn)])


class _Replay(Learner, Derivatives):
    """A study's answers on its own prompt, which need not be found twice."""

    def __init__(self, study: Study) -> None:
        self.study, self.name = study, study.learner.label

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return basic.tensors(self.study.fitted)[0]

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return basic.tensors(self.study.jacobian)[0]


@dataclass(frozen=True, repr=False)
class Inspection(Summary):
    """A part that could not be found is None, and a note says why."""

    study_x: Array  # the rows on which the parts below were found
    study_jacobian: Array
    spectrum: Spectrum
    locality: Locality
    locality_by_length: dict[int, float]
    trace_estimates: dict[str, Estimate]
    order: OrderSensitivity | None
    covariance_df: CovarianceDf | None
    match: Match | None
    reference_label: str | None
    reference_jacobian: Array | None
    reference_spectrum: Spectrum | None


def inspect(
    learner: Learner,
    x: Array,
    y: Array,
    noise: float | None,
    seed: int = 0,
    max_rows: int | None = None,
) -> Inspection:
    summary = summarise(learner, x, y, noise, max_rows, with_covariance=False)  # it is a part below
    study, notes = Study.of(learner, summary, seed), list(summary.notes)
    if len(study.y) < summary.n:
        notes.append(
            "The kernel, spectrum, locality, order, covariance df and match are those of a refit "
            f"to a subsample of {len(study.y)} rows."
        )

    task = learner.traits.task
    reference = learner.traits.reference if task is None else reference_for(learner, task, noise)

    def reference_jacobian() -> Array | None:
        if reference is None or reference.key == learner.key:
            return None
        return basic.jacobian(reference, study.x, study.y)

    parts: list[Callable[[], Any]] = [
        study.spectrum,
        study.locality,
        study.locality_by_length,
        study.trace_estimates,
        study.order,
        study.covariance_df,
        study.match,
        reference_jacobian,
    ]
    found: dict[str, Any] = {}
    for part in track(parts):
        try:
            found[part.__name__] = part()
        except InputError as error:
            found[part.__name__] = None
            notes.append(f"The {part.__name__.replace('_', ' ')} is left out. {error}")
    held, found["notes"] = found["reference_jacobian"], tuple(notes)
    return Inspection(
        **(vars(summary) | found),
        study_x=study.x,
        study_jacobian=study.jacobian,
        reference_label=None if reference is None or held is None else reference.label,
        reference_spectrum=None if held is None else spectrum(held),
    )
