"""A broad prior over regression tables of 1 to 12 columns, on which `smoother` was trained."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from ..inputs import Array
from ..settings import whole
from . import shapes
from .base import Move, Prompts, Task
from .shapes import Shape, log_uniform

TYPICAL = 64  # hidden first rows, by which sizes are set, so that they do not depend on n
REACH = 3.3  # of the latent normal behind a column

ALONE: dict[Shape, float] = {
    shapes.line: 0.09,
    shapes.bend: 0.25,
    shapes.process: 0.26,
    shapes.peaks: 0.1,
    shapes.steps: 0.11,
    shapes.season: 0.12,
    shapes.chirp: 0.07,
}
AMONG_OTHERS: dict[Shape, float] = {
    shapes.bend: 0.55,
    shapes.gentle: 0.3,
    shapes.process: 0.05,
    shapes.steps: 0.06,
    shapes.peaks: 0.02,
    shapes.season: 0.02,
}


@dataclass(frozen=True)
class Tables(Task):
    """Columns may be correlated, skewed, discrete or evenly spaced. Labels have about unit size.

    The noise may be uneven, skewed or heavy-tailed, and labels may be counts or take two
    values, unless a caller sets the noise level: then it is plain Gaussian.
    """

    name: ClassVar[str] = "tables"
    d: int = 1

    def __post_init__(self) -> None:
        whole(self.d, "The task's d", most=12)

    @property
    def noise_range(self) -> tuple[float, float]:
        return 0.003, 1.0

    def functions(self, rng: Generator, count: int, n: int) -> tuple[Array, Array]:
        prompts = self.draw(rng, count, n, 0.0)
        return prompts.x, prompts.f

    def values_at(self, rng: Generator, x: Array) -> Array:
        typical = rng.uniform(-1, 1, (TYPICAL, self.d))
        return np.array([_function(rng, np.vstack([typical, rows]))[TYPICAL:] for rows in x])

    def draw(
        self, rng: Generator, count: int, n: int, noise: float | None = None, move: Move = None
    ) -> Prompts:
        drawn = [self._table(rng.spawn(3), TYPICAL + n, noise, move) for _ in range(count)]
        sizes = [(TYPICAL + n, self.d), (TYPICAL + n,), (TYPICAL + n,), ()]
        x, y, f, levels = (  # reshaped, since a mixture may ask for no prompt
            np.reshape([table[part] for table in drawn], (count, *shape))
            for part, shape in enumerate(sizes)
        )
        rows = np.s_[:, TYPICAL:]
        return Prompts(x[rows], y[rows], f[rows], levels, np.zeros(count, dtype=np.int64))

    def reference(self, noise: float | None = None) -> str:
        """No Bayes rule is known. These are the classical choices."""
        return "spline:df=gcv" if self.d == 1 else "ols"

    def _table(
        self, streams: list[Generator], n: int, noise: float | None, move: Move
    ) -> tuple[Array, Array, Array, float]:
        rng, for_x, for_errors = streams
        x = _design(rng, for_x.standard_normal((n, self.d + 2)))
        if move:
            x[TYPICAL:] = move(x[TYPICAL:])
        precise = rng.random() < (0.4 if self.d == 1 else 0.3)
        share = log_uniform(rng, 0.02, 0.5) if precise else rng.uniform(0.12, 0.95)
        if rng.random() < 0.05:
            share = rng.choice([log_uniform(rng, self.noise_range[0], 0.03), 1.0], p=[0.7, 0.3])
        f = np.sqrt(1 - share**2) * _function(rng, x)
        if noise is not None:
            return x, f + noise * for_errors.standard_normal(n), f, noise
        y, f = _labels(rng, for_errors, x, f, share)
        return x, y, f, float(np.sqrt(np.mean((y - f)[:TYPICAL] ** 2)).clip(*self.noise_range))


def _pick(rng: Generator, chances: dict[Shape, float]) -> Shape:
    return list(chances)[np.searchsorted(np.cumsum(list(chances.values())[:-1]), rng.random())]


def _standard(values: Array) -> Array:
    """Values that the typical rows hardly vary in are left at their own size."""
    centred = values - values[:TYPICAL].mean()
    size = np.sqrt(centred[:TYPICAL] @ centred[:TYPICAL] / TYPICAL)
    return (centred / (size if size > 1e-3 else 1.0)).clip(-30, 30)


def _design(rng: Generator, normals: Array) -> Array:
    """Columns in [−1, 1], from independent normals with two spare columns for common factors."""
    n, d = len(normals), normals.shape[1] - 2
    if d == 1 and rng.random() < 0.35:
        return _even(n)[:, None]
    latent = normals[:, :d].copy()
    if d > 1 and rng.random() < 0.75:
        loadings = rng.standard_normal((2, d)) * log_uniform(rng, 0.2, 2.0) * [[1.0], [0.6]]
        mixing = np.eye(d) + rng.standard_normal((d, d)) * (rng.random((d, d)) < 0.5 / d)
        latent = latent @ mixing + normals[:, d:] @ loadings
        latent /= np.sqrt((mixing**2).sum(0) + (loadings**2).sum(0))
    if rng.random() < 0.15:  # two clusters
        gaps = rng.normal(0, 1.5, d)
        latent += np.sign(normals[:, -1:] - rng.normal(0, 0.5)) * gaps
        latent /= np.sqrt(1 + gaps**2)
    uniform = rng.random() < (0.4 if d == 1 else 0.2)
    return np.stack([_column(rng, z.clip(-REACH, REACH), uniform, d) for z in latent.T], 1)


def _even(n: int) -> Array:
    """Van der Corput's sequence: each prefix is an even grid, with gaps unless it has 2^k rows."""
    index = np.concatenate([np.arange(TYPICAL), np.arange(n - TYPICAL)])
    bits = np.arange(20)
    return 2 * ((index[:, None] >> bits) & 1) @ 0.5 ** (bits + 1) - 1


def _column(rng: Generator, z: Array, uniform: bool, d: int) -> Array:
    kind = 0.0 if uniform else rng.random()
    if kind < 0.2:
        x = np.tanh(0.7988 * z * (1 + 0.04417 * z**2))  # nearly 2Φ(z) − 1
    elif kind < 0.55:
        x = z / REACH
    elif kind < 0.88 or d == 1:
        skew = log_uniform(rng, 0.2, 1.5)
        x = 2 * np.expm1(skew * (z + REACH)) / np.expm1(2 * skew * REACH) - 1
        x = x if rng.random() < 0.8 else -x
    elif kind < 0.96:
        return np.sign(z - rng.normal(0, 0.7))
    elif kind < 0.99:
        return np.maximum(z - rng.normal(0, 0.5), 0).clip(0, REACH) * 2 / REACH - 1
    else:
        return np.zeros_like(z)
    if rng.random() < (0.12 if uniform else 0.3):
        step = np.ptp(x[:TYPICAL]) / round(log_uniform(rng, 2, 60)) + 1e-9
        x = (np.round(x / step) * step).clip(-1, 1)
    return x


def _unit(x: Array) -> Array:
    low, high = x[:TYPICAL].min(0), x[:TYPICAL].max(0)
    return (x - low) / np.where(high > low, high - low, 1.0)


def _function(rng: Generator, x: Array) -> Array:
    t = _unit(x)
    return _standard(_curve(rng, t[:, 0]) if x.shape[1] == 1 else _surface(rng, t))


def _curve(rng: Generator, t: Array) -> Array:
    shape = _pick(rng, ALONE)
    f = _standard(shape(rng, t))
    if shape is not shapes.line and rng.random() < (0.7 if shape is shapes.season else 0.35):
        trend = _pick(rng, {shapes.line: 0.4, shapes.gentle: 0.4, shapes.bend: 0.2})
        f = f + log_uniform(rng, 0.3, 8) * rng.choice([-1, 1]) * _standard(trend(rng, t))
    return f * rng.choice([-1, 1])


def _surface(rng: Generator, t: Array) -> Array:
    """A sum of effects, often linear and a few of them strong; perhaps products, or a link."""
    d = t.shape[1]
    sizes = rng.standard_normal(d) * np.exp(rng.uniform(0, 1.2) * rng.standard_normal(d))
    if rng.random() < 0.5:
        sizes *= (rng.random(d) < rng.uniform(0.2, 0.9)) | (np.arange(d) == rng.integers(d))
    curved = rng.choice([0.0, 0.3, 0.6, 1.0], p=[0.35, 0.25, 0.2, 0.2])
    effects = np.stack([_effect(rng, column, curved) for column in t.T], 1)
    f = _standard(effects @ sizes)
    chances = np.abs(sizes) + 0.1 * np.abs(sizes).mean()
    for _ in range(rng.choice([0, 1, 2, 4], p=[0.62, 0.23, 0.1, 0.05])):
        pair = rng.choice(d, 2, replace=False, p=chances / chances.sum())
        f = f + rng.normal(0, 0.6) * _standard(_interaction(rng, t[:, pair], effects[:, pair]))
    kind = rng.random()
    if kind < 0.13:
        return np.exp(rng.uniform(0.1, 0.7) * _standard(f).clip(-5, 5))
    if kind < 0.2:
        return np.tanh(rng.uniform(0.4, 1.5) * _standard(f) + rng.normal(0, 0.6))
    if kind < 0.25:  # one smooth function of several columns at once
        rates = rng.standard_normal((d, 32)) * (chances / np.linalg.norm(chances))[:, None]
        angles = t @ rates * log_uniform(rng, 2, 9) + rng.uniform(0, 2 * np.pi, 32)
        return np.cos(angles) @ rng.standard_normal(32)
    return f


def _effect(rng: Generator, t: Array, curved: float) -> Array:
    if rng.random() >= curved:
        return _standard(t)
    straight = rng.normal(0, 1.5) * (rng.random() < 0.4)
    return _standard(_standard(_pick(rng, AMONG_OTHERS)(rng, t)) + straight * _standard(t))


def _interaction(rng: Generator, t: Array, effects: Array) -> Array:
    kind = rng.random()
    if kind < 0.55:
        return effects[:, 0] * effects[:, 1]
    if kind < 0.7:
        return (t[:, 0] > rng.uniform(0.2, 0.7)) * (effects[:, 1] + rng.standard_normal())
    if kind < 0.85:
        return shapes.gentle(rng, t @ rng.normal(0, 0.8, 2))
    return np.exp(-((t - rng.random(2)) ** 2).sum(1) / log_uniform(rng, 0.03, 0.5))


def _labels(
    rng: Generator, for_errors: Generator, x: Array, f: Array, share: float
) -> tuple[Array, Array]:
    """Labels, and their means."""
    errors, spare, other = for_errors.standard_normal((len(f), 3)).T
    kind = rng.random()
    if kind < 0.07:
        logits = rng.normal(0, 0.8) + min(1.8 / share, 6) * f
        chance = (1 + np.tanh(logits / 2)) / 2
        uniform = np.exp(-(errors**2 + spare**2) / 2)
        return 2.0 * (uniform < chance) - 1, 2 * chance - 1
    if kind < 0.11:
        level = log_uniform(rng, 0.5, 30)
        rate = level * np.exp(rng.uniform(0.2, 0.9) * f.clip(-4, 4))
        size = np.sqrt(rate[:TYPICAL].var() + level)
        return (for_errors.spawn(1)[0].poisson(rate) - level) / size, (rate - level) / size
    if kind < 0.25:
        tails = rng.uniform(0.2, 0.8)
        errors = errors * np.exp(tails * spare - tails**2)
    elif kind < 0.3:
        errors = errors * np.where(spare > rng.uniform(1.5, 2.3), rng.uniform(3, 8), 1) / 1.4
    elif kind < 0.4:
        skew = rng.uniform(0.15, 0.7)
        errors = np.expm1(skew * errors - skew**2 / 2) / np.sqrt(np.expm1(skew**2))
        errors = errors if rng.random() < 0.75 else -errors
    elif kind < 0.44:
        errors = np.sqrt(3) * (2 * np.exp(-(spare**2 + other**2) / 2) - 1)
    if rng.random() < 0.38:
        t = _unit(x[:, rng.integers(x.shape[1])])
        driver = f if rng.random() < 0.45 else _pick(rng, _SPREADS)(rng, t)
        factor = np.exp(rng.normal(0.2, 0.5) * _standard(driver).clip(-2.5, 2.5))
        errors = errors * factor / np.sqrt(np.mean(factor[:TYPICAL] ** 2))
    return f + share * errors, f


_SPREADS: dict[Shape, float] = {shapes.line: 0.35, shapes.gentle: 0.45, shapes.bend: 0.2}
