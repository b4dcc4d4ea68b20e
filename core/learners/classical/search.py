"""Find the smoothing setting that minimises a criterion: a grid, then a local search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import InputError
from ...inputs import Array
from ...progress import track
from .maps import LowRank, Smoother

if TYPE_CHECKING:
    from .base import Classical

EPS = float(np.finfo(np.float64).eps)
COARSE_STEP = 1.4  # in the log of a length
GCV_LIMIT = 0.9  # of n. Nearer to interpolation GCV tends to 0/0, and has false minima


@dataclass(frozen=True)
class Path:
    """One family's fits to one context, as one setting runs from smooth to rough.

    If `grid` holds integers, those are all its positions. Otherwise they are on a log scale,
    and any between the ends of the grid is allowed.
    """

    grid: np.ndarray
    setting: Callable[[Any], Any]
    smoother: Callable[[Any], Smoother]  # with the context's own x as the queries

    @property
    def whole(self) -> bool:
        return self.grid.dtype.kind == "i"

    def rss_and_df(self, y: Array) -> Callable[[Any], tuple[float, float]]:
        """RSS is in units of max|y|², so that it neither overflows nor vanishes."""
        unit = size_of(y)

        def at(position: Any) -> tuple[float, float]:
            fitted, df = self.smoother(position).fit_and_df(y)
            return float(np.square((y - fitted) / unit).sum()), df

        return at

    def distance(self, target: Array) -> Callable[[Any], float]:
        """‖target − J‖², as a function of the position."""
        return lambda position: float(np.square(target - self.smoother(position).matrix()).sum())


@dataclass(frozen=True)
class Shrinking(Path):
    """A path on which S = U·diag(gains)·Uᵀ keeps its orthonormal U, so a step costs O(n)."""

    basis: Array
    gains: Callable[[Any], Array]

    @classmethod
    def of(cls, grid: np.ndarray, setting: Callable, basis: Array, gains: Callable) -> "Shrinking":
        return cls(grid, setting, lambda at: LowRank(basis * gains(at), basis), basis, gains)

    def rss_and_df(self, y: Array) -> Callable[[Any], tuple[float, float]]:
        labels = y / size_of(y)
        along = labels @ self.basis
        outside = np.square(labels - self.basis @ along).sum()

        def at(position: Any) -> tuple[float, float]:
            gains = self.gains(position)
            return outside + np.square((1 - gains) * along).sum(), gains.sum()

        return at

    def distance(self, target: Array) -> Callable[[Any], float]:
        along = np.einsum("nr,nr->r", self.basis, target @ self.basis)
        outside = max(np.vdot(target, target) - along @ along, 0.0)

        def at(position: Any) -> float:
            gap = along - self.gains(position)
            return outside + gap @ gap

        return at


Objective = Callable[[Any], float]  # of a position on a path
Criterion = Callable[[Path], Objective]


def size_of(values: Array) -> float:
    return float(np.abs(values).max(initial=0)) or 1.0


def falling(high: float, low: float, step: float, most: int = 60) -> Array:
    """A grid from `high` down to `low`, both on a log scale."""
    return np.linspace(high, low, min(max(math.ceil((high - low) / step) + 1, 2), most))


def refitting(
    learner: "Classical", name: str, grid: np.ndarray, x: Array, y: Array, setting: Callable
) -> Path:
    """The path of a family that has no quicker way than to fit at each value."""
    return Path(grid, setting, lambda at: learner.having(**{name: setting(at)}).smoother(x, y, x))


def gcv(y: Array) -> Criterion:
    """(RSS/n)/(1 − df/n)², up to a constant factor (Craven & Wahba 1979)."""
    n = len(y)
    rounding = n * (64 * EPS) ** 2  # among exact fits, the smoothest wins

    def criterion(path: Path) -> Callable[[Any], float]:
        rss_and_df = path.rss_and_df(y)

        def at(position: Any) -> float:
            rss, df = rss_and_df(position)
            return max(rss, rounding) / (1 - df / n) ** 2 if df <= GCV_LIMIT * n else math.inf

        return at

    return criterion


def best_setting(
    learner: "Classical",
    names: Sequence[str],
    x: Array,
    y: Array,
    criterion: Criterion,
    narrowed: Callable[[Objective, Path], Path] = lambda objective, path: path,
) -> tuple["Classical", float]:
    """The learner with those settings at the criterion's minimum, and that minimum.

    `narrowed` may leave out parts of the first setting's grid.
    """
    if not names:
        return learner, math.nan
    name, rest = names[0], names[1:]
    path = learner.path(name, x, y)

    @cache
    def best_at(position: Any) -> tuple["Classical", float]:
        return best_setting(learner.having(**{name: path.setting(position)}), rest, x, y, criterion)

    objective = (lambda position: best_at(position)[1]) if rest else criterion(path)

    @cache
    def value_at(position: Any) -> float:
        try:
            return objective(position)
        except InputError:  # this setting cannot fit the context
            return math.inf

    position, value = minimise(value_at, narrowed(value_at, path))
    return best_at(position)[0], value


def downhill(objective: Objective, path: Path, start: float | None = None) -> Path:
    """The positions around the minimum of an objective that has one wide basin.

    The walk sets out from the setting `start`, or else from the best of a coarser grid.
    """
    if path.whole or isinstance(path, Shrinking):  # a step costs next to nothing
        return path
    grid = path.grid.tolist()
    if start is None:
        coarse = range(0, len(grid), max(1, round(COARSE_STEP / abs(grid[1] - grid[0]))))
        at = int(coarse[np.argmin([objective(grid[k]) for k in track(coarse)])])
    else:
        at = int(np.argmin([abs(math.log(path.setting(position) / start)) for position in grid]))
    while True:
        around = range(max(at - 1, 0), min(at + 2, len(grid)))
        if (lowest := min(around, key=lambda k: objective(grid[k]))) == at:
            return replace(path, grid=path.grid[around])
        at = lowest


def minimise(value_at: Objective, path: Path) -> tuple[Any, float]:
    """The best position and its value. A tie goes to the smoother fit."""
    values = np.array([value_at(position) for position in track(path.grid.tolist())])
    best = int(np.argmax(values <= values.min() + 1e-12 * abs(values.min())))
    around = np.clip([best - 1, best, best + 1], 0, len(values) - 1)
    before, centre, after = path.grid[around].tolist()
    if path.whole or not math.isfinite(values[best]):
        return centre, values[best]

    from scipy.optimize import minimize_scalar

    ceiling = 2 * np.abs(values[np.isfinite(values)]).max()  # Brent's method needs finite values
    found = minimize_scalar(
        lambda shift: min(value_at(centre + shift), ceiling),
        bounds=sorted((before - centre, after - centre)),
        method="bounded",
        options={"xatol": 2e-5},
    )
    return (centre + found.x, found.fun) if found.fun < values[best] else (centre, values[best])
