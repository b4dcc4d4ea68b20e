"""Finite differences of a black box y ↦ ŷ, at a step found from how it behaves.

Too small a step measures rounding, and too large a one measures curvature. A model's precision
and smoothness cannot be read from its output, so both are measured.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.linalg import norm

from ...inputs import Array
from ...labels import is_binary
from ...progress import track

Fits = Callable[[Array], Array]
"""Labels (m, n) to fits (m, q), with NaN where the model refuses the labels."""

SETTLED = 1e-6  # two slopes this close, relative to their size, are the same
ROUGH = 0.05  # beyond this, differences have not found a derivative
STEADY = 1e-3  # two this close are good enough
FAR = 1000  # labels this many spreads from 0 keep too few digits in float32
HALVINGS = 30  # enough to tell a jump from a posterior's steep turn
NEGLIGIBLE = 1e-7  # a slope this small is 0 for every purpose, and rounding hides it


@dataclass(frozen=True)
class StepSize:
    size: float | None  # None: each 0/1 label is flipped
    error: float  # relative, judged by the slope at the next smaller step


def label_scale(y: Array) -> float:
    size = float(np.abs(y).max()) or 1.0
    spread = size * float((y / size).std())
    return spread if spread > 1e-9 * size else size


def mixed_direction(y: Array) -> Array:
    """A random move of the labels. A detached mean shows along 1, and a detached spread along y."""
    mixed = np.random.default_rng(0).standard_normal(len(y)) + 0.8
    mixed += 0.6 * (y - y.mean()) / label_scale(y)
    return mixed / np.sqrt(np.mean(mixed**2))


class Differences:
    """The behaviour of a fit near the labels y. `size` fixes the step."""

    def __init__(self, fits: Fits, y: Array, fitted: Array, size: float | None = None) -> None:
        self.fits, self.y, self.fitted, self.scale = fits, y, fitted, label_scale(y)
        self.is_fixed = size is not None
        if size is not None:
            self.step = StepSize(size, 0.0)
        self._slopes: dict[float, Array] = {}

    def _size(self, power: int) -> float:
        return self.scale * 10.0**power

    @property
    def relative_size(self) -> float:
        """Of the fit, beside the labels' spread. Absolute tolerances on J shrink with it."""
        return min(float(np.abs(self.fitted).max()) / self.scale, 1.0)

    @cached_property
    def at_edge(self) -> bool:
        """Whether the model refuses labels on one side of these, as with a count of 0."""
        return not np.isfinite(self.along(mixed_direction(self.y)[None], self._size(-2))).all()

    @cached_property
    def direction(self) -> Array:
        """Of the move whose slope is measured. At an edge, it points into the labels' range."""
        mixed, middle = mixed_direction(self.y), (self.y.min() + self.y.max()) / 2
        return np.where(self.y <= middle, 1, -1) * np.abs(mixed) if self.at_edge else mixed

    def slope(self, size: float) -> Array:
        """J·direction, measured at this step; NaN if the model refuses those labels."""
        measure = self._one_sided if self.at_edge else self.along
        if size not in self._slopes:
            self._slopes[size] = measure(self.direction[None], size)[0]
        return self._slopes[size]

    def along(self, moves: Array, size: float) -> Array:
        """Central differences (m, q) along each of the moves (m, n)."""
        up, down = np.split(self.fits(self.y + size * np.vstack([moves, -moves])), 2)
        return (up - down) / (2 * size)

    def _one_sided(self, moves: Array, size: float) -> Array:
        """Of second order, like a central difference."""
        near, far = np.split(self.fits(self.y + size * np.vstack([moves, 2 * moves])), 2)
        return (4 * (near - self.fitted) - (far - self.fitted)) / (2 * size)

    @cached_property
    def step(self) -> StepSize:
        """Going up from the smallest, the step at which the slope changes least."""
        best = first = StepSize(self.scale, math.inf)
        if self._is_flat():
            return StepSize(self._size(-3), 0.0)
        # An outlier inflates the spread, and a robust fit turns on the scale of the other labels.
        typical = float(np.median(np.abs(self.y - np.median(self.y)))) or self.scale
        smallest = -6 - int(np.clip(math.log10(self.scale / typical), 0, 8))
        for smaller, larger in itertools.pairwise(map(self._size, range(smallest, 0))):
            slope = self.slope(larger)
            # No change at all means that the step fell between two representable numbers.
            if self.slope(smaller).any() and slope.any():
                error = float(norm(self.slope(smaller) - slope) / norm(slope))
                if error < best.error:
                    best = StepSize(larger, error)
                    first = first if first.error < STEADY else best
                elif best.error < ROUGH / 10:
                    break
            if best.error < SETTLED:
                break
        if best.error < ROUGH and not self._rounds_inside(size := best.size or self.scale):
            # A wide step that is clear in this direction may cross a jump along a single label.
            return first if first is best or self._finds_jump(self.slope(size)) else best
        if is_binary(self.y):
            return StepSize(None, math.inf)
        wide = self._size(-1)
        return StepSize(wide if self.slope(wide).any() else self.scale, math.inf)

    def _is_flat(self) -> bool:
        """Whether the fit barely moves near y, and not because the model rounds its labels."""
        slope = self.slope(self._size(-2))
        flat = np.abs(slope).max() <= NEGLIGIBLE * self.relative_size
        return bool(flat) and not is_binary(self.y) and not self._finds_jump(0 * slope)

    def _rounds_inside(self, size: float) -> bool:
        """Whether steps this small reach only the mean and spread of y, and larger ones more.

        A half-precision network behind an exact standardising has a steady slope at small
        steps, but it is the slope of the standardising alone.
        """
        y, n = self.y, len(self.y)
        if n < 3 or np.ptp(y) == 0:
            return False
        centred = (y - y.mean()) / self.scale
        # Other scalers read the extremes or the median.
        held: list[int] = y.argsort()[[0, n // 2 - 1, n // 2, -1] if n >= 10 else []].tolist()
        seen = np.column_stack([np.ones(n), centred, *(np.arange(n) == j for j in held)])
        unseen = np.random.default_rng(1).standard_normal(n)
        unseen -= seen @ np.linalg.lstsq(seen, unseen)[0]
        unseen /= unseen.std()

        def moved(move: float) -> Array:
            labels = centred + move / self.scale * unseen
            return self.fits(y.mean() + y.std() * labels[None] / labels.std())[0]

        def response(move: float) -> float:
            """The smaller of the two sides, since a kink or a single jump lies on only one."""
            return min(float(norm(moved(side) - self.fitted)) for side in (move, -move)) / move

        usual, small, far = float(norm(self.slope(size))), response(size / 10), self.scale / 50
        if not (small < usual / 100 and response(far) > 50 * small + usual / 1000):
            return False
        # The median answers in the same way, but rounding does so in stairs.
        floor = 1e-6 * (self.scale + self._is_single * float(np.abs(self.fitted).max()))
        return _has_jump(moved, 0.0, far, floor)

    def gap(self, claim: Array) -> float:
        """How far a claimed J·direction is from the measured one."""
        slope = self.slope(self.step.size or 1.0)
        miss, unit = float(norm(claim - slope)), float(norm(slope))
        return miss / unit if unit > 0 and miss < math.inf else 0.0 if miss == 0 else math.inf

    def confirms(self, claim: Array, room: float) -> bool:
        """`room` is a miss that rounding explains, at some middling step."""
        gap, flat = self.gap(claim), norm(claim) <= room
        if gap < SETTLED or gap < min(3 * self.step.error, 2 * ROUGH):
            return True
        # A model that rounds its labels has no slope at small steps, and autograd gives 0 for it.
        return (claim.any() or not self.is_rough) and any(
            norm(claim - self.slope(size)) <= room and (flat or not self._rounds_inside(size))
            for size in map(self._size, (-4, -3))
        )

    def jacobian(self) -> Array:
        """J (q, n), with NaN in the column of a label that cannot be moved either way."""
        size, each = self.step.size, np.eye(len(self.y))
        if size is None:
            flips = 1 - 2 * self.y
            return (self.fits(self.y + flips * each) - self.fitted).T / flips
        up, down = (
            (self.fits(self.y + move * each) - self.fitted) / move for move in track((size, -size))
        )
        columns = (up + down) / 2
        if self.step.error < ROUGH and not self.is_fixed:
            # A jump inside the step is a spike on one side, far above the slope of all labels.
            for calm, wild in ((up, down), (down, up)):
                usual = np.maximum(norm(calm, axis=1), norm(self.slope(size)))
                spiked = norm(wild, axis=1) > 10 * usual
                columns[spiked] = calm[spiked]
        for side, move in ((up, size), (down, -size)):
            if (edge := np.isfinite(side).all(1) & ~np.isfinite(columns).all(1)).any():
                columns[edge] = self._one_sided(each[edge], move)
        return columns.T

    @property
    def is_rough(self) -> bool:
        """Whether the fit moves with y, but has no steady slope."""
        size = self.step.size
        return size is not None and self.step.error >= ROUGH and bool(self.slope(size).any())

    @property
    def is_drowned(self) -> bool:
        """Whether the labels lie so far from 0 that rounding leaves no slope to find."""
        if np.abs(self.y).max() < FAR * self.scale:
            return False
        size = self.step.size or 1.0
        if not self.is_fixed:
            return self.step.error >= ROUGH or not self.slope(size).any()
        if size >= self.clear_step or not self._is_single:
            return False
        slope = self.slope(size)
        return not norm(slope - self.slope(2 * size)) < 10 * STEADY * norm(slope)

    @property
    def _is_single(self) -> bool:
        return np.array_equal(self.fitted, self.fitted.astype(np.float32))

    @property
    def clear_step(self) -> float:
        """A step that float32 keeps to three digits beside these labels."""
        return float(10 ** math.ceil(math.log10(1e-4 * float(np.abs(self.y).max()))))

    @cached_property
    def jumps(self) -> bool:
        if self.is_fixed or self.step.size is None:
            return False
        if self.is_rough:  # rounding may drown a small slope, in a fit that is smooth
            return self._finds_jump(0 * self.fitted)
        return self._finds_jump(self.slope(self.step.size))

    def _finds_jump(self, trend: Array) -> bool:
        def detrended(t: float) -> Array:
            return self.fits(self.y[None] + t * self.direction)[0] - t * trend

        floor = 1e-4 * float(np.abs(self.fitted).max() + self.scale) + 1e-3 * self.scale
        start = 0.0 if self.at_edge else -0.5 * self.scale
        return _has_jump(detrended, start, 0.4 * self.scale, floor)


def _has_jump(path: Callable[[float], Array], low: float, high: float, floor: float) -> bool:
    """Whether a change above `floor` survives as the interval around it is halved."""
    at = cache(path)

    def change(ends: tuple[float, float]) -> float:
        return float(np.abs(at(ends[0]) - at(ends[1])).max())

    for _ in range(HALVINGS):
        if not change((low, high)) > floor:
            return False
        middle = (low + high) / 2
        low, high = max((low, middle), (middle, high), key=change)
    return change((low, high)) > floor
