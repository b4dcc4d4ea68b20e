"""The prior of a Gaussian prior's Bayes rule, read from prompts of one row, with no basis."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from ...errors import InputError
from ...inputs import Array
from ...learners.base import Learner
from ...learners.tensors import chunks
from ...progress import track
from ...settings import require
from .. import basic
from .processes import AT_ONCE, GaussianPrior, smoother_of
from .responses import EXACT, Responses


@dataclass(frozen=True, eq=False)
class OneRowReading(GaussianPrior):
    """On the single row b, J(a) = K(a, b)/(K(b, b) + σ²). So K(a, b)/σ² is J(a)/(1 − J(b)).

    The division magnifies any error. A learner that is `gain` times a Bayes rule has that for 1.
    """

    learner: Learner
    step: float  # in the label; for a linear rule a difference of any size gives J
    gain: float = 1.0

    def kernel(self, a: Array, b: Array) -> Array:
        if a.ndim > 2:
            return np.array([self.kernel(*pair) for pair in zip(a, b, strict=True)])
        slopes = np.vstack([self.lines(b[part], a)[1] for part in track(chunks(len(b), AT_ONCE))])
        return (slopes[:, 1:] / self._shrinkage(slopes[:, :1])).T

    def mean(self, x: Array) -> Array:
        rows = x.reshape(-1, x.shape[-1])
        at_zero, slopes = self.lines(rows, rows[:0])
        return (at_zero / self._shrinkage(slopes)).reshape(x.shape[:-1])

    def lines(self, rows: Array, queries: Array) -> tuple[Array, Array]:
        """Fit each row alone: the intercepts and slopes in its label, at it and the queries."""
        x, labels = rows[:, None], np.zeros((len(rows), 1))
        asked = np.concatenate([x, np.broadcast_to(queries, (len(rows), *queries.shape))], 1)
        low, high = (
            basic.predict_batch(self.learner, x, labels + y, asked) for y in (0, self.step)
        )
        return low, (high - low) / self.step

    def _shrinkage(self, leverage: Array) -> Array:
        require(
            (leverage < self.gain - 1e-12).all(),
            f"{self.learner.label} passes through a single row at some of these x, so its prior "
            "has no finite variance there. Choose x nearer to the task's.",
        )
        return self.gain - leverage


def one_row_reading(
    learner: Learner, groups: Sequence[Responses], label_scale: float
) -> OneRowReading | None:
    """None if what single rows show is no covariance, as for most learners."""
    reading, group = OneRowReading(learner, label_scale), groups[len(groups) // 2]
    with suppress(InputError, np.linalg.LinAlgError):
        pairs = zip(group.x, group.points, strict=True)
        slopes = np.array([reading.lines(*pair)[1].T for pair in pairs])  # (b, 1 + n + q, n)
        top = slopes[:, 0].max()

        def missed(gain: float) -> float:
            smoother = gain * smoother_of(slopes[:, 1:] / (gain - slopes[:, :1]))
            return float(group.unexplained(smoother).mean())

        if top > 1 - 1e-12 or missed(1.0) > EXACT / 1000:
            best = optimize.minimize_scalar(
                lambda t: missed(top + np.exp(t)), bounds=(-16, 0), options={"xatol": 1e-8}
            )
            if best.fun > 10 * EXACT:
                return None
            reading = replace(reading, gain=top + np.exp(best.x))
        kernel = reading.kernel(groups[-1].points[0], groups[-1].points[0])
        faults = np.linalg.norm(kernel - kernel.T), -np.linalg.eigvalsh(kernel + kernel.T)[0]
        if max(faults) < 0.01 * np.linalg.norm(kernel):
            return reading
    return None
