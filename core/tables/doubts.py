"""Numbers that may be codes for a missing value."""

import re

import numpy as np

from ..inputs import Array, Indices
from ..notes import Note
from .grid import on_lines, quoted
from .options import OptionNeeded

_CODE = re.compile(r"-?(9{2,}(\.9+)?|8{3,}|7{3,}|32767|32768|65535|2147483647|1e\+[1-3]\d)")


def doubts(
    name: str, values: Array, lines: Indices, kept: set[str | float], in_workbook: bool
) -> tuple[list[Note], OptionNeeded | None]:
    """A note for a value that stands apart, and a question if it also looks like a code."""
    ordered, notes = np.sort(values[~np.isnan(values)]), []
    if len(ordered) > 1 and not ordered.any():
        cause = " If it holds formulas, open the workbook and save it again." * in_workbook
        notes.append(Note(f"The column {quoted(name)} is 0 on every line.{cause}"))
    with np.errstate(over="ignore", invalid="ignore"):
        above = {-value: gap for value, gap in _far_below(-ordered[::-1], -1).items()}
        far = _far_below(ordered) | above
    for value, gap in far.items():
        rows, code = np.flatnonzero(values == value), f"{value + 0:.15g}"
        if value in kept or (len(rows) == 1 and (not _is_code(value) or value == 99)):
            continue
        said = f"{quoted(name)} is {code} on {on_lines(lines[rows])}, far from its other values."
        if _is_likely_code(value, gap, len(rows), ordered):
            return notes, OptionNeeded(
                f"{said} If that is a code for a missing value, set missing to {code}. If it was "
                f"measured, set keep to {code}.",
                {f"{code} is missing": ("missing", code), f"{code} is a value": ("keep", code)},
            )
        notes.append(Note(f"{said} If that is a code for a gap, set missing to it.", "missing"))
    return notes, None


def _is_likely_code(value: float, gap: float, count: int, ordered: Array) -> bool:
    """A price of 99 or a dose of 1,000 stands apart too, and is no reason to stop."""
    measured = len(np.unique(ordered)) > 20  # and not chosen from a few levels
    if _is_code(value):
        return value < 0 or gap > 3 or (count > 1 and value > 100 and measured)
    if not (value == ordered[0] < 0 and len(ordered) - count >= 8):
        return False
    never_negative = ordered[count] >= 0  # so that −1 or −200 cannot be a reading
    return gap > ((0.2 if measured else 1) if never_negative else 10)


def _is_code(value: float) -> bool:
    return _CODE.fullmatch(f"{value:.12g}") is not None


def _far_below(ordered: Array, sign: int = 1) -> dict[float, float]:
    """The lowest two values, or the lowest, if a wide gap parts them from the rest.

    Each comes with that gap over the range of the rest. With a `sign` of −1, `ordered` holds the
    column's negatives, so these are its highest values.
    """
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    for taken in (2, 1):
        if len(starts) < taken + 2:
            continue
        rest, outer = ordered[starts[taken] :], ordered[starts[:taken]]
        gap, reach = rest[0] - outer[-1], rest[-1] - rest[0]
        spread = rest[len(rest) * 3 // 4] - rest[len(rest) // 4] or reach
        codes = all(_is_code(sign * value) for value in outer) and gap > spread / 2
        # In a long tail the last gap is wide too, but not beside the range of the rest.
        far = gap > max(3 * spread, reach / 2)
        only_negative = sign == taken == 1 and outer[0] <= -1 and rest[0] >= 0 and gap > spread / 10
        # The top dose of an experiment is far out too, but recurs exactly as often as the others.
        if codes or ((far or only_negative) and np.ptp(np.diff(starts, append=len(ordered)))):
            return dict.fromkeys(outer.tolist(), float(gap / reach))
    return {}
