"""One date as people write it, read with the day first and with the month first."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs import Array
from .numerals import tidied

_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)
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
_CLOCK = r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
_TIME = re.compile(_CLOCK)
_TIME_AT_END = re.compile(rf"(?:t|,? +){_CLOCK} ?(?:z|utc|gmt)?(?:([+-]\d\d):?(\d\d)?)?$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_DAY_NUMBER, _NAME, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[^\W\d]{3,})", r"(?P<y>\d{4})"
_ANY_YEAR, _GAP = r"(?P<y>\d{4}|\d\d)", r"[-/., ]{0,2}"
_EITHER_ORDER = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?{_ANY_YEAR}")
_ONE_ORDER = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}[-/.年] ?(?P<m>\d\d?)[-/.月] ?(?P<d>\d\d?)[.日]?",
        rf"{_YEAR}[-/m年](?P<m>\d\d?)月?",
        rf"(?P<m>\d\d?)[-/]{_YEAR}",
        rf"{_DAY_NUMBER}{_GAP}{_NAME}{_GAP}{_ANY_YEAR}",
        rf"{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}-(?P<y>\d\d)",
        rf"{_NAME}{_GAP}{_DAY_NUMBER}[-/., ]{{1,2}}{_ANY_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}(?:{_GAP}{_DAY_NUMBER})?",
        rf"{_YEAR}{_GAP}q(?P<q>[1-4])",
        rf"q(?P<q>[1-4]){_GAP}{_YEAR}",
    )
]


class Date(NamedTuple):
    """Days since 1970 in each order; None where that order makes no date of it."""

    day_first: float | None
    month_first: float | None
    short_year: bool = False

    @property
    def ambiguous(self) -> bool:
        return None not in self[:2] and self.day_first != self.month_first

    @property
    def order(self) -> str | None:
        """The order that it proves."""
        if self.month_first is None:
            return "day-first"
        return "month-first" if self.day_first is None else None


def read_date(text: str) -> Date | None:
    """A time with a zone is moved to UTC; one without is taken as written."""
    if text[4:5] == "-":
        try:
            moment = datetime.fromisoformat(text)
            days = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / _DAY
            return Date(days, days)
        except ValueError:
            pass
    text, hours = _WEEKDAY.sub("", tidied(text).lower()), 0.0
    if time := _TIME_AT_END.search(text):
        zone = int(time[5] or 0) + int((time[5] or "+")[0] + (time[6] or "0")) / 60
        text, hours = text[: time.start()], _hours(*time.groups()[:4]) - zone
    if found := _EITHER_ORDER.fullmatch(text):
        first, second, year = int(found[1]), int(found[3]), found["y"]
        day_first = _days(year, second, first, hours)
        # Where points separate a date, the day comes first.
        settled = found[2] == "." and day_first is not None
        month_first = day_first if settled and first <= 12 else _days(year, first, second, hours)
        if day_first is None and month_first is None:
            return None
        return Date(day_first, month_first, len(year) == 2)
    for pattern in _ONE_ORDER:
        if found := pattern.fullmatch(text):
            parts = found.groupdict()
            name = parts.get("m") or str(3 * int(parts["q"]) - 2)
            month = int(name) if name.isdecimal() else MONTHS.get(name, 0)
            when = _days(parts["y"], month, int(parts.get("d") or 1), hours)
            return None if when is None else Date(when, when, len(parts["y"]) == 2)
    return None


def read_clock(text: str) -> float | None:
    """A time of day or a duration, in hours."""
    found = _TIME.fullmatch(text.lower())
    return None if found is None else _hours(*found.groups())


def as_timestamps(days: Array) -> NDArray[np.datetime64]:
    """Days since 1970 as dates again, to the millisecond."""
    return np.round(days * 86_400_000).astype("datetime64[ms]")


def _hours(hour: str, minute: str, second: str | None, half: str | None) -> float:
    whole = int(hour) if half is None else int(hour) % 12 + 12 * (half == "p")
    return whole + int(minute) / 60 + float((second or "0").replace(",", ".")) / 3600


def _days(year: str, month: int, day: int, hours: float) -> float | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        midnight = datetime(century + int(year), month, day, tzinfo=UTC)
    except ValueError:
        return None
    return ((midnight - _EPOCH) + timedelta(hours=hours)) / _DAY
