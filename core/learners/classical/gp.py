"""The posterior mean of a Gaussian process."""

import math
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from ...inputs import Array
from ...progress import track
from ...settings import require
from ..capabilities import PosteriorVariance
from ..tensors import chunks
from ..traits import Traits
from .base import Classical, Gcv, require_at_least
from .distances import Auto, distances, log_lengths, spread
from .maps import ByRows, Smoother
from .search import Path, Shrinking, best_setting, falling, gcv, refitting

SINGULAR = 1e-14  # a reciprocal condition number below which rounding would decide the fit

Kernel = Literal["gaussian", "matern12", "matern32", "matern52"]
KERNEL_NAMES: dict[Kernel, str] = {
    "gaussian": "Gaussian",
    "matern12": "Matérn-1/2",
    "matern32": "Matérn-3/2",
    "matern52": "Matérn-5/2",
}


def correlation(kernel: Kernel, gaps: Array, length: float) -> Array:
    """exp(−r²/2), or the Matérn function of smoothness ½, 3/2 or 5/2, at r = gaps/length."""
    # Far points get exactly 0, because arithmetic near underflow is very slow.
    far = 20 if kernel == "gaussian" else 200
    r = np.minimum(gaps, (far + 1) * length) / length
    match kernel:
        case "gaussian":
            values = np.exp(-0.5 * r**2)
        case "matern12":
            values = np.exp(-r)
        case "matern32":
            values = (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)
        case "matern52":
            values = (1 + 5**0.5 * r + 5 / 3 * r**2) * np.exp(-(5**0.5) * r)
    return values * (r < far)


@dataclass(frozen=True)
class GaussianProcess(Classical, PosteriorVariance):
    """S = K_q(K + noise²·I)⁻¹, with K = amplitude²·correlation(|x − x′|/length_scale), mean 0.

    Only the ratio of noise to amplitude matters. "auto" is the spread of x.
    """

    length_scale: float | Gcv | Auto = "auto"
    amplitude: float = 1.0
    noise: float | Gcv = 0.1
    kernel: Kernel = "gaussian"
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

    def relative_variance(self, x: Array, y: Array, x_query: Array) -> Array:
        fixed = cast(GaussianProcess, best_setting(self, self.undecided, x, y, gcv(y))[0])
        require(fixed.noise, "A gp with noise = 0 has no ratio of its prior to σ. Use noise > 0.")
        posterior = cast(_Posterior, fixed.smoother(x, y, x_query))
        learnt = [posterior.learnt(x_query[part]) for part in track(chunks(len(x_query), 512))]
        return np.asarray(
            (1 - np.concatenate(learnt)).clip(0) * (self.amplitude / float(fixed.noise)) ** 2
        )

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
            return correlation(self.kernel, distances(queries, x), length)

        return ByRows(rows, x_query, len(x))


@dataclass(frozen=True)
class _Posterior(Smoother):
    kernel: ByRows
    factor: Array  # the Cholesky factor of K + noise²·I

    def _solved(self, sides: Array) -> Array:
        from scipy.linalg import lapack

        return lapack.dpotrs(self.factor, sides)[0]

    def learnt(self, queries: Array) -> Array:
        """k′(K + noise²·I)⁻¹k: the share of the prior's variance that the rows remove."""
        across = self.kernel.rows(queries).T
        return np.asarray(np.sum(across * self._solved(across), 0))

    def times(self, labels: Array) -> Array:
        return self.kernel.times(self._solved(labels))

    def transposed_times(self, weights: Array) -> Array:
        return self._solved(self.kernel.transposed_times(weights))

    def matrix(self) -> Array:
        return self._solved(self.kernel.matrix().T).T
