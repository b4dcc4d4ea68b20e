"""Dates as days since 1970, and times as hours."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs import Array, Indices

_MONTH_NAMES = (  # English, German, French, Spanish
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"
}
_CLOCK = r"(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)? ?(?:([ap])\.?m\.?)?"
_TIME = re.compile(_CLOCK, re.IGNORECASE)
_ZONED_TIME = re.compile(rf"{_CLOCK} ?(?:z|utc|gmt)?(?:([+-]\d\d):?(\d\d)?)?")
_DAY_AND_TIME = re.compile(r"([^:]*\w\.?)(?:(?<=\d)t|,? +)(\d+:.*)")
_FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(?:st|nd|rd|th)\b")
_DAY, _NAME, _GAP = r"(?P<d>\d\d?)", r"(?P<m>[^\W\d]{3,})", r"[-/., ]{0,2}"
_YEAR, _ANY_YEAR = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)"
_FORMS = [  # only the first can be read in either order
    re.compile(pattern)
    for pattern in (
        rf"{_DAY}(?P<mark>[-/.]) ?(?P<m>\d\d?)(?P=mark) ?{_ANY_YEAR}",
        rf"{_YEAR}[-/.年] ?(?P<m>\d\d?)[-/.月] ?{_DAY}[.日]?",
        rf"{_YEAR}[-/m年](?P<m>0?[1-9]|1[012])月?",
        rf"(?P<m>0?[1-9]|1[012])[-/]{_YEAR}",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_ANY_YEAR}",
        rf"{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}-(?P<y>\d\d)",
        rf"{_NAME}{_GAP}{_DAY}[-/., ]{{1,2}}{_ANY_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}(?:{_GAP}{_DAY})?",
        rf"{_YEAR}{_GAP}q(?P<q>[1-4])",
        rf"q(?P<q>[1-4]){_GAP}{_YEAR}",
    )
]
_SEASON = re.compile(r"((?:1[5-9]|20)\d\d) ?[-–/] ?(\d\d|\d{4})")
_LATEST_START, _LATEST_END = 2039, 2068  # of a series with two-digit years


class _Day(NamedTuple):
    year: int  # under 100 if it was written with two digits
    month: int
    day: int
    either_order: bool  # whether day and month may be the other way round


class Dates(NamedTuple):
    """Days since 1970 in each order; NaN where that order gives no date."""

    day_first: Array
    month_first: Array
    short_years: tuple[int, int] | None  # the range in which two-digit years were placed

    @property
    def ambiguous(self) -> NDArray[np.bool_]:
        return np.abs(self.day_first - self.month_first) > 0

    @property
    def proven_orders(self) -> set[str]:
        """Each order in which alone some date can be read."""
        by_day, by_month = ~np.isnan(self.day_first), ~np.isnan(self.month_first)
        only = {"day-first": by_day & ~by_month, "month-first": by_month & ~by_day}
        return {order for order, dates in only.items() if dates.any()}

    def days(self, order: str | None) -> Array:
        first, second = self[:2] if order == "day-first" else self[1::-1]
        return np.where(np.isnan(first), second, first)


def is_date(text: str) -> bool:
    return _split(text)[0] is not None


def season_start(text: str) -> int | None:
    """2000 for 2000-01, 2000/01 or 2000-2001."""
    found = _SEASON.fullmatch(text)
    return int(found[1]) if found and str(int(found[1]) + 1).endswith(found[2]) else None


def read_dates(texts: Sequence[str]) -> Dates:
    """A time with a zone is moved to UTC; one without is taken as written."""
    both = np.full((2, len(texts)), np.nan)
    found = [(row, hours, *day) for row, (day, hours) in enumerate(map(_split, texts)) if day]
    if not found:
        return Dates(both[0], both[1], None)
    rows, hours, year, month, day, either_order = map(np.array, zip(*found, strict=True))
    short, span = year < 100, None
    if short.any():
        year[short] = _with_century(year[short])
        span = int(year[short].min()), int(year[short].max())
    written, swapped = _days(year, month, day), _days(year, day, month)
    both[:, rows] = np.stack([written, np.where(either_order, swapped, written)]) + hours / 24
    return Dates(both[0], both[1], span)


def compact_dates(numbers: Array) -> Array | None:
    """The days, if all the numbers are dates such as 202401, 20240131 or 2024.01."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if 1800 <= low < high // 1 < 2101 and np.nanmax(numbers % 1).round(6) == 0.12:
        return compact_dates((100 * numbers).round(6))
    digits = len(f"{low:.0f}")
    if digits not in range(6, 15, 2) or not 1800 <= low / 10 ** (digits - 4) < 2101:
        return None
    known = ~np.isnan(numbers)
    by_chance = digits == 6 and len(np.unique(numbers[known])) < 3
    if high >= 2101 * 10 ** (digits - 4) or (numbers[known] % 1).any() or by_chance:
        return None
    whole = numbers[known].astype(np.int64) * 10 ** (14 - digits)
    month, day, hour, minute, second = (whole // 100**place % 100 for place in range(4, -1, -1))
    days = np.full(len(numbers), np.nan)
    days[known] = _days(whole // 10**10, month, day + (digits == 6))
    if np.isnan(days[known]).any() or hour.max() > 24 or max(minute.max(), second.max()) > 59:
        return None
    days[known] += (hour + minute / 60 + second / 3600) / 24
    return days


class Clock(NamedTuple):
    hours: float  # with two fields taken as hours and minutes
    may_be_minutes: bool  # 41:31 may be minutes and seconds


def read_clock(text: str) -> Clock | None:
    """A time of day or a duration."""
    found = _TIME.fullmatch(text)
    if found is None:
        return None
    return Clock(_hours(*found.groups()), not any(found.groups()[2:]))


def as_timestamps(days: Array) -> NDArray[np.datetime64]:
    """Days since 1970 as dates again, to the millisecond."""
    return np.round(days * 86_400_000).astype("datetime64[ms]")


def _days(year: Indices, month: Indices, day: Indices) -> Array:
    """NaN where the calendar has no such day."""
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    first, after = ((months + k).astype("datetime64[D]").astype(np.int64) for k in (0, 1))
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= after - first)
    return np.where(exists, first + day - 1, np.nan)


def _split(text: str) -> tuple[_Day | None, float]:
    """The day as it is written, and the hours after its midnight."""
    if ":" not in text:
        return _day(text.lower()), 0.0
    parts = _DAY_AND_TIME.fullmatch(text.lower())
    hours = parts and _hours_in_utc(parts[2])
    return (None, 0.0) if parts is None or hours is None else (_day(parts[1]), hours)


@lru_cache(maxsize=1500)  # the minutes of a day
def _hours_in_utc(text: str) -> float | None:
    if (time := _ZONED_TIME.fullmatch(text)) is None:
        return None
    zone = int(time[6] or 0) + int((time[6] or "+")[0] + (time[7] or "0")) / 60
    return _hours(*time.groups()[:5]) - zone


@lru_cache(maxsize=16)  # readings by the minute repeat their day
def _day(text: str) -> _Day | None:
    text = _FILLER.sub("", text)
    for form in _FORMS:
        if found := form.fullmatch(text):
            parts = found.groupdict()
            name = parts.get("m") or str(3 * int(parts["q"]) - 2)
            month = int(name) if name.isdecimal() else MONTHS.get(name)
            day, either_order = int(parts.get("d") or 1), "mark" in parts
            return None if month is None else _Day(int(parts["y"]), month, day, either_order)
    return None


def _with_century(years: NDArray[np.int64]) -> NDArray[np.int64]:
    """Two-digit years as one unbroken stretch of time, the latest that is plausible."""
    counted = np.unwrap(years, period=100).astype(np.int64)
    steps = np.diff(counted)
    if np.ptp(counted) < 100 or not ((steps >= 0).all() or (steps <= 0).all()):
        distinct = np.unique(years)  # the stretch starts after the longest gap
        start = distinct[np.argmax(np.diff(distinct, prepend=distinct[-1] - 100))]
        counted = start + (years - start) % 100
    room = min(_LATEST_START - counted.min(), _LATEST_END - counted.max())
    return counted + room // 100 * 100


def _hours(first: str, second: str, third: str | None, part: str | None, half: str | None) -> float:
    fraction = float("0" + (part or "").replace(",", "."))
    if part and third is None:  # 41:31.5 can only be minutes and seconds
        return int(first) / 60 + (int(second) + fraction) / 3600
    hour = int(first) if half is None else int(first) % 12 + 12 * (half in "pP")
    return hour + int(second) / 60 + (int(third or 0) + fraction) / 3600
