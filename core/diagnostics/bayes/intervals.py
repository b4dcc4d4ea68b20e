"""Intervals for a new label or for f itself, from a learner's own distribution or from J and σ."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from ...formatting import counted, number
from ...inputs import Array, Indices
from ...learners.base import Learner
from ...learners.capabilities import PosteriorVariance, Predictive
from ...learners.tensors import chunks, predicting
from ...progress import track
from ...settings import require
from ...subsample import subsample
from .. import basic
from ..budget import plan
from . import posterior
from .noise_level import noise_level

LEAST_POINTS = {"label": 32, "function": 256}  # whose variance is found, however costly the learner
MOST_ON_A_LINE = 512  # points in one column; between so many, the width is as good as linear
ALL_EQUAL = (
    "An interval needs the size of the noise, which one label, or labels that are all equal, "
    "cannot show. Give it as noise, or use more rows."
)
NO_INTERVAL_FOR_BINARY = (
    "A new 0/1 label has no useful interval: the fit is already its probability. "
    'For an interval around that probability, use of="function".'
)


def intervals(
    learner: Learner, x: Array, y: Array, at: Array, level: float, of: str, noise: float | None
) -> pd.DataFrame:
    notes: list[str] = []
    binary = basic.has_binary_labels(learner, y)
    if noise is None and not binary and np.ptp(y) == 0 and not learner.traits.wants_rescaling:
        binary = of == "function" and len(y) > 2 and y[0] in (0, 1)
        require(binary, ALL_EQUAL)
        notes.append(f"Every label is {y[0]:g}, so they are read as one of two classes.")
    require(of == "function" or not binary, NO_INTERVAL_FOR_BINARY)
    own = learner.capability(Predictive) if of == "label" else None
    if np.ptp(y) == 0 and not learner.traits.wants_rescaling:  # its own would have no width
        own = None
    longest = learner.traits.max_n or len(y) + 1
    if own is None and (binary or not learner.capability(PosteriorVariance)):
        appends = binary or len(y) > longest or not np.array_equal(x, at)
        longest = min(plan(learner, len(y), binary, d=x.shape[1]).rows, longest - appends)
    if len(rows := subsample(x, longest)) < len(y):
        notes.append(
            f"{learner.label} was fitted to a subsample of {len(rows):,} of the {len(y):,} rows, "
            "spread evenly over x."
        )
    x, y, tails = x[rows], y[rows], ((1 - level) / 2, (1 + level) / 2)
    if own is not None:
        columns = _from_own_distribution(learner, own, x, y, at, tails)
        method = "the learner's own predictive distribution"
        notes += [] if noise is None else ["The noise that was given is not used."]
        noise = None
    elif binary:
        columns = _around_probability(learner, x, y, at, tails, notes)
        method, noise = "a beta posterior, from refits with one more label, 0 or 1", None
    else:
        fit, sigma = basic.predict_in_parts(learner, x, y, at), noise_level(learner, x, y, noise)
        notes += [sigma.note] if sigma.note else []
        noise = sigma.value
        variance = _relative_variance(learner, x, y, at, fit, noise, of, notes)
        reach = sigma.quantile(tails[1]) * noise * np.sqrt(variance + (of == "label"))
        reach += 1e-12 * np.abs(fit)  # a posterior that is certain still has rounding
        columns = fit, fit - reach, fit + reach
        student = f", with Student's t on {number(sigma.df, 2)} df" * (sigma.df < 100)
        method = f"J and σ = {number(noise)} ({sigma.source}){student}"
    table = pd.DataFrame(dict(zip(("fit", "lower", "upper"), columns, strict=True)))
    if missing := int(table["lower"].isna().sum()):
        method += f"; undefined at {counted(missing, 'query', 'queries')}"
        fault = (
            "its response to one more label is not between 0 and 1"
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
    """The beta distribution with the posterior's mean and variance, which keeps within [0, 1].

    Its parameters count the 1s and 0s that the fit rests on. Less than one is no evidence that
    the class is absent, so such a count is raised to 1, as in the rule of three, and the bound on
    that side is 0 or 1.
    """

    def shares(chosen: Indices) -> Array:
        return posterior.relative_variance_of_probability(learner, x, y, at[chosen])

    fit = basic.predict_in_parts(learner, x, y, at)
    most = max(plan(learner, len(y), binary=True, d=x.shape[1]).fits, LEAST_POINTS["function"])
    rows, chance = 1 / _at_most(most, shares, x, at, notes) - 1, fit.clip(0, 1)
    # A fit that ignores a lone 1, as an outlier, still rests on no more rows than there are.
    rows = np.where(rows * np.minimum(chance, 1 - chance) < 1, rows.clip(max=len(y)), rows)
    if np.ptp(y) == 0 and not learner.traits.binary:  # one other label would set its whole scale
        rows = np.full(len(at), float(len(y)))
    ones, zeros = rows * chance, rows * (1 - chance)
    raised = [np.maximum(count, 1) for count in (ones, zeros)]
    lower, upper = (special.betaincinv(*raised, p) for p in tails)
    return fit, np.where(ones < 1, 0.0, lower), np.where(zeros < 1, 1.0, upper)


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
    if closed_form := learner.capability(PosteriorVariance):
        return closed_form.relative_variance(x, y, at)
    budget = plan(learner, len(y), d=x.shape[1])
    places = np.unique(np.vstack([x, at]), axis=0, return_inverse=True)[1].ravel()
    row_at = np.full(places.max() + 1, -1)
    row_at[places[: len(y)]] = np.arange(len(y))
    row = np.arange(len(y)) if np.array_equal(x, at) else row_at[places[len(y) :]]

    def variances(chosen: Indices) -> Array:
        found, new = np.full(len(chosen), np.nan), row[chosen] < 0
        if len(own := row[chosen[~new]]):
            leverage = basic.jacobian(learner, x, y, x[own])[np.arange(len(own)), own]
            found[~new] = posterior.relative_variance_at_rows(leverage)
        if len(asked := chosen[new]):
            found[new] = posterior.at_new_inputs(learner, x, y, at[asked], fit[asked], noise)
        if of == "label" and (lost := np.isnan(found)).any():
            found[lost] = np.sum(basic.jacobian(learner, x, y, at[chosen[lost]]) ** 2, 1)
            notes.append(
                f"At {counted(int(lost.sum()), 'query', 'queries')} the leverage implies no "
                "posterior, so the width counts the noise in the fit and leaves out its bias."
            )
        return found

    if learner.traits.forecasts and of == "label":  # it has no leverage, so no bias is counted
        return np.asarray(np.sum(basic.jacobian(learner, x, y, at) ** 2, 1))
    if budget.exact and (row >= 0).all():  # one J serves them all
        return variances(np.arange(len(at)))
    most = min(budget.fits, MOST_ON_A_LINE) if x.shape[1] == 1 else budget.fits
    return _at_most(max(most, LEAST_POINTS[of]), variances, x, at, notes)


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
