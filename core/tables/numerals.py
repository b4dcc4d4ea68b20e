"""One number as people write it, read with a decimal point and with a decimal comma."""

import math
import re
import unicodedata
from typing import NamedTuple

_PLAIN = re.compile(r"[+-]?(?:\d+|(?:\d*\.(?:\d{1,2}|\d{4,})|0\.\d{3}))(?:[eE][+-]?\d+)?", re.ASCII)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?)"
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<currency>{_CURRENCY}?) ?(?P<inner_sign>[+-]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>(?:[eED][+-]?[0-9]+)?)"
    r"(?P<last_sign>-?) ?(?P<unit>(?:(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪฿])[^\s\d,;]{0,11}[23]?)?)"
)
_BRACKETED = re.compile(rf"({_CURRENCY}? ?)\((.+)\)( ?\D*)")
_LOOKALIKES = str.maketrans("−–—‐‑’‘`", "-----'''", "\u200b\u200e\u200f\u202a\u202c\ufeff\0")


def _digits(mark: str, grouping: str) -> re.Pattern[str]:
    """Groups of three, or the Indian groups of two before the last three."""
    thousands = rf"[1-9]\d{{0,2}}([{grouping}])\d{{3}}(?:\1\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}" if mark == "." else thousands
    return re.compile(rf"(?:\d*|{thousands}|{lakhs})(?:[{mark}]\d*)?")


_DIGITS = {".": _digits(".", ",' "), ",": _digits(",", ".' ")}


class Numeral(NamedTuple):
    """Its value under each decimal mark; None where that mark makes no number of it."""

    point: float | None
    comma: float | None
    unit: str = ""

    @property
    def ambiguous(self) -> bool:
        return self.point is not None and self.comma is not None and self.point != self.comma

    @property
    def mark(self) -> str | None:
        """The decimal mark that it proves."""
        return "." if self.comma is None else "," if self.point is None else None


def tidied(text: str) -> str:
    """Full-width digits, typographic dashes and no-break spaces as their ASCII forms."""
    if text.isascii():
        return text.strip("\0")
    # A raised digit after a digit is a power or a footnote, not one more digit.
    text = re.sub(r"(?<=\d)(?=[⁰¹²³⁴-⁹₀-₉¼-¾①-⑳])", "^", text)
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).strip()


def read_numeral(text: str) -> Numeral | None:
    if _PLAIN.fullmatch(text):
        value = float(text)
        return Numeral(value, None if "." in text else value) if math.isfinite(value) else None
    text = tidied(text).removeprefix("'")  # a spreadsheet's mark for a number kept as text
    if text.startswith('="'):
        text = text[2:].removesuffix('"')
    if bracketed := _BRACKETED.fullmatch(text):
        text = "-" + "".join(bracketed.groups())
    parts = _DRESSED.fullmatch(text)
    if parts is None:
        return None
    sign = parts["sign"] + parts["inner_sign"] + parts["last_sign"]
    if len(sign) > 1:
        return None
    exponent = parts["exponent"].replace("D", "e")
    point, comma = (_value(sign, parts["digits"], exponent, mark) for mark in ".,")
    if point is None and comma is None:
        return None
    return Numeral(point, comma, parts["currency"] + parts["unit"])


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def _value(sign: str, digits: str, exponent: str, mark: str) -> float | None:
    if not _DIGITS[mark].fullmatch(digits):
        return None
    bare = re.sub(rf"[^\d{mark}]", "", digits)
    if exponent and bare != digits:  # 1.234e5 has no thousands mark
        return None
    value = float(sign + bare.replace(",", ".") + exponent)
    return value if math.isfinite(value) else None
