"""What one cell holds: a number as people write it, a date, a time, nothing, or text."""

import math
import re
import unicodedata
from typing import NamedTuple

from .dates import is_date, read_clock, season_start

_MISSING = re.compile(
    r"[-–—−.?*…_/]*|<?n[./]?[ad]\.?>?|[+-]?(?:nan|inf|infinity|∞)|nat|null|\(null\)|none|nil"
    r"|missing|unknown|no data|not available|k\. ?a\.|\\n|#[^\W\d][\w/]*[!?]|#n/a|#nv|#+",
    re.IGNORECASE,
)
# Among words, only signs and a spreadsheet's errors are missing: None or NA may well be a level.
_NO_LEVEL = re.compile(r"[\W_]*|<na>|\\n|#.*", re.IGNORECASE)
_YES, _NO = "1 yes y true t ja oui sí si wahr vrai", "0 no n false f nein non falsch faux"
TRUTH = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)
_LONGEST_VALUE = 80

BARE_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d*)?(?:[eE][+-]?\d\d?)?", re.ASCII)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?)"
_NUMBER_WITH_UNIT = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<currency>{_CURRENCY}?) ?(?P<inner_sign>[+-]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>(?:[eED][+-]?[0-9]+)?)"
    r"(?P<last_sign>(?:-(?!\w))?) ?"  # 3- is negative, and 3-door is a word
    r"(?P<unit>(?:(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪฿])[^\s\d,;]{0,11}[23]?)?)"
)
_IN_BRACKETS = re.compile(rf"({_CURRENCY}? ?)\((.+)\)( ?\D*)")
_FOOTNOTE_MARK = re.compile(r"(?<=[\d%)]) ?(?:[*#†‡§]{1,3}|\[\w{1,2}\]|\([A-Za-z]\)| #.*)$")
_LOOKALIKES = str.maketrans("−–—‐‑’‘`", "-----'''", "\u200b\u200e\u200f\u202a\u202c\ufeff\0")


def _grouped_digits(mark: str, grouping: str) -> re.Pattern[str]:
    """Groups of three, or the Indian groups of two before the last three."""
    thousands = rf"[1-9]\d{{0,2}}([{grouping}])\d{{3}}(?:\1\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}" if mark == "." else thousands
    return re.compile(rf"(?:\d*|{thousands}|{lakhs})(?:[{mark}]\d*)?")


_DIGITS = {".": _grouped_digits(".", ",' "), ",": _grouped_digits(",", ".' ")}
_UNGROUPED = re.compile(r"[+-]?(?:\d+|\d*[.,](?:\d{1,2}|\d{4,}))(?:[eE][+-]?\d\d?)?", re.ASCII)


class Numeral(NamedTuple):
    """A number's value with a decimal point and with a decimal comma; None where it has none."""

    point: float | None
    comma: float | None
    unit: str = ""
    footnoted: bool = False

    @property
    def ambiguous(self) -> bool:
        return self.point is not None and self.comma is not None and self.point != self.comma

    @property
    def mark(self) -> str | None:
        """The decimal mark, if only one makes a number of it."""
        return "." if self.comma is None else "," if self.point is None else None

    def as_fraction(self) -> "Numeral":
        """Of a percentage."""
        point, comma = (value and value / 100 for value in self[:2])
        return Numeral(point, comma, "", self.footnoted)

    def value(self, mark: str) -> float:
        """With that decimal mark, or else with the other."""
        both = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return next(value for value in both if value is not None)


def tidied(text: str) -> str:
    """Full-width digits, typographic dashes and no-break spaces as their ASCII forms."""
    if text.isascii():
        return text.strip("\0")
    # A raised digit after a digit is a power or a footnote, not one more digit.
    text = re.sub(r"(?<=\d)(?=[⁰¹²³⁴-⁹₀-₉¼-¾①-⑳])", "^", text)
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).strip()


def read_numeral(text: str) -> Numeral | None:
    if len(text) > _LONGEST_VALUE:
        return None
    if _UNGROUPED.fullmatch(text):
        value = float(text.replace(",", "."))
        return Numeral(None if "," in text else value, None if "." in text else value)
    text = tidied(text).removeprefix("'")  # a spreadsheet's mark for a number kept as text
    text, footnotes = _FOOTNOTE_MARK.subn("", text)
    if negative := _IN_BRACKETS.fullmatch(text):
        text = "-" + "".join(negative.groups())
    if "-" in text and is_currency(text.strip("- ")):  # how accounts write zero
        text = text.replace("-", "0")
    parts = _NUMBER_WITH_UNIT.fullmatch(text)
    if parts is None or len(sign := parts["sign"] + parts["inner_sign"] + parts["last_sign"]) > 1:
        return None
    exponent = parts["exponent"].replace("D", "e")
    point, comma = (_value(sign, parts["digits"], exponent, mark) for mark in ".,")
    if point is None and comma is None:
        return None
    return Numeral(point, comma, parts["currency"] + parts["unit"], footnotes > 0)


def _value(sign: str, digits: str, exponent: str, mark: str) -> float | None:
    if not _DIGITS[mark].fullmatch(digits):
        return None
    bare = re.sub(rf"[^\d{mark}]", "", digits)
    if exponent and bare != digits:  # 1.234e5 has no thousands mark
        return None
    value = float(sign + bare.replace(",", ".") + exponent)
    return value if math.isfinite(value) else None


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_level(cell: str) -> bool:
    """Whether a cell in a column of words names a group."""
    return not (is_missing(cell) and _NO_LEVEL.fullmatch(cell))


def is_value(cell: str) -> bool:
    """A number, date, season or time."""
    if BARE_NUMBER.fullmatch(cell):
        return True
    if not 0 < len(cell) <= _LONGEST_VALUE:
        return False
    return bool(
        read_numeral(cell) or is_date(tidied(cell)) or read_clock(cell) or season_start(cell)
    )


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)
