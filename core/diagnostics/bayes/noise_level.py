"""The σ that an interval rests on: given, the task's, or estimated, with its degrees of freedom."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...errors import InputError
from ...formatting import counted, number
from ...inputs import Array
from ...learners.base import Learner
from .. import basic
from ..noise import noise_of_coded
from ..suitability import unlike
from .next_label import rounding_of
from .posterior import is_linear

FEW_ROWS = 200  # up to here the whole of J is formed, to count the residuals' degrees of freedom


@dataclass(frozen=True)
class NoiseLevel:
    value: float
    source: str
    df: float = math.inf
    note: str = ""

    def quantile(self, level: float) -> float:
        """Student's, which is the normal one where σ is known."""
        return float(special.stdtrit(min(self.df, 1e12), level))


def noise_level(learner: Learner, x: Array, y: Array, given: float | None) -> NoiseLevel:
    """The task's σ counts only in the task's units, which a rescaled learner leaves."""
    forecasts = learner.traits.forecasts  # so it has no residuals
    squares = 0.0 if forecasts else float(np.square(y - basic.predict(learner, x, y)).sum())
    task = None if learner.traits.rescaled else learner.traits.task
    if task is not None and not learner.traits.wants_rescaling and unlike(task, x, y):
        task = None
    known = given if given is not None or task is None else task.known_noise or None
    if known is not None:
        # A posterior mean's residuals are smaller than the noise.
        misfits = squares > known**2 * max(special.chdtri(len(y), 1e-4), 2 * len(y))
        note = bool(misfits) * (
            f"The residuals, of size {number(math.sqrt(squares / len(y)))}, are too large for σ = "
            f"{number(known)}, so these intervals are too narrow. Pass a larger noise, or use "
            "smootherlab.rescaled(learner) or a learner that fits."
        )
        return NoiseLevel(known, "the task's" if given is None else "given", note=note)
    found = None if forecasts else _from_residuals(learner, x, y, squares)
    if found is not None and is_linear(learner, x, y, x[:8]):
        return found
    # A learner that adapts to y may overfit by more than J shows, so the larger estimate is used.
    with suppress(InputError):
        df = max((len(y) - x.shape[1] - 1) / 2, 1)  # neighbouring differences share their rows
        alone = NoiseLevel(noise_of_coded(x, y, learner.encoding), "estimated from the data", df)
        return alone if found is None or alone.value > found.value else found
    if found is None:
        raise InputError(
            f"{learner.label} passes through these {counted(len(y), 'row')}, which are too few to "
            "show the noise. Give its level as noise, or use more rows."
        )
    return found


def _from_residuals(learner: Learner, x: Array, y: Array, squares: float) -> NoiseLevel | None:
    """RSS/(n − tr J) (Wahba 1983), with Satterthwaite's df. Both are exact for least squares."""
    if len(y) <= FEW_ROWS:
        rest = np.eye(len(y)) - basic.jacobian(learner, x, y)
        spare, spread = float(np.trace(rest)), float(np.square(rest).sum())
    else:
        spare = spread = len(y) - (
            basic.degrees_of_freedom(learner, x, y) if learner.traits.linear else 0
        )
    if spare < 1e-4 and spare < 1e-9 + 1e3 * rounding_of(learner, x, y, y.std()) / (y.std() or 1):
        return None
    return NoiseLevel(math.sqrt(squares / spare), "from the residuals", max(spare**2 / spread, 1))
