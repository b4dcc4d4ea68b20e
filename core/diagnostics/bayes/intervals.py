"""Intervals for a new label or for f itself, from a learner's own distribution or from J and σ."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from ...errors import InputError
from ...formatting import counted, number
from ...inputs import Array, Indices
from ...learners.base import Learner
from ...learners.capabilities import Predictive
from ...learners.tensors import chunks, predicting
from ...progress import track
from ...settings import require
from ...subsample import subsample
from .. import basic
from ..budget import plan
from ..noise import estimate_noise
from . import posterior

LEAST_POINTS = {"label": 32, "function": 256}  # whose variance is found, however costly the learner
NO_INTERVAL_FOR_BINARY = (
    "A new 0/1 label has no useful interval: the fit is already its probability. "
    'For an interval around that probability, use of="function".'
)


def intervals(
    learner: Learner, x: Array, y: Array, at: Array, level: float, of: str, noise: float | None
) -> pd.DataFrame:
    binary = basic.has_binary_labels(learner, y)
    require(of == "function" or not binary, NO_INTERVAL_FOR_BINARY)
    own = learner.capability(Predictive) if of == "label" else None
    notes: list[str] = []
    longest = learner.traits.max_n or len(y) + 1
    if own is None:
        appends = binary or len(y) > longest or not np.array_equal(x, at)
        longest = min(plan(learner, len(y), binary, d=x.shape[1]).rows, longest - appends)
    rows = subsample(x, longest)
    if len(rows) < len(y):
        notes.append(
            f"{learner.label} was fitted to a subsample of {len(rows):,} of the {len(y):,} rows, "
            "spread evenly over x."
        )
    tails = (1 - level) / 2, (1 + level) / 2
    if own is not None:
        columns = _from_own_distribution(learner, own, x[rows], y[rows], at, tails)
        method = "the learner's own predictive distribution"
        notes += [] if noise is None else ["The noise that was given is not used."]
        noise = None
    elif binary:
        columns = _around_probability(learner, x[rows], y[rows], at, tails, notes)
        method, noise = "a beta posterior, from refits with one more label, 0 or 1", None
    else:
        noise, source = _noise_level(learner, x, y, rows, noise, of, notes)
        fit = basic.predict_in_parts(learner, x[rows], y[rows], at)
        variance = _relative_variance(learner, x[rows], y[rows], at, fit, noise, of, notes)
        reach = special.ndtri(tails[1]) * noise * np.sqrt(variance + (of == "label"))
        columns = fit, fit - reach, fit + reach
        method = f"J and σ = {number(noise)} ({source})"
    table = pd.DataFrame(dict(zip(("fit", "lower", "upper"), columns, strict=True)))
    if missing := int(table["lower"].isna().sum()):
        method += f"; undefined at {counted(missing, 'query', 'queries')}"
        fault = (
            "its fit, or its response to one more label, is not between 0 and 1"
            if binary
            else "the leverage is negative, or 1 or more at a new x"
        )
        notes.append(
            f"The bounds are NaN at {missing:,} of the {len(at):,} queries, where "
            f"{learner.label} does not answer as a posterior can: {fault}."
        )
    table.attrs = {"method": method, "level": level, "noise": noise, "notes": tuple(notes)}
    return table


def _from_own_distribution(
    learner: Learner, own: Predictive, x: Array, y: Array, at: Array, tails: tuple[float, float]
) -> tuple[Array, ...]:
    parts = []
    for part in track(chunks(len(at), basic.QUERIES_AT_ONCE)):
        prompt = basic.tensors(x, y, at[part])
        with predicting():
            found = own.distribution(*prompt)
            fit = found.prediction()
            answers = (learner(*prompt) if fit is None else fit, *map(found.quantile, tails))
        parts.append([basic.finite(learner, answer) for answer in answers])
    return tuple(np.concatenate(parts, 1))


def _around_probability(
    learner: Learner, x: Array, y: Array, at: Array, tails: tuple[float, float], notes: list[str]
) -> tuple[Array, ...]:
    """The beta distribution with the posterior's mean and variance keeps within [0, 1]."""

    def shares(chosen: Indices) -> Array:
        return posterior.relative_variance_of_probability(learner, x, y, at[chosen])

    fit = basic.predict_in_parts(learner, x, y, at)
    most = max(plan(learner, len(y), binary=True, d=x.shape[1]).fits, LEAST_POINTS["function"])
    weight = 1 / _at_most(most, shares, x, at, notes) - 1
    inside = np.where((fit > 0) & (fit < 1), fit, np.nan)
    return fit, *(special.betaincinv(weight * inside, weight * (1 - inside), p) for p in tails)


def _noise_level(
    learner: Learner,
    x: Array,
    y: Array,
    rows: Indices,
    given: float | None,
    of: str,
    notes: list[str],
) -> tuple[float, str]:
    """σ, and where it came from. A rescaled learner sees other units than its task's."""
    if given is not None:
        return given, "given"
    task = learner.traits.task if learner.traits.wants_rescaling else None
    if task is not None and task.known_noise:
        if len(y) >= 32 and (seen := estimate_noise(x, y)) > 2 * task.known_noise:
            notes.append(
                f"These data suggest σ = {number(seen)}, well above the task's. Pass that as "
                "noise, or use smootherlab.rescaled(learner)."
            )
        return task.known_noise, "the task's"
    estimate = estimate_noise(x, y)
    if of == "label":  # a new label misses the fit by the learner's bias too
        residual = float(
            np.sqrt(np.mean((y[rows] - basic.predict(learner, x[rows], y[rows])) ** 2))
        )
        if residual > estimate:
            return residual, "the size of the residuals"
    return estimate, "estimated from the data"


def _relative_variance(
    learner: Learner,
    x: Array,
    y: Array,
    at: Array,
    fit: Array,
    noise: float,
    of: str,
    notes: list[str],
) -> Array:
    """Var f/σ² at each query."""
    budget = plan(learner, len(y), d=x.shape[1])
    places = np.unique(np.vstack([x, at]), axis=0, return_inverse=True)[1].ravel()
    row_at = np.full(places.max() + 1, -1)
    row_at[places[: len(y)]] = np.arange(len(y))
    row = np.arange(len(y)) if np.array_equal(x, at) else row_at[places[len(y) :]]

    def variances(chosen: Indices) -> Array:
        found = np.full(len(chosen), np.nan)
        new = row[chosen] < 0
        if not new.all():
            found[~new] = posterior.relative_variance_at_rows(
                _leverage(learner, x, y, row[chosen[~new]])
            )
        if new.any():
            found[new] = _at_new(learner, x, y, at[chosen[new]], fit[chosen[new]], noise, of)
        if of == "label" and (lost := np.isnan(found)).any():
            found[lost] = np.sum(basic.jacobian(learner, x, y, at[chosen[lost]]) ** 2, 1)
            notes.append(
                f"At {counted(int(lost.sum()), 'query', 'queries')} the leverage implies no "
                "posterior, so the width counts the noise in the fit and leaves out its bias."
            )
        return found

    if budget.exact and (row >= 0).all():  # one J serves them all
        return variances(np.arange(len(at)))
    return _at_most(max(budget.fits, LEAST_POINTS[of]), variances, x, at, notes)


def _leverage(learner: Learner, x: Array, y: Array, rows: Indices) -> Array:
    return basic.jacobian(learner, x, y, x[rows])[np.arange(len(rows)), rows]


def _at_new(
    learner: Learner, x: Array, y: Array, at: Array, fit: Array, noise: float, of: str
) -> Array:
    try:
        return posterior.relative_variance_at_new(learner, x, y, at, fit, noise)
    except InputError:  # a forecaster answers at none of its own rows
        if of == "function":
            raise
        return np.full(len(at), np.nan)


def _at_most(
    most: int, measure: Callable[[Indices], Array], x: Array, at: Array, notes: list[str]
) -> Array:
    """`measure(indices)` at every query, or at `most` of them with the rest interpolated.

    With several columns, the interpolation runs along the Mahalanobis distance from the data's
    centre, on which a linear model's leverage depends alone.
    """
    _, first, back = np.unique(at, axis=0, return_index=True, return_inverse=True)
    if len(first) <= most:
        return measure(first)[back.ravel()]
    position, along = at[:, 0], "x"
    if x.shape[1] > 1:
        spread = np.where(np.ptp(x, axis=0) > 0, x.std(0), 1.0)
        rows, queries = (x - x.mean(0)) / spread, (at - x.mean(0)) / spread
        position = np.sum(queries @ np.linalg.pinv(rows.T @ rows) * queries, 1)
        along = "the distance from the data's centre"
    ranked = first[np.argsort(position[first])]
    knots = ranked[np.linspace(0, len(ranked) - 1, most).round().astype(int)]
    notes.append(
        f"The width was found at {most:,} of the {len(first):,} distinct queries, and "
        f"interpolated along {along}."
    )
    return np.asarray(np.interp(position, position[knots], measure(knots)))
