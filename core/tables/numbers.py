"""A column of numbers, with its unit and its decimal mark decided from the file."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..inputs import Array
from .cells import BARE_NUMBER, Numeral, is_currency, read_numeral
from .column import Cells
from .grid import Texts, matching, quoted
from .options import OptionNeeded

_TWO_READINGS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_PROVES_POINT = r"^-?0\.|\.(\d\d?|\d{4,})$"
_HUNDREDS = r"^[^\d.,]*[1-9]\d\d[^\d.,]*$"


def bare_numbers(cells: Texts) -> Array:
    """NaN unless a cell is digits with at most one point or comma, taken as its decimal mark."""
    try:
        cells[:100].cast(pa.float64())  # each cell that fails is slow, so try a few first
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        bare = matching(cells, f"^{BARE_NUMBER.pattern}$")
        numbers = pc.if_else(bare, pc.replace_substring(cells, ",", "."), "nan").cast(pa.float64())
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _numerals(texts: list[str]) -> dict[str, Numeral]:
    return {text: found for text in texts if (found := read_numeral(text)) is not None}


def read_numbers(source: Cells, bare: Array, texts: list[str]) -> Array:
    name = quoted(source.name)
    bare, numerals = _in_one_unit(source, bare, _numerals(texts))
    if footnoted := next((text for text, numeral in numerals.items() if numeral.footnoted), None):
        source.say(f"In {name}, footnote marks were ignored, as in {source.example(footnoted)}.")
    typed = ~np.isnan(bare) & ~source.stored
    comma = typed & source.holding(",")
    if not (numerals or comma.any() or source.reading.decimal == ","):
        proven = matching(source.cells[:100], _PROVES_POINT)[typed[:100]].any()
        if proven or not source.holding(".").any():
            return bare
    doubtful = typed & matching(source.cells, _TWO_READINGS)
    point = typed & ~comma & source.holding(".")
    # One cell of each of these four sorts says all that the bare numbers can about the mark.
    sorts = [written & sort for written in (comma, point) for sort in (doubtful, ~doubtful)]
    mark = _decimal_mark(source, _numerals([source.first(sort) for sort in sorts]) | numerals)
    grouped, bare = doubtful & (comma if mark == "." else point), bare.copy()
    bare[grouped] = np.round(1000 * bare[grouped])
    return np.fmax(bare, source.mapped({text: n.value(mark) for text, n in numerals.items()}))


def _in_one_unit(
    source: Cells, bare: Array, numerals: dict[str, Numeral]
) -> tuple[Array, dict[str, Numeral]]:
    """Only the numbers in the column's usual unit."""
    if source.fractions:  # the workbook holds 12% as 0.12, so a typed 50% is 0.5
        numerals = {t: n.as_fraction() if n.unit == "%" else n for t, n in numerals.items()}
    marked = {numeral.unit for numeral in numerals.values()} - {""}
    if not marked:
        return bare, numerals
    # Accounts show the currency on some rows only. Beside a workbook's 12, a typed 50% is 50.
    unit = min(marked)
    points = unit == "%" and 2 * np.sum(abs(bare[source.stored]) > 1) > source.stored.sum()
    if len(marked) > 1 or not (is_currency(unit) or points):
        units = Counter({"": np.count_nonzero(~np.isnan(bare))})
        units.update(numerals[cell].unit for cell in source.cells.to_pylist() if cell in numerals)
        unit = units.most_common(1)[0][0]
        numerals = {text: n for text, n in numerals.items() if n.unit == unit or n.point == 0}
        bare = np.where((bare == 0) | (unit == "") | (source.stored & (unit != "%")), bare, np.nan)
    if unit:
        source.say(f"The numbers in {quoted(source.name)} are in {quoted(unit)}.")
    return bare, numerals


def _decimal_mark(source: Cells, numerals: dict[str, Numeral]) -> str:
    name, proven = quoted(source.name), {numeral.mark for numeral in numerals.values()} - {None}
    doubtful = next((text for text, numeral in numerals.items() if numeral.ambiguous), "")
    mark = "," if proven == {","} else "."
    if doubtful and (source.reading.decimal or len(proven) != 1):
        mark = source.reading.decimal or ("" if proven else _mark_of_file(source, doubtful))
    if not mark:
        point, comma = numerals[doubtful][:2]
        raise OptionNeeded(
            f"The numbers in {name} are ambiguous: {source.example(doubtful)} is {point:.10g} "
            f"with a decimal point and {comma:.10g} with a decimal comma. Set decimal to '.' or "
            "',', or save the numbers without thousands separators.",
            {f"It is {point:.10g}": ("decimal", "."), f"It is {comma:.10g}": ("decimal", ",")},
        )
    if len(proven) == 2:
        source.say(f"In {name}, some numbers have a decimal point and some a decimal comma.")
    elif doubtful and ("," in mark + doubtful or (not proven and _has_hundreds(source))):
        value = numerals[doubtful].value(mark)
        source.say(f"In {name}, {source.example(doubtful)} was read as {value:.10g}.")
    elif mark == ",":
        source.say(f"The numbers in {name} have a decimal comma.")
    return mark


def _mark_of_file(source: Cells, doubtful: str) -> str:
    """From the other columns, else from the separator. Empty if neither tells."""
    written, proven = "," if "," in doubtful else ".", set[str]()
    for texts in source.others():
        if source.separator != "," or "," in "".join(texts):  # between commas, a point is usual
            numerals = _numerals(texts)
            if 2 * len(numerals) > len(texts):
                proven |= {numeral.mark for numeral in numerals.values() if numeral.mark}
    if source.separator == "," and "," not in proven:
        return "."
    if len(proven) == 1 and (source.separator, written) != (",", "."):
        return proven.pop()
    usual = (written == ",") == (source.separator == ";")
    return written if usual and not proven and not _has_hundreds(source) else ""


def _has_hundreds(source: Cells) -> bool:
    """Beside 963, a 1.120 may well be one thousand one hundred and twenty."""
    return bool(matching(source.cells, _HUNDREDS).any())
