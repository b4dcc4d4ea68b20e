"""The posterior mean of a Gaussian process."""

import math
from dataclasses import dataclass

import numpy as np

from ...inputs import Array
from ...settings import require
from ..traits import Traits
from .base import Classical, Gcv, require_at_least
from .distances import Auto, distances, log_lengths, spread
from .maps import ByRows, Smoother
from .search import Path, Shrinking, falling, refitting

SINGULAR = 1e-14  # a reciprocal condition number below which rounding would decide the fit


@dataclass(frozen=True)
class GaussianProcess(Classical):
    """S = K_q(K + noise²·I)⁻¹, with k = amplitude²·exp(−|x − x′|²/2·length_scale²) and mean 0.

    Only the ratio of noise to amplitude matters. "auto" is the spread of x.
    """

    length_scale: float | Gcv | Auto = "auto"
    amplitude: float = 1.0
    noise: float | Gcv = 0.1
    name = "gp"
    when_fixed = Traits(linear=True, max_n=10_000)  # K then fills 800 MB
    tunable = ("length_scale", "noise")

    def __post_init__(self) -> None:
        require_at_least(self, "length_scale", 0, strict=True)
        require_at_least(self, "amplitude", 0, strict=True)
        require_at_least(self, "noise", 0)

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        from scipy.linalg import lapack

        require(
            self.noise or len(np.unique(x, axis=0)) == len(x),
            "noise = 0 with a repeated x: no function passes through two labels at one x. "
            "Use noise > 0.",
        )
        system = self._kernel(x, x).matrix()
        system.flat[:: len(x) + 1] += min(float(self.noise) / self.amplitude, 1e100) ** 2
        norm = system.sum(0).max()
        factor, failed = lapack.dpotrf(system.T, overwrite_a=True)
        require(
            not failed and lapack.dpocon(factor, norm)[0] > SINGULAR,
            f"The kernel matrix of {self.label} is singular to rounding on these x. "
            "Raise the noise, or shorten the length_scale.",
        )
        return _Posterior(self._kernel(x, x_query), factor)

    def path(self, setting: str, x: Array, y: Array) -> Path:
        if setting == "length_scale":
            return refitting(self, setting, log_lengths(x, 0.7), x, y, math.exp)
        values, vectors = np.linalg.eigh(self._kernel(x, x).matrix())
        kept, top = values > SINGULAR * values[-1] / 100, math.log(values[-1])
        values = values[kept]
        return Shrinking.of(
            falling(top + 9, top + math.log(SINGULAR * 100), 1.5),
            lambda at: self.amplitude * math.exp(at / 2),
            vectors[:, kept],
            lambda at: values / (values + math.exp(at)),
        )

    def _kernel(self, x: Array, x_query: Array) -> ByRows:
        """The kernel between the queries and x, at amplitude 1."""
        length = spread(x) if self.length_scale == "auto" else float(self.length_scale)

        def rows(queries: Array) -> Array:
            # Far points get exactly 0, because arithmetic near underflow is very slow.
            gaps = np.minimum(distances(queries, x), 21 * length) / length
            return np.exp(-0.5 * gaps**2) * (gaps < 20)

        return ByRows(rows, x_query, len(x))


@dataclass(frozen=True)
class _Posterior(Smoother):
    kernel: ByRows
    factor: Array  # the Cholesky factor of K + noise²·I

    def _solved(self, sides: Array) -> Array:
        from scipy.linalg import lapack

        return lapack.dpotrs(self.factor, sides)[0]

    def times(self, labels: Array) -> Array:
        return self.kernel.times(self._solved(labels))

    def transposed_times(self, weights: Array) -> Array:
        return self._solved(self.kernel.transposed_times(weights))

    def matrix(self) -> Array:
        return self._solved(self.kernel.matrix().T).T
