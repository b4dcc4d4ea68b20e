"""Numbers that are fitted as they are, but may stand for something else."""

import re
from collections.abc import Iterator

import numpy as np

from ..inputs import Array, Indices
from ..notes import Note
from .grid import on_lines, quoted

_NINES = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?")


def doubts(name: str, values: Array, lines: Indices, in_workbook: bool) -> Iterator[Note]:
    """A note for a column of zeros, and for each value that may be a missing code."""
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) > 1 and not ordered.any():
        cause = " If it holds formulas, open the workbook and save it again." * in_workbook
        yield Note(f"The column {quoted(name)} is 0 on every line.{cause}")
    with np.errstate(over="ignore", invalid="ignore"):
        codes = [*_far_below(ordered), *(-value for value in _far_below(-ordered[::-1], -1))]
    for code in codes:
        rows = np.flatnonzero(values == code)
        if len(rows) > 1 or _is_nines(code):
            yield Note(
                f"{quoted(name)} is {code + 0:.12g} on {on_lines(lines[rows])}, far from its other "
                "values. If that is a code for a missing value, set missing to it.",
                "missing",
            )


def _is_nines(value: float) -> bool:
    return _NINES.fullmatch(f"{value:.12g}") is not None


def _far_below(ordered: Array, sign: int = 1) -> list[float]:
    """The lowest two values, or the lowest, if a wide gap parts them from the rest.

    With a `sign` of −1, `ordered` holds the column's negatives, so these are its highest values.
    """
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    counts = np.diff(starts, append=len(ordered))
    for taken in (2, 1):
        if len(starts) < taken + 2:
            continue
        rest, outer = ordered[starts[taken] :], ordered[starts[:taken]]
        gap, reach = rest[0] - outer[-1], rest[-1] - rest[0]
        spread = rest[len(rest) * 3 // 4] - rest[len(rest) // 4] or reach
        if all(_is_nines(sign * value) for value in outer) and gap > spread / 2:
            return outer.tolist()
        # In a long tail the last gap is wide too, but not beside the range of the rest.
        far = gap > max(3 * spread, reach / 2)
        only_negative = sign == taken == 1 and outer[0] <= -1 and rest[0] >= 0 and gap > spread / 10
        # The top dose of an experiment is far out too, but recurs exactly as often as the others.
        designed = (counts == counts[0]).all()
        if (far or only_negative) and not designed:
            return outer.tolist()
    return []
