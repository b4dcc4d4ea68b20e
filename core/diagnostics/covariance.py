"""Degrees of freedom by their definition, Σ Cov(ŷᵢ, yᵢ)/Var(yᵢ), which sees jumps that J misses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..encoding import Encoding
from ..inputs import Array, as_noise
from ..learners.base import Learner
from ..learners.capabilities import Checkable
from ..settings import require, whole
from ..statistics import Estimate, mean_and_error
from . import arguments, basic
from .noise import noise_of_coded
from .traces import approximate_jacobian, signs, stream

LEAST_PROBABILITY = 0.05  # a label that never varies has no covariance to measure


@dataclass(frozen=True)
class CovarianceDf(Estimate):
    """`value` is the covariance df. Stein's lemma equates it with `trace` unless the fit jumps."""

    trace: float  # the mean of tr J over the draws, or tr J at the data where J is costly
    hidden: Estimate  # value − trace
    draws: int
    binary: bool  # the lemma does not hold for such labels, so a gap is no sign of jumps

    @property
    def hides_df(self) -> bool:
        """Whether the gap is both beyond chance and large enough to matter."""
        least = max(3 * self.hidden.standard_error, 0.1 * abs(self.trace), 0.5)
        return not self.binary and self.hidden.value > least


def covariance_df(
    learner: Any, x: Any, y: Any, noise: float | None = None, draws: int = 200, seed: int = 0
) -> CovarianceDf:
    """Σ Cov(ŷᵢ, yᵢ)/σ² over labels redrawn around the fit, as `.value` and `.standard_error`.

    `.trace` is tr J on those labels, and `.hidden` the excess over it. `noise` defaults to an
    estimate.
    """
    model, inputs, labels = arguments.context(learner, x, y)
    count, rng = whole(draws, "draws", least=3), stream(arguments.seed(seed))
    level = None if noise is None else as_noise(noise)
    if basic.has_binary_labels(model, labels):
        level = None
    elif level is None:
        level = noise_of_coded(inputs, labels, Encoding.of(x))
    fitted = basic.predict(model, inputs, labels)
    guide = approximate_jacobian(model, inputs, labels)
    differentiate = not model.capability(Checkable)
    return by_refits(model, inputs, fitted, level, count, rng, guide, differentiate)


def _redrawn_labels(
    centre: Array, noise: float | None, draws: int, rng: np.random.Generator
) -> Array:
    """Labels (draws, n) with mean `centre`: Gaussian, or 0/1 if `noise` is None."""
    shape = draws, len(centre)
    if noise is None:
        return (rng.random(shape) < centre).astype(np.float64)
    return centre + noise * rng.standard_normal(shape)


def by_refits(
    learner: Learner,
    x: Array,
    centre: Array,
    noise: float | None,
    draws: int,
    rng: np.random.Generator,
    jacobian: Array,
    differentiate: bool = True,
) -> CovarianceDf:
    """Refit on labels drawn around `centre` (Efron 2004). `noise` is None for binary labels.

    `jacobian`, taken at any nearby labels, only removes Monte Carlo error: the covariance of its
    linear fit is known. With `differentiate`, tr J is estimated on the same draws.
    """
    require(
        noise is None or noise > 0,
        "The labels cannot be redrawn without noise. Give a noise level above 0.",
    )
    if noise is None:
        centre = centre.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    labels = _redrawn_labels(centre, noise, draws, rng)
    errors, anchor = labels - centre, np.trace(jacobian)
    scores = errors / (centre * (1 - centre)) if noise is None else errors / noise / noise
    if differentiate and not learner.traits.linear:
        z = signs(rng, *labels.shape)
        fits, products = basic.pullback(learner, x, labels, z)
        traces = anchor + np.sum((products - z @ jacobian) * z, 1)
    else:
        fits, traces = basic.predict_batch(learner, x, labels), np.full(draws, anchor)

    def covariances(values: Array) -> Array:
        return np.sum((values - values.mean(0)) * scores, 1) * draws / (draws - 1)

    # Where the fit jumps, J may be a poor guide, and then it adds error.
    terms = min(covariances(fits), anchor + covariances(fits - errors @ jacobian.T), key=np.std)
    total, hidden = mean_and_error(terms), mean_and_error(terms - traces)
    return CovarianceDf(
        total.value, total.standard_error, float(traces.mean()), hidden, draws, noise is None
    )
