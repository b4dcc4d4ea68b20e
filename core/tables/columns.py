"""A column of cells as numbers, dates or levels."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..encoding import MAX_LEVELS
from ..errors import InputError
from ..formatting import counted, listed
from ..inputs import Array, Indices
from ..notes import Note
from .cells import (
    BARE_NUMBER,
    TRUTH,
    Numeral,
    is_currency,
    is_level,
    is_missing,
    is_value,
    read_numeral,
    tidied,
)
from .dates import MONTHS, compact_dates, is_date, read_clock, read_dates, season_start
from .doubts import doubts
from .grid import Mask, Texts, matching, quoted
from .options import OptionNeeded, Reading

Kind = Literal["number", "date", "category", "text"]

_MOST_UNREADABLE = 0.25  # share of a column's cells; beyond it the column is text
_FEW_LEVELS = 20  # among which numbers may stand beside words
_SERIAL_OF_1970 = 25_569
_NAMES_A_DATE = re.compile(r"^day$|(?<![ -]to[ -])\b(date|datum|fecha)\b", re.I)
_TWO_READINGS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_HUNDREDS = r"^[^\d.,]*[1-9]\d\d[^\d.,]*$"


@dataclass(frozen=True)
class Column:
    name: str
    values: Array  # NaN where missing or unreadable; dates are days since 1970
    kind: Kind
    notes: tuple[Note, ...]
    unreadable: Mask  # the cells that are neither a value nor missing
    levels: tuple[str, ...] = ()  # the user's word for each of the values 0, 1, …
    refusal: InputError | None = None  # why a column of text cannot be fitted


@dataclass(frozen=True)
class Cells:
    """One column as written, with what the rest of the file can say about it."""

    name: str
    cells: Texts
    stored: Mask  # as numbers, by a workbook
    fractions: bool  # whether the workbook shows them as percentages
    lines: Indices
    separator: str | None
    reading: Reading
    others: Callable[[], Iterable[list[str]]]  # some texts of each other column
    notes: list[Note] = field(default_factory=list)

    def say(self, text: str, kind: str = "") -> None:
        self.notes.append(Note(text, kind))

    def example(self, text: str) -> str:
        return f"{quoted(text)} on line {self.lines[pc.index(self.cells, text).as_py()]}"

    def first(self, among: Mask) -> str:
        """The first such cell; empty if there is none."""
        return str(self.cells[among.argmax()].as_py()) if among.any() else ""

    def distinct(self, among: Mask) -> list[str]:
        texts: list[str] = pc.unique(self.cells.filter(among)).to_pylist()
        return texts

    def column(self, values: Array, kind: Kind, levels: Iterable[str] = ()) -> Column:
        return Column(
            self.name, values, kind, tuple(self.notes), np.zeros(len(values), bool), tuple(levels)
        )

    def holding(self, mark: str) -> Mask:
        if mark.encode() not in self.cells.buffers()[2].to_pybytes():  # far quicker than by cell
            return np.zeros(len(self.cells), bool)
        return np.asarray(pc.match_substring(self.cells, mark))

    def among(self, texts: Iterable[str]) -> Mask:
        return ~np.isnan(self.mapped(dict.fromkeys(texts, 0.0)))

    def mapped(self, meaning: dict[str, float]) -> Array:
        places = pc.index_in(self.cells, pa.array(meaning, pa.string())).fill_null(-1)
        return np.array([*meaning.values(), np.nan])[places.to_numpy()]


def read_column(source: Cells, as_levels: bool = False) -> Column:
    name, bare = quoted(source.name), _bare_numbers(source.cells)
    codes = source.reading.codes(source.reading.missing)
    coded = [code for code in codes if isinstance(code, float)]
    written = source.distinct(np.isnan(bare))
    declared = {text for text in written if text.casefold() in codes}
    texts = [text for text in written if text not in declared and not is_missing(text)]
    numbers = source.distinct(~np.isnan(bare) & ~np.isin(bare, coded)) if texts or as_levels else []
    every = [*texts, *numbers]
    probe = every[:: max(1, len(every) // 200)]

    def as_words() -> Column:
        signs = {"-", "−"} if "+" in texts else set()
        words = [t for t in written if t not in declared and (is_level(t) or t in signs)]
        return _words(source, [*words, *numbers])

    if every and (as_levels or not any(map(is_value, probe)) or (texts and _is_yes_or_no(every))):
        return as_words()
    kind, values = _values(source, bare, texts, probe)
    unreadable = np.isnan(values) & (source.among(texts) | ~np.isnan(bare)) & ~np.isin(bare, coded)
    if kind == "number":
        values[np.isin(values, coded)] = np.nan
    readable, count = np.count_nonzero(~np.isnan(values)), int(unreadable.sum())
    if not readable or count > max(1, _MOST_UNREADABLE * (readable + count)):
        if 2 < len(every) <= min(_FEW_LEVELS, len(values) / 3):  # such as 1, 2 and 3+
            source.notes.clear()
            return as_words()
        return _text(source, values, unreadable)
    if count:
        source.say(
            f"{counted(count, 'cell')} in {name} could not be read as a "
            f"{'date' if kind == 'date' else 'number'}: "
            f"{listed(map(source.example, source.distinct(unreadable)[:3]))}."
        )
    column = _numbers_or_dates(source, values) if kind == "number" else source.column(values, kind)
    return replace(column, unreadable=unreadable)


def _numbers_or_dates(source: Cells, values: Array) -> Column:
    name, kept = quoted(source.name), source.reading.codes(source.reading.keep)
    if compact := compact_dates(values):
        source.say(f"The numbers in {name} were read as dates, like {compact[1]}.")
        return source.column(compact[0], "date")
    if _NAMES_A_DATE.search(source.name) and 1e4 <= np.nanmin(values) <= np.nanmax(values) <= 8e4:
        source.say(f"The numbers in {name} were read as a spreadsheet's serial dates.")
        return source.column(values - _SERIAL_OF_1970, "date")
    notes, question = doubts(source.name, values, source.lines, kept, source.separator is None)
    source.notes.extend(notes)
    return replace(source.column(values, "number"), refusal=question)


def _bare_numbers(cells: Texts) -> Array:
    """NaN unless a cell is digits with at most one point or comma, taken as its decimal mark."""
    try:
        cells[:100].cast(pa.float64())  # each cell that fails is slow, so try a few first
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        bare = matching(cells, f"^{BARE_NUMBER.pattern}$")
        numbers = pc.if_else(bare, pc.replace_substring(cells, ",", "."), "nan").cast(pa.float64())
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _values(source: Cells, bare: Array, texts: list[str], probe: list[str]) -> tuple[Kind, Array]:
    """`texts` are the distinct cells that are neither bare numbers nor missing."""
    dates, seasons = (sum(bool(test(tidied(t))) for t in probe) for test in (is_date, season_start))
    # 2000-01 is a month or a season. Only seasons keep to the year after, from cell to cell.
    if 2 * seasons > len(probe) and seasons > 1 and not any(_is_only_date(t) for t in probe):
        source.say(f"The seasons in {quoted(source.name)} were read as their first years.")
        return "number", source.mapped({text: season_start(text) or np.nan for text in texts})
    if 2 * dates > len(probe):
        return "date", _dates(source, source.among(texts))
    if 2 * sum(read_clock(text) is not None for text in probe) > len(probe):
        return "number", source.mapped(_times(source, texts))
    return "number", _numbers(source, bare, texts)


def _is_only_date(text: str) -> bool:
    return is_date(text) and not season_start(text)


def _text(source: Cells, values: Array, unreadable: Mask) -> Column:
    return replace(source.column(values, "text"), refusal=_why_text(source, values, unreadable))


def _why_text(source: Cells, values: Array, unreadable: Mask) -> InputError:
    name, text = quoted(source.name), source.first(unreadable)
    if not text:
        return InputError(f"The column {name} has no values. Choose another.")
    example = source.example(text)
    if source.separator is None and text.startswith("="):
        return InputError(
            f"The column {name} holds formulas that were never calculated, such as {example}. "
            "Open the workbook in a spreadsheet program and save it again."
        )
    if np.isnan(values).all():
        return InputError(
            f"The column {name} holds text, such as {example}. Choose one of numbers, dates, "
            f"or up to {MAX_LEVELS} levels that recur."
        )
    value = source.example(source.first(~np.isnan(values)))
    return OptionNeeded(
        f"The column {name} mixes values such as {value} with {example}. Write them all as "
        f"numbers in one unit, or all as dates. If {quoted(text)} is a gap, set missing to it. If "
        "that line is no part of the table, set lines.",
        {f"{quoted(text)} is missing": ("missing", text)},
    )


def _is_yes_or_no(texts: list[str]) -> bool:
    """A column of only F, or of F and N, more likely names groups."""
    if not all(text.casefold() in TRUTH for text in texts):
        return False
    return len({TRUTH[text.casefold()] for text in texts}) == 2 or min(map(len, texts)) > 1


def _words(source: Cells, texts: list[str]) -> Column:
    """Beside yes and no, or months, NA is R's mark for a gap."""
    if len(texts) > 4 * MAX_LEVELS:  # however many ways each level is typed
        return _text(source, source.mapped({}), source.among(texts[:1]))
    spelling = {_level(text): text for text in reversed(texts)}
    levels, name = sorted(spelling, key=_alphabetical), quoted(source.name)
    known = [level for level in levels if level != "na"]
    kind: Kind = "number"
    if known and _is_yes_or_no(known):
        codes = {level: TRUTH[level] for level in sorted(known, key=TRUTH.__getitem__)}
    elif known and all(level in MONTHS for level in known):
        codes = {level: float(MONTHS[level]) for level in sorted(known, key=MONTHS.__getitem__)}
    else:
        kind, codes = "category", {level: float(code) for code, level in enumerate(levels)}
    values = source.mapped({text: codes.get(_level(text), np.nan) for text in texts})
    formulas = source.separator is None and any(level.startswith("=") for level in levels)
    if (
        formulas
        or len(codes) > MAX_LEVELS
        or (2 < len(codes) == np.sum(values >= 0) and kind == "category")
    ):
        return _text(source, source.mapped({}), values >= 0)
    words = [quoted(spelling[level]) for level in codes]
    if kind == "category" and len(codes) != 2:
        source.say(f"{name} has {counted(len(codes), 'level')}: {listed(words)}.")
    else:
        coding = (f"{word} is {code:g}" for word, code in zip(words, codes.values(), strict=True))
        source.say(f"In {name}, {listed(coding)}.")
    named = {code: spelling[level] for level, code in codes.items()}
    return source.column(
        values, kind, named.values() if list(named) == [0, 1] or kind == "category" else ()
    )


def _level(text: str) -> str:
    """Letter case, spacing and a full stop make no other level."""
    return " ".join(tidied(text).casefold().removesuffix(".").split())


def _alphabetical(level: str) -> list[str]:
    """With 9 before 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", level)]


def _numerals(texts: list[str]) -> dict[str, Numeral]:
    return {text: found for text in texts if (found := read_numeral(text)) is not None}


def _numbers(source: Cells, bare: Array, texts: list[str]) -> Array:
    name = quoted(source.name)
    bare, numerals = _in_one_unit(source, bare, _numerals(texts))
    if footnoted := next((text for text, numeral in numerals.items() if numeral.footnoted), None):
        source.say(f"In {name}, footnote marks were ignored, as in {source.example(footnoted)}.")
    typed = ~np.isnan(bare) & ~source.stored
    comma = typed & source.holding(",")
    size = np.minimum(abs(bare), 1000)
    doubtful = typed & (size >= 1) & (size < 1000) & (abs(size - size.round(3)) < 1e-12)
    doubtful[doubtful] = matching(source.cells.filter(doubtful), _TWO_READINGS)
    if not (numerals or comma.any() or doubtful.any()):
        return bare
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


def _dates(source: Cells, written: Mask) -> Array:
    """Repeated texts are read again, since 1/15/20 may be 1920 and later 2020."""
    texts, days = source.cells.filter(written).to_pylist(), np.full(len(written), np.nan)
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
                "2024-01-31.",
                {"Day first": ("dates", "day-first"), "Month first": ("dates", "month-first")},
            )
        order = order or proven.pop()
        source.say(f"The dates in {name} were read {order}.")
    if dates.short_years is not None:
        first, last = dates.short_years
        source.say(f"The two-digit years in {name} were read as {first} to {last}.")
    days[written] = dates.days(order)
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
    source.say(note + ".")
    return {t: c.hours / (60 if minutes and c.may_be_minutes else 1) for t, c in clocks.items()}
