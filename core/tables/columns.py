"""A column of cells as numbers, with its decimal mark or date order decided from the file."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..formatting import counted, listed
from ..inputs import Array
from .cells import TRUTH, Numeral, is_currency, is_missing, is_value, read_numeral, tidied
from .dates import MONTHS, compact_dates, is_date, read_clock, read_dates
from .doubts import doubts
from .grid import Indices, StoredNumber, quoted
from .options import OptionNeeded, Reading

Kind = Literal["number", "date", "category", "text"]

_MOST_UNREADABLE = 0.25  # share of a column's cells; beyond it the column is text
_SERIAL_OF_1970 = 25_569
_NAMES_A_DATE = re.compile(r"\b(date|day|datum|fecha)\b", re.IGNORECASE)
# "Steps per day" and "sales to date" are amounts, and may be as large as serial dates.
_NAMES_AN_AMOUNT = re.compile(r"(/ *|\b(per|a|each)[ -])day\b|\w[ -]to[ -]date\b", re.IGNORECASE)
_HUNDREDS = re.compile(r"[^\d.,]*[1-9]\d\d[^\d.,]*")
_PROVES_POINT = re.compile(r"\n(?![+-]?[1-9]\d{0,2}\.\d{3}\n)[^.\n]*\.")


@dataclass(frozen=True)
class Column:
    name: str
    values: Array  # NaN where missing or unreadable; dates are days since 1970
    kind: Kind
    notes: tuple[str, ...]  # for text, why it is not a number
    unreadable: Indices  # the rows whose cell is neither a value nor missing


@dataclass(frozen=True)
class Cells:
    """One column as written, with what the rest of the file can say about it."""

    name: str
    cells: list[str]
    lines: Indices
    separator: str | None
    reading: Reading
    others: Callable[[], Iterable[list[str]]]  # some texts of each other column
    notes: list[str] = field(default_factory=list)

    def example(self, text: str) -> str:
        return f"{quoted(text)} on line {self.lines[self.cells.index(text)]}"


def read_column(source: Cells) -> Column:
    if (values := _plain_numbers(source)) is not None:
        return number_column(source, values)
    name, codes = quoted(source.name), _missing_codes(source.reading)
    kind, values = _any_values(source, codes)
    gaps = np.flatnonzero(np.isnan(values)).tolist()
    unreadable = [row for row in gaps if not _is_missing(source.cells[row], codes)]
    readable, rows = len(values) - len(gaps), np.array(unreadable, np.int64)
    if not readable or len(rows) > max(1, _MOST_UNREADABLE * (readable + len(rows))):
        return Column(source.name, values, "text", (_why_text(source, unreadable, values),), rows)
    if unreadable:
        texts = list(dict.fromkeys(source.cells[row] for row in unreadable))
        source.notes.append(
            f"{counted(len(rows), 'cell')} in {name} could not be read as a "
            f"{'date' if kind == 'date' else 'number'}: {listed(map(source.example, texts[:3]))}."
        )
    if kind == "number":
        return replace(number_column(source, values), unreadable=rows)
    return Column(source.name, values, kind, tuple(source.notes), rows)


def number_column(source: Cells, values: Array) -> Column:
    """Numbers without the user's missing codes. They may turn out to be dates, such as 202401."""
    codes = [code for code in _missing_codes(source.reading) if isinstance(code, float)]
    values, none = np.where(np.isin(values, codes), np.nan, values), np.empty(0, np.int64)
    if np.isnan(values).all():
        return Column(source.name, values, "text", (_why_text(source, [], values),), none)
    kind, values = _numbers_or_dates(source, values)
    if kind == "number":
        source.notes.extend(doubts(source.name, values, source.lines, source.separator is None))
    return Column(source.name, values, kind, tuple(source.notes), none)


def _missing_codes(reading: Reading) -> set[str | float]:
    """The user's codes as text, and as numbers where they are: -200 also stands for -200.0."""
    texts = {str(code).strip().casefold() for code in reading.missing}
    numerals = filter(None, map(read_numeral, texts))
    return {*texts, *(n.value(reading.decimal or ".") for n in numerals if not n.unit)}


def _is_missing(cell: str, codes: set[str | float]) -> bool:
    return is_missing(cell) or cell.casefold() in codes


def _plain_numbers(source: Cells) -> Array | None:
    """The usual column, of bare numbers with a decimal point, read without a look at each cell."""
    text = "\n".join(["", *source.cells, ""])
    for word in ("", "NA", "NaN", "nan") if "N" in text or "n" in text or "\n\n" in text else ():
        text = text.replace(f"\n{word}\n", "\nNAN\n").replace(f"\n{word}\n", "\nNAN\n")
    if not text.isascii() or text.encode().translate(None, b"0123456789+-.eE\nNA"):
        return None
    cells = text[1:-1].split("\n") if "N" in text else source.cells
    try:
        values = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None
    if len(values) != len(source.cells) or np.isinf(values).any():
        return None
    if "." in text and source.reading.decimal != "." and not _PROVES_POINT.search(text):
        usual = source.separator == "," and not source.reading.decimal
        if not usual or _has_hundreds(source) or "," in _marks_elsewhere(source):
            return None  # every point may be a thousands mark, as in 1.234
    return values


def _any_values(source: Cells, codes: set[str | float]) -> tuple[Kind, Array]:
    stored = np.array([isinstance(cell, StoredNumber) for cell in source.cells], bool)
    written = (cell for cell in source.cells if not isinstance(cell, StoredNumber))
    texts = [text for text in dict.fromkeys(written) if not _is_missing(text, codes)]
    probe = texts[:: max(1, len(texts) // 200)]
    kind: Kind = "number"
    if 2 * sum(is_date(tidied(text)) for text in probe) > len(probe):
        return "date", _dates(source, set(texts))
    if not stored.any() and 2 * sum(read_clock(t) is not None for t in probe) > len(probe):
        meaning = _times(source, texts)
    elif texts and not stored.any() and (_is_yes_or_no(probe) or not any(map(is_value, probe))):
        kind, meaning = _labels(source, texts)
    else:
        meaning = _numbers(source, texts)
    values = np.array([meaning.get(cell, np.nan) for cell in source.cells])
    values[stored] = [float(source.cells[row]) for row in np.flatnonzero(stored)]
    return kind, np.where(np.isinf(values), np.nan, values)


def _why_text(source: Cells, unreadable: list[int], values: Array) -> str:
    name = quoted(source.name)
    if not unreadable:
        return f"The column {name} has no values. Choose another."
    example = source.example(text := source.cells[unreadable[0]])
    if source.separator is None and text.startswith("="):
        return (
            f"The column {name} holds formulas that were never calculated, such as {example}. "
            "Open the workbook in a spreadsheet program and save it again."
        )
    if np.isnan(values).all():
        return f"The column {name} holds text, such as {example}. Choose one of numbers or dates."
    value = source.example(source.cells[np.argmin(np.isnan(values))])
    return (
        f"The column {name} mixes values such as {value} with {example}. Write them all as "
        f"numbers in one unit, or all as dates. If {quoted(text)} means missing, set missing to it."
    )


def _is_yes_or_no(texts: list[str]) -> bool:
    """A column of only F, or of F and N, more likely names groups."""
    words = {text.casefold() for text in texts}
    if not words <= TRUTH.keys() or words <= {"0", "1"}:
        return False
    return len({TRUTH[word] for word in words}) == 2 or min(map(len, words)) > 1


def _labels(source: Cells, texts: list[str]) -> tuple[Kind, dict[str, float]]:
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
    coding = listed(f"{quoted(level)} is {code:g}" for level, code in codes.items())
    source.notes.append(f"In {quoted(source.name)}, {coding}.")
    return kind, {text: codes[text.casefold()] for text in texts}


def _numerals(texts: list[str]) -> dict[str, Numeral]:
    return {text: found for text in texts if (found := read_numeral(text)) is not None}


def _numbers(source: Cells, texts: list[str]) -> dict[str, float]:
    numerals = _in_one_unit(source, _numerals(texts))
    name, notes = quoted(source.name), source.notes
    if footnoted := next((text for text, numeral in numerals.items() if numeral.footnoted), None):
        notes.append(f"In {name}, footnote marks were ignored, as in {source.example(footnoted)}.")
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
    elif doubtful and (mark == "," or "," in doubtful or (not proven and _has_hundreds(source))):
        value = numerals[doubtful].value(mark)
        notes.append(f"In {name}, {source.example(doubtful)} was read as {value:.10g}.")
    elif mark == ",":
        notes.append(f"The numbers in {name} have a decimal comma.")
    return {text: numeral.value(mark) for text, numeral in numerals.items()}


def _in_one_unit(source: Cells, numerals: dict[str, Numeral]) -> dict[str, Numeral]:
    """Only the numbers in the column's usual unit."""
    if not any(numeral.unit for numeral in numerals.values()):
        return numerals
    units = Counter(
        numerals[cell].unit if cell in numerals else ""
        for cell in source.cells
        if cell in numerals or isinstance(cell, StoredNumber)
    )
    marked = [unit for unit in units if unit]
    if len(marked) == 1 and is_currency(marked[0]):  # accounts show it on some rows only
        unit = marked[0]
    else:
        unit = units.most_common(1)[0][0]
        numerals = {text: n for text, n in numerals.items() if n.unit == unit or n.point == 0}
    if unit:
        source.notes.append(f"The numbers in {quoted(source.name)} are in {quoted(unit)}.")
    return numerals


def _decimal_mark(source: Cells, numerals: dict[str, Numeral], doubtful: str, mixed: bool) -> str:
    """For a column whose own cells do not tell: from the other columns, else the separator."""
    written = "," if "," in doubtful else "."
    if not mixed:
        proven = _marks_elsewhere(source)
        if source.separator == "," and "," not in proven:
            return "."
        if len(proven) == 1 and (source.separator, written) != (",", "."):
            return proven.pop()
        if (
            not proven
            and not _has_hundreds(source)
            and (written == ",") == (source.separator == ";")
        ):
            return written
    point, comma = numerals[doubtful][:2]
    raise OptionNeeded(
        f"The numbers in {quoted(source.name)} are ambiguous: {source.example(doubtful)} is "
        f"{point:.10g} with a decimal point and {comma:.10g} with a decimal comma. Set decimal "
        "to '.' or ',', or save the numbers without thousands separators."
    )


def _has_hundreds(source: Cells) -> bool:
    """Beside 963, a 1.120 may well be one thousand one hundred and twenty."""
    return any(map(_HUNDREDS.fullmatch, source.cells))


def _marks_elsewhere(source: Cells) -> set[str]:
    """The decimal marks that the other columns of numbers prove."""
    marks: set[str | None] = set()
    for texts in source.others():
        if source.separator != "," or "," in "".join(texts):  # between commas, a point is usual
            numerals = _numerals(texts)
            if 2 * len(numerals) > len(texts):
                marks |= {numeral.mark for numeral in numerals.values()}
    return {mark for mark in marks if mark}


def _dates(source: Cells, written: set[str]) -> Array:
    """Repeated texts are read again, since 1/15/20 may be 1920 and later 2020."""
    rows = [row for row, cell in enumerate(source.cells) if cell in written]
    texts, days = [source.cells[row] for row in rows], np.full(len(source.cells), np.nan)
    dates, name = read_dates([*map(tidied, texts)]), quoted(source.name)
    order: str | None = source.reading.dates
    if dates.ambiguous.any():
        proven = dates.proven_orders
        if order is None and not proven:
            others = (other for other in source.others() if any(map(is_date, other[:20])))
            proven = set().union(*(read_dates(other).proven_orders for other in others))
        if order is None and len(proven) != 1:
            raise OptionNeeded(
                f"The dates in {name} are ambiguous: "
                f"{source.example(texts[np.argmax(dates.ambiguous)])} may have the day or the "
                "month first. Set dates to 'day-first' or 'month-first', or write them as "
                "2024-01-31."
            )
        order = order or proven.pop()
        source.notes.append(f"The dates in {name} were read {order}.")
    if dates.short_years is not None:
        first, last = dates.short_years
        source.notes.append(f"The two-digit years in {name} were read as {first} to {last}.")
    days[rows] = dates.days(order)
    return days


def _times(source: Cells, texts: list[str]) -> dict[str, float]:
    """In hours. Beside 1:01:34, 58:20 is minutes and seconds if that brings the two closer."""
    clocks = {text: clock for text in texts if (clock := read_clock(text)) is not None}
    short = [clock.hours for clock in clocks.values() if clock.may_be_minutes]
    sure = [clock.hours for clock in clocks.values() if not clock.may_be_minutes]
    minutes = bool(short and sure) and np.median(short) > 60**0.5 * np.median(sure)
    note = f"The times in {quoted(source.name)} were read in hours"
    if short:
        example = source.example(next(text for text, c in clocks.items() if c.may_be_minutes))
        note += f", with {example} as {'minutes:seconds' if minutes else 'hours:minutes'}"
    source.notes.append(note + ".")
    return {t: c.hours / (60 if minutes and c.may_be_minutes else 1) for t, c in clocks.items()}


def _numbers_or_dates(source: Cells, values: Array) -> tuple[Kind, Array]:
    name = quoted(source.name)
    if compact := compact_dates(values):
        source.notes.append(f"The numbers in {name} were read as dates, like {compact[1]}.")
        return "date", compact[0]
    named_date = _NAMES_A_DATE.search(source.name) and not _NAMES_AN_AMOUNT.search(source.name)
    if named_date and 10_000 <= np.nanmin(values) <= np.nanmax(values) <= 80_000:
        source.notes.append(f"The numbers in {name} were read as a spreadsheet's serial dates.")
        return "date", values - _SERIAL_OF_1970
    return "number", values
