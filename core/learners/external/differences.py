"""Finite differences of a black box y ↦ ŷ, at a step found from how it behaves.

Too small a step measures rounding, and too large a one curvature. Neither the precision
inside a model nor its smoothness can be read from its output, so both are measured.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.linalg import norm

from ...errors import InputError
from ...inputs import Array
from ...progress import track

SETTLED = 1e-6  # two slopes this close, relative to their size, are the same
ROUGH = 0.05  # beyond this, differences have not found a derivative
HALVINGS = 18


@dataclass(frozen=True)
class Step:
    size: float | None  # None: each 0/1 label is flipped
    error: float  # relative, judged by the slope at the next smaller step


def label_scale(y: Array) -> float:
    size = float(np.abs(y).max()) or 1.0
    spread = size * float((y / size).std())
    return spread if spread > 1e-9 * size else size


class Differences:
    """The behaviour of `fit` near the labels y."""

    def __init__(self, fit: Callable[[Array], Array], y: Array, fitted: Array) -> None:
        self.fit, self.y, self.fitted, self.scale = fit, y, fitted, label_scale(y)
        # A detached mean shows along 1 and a detached spread along y, so both are mixed in.
        mixed = np.random.default_rng(0).standard_normal(len(y)) + 0.8
        mixed += 0.6 * (y - y.mean()) / self.scale
        self.direction = mixed / np.sqrt(np.mean(mixed**2))
        self._slopes: dict[float, Array] = {}
        # Labels far from 0 lose digits, so they may need steps above their spread.
        top = min(math.ceil(math.log10(max(np.abs(y).max() / self.scale / 100, 1))), 3)
        self._sizes = [self.scale * 10.0**power for power in range(-6, top)]

    def slope(self, size: float) -> Array:
        """The central difference along `direction`; NaN if the model refuses those labels."""
        if size not in self._slopes:
            move = size * self.direction
            try:
                change = self.fit(self.y + move) - self.fit(self.y - move)
            except InputError:
                change = np.full_like(self.fitted, np.nan)
            self._slopes[size] = change / (2 * size)
        return self._slopes[size]

    @cached_property
    def step(self) -> Step:
        """Going up from the smallest, the step at which the slope changes least."""
        best = Step(self.scale, math.inf)
        for smaller, larger in itertools.pairwise(self._sizes):
            slope = self.slope(larger)
            # No change at all means that the step fell between two representable numbers.
            if self.slope(smaller).any() and slope.any():
                error = float(norm(self.slope(smaller) - slope) / norm(slope))
                if error < best.error:
                    best = Step(larger, error)
                elif best.error < ROUGH / 10:
                    break
            if best.error < SETTLED:
                break
        if best.error < ROUGH and not self._rounds_inside(best.size or self.scale):
            return best
        if np.isin(self.y, (0, 1)).all():
            return Step(None, math.inf)
        wide = self.scale / 10
        return Step(wide if self.slope(wide).any() else self.scale, math.inf)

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

        def response(move: float) -> float:
            """The quieter side's, since a kink or a single jump lies on one side only."""
            sides = [centred + sign * move / self.scale * unseen for sign in (1, -1)]
            fits = [self.fit(y.mean() + y.std() * side / side.std()) for side in sides]
            return min(float(norm(fit - self.fitted)) for fit in fits) / move

        usual = float(norm(self.slope(size)))
        try:
            small = response(size / 10)
            return small < usual / 100 and response(self.scale / 50) > 50 * small + usual / 1000
        except InputError:
            return False

    def gap(self, claim: Array, weights: Array | None = None) -> float:
        """How far a claimed J·direction, or weights·J·direction, is from the measured one."""
        if not np.isfinite(claim).all():
            return math.inf
        fine = self._sizes[1]  # which settles most prompts without a search for the step
        gap = self._gap_at(fine, claim, weights)
        if gap < SETTLED and self.slope(fine).any() and not self._rounds_inside(fine):
            return gap
        return self._gap_at(self.step.size or 1.0, claim, weights)

    def confirms(self, claim: Array, weights: Array | None = None) -> bool:
        gap = self.gap(claim, weights)
        return gap < SETTLED or gap < min(3 * self.step.error, 2 * ROUGH)

    def _gap_at(self, size: float, claim: Array, weights: Array | None) -> float:
        slope = self.slope(size)
        unit = float(norm(slope))
        if weights is not None:
            slope, unit = weights @ slope, unit * float(np.sqrt(np.mean(weights**2)))
        miss = float(norm(claim - slope))
        return miss / unit if unit > 0 else 0.0 if miss == 0 else math.inf

    def jacobian(self) -> Array:
        """J (q, n), a column for each label."""
        size, labels = self.step.size, track(range(len(self.y)))
        return np.stack([self._column(j, size) if size else self._flip(j) for j in labels], 1)

    def _moved(self, j: int, label: float) -> Array:
        y = self.y.copy()
        y[j] = label
        try:
            return self.fit(y) - self.fitted
        except InputError as error:
            raise type(error)(
                f"J needs fits to labels on both sides of these, and with label {j} moved from "
                f"{self.y[j]:g} to {label:g} there is none. Keep the labels off the edge of what "
                f"the model accepts. {error}"
            ) from error

    def _flip(self, j: int) -> Array:
        return self._moved(j, 1 - self.y[j]) / (1 - 2 * self.y[j])

    def _column(self, j: int, size: float) -> Array:
        up, down = (self._moved(j, self.y[j] + move) / move for move in (size, -size))
        if self.step.error < ROUGH:
            # A jump inside the step is a spike on its side, far above any whole slope.
            calm, wild = sorted((up, down), key=lambda side: float(norm(side)))
            if norm(wild) > 10 * max(norm(calm), norm(self.slope(size))):
                return calm
        return (up + down) / 2

    @property
    def is_rough(self) -> bool:
        """Whether the fit moves with y, but has no steady slope."""
        size = self.step.size
        return size is not None and self.step.error >= ROUGH and bool(self.slope(size).any())

    def jumps(self) -> bool:
        """Whether a change in the fit survives as the change in y that causes it is halved."""
        if self.step.size is None or self.is_rough:
            return self.is_rough
        trend = self.slope(self.step.size)
        floor = 1e-4 * float(np.abs(self.fitted).max() + self.scale) + 1e-3 * self.scale

        def surprise(t: float) -> tuple[float, Array]:
            return t, self.fit(self.y + t * self.direction) - t * trend

        def change(ends: tuple[tuple[float, Array], ...]) -> float:
            return float(np.abs(ends[0][1] - ends[1][1]).max())

        ends = surprise(-0.5 * self.scale), surprise(0.4 * self.scale)
        for _ in range(HALVINGS):
            if not change(ends) > floor:
                return False
            middle = surprise((ends[0][0] + ends[1][0]) / 2)
            ends = max((ends[0], middle), (middle, ends[1]), key=change)
        return change(ends) > floor
