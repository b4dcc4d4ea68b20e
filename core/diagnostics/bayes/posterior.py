"""The posterior variance of f, read from how a point predictor responds to one label.

Under any prior with Gaussian noise, ∂E[f(a) | y]/∂yⱼ = Cov(f(a), f(xⱼ) | y)/σ² (Tweedie). So the
variance at a row is σ²Jᵢᵢ. At a new input a, append the row (a, ŷ(a)) and take its leverage h:
under a Gaussian prior the variance is σ²h/(1 − h). A leverage that no posterior can have gives NaN.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from ...errors import InputError
from ...inputs import Array
from ...learners.base import Learner
from ...learners.tensors import chunks
from ...progress import track
from .. import basic
from ..traces import STEP
from . import next_label

ROUNDING = 1e-9  # of a leverage
CELLS_AT_ONCE = 2**20  # of x, over a batch of refits


def relative_variance_at_rows(leverage: Array) -> Array:
    """Var f/σ² at rows of the context."""
    return np.where(leverage >= -ROUNDING, np.abs(leverage), np.nan)


def relative_variance_at_new(
    learner: Learner, x: Array, y: Array, at: Array, fit: Array, noise: Array | float
) -> Array:
    """Var f/σ² at the inputs `at` (b, d), where the fit is `fit` (b,).

    The context is shared, or batched as x (b, n, d) and y (b, n). The leverage is a central
    difference, which takes two fits of any learner and is exact for a linear one.
    """
    size = np.maximum(y.std(-1), noise)
    step = STEP * np.where(size > 0, size, 1.0)
    above, below = (_refit(learner, x, y, at, fit + sign * step) for sign in (1, -1))
    leverage = (above - below) / (2 * step)
    possible = (leverage >= -ROUNDING) & (leverage < 1 - ROUNDING)
    return np.abs(leverage) / np.where(possible, 1 - leverage, np.nan)


def at_new_inputs(
    learner: Learner, x: Array, y: Array, at: Array, fit: Array, noise: float
) -> Array:
    """Var f/σ² by the leverage, or for an exact rule of another prior by tens of refits a query.

    One leverage misses a posterior's other modes. The distribution that refits imply for a label
    has them all, but only if its mean is the fit, which the first query has to show.
    """
    approximate = learner.traits.trained_n is not None or learner.traits.tunes
    if noise and not approximate and not is_linear(learner, x, y, at[:8]):
        reach = 100 * max(np.abs(y).max(), noise)
        implied = partial(
            next_label.by_tweedie, learner, x, y, noise=noise, reach=reach, precision=0.02
        )
        with suppress(InputError):  # it may refuse labels so far away
            if (first := implied(at[:1])).drift < 0.05:
                labels = [first, *(implied(query[None]) for query in track(list(at[1:])))]
                return np.array([max(label.variance, 0.0) for label in labels]) / noise**2
    return relative_variance_at_new(learner, x, y, at, fit, noise)


def is_linear(learner: Learner, x: Array, y: Array, at: Array) -> bool:
    """Whether the fit at a midpoint of two sets of labels is the midpoint of their fits."""
    traits = learner.traits
    if traits.linear or traits.tunes or traits.trained_n is not None:
        return traits.linear
    other = np.roll(y, 1) if np.ptp(y) else y + 1
    with suppress(InputError):  # it may take only whole labels
        ends = basic.predict_batch(learner, x, np.array([y, 0.7 * y + 0.3 * other, other]), at)
        miss = ends[1] - 0.7 * ends[0] - 0.3 * ends[2]
        return bool(np.linalg.norm(miss) < 1e-4 * np.linalg.norm(ends[2] - ends[0]))
    return False


def relative_variance_of_probability(learner: Learner, x: Array, y: Array, at: Array) -> Array:
    """Var p/(p̂(1 − p̂)) for 0/1 labels: the refit after a 1 at that input less that after a 0.

    This is exact under any prior, since E[p | y, 1] = E[p² | y]/E[p | y].
    """
    one, zero = (_refit(learner, x, y, at, np.full(len(at), label)) for label in (1.0, 0.0))
    return np.where((one - zero > 0) & (one - zero < 1), one - zero, np.nan)


def _refit(learner: Learner, x: Array, y: Array, at: Array, labels: Array) -> Array:
    """For each i, the fit at at[i] once the row (at[i], labels[i]) is appended."""
    count, (n, d) = len(at), x.shape[-2:]
    x, y = np.broadcast_to(x, (count, n, d)), np.broadcast_to(y, (count, n))
    fits = [
        basic.predict_batch(
            learner,
            np.concatenate([x[part], at[part, None]], 1),
            np.concatenate([y[part], labels[part, None]], 1),
            at[part, None],
        )
        for part in track(chunks(count, max(1, CELLS_AT_ONCE // (n * d))))
    ]
    return np.concatenate(fits)[:, 0]
