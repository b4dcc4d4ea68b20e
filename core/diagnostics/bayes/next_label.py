"""What a learner expects of one more label, and how that label would move its fit.

A Bayesian expects the fit to stay where it is: the martingale property. A point predictor has a
distribution for the label too. Under any prior with Gaussian noise of known σ, the label's log
density has the slope (refit − label)/σ² (Tweedie), where the refit has seen that label.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import special
from scipy.interpolate import CubicSpline, PPoly

from ...inputs import Array
from ...learners.base import Learner
from ...learners.capabilities import Predictive
from ...learners.tensors import predicting
from .. import basic

SCORES = np.linspace(-4.8, 4.8, 17)  # at which a learner's own distribution is read
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(6)
MOST_REFITS, MOST_ROUNDS = 400, 40
FAR = 25  # a log density this far below its peak is negligible


@dataclass(frozen=True)
class NextLabel:
    """A quadrature over the label at the first query, so its means have no sampling error."""

    labels: Array  # (m,)
    weights: Array  # (m,), summing to 1
    moves: Array  # (m, q): the refit less the fit, at every query
    noise: float
    error: float = 0.0  # a rough bound on the numerical error of `drift`

    @property
    def size(self) -> float:
        """Of a typical move. The floor keeps rounding from being taken for drift."""
        return max(float(np.sqrt(self.weights @ np.mean(self.moves**2, 1))), 0.01 * self.noise)

    @property
    def drift(self) -> float:
        """The share of the move that can be foreseen: ‖E move‖/√E‖move‖²."""
        return float(np.sqrt(np.mean((self.weights @ self.moves) ** 2)) / self.size)

    @property
    def variance(self) -> float:
        """Of f at the first query, which is its covariance with the label."""
        centred = self.labels - self.weights @ self.labels
        return float(self.weights @ (centred * self.moves[:, 0]))


def by_own_distribution(
    learner: Learner, own: Predictive, x: Array, y: Array, queries: Array, noise: float
) -> NextLabel:
    with predicting():
        predicted = own.distribution(*basic.tensors(x, y, queries[:1]))
        levels = special.ndtr(SCORES).tolist()
        labels = basic.finite(learner, torch.cat([predicted.quantile(p) for p in levels]))
    moves = _refits(learner, x, y, queries, labels) - basic.predict(learner, x, y, queries)
    fine, coarse = (
        NextLabel(labels[::k], special.softmax(-(SCORES[::k] ** 2) / 2), moves[::k], noise)
        for k in (1, 2)
    )
    return replace(fine, error=2 * abs(fine.drift - coarse.drift))


def by_tweedie(
    learner: Learner,
    x: Array,
    y: Array,
    queries: Array,
    noise: float,
    reach: float,
    rounding: float = 0.0,
    precision: float = 2e-5,
    linear: bool = False,
) -> NextLabel:
    """Refit on labels within `reach` of the fit, or further if its density is still large there.

    A posterior with several modes has a refit that jumps between them, so the intervals between
    labels are halved wherever new ones still move a cubic spline by more than `rounding`.
    """

    fit = basic.predict(learner, x, y, queries)
    ladder = noise * 3.0 ** np.arange(np.ceil(np.log(max(reach / noise, 9)) / np.log(3)) + 1)
    labels = fit[0] + np.r_[-ladder[::-1], 0, ladder]
    refits = _refits(learner, x, y, queries, labels)
    curve = CubicSpline(labels, refits)
    errors = np.full(len(labels) - 1, np.inf)  # of the log density, over each interval
    for _ in range(MOST_ROUNDS):
        found, effects, open_ends = _integrated(curve, fit, noise, errors)
        allowed = max(precision, 0.1 * found.drift) if np.isfinite(errors).all() else 0.0
        if effects.sum() <= allowed and found.drift > precision and not linear:
            effects = 1.0 * _may_hide_a_mode(found, labels, refits[:, 0])
        split = np.flatnonzero((effects > allowed / 4) & (effects.sum() > allowed))
        new = np.r_[(labels[split] + labels[split + 1]) / 2, 3 * labels[open_ends] - 2 * fit[0]]
        if not len(new) or len(labels) > MOST_REFITS:
            break
        errors[split] = 0
        errors = np.insert(errors, split, 0)
        errors = np.r_[[np.inf] * (0 in open_ends), errors, [np.inf] * (-1 in open_ends)]
        order = np.argsort(labels := np.r_[labels, new])
        labels, refits = (
            labels[order],
            np.vstack([refits, _refits(learner, x, y, queries, new)])[order],
        )
        # A new label bends the spline in the neighbouring intervals too, so all are judged again.
        before, curve, middles = curve, CubicSpline(labels, refits), (labels[1:] + labels[:-1]) / 2
        changes = (np.abs(curve(middles) - before(middles)).max(1) - 8 * rounding).clip(0)
        errors = np.maximum(errors, changes * np.diff(labels) / noise**2)
    spread = np.sqrt(max(found.variance, 0.0) + noise**2)
    from_rounding = 8 * rounding * (spread / noise**2 + 1 / found.size)
    return replace(found, error=float(effects.sum() + from_rounding))


def _integrated(
    curve: CubicSpline, fit: Array, noise: float, errors: Array
) -> tuple[NextLabel, Array, list[int]]:
    """The quadrature; each interval's effect on its error; and the ends that cut off a tail."""
    knots, first = curve.x, PPoly.construct_fast(curve.c[..., 0], curve.x)
    slopes = (first(knots) - knots) / noise**2
    # Each interval is cut into pieces of about one local standard deviation.
    pieces = np.sqrt(np.abs(np.diff(slopes)) * np.diff(knots)).clip(1, 200).astype(int)
    interval = np.repeat(np.arange(len(pieces)), pieces)
    edges = np.interp(np.arange(len(interval) + 1), np.r_[0, pieces.cumsum()], knots)
    halves = np.diff(edges)[:, None] / 2
    labels = (edges[:-1, None] + halves * (1 + NODES)).ravel()
    area = first.antiderivative()

    def log_density(at: Array) -> Array:
        return np.asarray(area(at) - fit[0] * at - (at - fit[0]) ** 2 / 2) / noise**2

    heights, interval = log_density(labels), np.repeat(interval, len(NODES))
    logs = special.log_softmax(heights + np.log(halves * NODE_WEIGHTS).ravel())
    kept = logs > -2 * FAR
    found = NextLabel(labels[kept], np.exp(logs[kept]), curve(labels[kept]) - fit, noise)
    # An error in one interval misweighs all that lies beyond it, as seen from the peak.
    peak, doubt = interval[logs.argmax()], errors.clip(max=1e9)
    mass = np.logaddexp.reduceat(logs, np.searchsorted(interval, np.arange(len(pieces))))
    beyond = np.zeros(len(pieces))
    for side in (np.arange(peak, -1, -1), np.arange(peak, len(pieces))):
        at_most = mass[side] + doubt[side].cumsum()
        beyond[side] = np.logaddexp.accumulate(at_most[::-1])[::-1]
    effects = doubt.clip(max=1) * np.exp(beyond.clip(max=0) / 2)
    tails = log_density(knots[[0, -1]]) - heights.max() > -FAR
    falling = slopes[[0, -1]] * [1, -1] * (knots[-1] - knots[0]) > 1e-3
    if tails.all() and not falling.any():  # it interpolates any label, as under a flat prior
        labels, weights = fit[0] + SCORES * noise, special.softmax(-(SCORES**2) / 2)
        found = NextLabel(labels, weights, curve(labels) - fit, noise)
    return found, effects, [end for end in (0, -1) if tails[end] and falling[end]]


def _may_hide_a_mode(found: NextLabel, labels: Array, refits: Array) -> Array:
    """Where the refit follows the label, a narrow mode shows only within a few σ of itself."""
    widths, mass = np.diff(labels), np.histogram(found.labels, labels, weights=found.weights)[0]
    return np.asarray((widths > 6 * found.noise) & (np.diff(refits) > widths / 2) & (mass > 1e-5))


def _refits(learner: Learner, x: Array, y: Array, queries: Array, labels: Array) -> Array:
    longer = np.c_[np.tile(y, (len(labels), 1)), labels]
    return basic.predict_batch(learner, np.vstack([x, queries[:1]]), longer, queries)


def rounding_of(learner: Learner, x: Array, y: Array, noise: float) -> float:
    """The size of the numerical noise in a fit: its fourth differences over tiny moves of y."""
    step = max(1e-3 * noise, 1e-6 * np.abs(y).max())
    move = step * np.random.default_rng(0).standard_normal(len(y))
    fits = basic.predict_batch(learner, x, y + np.arange(6)[:, None] * move)
    return float(np.sqrt(np.mean(np.diff(fits, 4, 0) ** 2) / 70))  # 70 = 1 + 16 + 36 + 16 + 1
