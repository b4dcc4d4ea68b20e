"""Numbers that may be codes for a missing value."""

import numpy as np

from ..inputs import Array, Indices
from ..notes import Note
from .grid import Mask, on_lines, quoted
from .options import OptionNeeded

_CODES = np.array(
    [float(digit * length) for digit in "789" for length in range(3, 11)]
    + [float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 7) for part in range(1, 5)]
    + [99, 999.25, 32767, 32768, 65535, 2147483647, 9.99e9, 9.999e9]
)
_NINES = {sign * (10.0**length - 1) for sign in (1, -1) for length in range(1, 9)} - {9}


def doubts(
    name: str, values: Array, lines: Indices, kept: list[float], missing: list[float]
) -> tuple[list[Note], OptionNeeded | None]:
    """A note for a value that stands apart, and a question if it also looks like a code."""
    known, notes = values[~(np.isnan(values) | np.isin(values, kept))], []
    # A survey's 999 for "refused" often comes with 998 or 997 for "does not know".
    ends = [*missing, known.min(initial=0), known.max(initial=0)]
    runs = [n - step * np.sign(n) for n in _NINES.intersection(ends) for step in range(3)]
    if len(known) > 1 and not values.any():
        notes.append(Note(f"The column {quoted(name)} is 0 on every line."))
    for value in sorted({known.min(), known.max(), -999, -9999, -99999} if len(known) else ()):
        rows, code = np.flatnonzero(values == value), f"{value + 0:.15g}"
        is_code = bool(_are_codes(value)) or (value in runs and abs(value) > 9)
        lone = len(rows) == 1 and (0 < value < 100 or not is_code)
        if value in kept or lone or not len(rows):
            continue
        rest = known[(known != value) & ~(_are_codes(known) & (abs(known) > 100))]
        rest = rest[~np.isin(rest, runs)] if value in runs else rest
        if len(rest) < 2:
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            apart, likely = _judged(value, len(rows), rest, is_code)
        said = f"{quoted(name)} is {code} on {on_lines(lines[rows])}, unlike its other values."
        if likely:
            return notes, OptionNeeded(
                f"{said} If that is a code for a missing value, set missing to {code}. If it was "
                f"measured, set keep to {code}.",
                {f"{code} is missing": ("missing", code), f"{code} is a value": ("keep", code)},
            )
        if apart:
            notes.append(Note(f"{said} If that is a code for a gap, set missing to it.", "missing"))
    return notes, None


def _are_codes(values: Array | float) -> Mask:
    size = np.abs(values)
    return np.asarray(np.isin(size, _CODES) | ((size >= 1e20) & (size < 1e39)))


def _judged(value: float, count: int, rest: Array, is_code: bool) -> tuple[bool, bool]:
    """Whether a value stands apart from the rest, and whether it is likely to be a code.

    A price of 99 or a dose of 1,000 stands apart too, and is no reason to stop.
    """
    low, lower, upper, high = np.quantile(rest, [0, 0.25, 0.75, 1])
    gap, reach = max(low - value, value - high), high - low
    spread, counts = upper - lower or reach, np.unique(rest, return_counts=True)[1]
    measured = len(counts) > 20  # and not chosen from a few levels
    only_negative = value <= -1 and low >= 0
    apart = gap > max(3 * spread, reach / 2) and len(counts) > 5
    if not is_code or (abs(value) >= 1e20 and gap < 1e6 * reach):
        needed = (0.2 if measured else 1) if only_negative else 10
        return apart, value < 0 < reach and len(rest) >= 8 and gap > needed * reach
    if value < 0:
        return apart, only_negative or gap > spread / 2 or (measured and count > 2 * counts.max())
    recurs = count > 1 and value > 100 and measured
    return apart, gap > 3 * reach > 0 or (recurs and gap > spread / 2)
