"""A fit with its standard errors, degrees of freedom and risk, for a table of any length."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..encoding import Encoding
from ..errors import InputError
from ..formatting import number, plus_minus
from ..inputs import LARGEST_SQUARABLE, Array
from ..learners.base import Learner
from ..notes import Note
from ..settings import require
from ..statistics import Estimate
from ..subsample import subsample
from . import basic, leave_one_out
from .budget import Budget, plan
from .checks import findings
from .noise import noise_of_coded
from .suitability import cautions, held_fixed
from .sure import NO_SURE_FOR_BINARY, chooses, pairs_for, stein_estimate, tuning_df
from .traces import Sketch, forward_products, signs

PROBES, LEAST_PROBES = 32, 8
LACK_OF_FIT = 2.0  # times σ², in the training error
CURVE_POINTS = 101


@dataclass(frozen=True)
class Curve:
    """The fit along a one-dimensional x, in rising order."""

    x: Array
    fit: Array
    standard_errors: Array


@dataclass(frozen=True, repr=False)
class Summary:
    """Arrays follow the rows used, in the table's order. A number that is undefined is NaN."""

    label: str
    table_rows: int
    used: NDArray[np.intp]  # the table's rows that form the context: all, unless it is too long
    x: Array
    y: Array
    fitted: Array
    table_fitted: Array | None  # the fit at every row of the table, unless that costs too much
    standard_errors: Array  # σ‖Jᵢ‖: the noise's part in the error of a fit, without its bias
    leverage: Array  # Jᵢᵢ
    jacobian: Array | None  # None where it is too large, and so estimated
    curve: Curve | None  # None where x has several columns
    binary: bool
    noise: float
    noise_estimated: bool
    df: float  # tr J
    df_error: float  # its standard error; 0 when exact
    df_variance: float  # tr JJᵀ
    df_residual: float  # n − tr(2J − JJᵀ)
    tuning_df: Estimate | None  # what choosing adds to df in SURE; None if it chooses nothing
    sure: float
    # Its rms distance from this draw's loss, for a known σ (Bellec and Zhang 2021):
    sure_error: float  # √(4σ²·RSS + 4σ⁴·tr J² − 2nσ⁴)/n
    gcv: float
    loo: Array  # predictions from real refits; NaN at rows that were not refitted
    loo_shortcut: Array
    loo_error: float  # mean squared error
    loo_shortcut_error: float
    checks: tuple[str, ...]  # on an outside model; our own learners need none
    notes: tuple[Note, ...]

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def training_error(self) -> float:
        return float(np.mean((self.y - self.fitted) ** 2))

    def __repr__(self) -> str:
        return f"<{self.label} on {self.n} rows: df {number(self.df)}, SURE {number(self.sure)}>"


def summarise(
    learner: Learner,
    x: Array,
    y: Array,
    noise: float | None = None,
    max_rows: int | None = None,
    effort: float = 1.0,  # scales the number of refits
    encoding: Encoding | None = None,
) -> Summary:
    """`noise` defaults to an estimate from the whole table. `notes` report every approximation."""
    basic.require_in_sample(learner)
    _require_squarable(y, noise)
    binary = basic.has_binary_labels(learner, y)
    budget = plan(learner, len(y), binary, max_rows, x.shape[1], effort)
    table_x, table_y, used = x, y, subsample(x, budget.rows)
    x, y, n = x[used], y[used], len(used)
    fitted = basic.predict(learner, x, y)
    checks, notes = findings(learner, x, y, False), cautions(learner, x, y)
    level = _noise_level(table_x, table_y, encoding, noise, binary, notes)
    variances = fitted.clip(0, 1) * (1 - fitted.clip(0, 1)) if binary else np.full(n, level**2)

    if budget.exact:
        grid, rows = _grid_and_rows(learner, x, y)
        jacobian, errors, df_error = rows[:n], np.sqrt(rows**2 @ variances), 0.0
        leverage = jacobian.diagonal().copy()
        df_variance, square = float(np.sum(jacobian**2)), float(np.sum(jacobian * jacobian.T))
    else:
        leverage, row_squares, df_error = _estimated(learner, x, y, budget, notes)
        grid, jacobian, errors = None, None, np.sqrt(row_squares * variances.mean())
        # tr JJᵀ bounds tr J², so SURE's error bar errs on the wide side.
        df_variance = square = float(row_squares.sum())
    curve = None
    if grid is not None:
        curve = Curve(grid[:, 0], basic.predict(learner, x, y, grid), errors[n:])
    elif x.shape[1] == 1:
        places, first = np.unique(x[:, 0], return_index=True)
        curve = Curve(places, fitted[first], errors[first])

    loo = _leave_one_out(learner, x, y, budget.fits, notes)
    shortcut = leave_one_out.shortcut(y, fitted, leverage)
    if np.isnan(shortcut).any():
        words = "The leave-one-out shortcut is undefined here: some rows have leverage 1."
        notes.append(Note(words, "undefined"))

    table_fitted = fitted if n == len(table_y) else _everywhere(learner, x, y, table_x, budget)
    if n < len(table_y):
        words = (
            f"{learner.label} was fitted to a subsample of {n:,} of the {len(table_y):,} rows, "
            "spread evenly over x. Its df and errors describe the fit to that subsample."
        )
        notes.insert(0, Note(words, "subsample"))
    df, tuning = float(leverage.sum()), _tuning(learner, x, y, level, effort, notes)
    added, added_error = tuning or (0.0, 0.0)
    risk = float(stein_estimate(y, fitted, df + added, level))
    from_estimates = 2 * level**2 * math.hypot(df_error, added_error) / n
    notes += _lack_of_fit(y, fitted, level, noise is None)
    if risk < 0:
        words = "SURE is negative here: it is unbiased, but noisy, and is never clipped."
        notes.append(Note(words, "risk"))
    return Summary(
        label=learner.label,
        table_rows=len(table_y),
        used=used,
        x=x,
        y=y,
        fitted=fitted,
        table_fitted=table_fitted,
        standard_errors=errors[:n],
        leverage=leverage,
        jacobian=jacobian,
        curve=curve,
        binary=binary,
        noise=level,
        noise_estimated=noise is None,
        df=df,
        df_error=df_error,
        df_variance=df_variance,
        df_residual=n - 2 * df + df_variance,
        tuning_df=tuning,
        sure=risk,
        sure_error=math.hypot(sure_error(y, fitted, square, level), from_estimates),
        gcv=leave_one_out.gcv(y, fitted, df),
        loo=loo,
        loo_shortcut=shortcut,
        loo_error=leave_one_out.mean_squared_error(y, loo, shortcut, leverage),
        loo_shortcut_error=float(np.mean((y - shortcut) ** 2)),
        checks=checks,
        notes=tuple(notes),
    )


def sure_error(y: Array, fitted: Array, trace_of_square: float, noise: float) -> float:
    """√(4σ²·RSS + 4σ⁴·tr J² − 2nσ⁴)/n. The square is unbiased; where it is negative, NaN."""
    n = len(y)
    square = 4 * np.sum((y - fitted) ** 2) + noise**2 * (4 * trace_of_square - 2 * n)
    return noise * math.sqrt(square) / n if square >= 0 else math.nan


def _require_squarable(y: Array, noise: float | None) -> None:
    for name, size in (("y", np.abs(y).max()), ("noise", noise)):
        require(
            not size or 1 / LARGEST_SQUARABLE < size < LARGEST_SQUARABLE,
            f"{name} is of size {number(size or 0, 1)}, so squared errors are beyond floating "
            "point. Change the units of y.",
        )


def _noise_level(
    x: Array,
    y: Array,
    encoding: Encoding | None,
    given: float | None,
    binary: bool,
    notes: list[Note],
) -> float:
    if binary:
        notes.append(Note(NO_SURE_FOR_BINARY, "undefined"))
        return math.nan
    try:
        return noise_of_coded(x, y, encoding) if given is None else given
    except InputError as error:
        notes.append(Note(f"There is no SURE and no standard error. {error}", "undefined"))
        return math.nan


def _tuning(
    learner: Learner, x: Array, y: Array, noise: float, effort: float, notes: list[Note]
) -> Estimate | None:
    if not chooses(learner, x, y):
        return None
    found = None
    if noise > 0:
        with suppress(InputError):  # it may refuse the perturbed labels
            found = tuning_df(learner, x, y, noise, pairs_for(learner, x, effort))
    cause = held_fixed(learner) or f"The fit of {learner.label} jumps, and df = tr J misses that."
    counted = "" if found is None else f" SURE counts it, as {plus_minus(*found)} more df."
    words = (
        f"{cause}{counted} GCV, the leave-one-out shortcut and the standard errors do not count "
        "it, so they tend to be too small."
    )
    notes.append(Note(words, "tuning"))
    return found


def _lack_of_fit(y: Array, fitted: Array, noise: float, estimated: bool) -> list[Note]:
    """A note where the residuals exceed the noise, by a wide margin and beyond chance."""
    ratio = float(np.mean(((y - fitted) / noise) ** 2)) if noise > 1e-9 * np.ptp(y) else math.nan
    if not ratio > max(LACK_OF_FIT, 1 + (12 if estimated else 6) / math.sqrt(len(y))):
        return []
    words = (
        f"Lack of fit: the training error is {number(ratio, 2)} times σ². The fit misses structure "
        "in the data, unless σ is too low. Its standard errors leave out that bias."
    )
    return [Note(words, "risk")]


def _grid_and_rows(learner: Learner, x: Array, y: Array) -> tuple[Array | None, Array]:
    """J at the context and then at a grid along x, if the learner answers there."""
    if x.shape[1] == 1 and np.ptp(x) > 0:
        grid = np.linspace(x.min(), x.max(), CURVE_POINTS)[:, None]
        with suppress(InputError):
            return grid, basic.jacobian(learner, x, y, np.vstack([x, grid]))
    return None, basic.jacobian(learner, x, y)


def _estimated(
    learner: Learner, x: Array, y: Array, budget: Budget, notes: list[Note]
) -> tuple[Array, Array, float]:
    """Each Jᵢᵢ, each Σⱼ Jᵢⱼ², and the standard error of df."""
    slow = learner.traits.exact_rows is not None
    probes = min(max(budget.fits // 4, LEAST_PROBES) if slow else PROBES, PROBES, len(y))
    sketch = Sketch(
        forward_products(learner, x, y), signs(np.random.default_rng(0), probes, len(y))
    )
    df, squares = sketch.trace(), sketch.row_squares().clip(0)
    words = (
        f"Exact J would be too slow for {len(y):,} rows, so df is an estimate from {2 * probes} "
        f"products with J (XTrace), with standard error {number(df.standard_error, 2)}. Leverages "
        f"and standard errors are estimates too, and rough unless df is well below {probes}."
    )
    notes.append(Note(words, "estimate"))
    return sketch.diagonal(), squares, df.standard_error


def _leave_one_out(learner: Learner, x: Array, y: Array, fits: int, notes: list[Note]) -> Array:
    predictions = np.full(len(y), np.nan)
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:fits])
    try:
        predictions[rows] = leave_one_out.refits(learner, x, y, rows)
    except InputError as error:
        notes.append(Note(f"There is no leave-one-out by refits. {error}", "refits"))
        return predictions
    if len(rows) < len(y):
        words = (
            f"The leave-one-out error is an estimate, from refits at {len(rows):,} of the "
            f"{len(y):,} rows, chosen at random."
        )
        notes.append(Note(words, "refits"))
    return predictions


def _everywhere(learner: Learner, x: Array, y: Array, at: Array, budget: Budget) -> Array | None:
    queries, back = np.unique(at, axis=0, return_inverse=True)
    if len(queries) > budget.queries:
        return None
    try:
        return basic.predict_in_parts(learner, x, y, queries)[back.ravel()]
    except InputError:
        return None
