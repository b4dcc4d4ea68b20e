"""The martingale property: a Bayesian expects one more row to leave the fit where it is."""

import numpy as np
import torch
from scipy import integrate, special

from ...inputs import Array
from ...learners.base import Learner
from ...learners.capabilities import Predictive
from ...learners.tensors import predicting
from .. import basic
from . import posterior

SCORES = np.linspace(-4.2, 4.2, 13)  # the new label's values, in standard deviations


def drift(learner: Learner, x: Array, y: Array, queries: Array, noise: float) -> float:
    """The share of the fit's move that can be foreseen, when a row is added at the first query.

    It is ‖E move‖/√E‖move‖², over all the queries. The expectation is a quadrature over the
    learner's predictive distribution of the new label, so it has no sampling error.
    """
    new, fit = queries[:1], basic.predict(learner, x, y, queries)
    own = learner.capability(Predictive)
    if own is None:
        variance = posterior.relative_variance_at_new(learner, x, y, new, fit[:1], noise)
        labels = fit[0] + SCORES * noise * np.sqrt(1 + np.nan_to_num(variance))
    else:
        with predicting():
            predicted = own.distribution(*basic.tensors(x, y, new))
            levels = special.ndtr(SCORES).tolist()
            labels = basic.finite(learner, torch.cat([predicted.quantile(p) for p in levels]))
    longer = np.c_[np.tile(y, (len(labels), 1)), labels]
    refits = basic.predict_batch(learner, np.vstack([x, new]), longer, queries)
    if own is None:
        # Tweedie: under any prior, the label's log density has the slope (refit − label)/σ².
        slopes = (refits[:, 0] - labels) / noise**2
        weights = special.softmax(integrate.cumulative_simpson(slopes, x=labels, initial=0))
    else:
        weights = special.softmax(-(SCORES**2) / 2)
    moves = refits - fit
    # If the fit barely moves, rounding must not be taken for drift.
    size = max(np.sqrt(weights @ np.mean(moves**2, 1)), 0.01 * noise)
    return float(np.sqrt(np.mean((weights @ moves) ** 2)) / size)
