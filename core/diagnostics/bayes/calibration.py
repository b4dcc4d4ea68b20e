"""Does J predict the fit's own error? Calibration, and the coverage of intervals from J.

On prompts from its own prior, a Bayes rule has E(ŷᵢ − fᵢ)² = E σ²Jᵢᵢ, even if it has to infer σ.
Normal intervals of that variance cover at their level only if the posterior is normal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ...inputs import Array
from ...learners.base import Learner
from ...progress import track
from ...statistics import Estimate, mean_and_error, ratio_and_error
from ...tasks import Prompt
from .. import basic
from ..prompts import Design
from . import posterior
from .designs import for_regression, with_new_rows
from .results import CANNOT_TELL, FAILS, NOT_REQUIRED, PASSES

LEVEL = 0.95
REACH = float(special.ndtri((1 + LEVEL) / 2))  # in standard deviations
ROWS_ASKED = 8  # of each prompt's rows, and as many new x
PLACES, KINDS = ("at the rows", "at new x"), ("posterior", "noise only")
ERRORS = 4  # standard errors beyond which a test fails; it is looked at more than once
CHEBYSHEV = 1 - 1 / REACH**2  # the least that such an interval covers, under any posterior
FLOOR = 1e-6  # of a variance over σ², so that a fit that is exact to rounding is covered


def covered(fit: Array, truth: Array, relative_variance: Array, noise: float) -> float:
    """The share of the true values in their intervals. An undefined interval covers nothing."""
    return float(np.mean(np.abs(fit - truth) <= REACH * noise * np.sqrt(relative_variance + FLOOR)))


@dataclass(frozen=True)
class Calibration:
    rows: Array  # for each prompt: the share covered, the mean squared error, and the mean σ²Jᵢᵢ

    @classmethod
    def of(cls, learner: Learner, prompts: Sequence[Prompt]) -> "Calibration":
        rows = []
        for p in track(prompts):
            fit, leverage = basic.predict(learner, p.x, p.y), basic.jacobian(learner, p.x, p.y)
            variance, floor = leverage.diagonal(), FLOOR * p.noise**2
            share = covered(fit, p.f, posterior.relative_variance_at_rows(variance), p.noise)
            claimed = p.noise**2 * max(variance.mean(), 0)
            rows.append([share, np.mean((fit - p.f) ** 2) + floor, claimed + floor])
        return cls(np.reshape(rows, (-1, 3)))

    def __len__(self) -> int:
        return len(self.rows)

    def joined(self, other: "Calibration") -> "Calibration":
        return Calibration(np.vstack([self.rows, other.rows]))

    @property
    def coverage(self) -> Estimate:
        """A few prompts may all be covered by chance, so the error has a floor."""
        share, error = mean_and_error(self.rows[:, 0])
        return Estimate(share, max(error, math.sqrt(LEVEL * (1 - LEVEL) / (4 * len(self)))))

    @property
    def ratio(self) -> Estimate:
        return ratio_and_error(self.rows[:, 1], self.rows[:, 2])

    def results(self, linear: bool, infers_noise: bool) -> list[str]:
        """Of coverage and of calibration. To pass, the whole error bar must be near the ideal."""
        calibration, (share, error) = self._calibration(linear), self.coverage
        off = abs(share - LEVEL) > ERRORS * error + 0.01
        impossible = share + ERRORS * error < CHEBYSHEV and not infers_noise
        if not off and abs(share - LEVEL) + 2 * error <= 0.05:
            return [PASSES, calibration]
        if impossible or (off and not infers_noise and (linear or calibration == FAILS)):
            return [FAILS, calibration]
        excused = infers_noise or (off and (share > LEVEL or calibration == PASSES))
        return [NOT_REQUIRED if excused else CANNOT_TELL, calibration]

    def _calibration(self, linear: bool) -> str:
        (ratio, error), (_, squared, claimed) = self.ratio, self.rows.T
        excess, doubt = mean_and_error(squared - claimed)
        if excess < 0:  # errors are skewed, so a sample that lacks the large ones looks too sure
            least = math.sqrt(2 * np.sum(claimed**2)) / len(self)
            doubt = max(doubt, least / 2 if linear else least)
        if abs(excess) > ERRORS * doubt and abs(ratio - 1) > 0.1:
            return FAILS
        return PASSES if ratio - 2 * error >= 2 / 3 and ratio + 2 * error <= 3 / 2 else CANNOT_TELL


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
        posterior.at_new_inputs(learner, x, y, prompt.x[n:], fit[parts[1]], prompt.noise),
    ]
    variances = posterior_variance, np.sum(jacobian**2, 1)
    return {
        (place, kind): covered(fit[part], prompt.f[asked][part], variance[part], prompt.noise)
        for place, part in zip(PLACES, parts, strict=True)
        for kind, variance in zip(KINDS, variances, strict=True)
    }
