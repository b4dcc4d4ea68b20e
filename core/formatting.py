"""How numbers, counts and lists are written in pages, reports and messages."""

import math
import numbers
import re
from collections.abc import Iterable
from typing import SupportsFloat

UNDEFINED = "–"


def number(value: SupportsFloat, digits: int = 3) -> str:
    """To `digits` significant digits: 0.0123, 6,796, 15,882, 2.5e-7. Never -0 or 0e+00.

    Sizes from 0.0001 to a billion are written out, and whole digits are never rounded away.
    """
    value = float(value)
    if not math.isfinite(value):
        return UNDEFINED if math.isnan(value) else "∞" if value > 0 else "-∞"
    if 10**digits - 0.5 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:z.{digits}g}")


def fixed(value: SupportsFloat, places: int = 1) -> str:
    """To `places` decimals, as for degrees of freedom. Never -0.0."""
    value = float(value)
    return f"{value:z,.{places}f}" if abs(value) < 1e9 else number(value)


def plus_minus(value: float, error: float) -> str:
    """A value ± its error, both to the error's second digit. A negligible error is left out."""
    if not 1e-9 * abs(value) < error < math.inf:
        return number(value, 4)
    places = 1 - math.floor(math.log10(error))
    if 0 <= places <= 7:
        return f"{fixed(value, places)} ± {fixed(error, places)}"
    return f"{number(value, 4)} ± {number(error, 2)}"


def percent(share: float) -> str:
    """A share of 0 or more: under 0.1%, 2.5%, 48%."""
    if not math.isfinite(share):
        return UNDEFINED
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if share < 0.0995 else f"{share:,.0%}"


def share(value: float) -> str:
    """A share of J unexplained: under 0.01%, 0.04%, 6.2%. Past 100%, S = 0 would be nearer."""
    if value < 0.000995:
        return "under 0.01%" if value < 0.0001 else f"{value:.2%}"
    return "over 100%" if value > 1.005 else percent(max(value, 0.001))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """1 step, 2 steps, 1,200 rows. Give `plural` where it is not the noun with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], last: str = "and", most: int = 12) -> str:
    """a, b and c. Items past `most` are counted, not named."""
    names = [str(item) for item in items]
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."


def short_label(label: str) -> str:
    """A learner's or task's label for display, with long decimals cut to three digits."""
    long_decimal = r"(?<=[=/])-?\d+\.\d{5,}(?:e-?\d+)?"
    return re.sub(long_decimal, lambda found: number(float(found[0])).replace(",", ""), label)


def cell(value: object, digits: int = 4) -> str:
    """Any value as a table shows it."""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return number(value, digits)
    return UNDEFINED if value is None else str(value)
