"""How far to trust each label. A wild one lies far from a robust fit, unlike its neighbours."""

import torch
from torch import Tensor
from torch.nn import functional

from ...labels import DIFFERENCE_STEP, is_binary
from .columns import Table
from .design import Design
from .working import WorkingFit, ramp

LEAST_ROWS = 12
ROUNDS = 9
WILD = (2.9, 4.2)  # times `_ordinary_size`, at which trust starts to fall, and at which it is 0
# A run of this many neighbours that all miss the fit vouches for labels this many times as far off.
RUNS = {4: 60.0, 5: 200.0}
PEAK_ROWS, PEAK = 7, 5.0  # a peak this narrow may rise this many times higher than its shoulders
ALIKE = (3.0, 6.0)  # a wild label that misses by this many times more says nothing about another
STRICTER = 0.4  # the share by which a label seems farther off, where others like it are wild
NOISE = 7.0  # times its neighbours' median miss, which a label may miss by where the noise is large


def label_trust(design: Design, y: Tensor) -> Tensor:
    """(n,), from 0 to 1. It is exactly 1 for every ordinary label."""
    n, everything = len(y), torch.ones_like(y)
    low, middle, high = y.quantile(y.new_tensor([0.12, 0.5, 0.88]))
    if n < LEAST_ROWS or low == high or is_binary(y, DIFFERENCE_STEP) or len(y.unique()) == 2:
        return everything  # a rare class is no mistake
    y = (2.4 * (y - middle) / (high - low)).clamp(-1e12, 1e12)  # z-scores, if y were normal
    fit, weights = WorkingFit(design, y), _falling(y / 6)
    for step in range(ROUNDS):
        fit.update(weights, backfit=step % 2 == 0 and step > 0)
        misses = _studentised(fit, weights)
        ordinary = _ordinary_size(misses)
        weights = _falling(misses / (2.5 * ordinary))
    limit = (WILD[0] * (1 + 10 / n) * ordinary).clamp(min=0.1)
    misses = misses / _skew_allowance(misses)
    if (misses.abs() <= limit).all():
        return everything

    unshared = _from_equal_rows(design.table, misses / limit)

    def wildness(leniency: Tensor) -> Tensor:
        distances, d = unshared, len(design.columns)
        for j, column in enumerate(design.columns):
            if len(column.order) >= LEAST_ROWS and column.distinct >= len(column.order) / 4:
                heights = (fit.effect(j) + fit.residuals)[column.order] / limit
                own, lenient = misses[column.order] / limit, leniency[column.order]
                along = _from_neighbours(heights, own, lenient, d)
                distances = distances.scatter_reduce(0, column.order, along, "amin")
        return ramp(distances * (1 + STRICTER * (1 - leniency)), 1, WILD[1] / WILD[0])

    # A doubtful label is likely to be wild where several plainly wild ones miss by about as much.
    plainly = wildness(everything)
    sizes = misses.abs() + limit
    alike = 1 - ramp(sizes[plainly > 0] / sizes[:, None], *ALIKE)
    trust = 1 - wildness(1 - ramp(alike @ plainly[plainly > 0], 1, 2.5))
    return trust if ((trust > 0) & (trust < 1)).any() else trust.detach()


def _falling(distances: Tensor) -> Tensor:
    return 1 / (1 + distances**4)


def _studentised(fit: WorkingFit, weights: Tensor) -> Tensor:
    """Each row's residual from the other rows' fit, scaled to the variance of the noise."""
    features, precisions = fit.design.features[: len(weights)], fit.precisions
    variance = (features @ fit.covariance * features).sum(1) * precisions
    free = 1 - weights * variance
    for leverage in fit.leverages.values():
        free = free * (1 - 0.9 * weights * leverage.tanh())
        variance = variance + leverage
    free = free.clamp(min=1e-6)
    return fit.residuals * (precisions / (free * (free + variance))).sqrt()


def _ordinary_size(misses: Tensor) -> Tensor:
    """The 85% quantile of their sizes, raised where the noise has a longer tail than a normal."""
    middle, high = misses.abs().quantile(misses.new_tensor([0.5, 0.85])) + 1e-12
    return high * (high / (2.5 * middle)).clamp(1, 3)


def _skew_allowance(misses: Tensor) -> Tensor:
    """Where the noise is skewed, a label may lie this many times farther out on its long side."""
    low, middle, high = misses.quantile(misses.new_tensor([0.12, 0.5, 0.88]))
    ratio = (high - middle + 1e-12) / (middle - low + 1e-12)
    by_chance = 1.3 + 10 / len(misses)
    return (torch.where(misses > 0, ratio, 1 / ratio) / by_chance).square().clamp(1, 4)


def _from_equal_rows(table: Table, misses: Tensor) -> Tensor:
    """Each label's distance from the fit, or from what most rows of its level or its x share."""
    distances = misses.abs() * torch.from_numpy(~table.alone)
    codes = [indicators.argmax(1) for indicators in table.categories]
    for column in (torch.from_numpy(each[: table.n]) for each in (*codes, *table.x.T)):
        for value in column[distances > 1].unique():
            if len(rows := torch.nonzero(column == value)[:, 0]) > 1:
                shared = functional.pad(misses[rows], (0, 1)).quantile(0.5)
                own = (misses[rows] - shared).abs() / (1 + 0.3 * shared.abs())
                distances = distances.scatter_reduce(0, rows, own, "amin")
    return distances


def _from_neighbours(heights: Tensor, misses: Tensor, leniency: Tensor, d: int) -> Tensor:
    """Each label's distance from what its neighbours along one of d columns make plausible.

    `heights` are partial residuals in the column's order. All are in units of the usual limit.
    """
    sizes, sides = misses.abs(), []
    # Where the fit misses a neighbour too, as at a step, the neighbours are the better guide.
    beside_a_miss = sizes / (1 + 12 * (_reached(sizes, 2) - 0.5).clamp(min=0))
    levels = _windows(heights, 3).median(1).values
    jumps = (levels[4:] - levels[:-4]).abs()  # from the three rows before a row to the three after
    steps = functional.pad(2 * (jumps - jumps.quantile(0.85) - 0.5).clamp(min=0), (3, 3))
    # A curve can turn sharply at either end, where no neighbour would show it.
    steps[[0, 1, -2, -1]] = heights.quantile(0.95) - heights.quantile(0.05)
    for signed in (heights, -heights):  # as a peak, and as a trough
        floor = _reached(-_reached(-signed, 3), PEAK_ROWS)
        shoulders, pair = _reached(signed, 3), _reached(signed, 2)
        peak = shoulders - floor
        usual = peak.quantile(0.85)
        # Two raised neighbours may be the top of a peak, and three are its shoulders.
        doubt = (3 * (pair - floor - usual)).clamp(0, 12) + steps
        room = 1 + (1 + (PEAK - 1) * leniency) * (peak - usual).clamp(min=0) + leniency * doubt / d
        sides.append(torch.maximum(signed - shoulders, beside_a_miss) / room)
    bends = functional.pad(heights.diff(2).abs() / 2, (1, 1))  # large by noise, and not at a peak
    noise = torch.minimum(_running_median(sizes), _running_median(bends))
    outward = torch.where(misses > 0, sides[0], sides[1])
    alone = torch.minimum(outward, sizes / (NOISE * noise + 1e-12))
    # Three wild labels, too, can be neighbours along one of the columns.
    most = [factor / d * _reached(sizes, run).clamp(min=0.2) for run, factor in RUNS.items()]
    return torch.maximum(alone, sizes / torch.minimum(*most))


def _running_median(values: Tensor) -> Tensor:
    return _windows(functional.pad(values[None], (7, 7), "reflect")[0], 15).median(1).values


def _reached(values: Tensor, run: int) -> Tensor:
    """For each row, the greatest value that all of some `run` rows through it reach."""
    least = _windows(values, run).amin(1)
    return _windows(functional.pad(least, (run - 1, run - 1), value=-torch.inf), run).amax(1)


def _windows(values: Tensor, length: int) -> Tensor:
    """As `unfold`, whose backward pass `vmap` cannot batch."""
    return values[torch.arange(len(values) - length + 1)[:, None] + torch.arange(length)]
