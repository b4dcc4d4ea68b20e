"""How often intervals from J cover the true function."""

import numpy as np
import pandas as pd
from scipy import special

from ...inputs import Array
from ...learners.base import Learner
from ...progress import track
from ...statistics import mean_and_error
from ...tasks import Prompt
from .. import basic
from ..prompts import Design
from . import posterior
from .designs import for_regression, with_new_rows

LEVEL = 0.95
REACH = float(special.ndtri((1 + LEVEL) / 2))  # in standard deviations
ROWS_ASKED = 8  # of each prompt's rows, and as many new x
PLACES, KINDS = ("at the rows", "at new x"), ("posterior", "noise only")


def covered(fit: Array, truth: Array, relative_variance: Array, noise: float) -> float:
    """The share of the true values in their intervals. An undefined interval covers nothing."""
    return float(np.mean(np.abs(fit - truth) <= REACH * noise * np.sqrt(relative_variance)))


def coverage(learner: Learner, design: Design, prompts: int) -> pd.DataFrame:
    """The coverage of two kinds of 95% interval for f, at the rows and at new x.

    The posterior interval is that of `intervals`. The noise-only band is ±1.96σ‖row of J‖, which
    is the spread of the fit over the noise, and leaves out its bias.
    """
    drawn = with_new_rows(for_regression(learner, design), prompts, ROWS_ASKED)
    shares = pd.DataFrame([_on_one_prompt(learner, prompt, design.n) for prompt in track(drawn)])
    rows = [(*key, *mean_and_error(shares[key])) for key in shares]
    return pd.DataFrame(rows, columns=["where", "interval", "coverage", "standard_error"])


def _on_one_prompt(learner: Learner, prompt: Prompt, n: int) -> dict[tuple[str, str], float]:
    x, y = prompt.x[:n], prompt.y[:n]
    own = np.linspace(0, n - 1, min(n, ROWS_ASKED)).round().astype(int)
    asked = np.r_[own, n : len(prompt.y)]
    fit = basic.predict(learner, x, y, prompt.x[asked])
    jacobian = basic.jacobian(learner, x, y, prompt.x[asked])
    parts = slice(len(own)), slice(len(own), None)
    posterior_variance = np.r_[
        posterior.relative_variance_at_rows(jacobian[np.arange(len(own)), own]),
        posterior.relative_variance_at_new(
            learner, x, y, prompt.x[n:], fit[parts[1]], prompt.noise
        ),
    ]
    variances = posterior_variance, np.sum(jacobian**2, 1)
    return {
        (place, kind): covered(fit[part], prompt.f[asked][part], variance[part], prompt.noise)
        for place, part in zip(PLACES, parts, strict=True)
        for kind, variance in zip(KINDS, variances, strict=True)
    }
