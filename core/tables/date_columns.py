"""A whole column of dates or times, whose cells settle each other's order."""

import re

import numpy as np

from ..errors import InputError
from ..inputs import Array
from .cells import tidied
from .column import Cells
from .dates import Dates, is_date, read_clock, read_dates
from .grid import Mask, quoted
from .options import OptionNeeded

_PAIRS = re.compile(r"^(\d\d)([-/.]\d\d[-/.])(\d\d)(?!\d)")
_DAY_FIRST = re.compile(r"01.01|3[01]|\d\d\.")  # the usual days of a yearly series, or points


def column_of_dates(source: Cells, written: Mask) -> Array:
    """Repeated texts are read again, since 1/15/20 may be 1920 and later 2020."""
    texts = source.cells.take(np.flatnonzero(written)).to_pylist()
    dates, name = read_dates([*map(tidied, texts)]), quoted(source.name)
    order: str | None = source.reading.dates
    in_pairs = dates.short_years and all(map(_PAIRS.match, texts))
    if order == "year-first":
        dates, order = _year_first(texts) if in_pairs else dates, None
    elif order is None and in_pairs and _runs_better_year_first(texts, dates):
        raise OptionNeeded(
            f"The dates in {name} are ambiguous: {source.example(texts[0])} may start with its "
            "year. Set dates to 'year-first', 'day-first' or 'month-first'.",
            {f"{w.title()} first": ("dates", f"{w}-first") for w in ("year", "day", "month")},
        )
    lost = (texts[row] for row in np.flatnonzero(np.isnan(dates.days(order))))
    week = next((text for text in lost if re.fullmatch(r"\d{4}[-/]\d\d", text)), None)
    if week or _may_be_days(texts):
        raise InputError(
            f"The dates in {name} are ambiguous: {source.example(week or texts[0])} may end in a "
            f"{'week' if week else 'day'} or in a year. Write them as 2024-01-31."
        )
    if dates.ambiguous.any():
        proven, doubtful = dates.proven_orders, texts[np.argmax(dates.ambiguous)]
        if not proven and re.match(r"\d+\.", doubtful):  # points are used where the day leads
            proven = {"day-first"}
        if order is None and not proven:
            others = (other for other in source.others() if any(map(is_date, other[:20])))
            proven = set().union(*(read_dates(other).proven_orders for other in others))
        if order is None and len(proven) != 1:
            raise OptionNeeded(
                f"The dates in {name} are ambiguous: {source.example(doubtful)} may have the day "
                "or the month first. Set dates to 'day-first' or 'month-first', or write them as "
                "2024-01-31.",
                {"Day first": ("dates", "day-first"), "Month first": ("dates", "month-first")},
            )
        order = order or proven.pop()
        source.say(f"The dates in {name} were read {order}.")
    if dates.short_years is not None:
        years = " to ".join(map(str, sorted({*dates.short_years})))
        source.say(f"The two-digit years in {name} were read as {years}.")
    days = np.full(len(written), np.nan)
    days[written] = dates.days(order)
    return days


def _year_first(texts: list[str]) -> Dates:
    turned = read_dates([_PAIRS.sub(r"\3\2\1", text) for text in texts])
    return turned._replace(month_first=turned.day_first)


def _runs_better_year_first(texts: list[str], dates: Dates) -> bool:
    """Whether they are then in order, and as `dates` are not, or are spread more widely."""

    def span(days: Array) -> float:
        steps = np.diff(days)
        return float(np.ptp(days)) if (steps >= 0).all() or (steps <= 0).all() else np.inf

    theirs = min(map(span, dates[:2]))
    if theirs < np.inf and _DAY_FIRST.match(texts[0]):
        return False
    if span(_year_first(texts[:1000]).day_first) == np.inf:  # spares a long column a second reading
        return False
    days = _year_first(texts).day_first
    return len(np.unique(days)) > 3 and span(days) < theirs


def _may_be_days(texts: list[str]) -> bool:
    """Jan-05 is a month of 2005, unless its number runs on faster than the month does."""
    if not all(re.fullmatch(r"[^\W\d]+-([0-2]\d|3[01])", text) for text in texts):
        return False
    parts = np.array([text.split("-") for text in texts])
    months, numbers = (parts[1:] != parts[:-1]).sum(0)
    return bool(numbers > 2 * months)


def column_of_times(source: Cells, texts: list[str]) -> dict[str, float]:
    """In hours. Beside 1:01:34, 58:20 is minutes and seconds if that brings the two closer."""
    clocks = {text: clock for text in texts if (clock := read_clock(text)) is not None}
    short = [clock.hours for clock in clocks.values() if clock.may_be_minutes]
    sure = [clock.hours for clock in clocks.values() if not clock.may_be_minutes]
    minutes = bool(short and sure) and np.median(short) > 60**0.5 * np.median(sure)
    note = f"The times in {quoted(source.name)} were read in hours"
    if short:
        example = source.example(next(text for text, c in clocks.items() if c.may_be_minutes))
        note += f", with {example} as {'minutes:seconds' if minutes else 'hours:minutes'}"
    source.say(note + ".")
    return {t: c.hours / (60 if minutes and c.may_be_minutes else 1) for t, c in clocks.items()}
