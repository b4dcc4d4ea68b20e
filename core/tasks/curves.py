"""A broad prior over one-dimensional regression problems, for a smoother of real data."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from ..inputs import Array
from .base import Move, Prompts, Task

WAVES = 48  # random Fourier features that stand for each Gaussian process
GRID = 257  # points at which a function is found; between them it is linear


def _log_uniform(rng: Generator, low: float, high: float, count: int) -> Array:
    return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1)))


def _sometimes(rng: Generator, chance: float, count: int) -> Array:
    return (rng.random((count, 1)) < chance).astype(np.float64)


def _standard(values: Array) -> Array:
    return (values - values.mean(1, keepdims=True)) / (values.std(1, keepdims=True) + 1e-9)


def _matern(rng: Generator, at: Array, length: Array, smoothness: Array) -> Array:
    """A Matérn process has Student-t frequencies, with twice its smoothness as their df."""
    count = len(at)
    rates = (rng.standard_t(2 * smoothness, (count, WAVES)) / length).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, (count, 1, WAVES)).astype(np.float32)
    waves = np.cos(at.astype(np.float32)[..., None] * rates[:, None] + phases)
    return np.einsum("bgw,bw->bg", waves, rng.standard_normal((count, WAVES), np.float32)).astype(
        float
    )


def _rising(rng: Generator, count: int, strength: Array) -> Array:
    """Random smooth maps of the grid onto [−1, 1]; the identity at strength 0."""
    grid = np.linspace(-1, 1, GRID - 1)
    shape = sum(
        rng.standard_normal((count, 1)) * np.cos(k * np.pi * (grid + 1) / 2) / k
        for k in range(1, 6)
    )
    steps = np.pad(np.exp(strength * shape).cumsum(1), ((0, 0), (1, 0)))
    return 2 * steps / steps[:, -1:] - 1


def _read(table: Array, x: Array) -> Array:
    grid = np.linspace(-1, 1, GRID)
    return np.array([np.interp(at, grid, row) for at, row in zip(x, table, strict=True)]).reshape(
        x.shape
    )


@dataclass(frozen=True)
class Curves(Task):
    """Gaussian processes of any length scale and roughness, with labels of about unit size.

    Some are warped, or have a trend or a jump. x may be uneven or tied. The noise may vary
    along x or have heavy tails, unless a caller sets its level: then it is plain Gaussian.
    """

    name: ClassVar[str] = "curves"
    d: ClassVar[int] = 1  # type: ignore[misc]

    @property
    def noise_range(self) -> tuple[float, float]:
        return 0.02, 1.0

    def functions(
        self, rng: Generator, count: int, n: int, move: Move = None
    ) -> tuple[Array, Array]:
        for_x, for_f = rng.spawn(2)
        unevenness = _sometimes(for_x, 0.7, count) * for_x.uniform(0, 1.8, (count, 1))
        quantiles = _rising(for_x, count, unevenness)
        x, shapes = self._inputs(for_x, quantiles, n), self._shapes(for_f, count)
        x = move(x[..., None])[..., 0] if move else x
        # Of unit variance where the data lie, as `rescaled` makes real labels.
        typical = _read(shapes, quantiles)
        centred = _read(shapes, x) - typical.mean(1, keepdims=True)
        return x[..., None], centred / (typical.std(1, keepdims=True) + 1e-9)

    def values_at(self, rng: Generator, x: Array) -> Array:
        return _read(self._shapes(rng, len(x)), x[..., 0])

    def draw(
        self, rng: Generator, count: int, n: int, noise: float | None = None, move: Move = None
    ) -> Prompts:
        for_functions, for_levels, for_errors, for_tails = rng.spawn(4)
        x, f = self.functions(for_functions, count, n, move)
        # Mostly uniform, as in real data; the rest log-uniform, to reach precise instruments.
        share = np.where(
            _sometimes(for_levels, 0.6, count),
            for_levels.uniform(0.1, 1.0, (count, 1)),
            _log_uniform(for_levels, *self.noise_range, count),
        )
        size = np.exp(0.1 * for_levels.standard_normal((count, 1)))
        f = size * np.sqrt(1 - share**2) * f + 0.1 * for_levels.standard_normal((count, 1))
        errors = for_errors.standard_normal((n, count)).T
        if noise is None:
            levels = (size * share)[:, 0]
            errors = errors * self._unevenness(for_tails, x[..., 0])
        else:
            levels = np.full(count, float(noise))
        return Prompts(x, f + levels[:, None] * errors, f, levels, np.zeros(count, dtype=np.int64))

    def reference(self, noise: float | None = None) -> str:
        """No Bayes rule is known; a spline tuned by GCV is the classical choice."""
        return "spline:df=gcv"

    def _inputs(self, rng: Generator, quantiles: Array, n: int) -> Array:
        count = len(quantiles)
        cells = np.round(_log_uniform(rng, 4, 100, count))
        tied = _sometimes(rng, 0.35, count)
        x = _read(quantiles, rng.uniform(-1, 1, (n, count)).T)
        return np.where(tied, np.round((x + 1) / 2 * cells) / cells * 2 - 1, x)

    def _shapes(self, rng: Generator, count: int) -> Array:
        grid = np.linspace(-1, 1, GRID)
        warped = _rising(rng, count, _sometimes(rng, 0.4, count) * rng.uniform(0, 2, (count, 1)))
        smoothness = rng.choice([0.5, 1.5, 2.5, 50.0], (count, 1), p=[0.12, 0.25, 0.25, 0.38])
        shape = _standard(_matern(rng, warped, _log_uniform(rng, 0.06, 3.0, count), smoothness))
        trend = _sometimes(rng, 0.35, count) * rng.normal(0, 3, (count, 1)) * grid
        edge = (grid - rng.uniform(-0.9, 0.9, (count, 1))) / _log_uniform(rng, 0.005, 0.3, count)
        jump = _sometimes(rng, 0.15, count) * rng.normal(0, 2.5, (count, 1)) * np.tanh(edge)
        return _standard(shape + trend + jump)

    def _unevenness(self, rng: Generator, x: Array) -> Array:
        """Factors on the noise, with mean square about 1: a drift along x, and heavy tails."""
        count, n = x.shape
        angle = rng.uniform(0.5, 4, (count, 1)) * x + rng.uniform(0, 2 * np.pi, (count, 1))
        drift = _sometimes(rng, 0.4, count) * rng.uniform(0, 1.2, (count, 1))
        tails = _sometimes(rng, 0.25, count) * rng.uniform(0, 0.6, (count, 1))
        along = np.exp(drift * np.sin(angle)) / np.sqrt(np.i0(2 * drift))
        return along * np.exp(tails * rng.standard_normal((n, count)).T - tails**2)
