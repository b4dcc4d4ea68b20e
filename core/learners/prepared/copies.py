"""Find copies of rows, as from a bad join. Left in, they pass for proof of zero noise."""

import numpy as np

from ...inputs import Array, Indices

SAME = 1e-3  # of the labels' spread. Not 0, so that a finite difference leaves a copy a copy
BEYOND_CHANCE = 4  # times as many equal labels as their rounding explains


def originals(x: Array, y: Array) -> Indices | None:
    """For each row, the number of the distinct row that it is. None if there are no copies.

    Classes, counts and rounded labels are often equal at the same x by chance. Those are no copies.
    """
    place = np.unique(x, axis=0, return_inverse=True)[1].ravel()
    if place.max() + 1 == len(y):
        return None
    tolerance = SAME * np.ptp(np.quantile(y, [0.1, 0.9]))
    order = np.lexsort([y, place])
    place, y = place[order], y[order]
    new_place = np.diff(place, prepend=-1) > 0
    starts = new_place | (np.diff(y, prepend=y[0]) > tolerance)
    row = np.cumsum(starts) - 1
    if starts.all() or (y - y[starts][row]).max() > 3 * tolerance:
        return None
    if (starts == new_place).all():  # no x has two different labels
        repeated = np.count_nonzero(np.bincount(row) > 1)
        found = repeated >= 10 or len(_distinct(y, tolerance)) > len(y[starts]) / 2
    else:
        found = _beyond_chance(place[starts], y[starts], np.bincount(row), tolerance)
    return row[np.argsort(order)] if found else None


def _distinct(y: Array, tolerance: float) -> Array:
    ordered = np.sort(y)
    return ordered[np.diff(ordered, prepend=-np.inf) > tolerance]


def _beyond_chance(place: Indices, y: Array, counts: Indices, tolerance: float) -> bool:
    """Whether pairs of rows at the same x agree much more often than the labels' rounding allows.

    The arguments describe the distinct rows, in the order of their places.
    """
    per_place = np.bincount(place, counts)
    agreeing = (counts @ (counts - 1)) / (per_place @ (per_place - 1))
    spread = np.bincount(place, y**2) - np.bincount(place, y) ** 2 / np.bincount(place)
    deviation = np.sqrt(max(spread.sum(), 0) / (len(y) - len(per_place)))
    step = np.quantile(np.diff(_distinct(y, tolerance)), 0.1) if np.ptp(y) > tolerance else np.inf
    # One value that many rows take, such as 0, is as good as coarse rounding.
    shares = np.bincount(np.searchsorted(_distinct(y, tolerance), y, "right"), counts) / sum(counts)
    return bool(agreeing > BEYOND_CHANCE * max(step / (3.5 * deviation), shares @ shares / 2))
