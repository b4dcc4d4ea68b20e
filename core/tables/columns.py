"""A column of cells as numbers, with its decimal mark or date order decided from the file."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import InputError
from ..inputs import Array
from .cells import TRUTH, is_missing, is_value
from .dates import MONTHS, Date, read_clock, read_date
from .grid import Cell, Reading, listed, on_lines, quoted
from .numerals import Numeral, is_currency, read_numeral

Kind = Literal["number", "date", "category", "text"]

_MOST_UNREADABLE = 0.25  # share of a column's cells; beyond it the column is text
_MISSING_CODES = (-99.0, -99.9, -99.99, -999.0, -999.9, -9999.0, -99999.0)
_SERIAL_OF_1970 = 25_569


class AmbiguityError(InputError):
    """The file can be read in two ways, and `Reading` can settle which."""


@dataclass(frozen=True)
class Column:
    name: str
    values: Array  # NaN where missing or unreadable; dates are days since 1970
    kind: Kind
    notes: tuple[str, ...] = ()  # for text, why it is not a number


@dataclass(frozen=True)
class Cells:
    """One column as written, with what the rest of the file can say about it."""

    name: str
    cells: list[Cell]
    lines: list[int]
    separator: str | None
    reading: Reading
    others: Callable[[], Iterable[list[str]]]  # the distinct texts of each other column

    def example(self, text: Cell) -> str:
        return f"{quoted(text)} on line {self.lines[self.cells.index(text)]}"


def distinct_texts(cells: list[Cell]) -> list[str]:
    return [cell for cell in dict.fromkeys(cells) if isinstance(cell, str) and not is_missing(cell)]


def read_column(source: Cells) -> Column:
    texts = distinct_texts(source.cells)
    kind: Kind = "number"
    notes: list[str] = []
    probe = texts[:: max(1, len(texts) // 200)]
    typed = any(isinstance(cell, float) for cell in source.cells)
    if probe and 2 * sum(read_date(text) is not None for text in probe) > len(probe):
        kind, meaning = "date", _dates(source, texts, notes)
    elif probe and not typed and 2 * sum(read_clock(t) is not None for t in probe) > len(probe):
        meaning = {text: hours for text in texts if (hours := read_clock(text)) is not None}
        notes.append(f"The times in {quoted(source.name)} were read as hours:minutes, in hours.")
    elif texts and not typed and (_is_yes_or_no(probe) or not any(map(is_value, probe))):
        kind, meaning = _labels(source, texts, notes)
    else:
        meaning = _numbers(source, texts, notes)
    # In a column of dates, a workbook's bare number is a year or a serial: nothing tells which.
    values = np.array(
        [
            meaning.get(cell, np.nan) if isinstance(cell, str) or kind == "date" else cell
            for cell in source.cells
        ]
    )
    gaps = [source.cells[row] for row in np.flatnonzero(np.isnan(values))]
    unreadable = [cell for cell in gaps if not is_missing(cell)]
    readable = len(values) - len(gaps)
    if not readable or len(unreadable) > max(1, _MOST_UNREADABLE * (readable + len(unreadable))):
        return Column(source.name, values, "text", (_why_text(source, unreadable, meaning),))
    if unreadable:
        examples = listed([source.example(cell) for cell in list(dict.fromkeys(unreadable))[:3]])
        notes.append(
            f"{len(unreadable):,} cell(s) in {quoted(source.name)} could not be read as a "
            f"{'date' if kind == 'date' else 'number'}, and count as missing: {examples}."
        )
    if kind == "number":
        return _number_or_coded_date(source, values, notes)
    return Column(source.name, values, kind, tuple(notes))


def _why_text(source: Cells, unreadable: list[Cell], meaning: Mapping[Cell, float]) -> str:
    name = quoted(source.name)
    if not unreadable:
        return f"The column {name} has no values. Choose another."
    example = source.example(unreadable[0])
    if source.separator is None and str(unreadable[0]).startswith("="):
        return (
            f"The column {name} holds formulas that were never calculated, such as {example}. "
            "Open the workbook in a spreadsheet program and save it again."
        )
    if meaning:
        return (
            f"The column {name} mixes values such as {source.example(next(iter(meaning)))} with "
            f"{example}. Write them all as numbers in one unit, or all as dates."
        )
    return f"The column {name} holds text, such as {example}. Choose one of numbers or dates."


def _is_yes_or_no(texts: list[str]) -> bool:
    """F alone, or with N, is more likely a group than a no."""
    words = {text.casefold() for text in texts}
    if not words <= TRUTH.keys() or words <= {"0", "1"}:
        return False
    return len({TRUTH[word] for word in words}) == 2 or min(map(len, words)) > 1


def _labels(source: Cells, texts: list[str], notes: list[str]) -> tuple[Kind, dict[Cell, float]]:
    levels = sorted({text.casefold() for text in texts})
    kind: Kind = "number"
    if _is_yes_or_no(levels):
        codes = {level: TRUTH[level] for level in levels}
    elif all(level in MONTHS for level in levels):
        codes = {level: float(MONTHS[level]) for level in sorted(levels, key=MONTHS.__getitem__)}
    elif len(levels) == 2 and not levels[0].startswith("="):
        kind, codes = "category", {levels[0]: 0.0, levels[1]: 1.0}
    else:
        return "text", {}
    coding = ", ".join(f"{quoted(level)} is {code:g}" for level, code in codes.items())
    notes.append(f"In {quoted(source.name)}, {coding}.")
    return kind, {text: codes[text.casefold()] for text in texts}


def _numerals(texts: list[str]) -> dict[str, Numeral]:
    return {text: found for text in texts if (found := read_numeral(text)) is not None}


def _numbers(source: Cells, texts: list[str], notes: list[str]) -> dict[Cell, float]:
    numerals, name = _numerals(texts), quoted(source.name)
    if any(numeral.unit for numeral in numerals.values()):
        units = Counter(
            "" if isinstance(cell, float) else numerals[cell].unit
            for cell in source.cells
            if isinstance(cell, float) or cell in numerals
        )
        marked = [unit for unit in units if unit]
        if len(marked) == 1 and is_currency(marked[0]):  # accounts show it on some rows only
            unit = marked[0]
        else:
            unit = units.most_common(1)[0][0]
            numerals = {t: n for t, n in numerals.items() if n.unit == unit or n.point == 0}
        if unit:
            notes.append(f"The numbers in {name} are in {quoted(unit)}, as written.")
    proven = {numeral.mark for numeral in numerals.values()} - {None}
    doubtful = next((text for text, numeral in numerals.items() if numeral.ambiguous), None)
    mark = "," if proven == {","} else "."
    if doubtful is not None:
        if source.reading.decimal is not None:
            mark = source.reading.decimal
        elif len(proven) != 1:
            mark = _decimal_mark(source, numerals, doubtful, mixed=bool(proven))
    if len(proven) == 2:
        notes.append(f"In {name}, some numbers have a decimal point and some a decimal comma.")
    elif doubtful is not None and (mark == "," or "," in doubtful):
        value = numerals[doubtful][mark == ","]
        notes.append(f"In {name}, {source.example(doubtful)} was read as {value:.10g}.")
    elif mark == ",":
        notes.append(f"The numbers in {name} have a decimal comma.")
    return {text: _either(*numeral[:2], mark == ".") for text, numeral in numerals.items()}


def _either(first: float | None, second: float | None, prefer_first: bool) -> float:
    chosen = first if second is None or (prefer_first and first is not None) else second
    assert chosen is not None
    return chosen


def _decimal_mark(source: Cells, numerals: dict[str, Numeral], doubtful: str, mixed: bool) -> str:
    """For a column whose own cells do not tell: from the other columns, else the separator."""
    written = "," if "," in doubtful else "."
    if source.separator == "," and written == "." and not mixed:
        if not any(_marks_of(texts) == {","} for texts in source.others()):
            return "."
    elif not mixed:
        proven = set().union(*map(_marks_of, source.others()))
        if len(proven) == 1:
            return proven.pop()
        # Beside 963, a 1.120 may well be a thousand and more.
        hundreds = any(n.point == n.comma and abs(n.point or 0) >= 100 for n in numerals.values())
        if not proven and source.separator == ",":
            return "."
        if not proven and not hundreds and (written == ",") == (source.separator == ";"):
            return written
    point, comma, _ = numerals[doubtful]
    raise AmbiguityError(
        f"The numbers in {quoted(source.name)} are ambiguous: {source.example(doubtful)} is "
        f"{point:.10g} with a decimal point and {comma:.10g} with a decimal comma. Set decimal "
        "to '.' or ',', or save the numbers without thousands separators."
    )


def _marks_of(texts: list[str]) -> set[str]:
    numerals = _numerals(texts) if any(map(read_numeral, texts[:20])) else {}
    marks = {numeral.mark for numeral in numerals.values() if numeral.mark}
    return marks if 2 * len(numerals) > len(texts) else set()


def _dates_among(texts: list[str]) -> dict[str, Date]:
    return {text: found for text in texts if (found := read_date(text)) is not None}


def _dates(source: Cells, texts: list[str], notes: list[str]) -> dict[Cell, float]:
    dates, name = _dates_among(texts), quoted(source.name)
    order: str | None = source.reading.dates
    if doubtful := next((text for text, date in dates.items() if date.ambiguous), None):
        proven = {date.order for date in dates.values()} - {None}
        if order is None and not proven:
            others = (texts for texts in source.others() if any(map(read_date, texts[:20])))
            proven = {d.order for texts in others for d in _dates_among(texts).values()} - {None}
        if order is None and len(proven) != 1:
            raise AmbiguityError(
                f"The dates in {name} are ambiguous: {source.example(doubtful)} may have the day "
                "or the month first. Set dates to 'day-first' or 'month-first', or write them "
                "as 2024-01-31."
            )
        order = order or proven.pop()
        notes.append(f"The dates in {name} were read {order}.")
    if any(date.short_year for date in dates.values()):
        notes.append(f"The two-digit years in {name} were read as 1969 to 2068.")
    return {text: _either(*date[:2], order == "day-first") for text, date in dates.items()}


def _number_or_coded_date(source: Cells, values: Array, notes: list[str]) -> Column:
    name, low, high = quoted(source.name), np.nanmin(values), np.nanmax(values)
    if 18000101 <= low <= high <= 21001231:
        distinct = np.unique(values[~np.isnan(values)])
        iso = {v: re.sub(r"(....)(..)", r"\1-\2-", f"{v:.12g}", count=1) for v in distinct}
        dates = {value: read_date(text) for value, text in iso.items()}
        if all(dates.values()):
            days = [date[0] if (date := dates.get(value)) else np.nan for value in values]
            notes.append(f"The numbers in {name} were read as dates, like 20240131.")
            return Column(source.name, np.array(days), "date", tuple(notes))
    if 10_000 <= low <= high <= 80_000 and re.search(r"(?i)\b(date|datum|fecha)\b", source.name):
        notes.append(f"The numbers in {name} were read as a spreadsheet's serial dates.")
        return Column(source.name, values - _SERIAL_OF_1970, "date", tuple(notes))
    if low in _MISSING_CODES and not (values[values > low] < low / 2).any():
        lines = on_lines([source.lines[row] for row in np.flatnonzero(values == low)])
        notes.append(f"{name} is {low:g} on {lines}. If that means missing, empty those cells.")
    return Column(source.name, values, "number", tuple(notes))
