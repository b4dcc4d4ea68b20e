"""A column of cells as numbers, dates or levels."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..formatting import counted, listed
from ..inputs import Array, Indices
from ..notes import Note
from .cells import (
    BARE_NUMBER,
    TRUTH,
    Numeral,
    is_currency,
    is_missing,
    is_value,
    read_numeral,
    tidied,
)
from .dates import MONTHS, compact_dates, is_date, read_clock, read_dates
from .doubts import doubts
from .grid import Mask, Texts, matching, quoted
from .options import OptionNeeded, Reading

Kind = Literal["number", "date", "category", "text"]

_MOST_UNREADABLE = 0.25  # share of a column's cells; beyond it the column is text
_TWO_READINGS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_HUNDREDS = r"^[^\d.,]*[1-9]\d\d[^\d.,]*$"


@dataclass(frozen=True)
class Column:
    name: str
    values: Array  # NaN where missing or unreadable; dates are days since 1970
    kind: Kind
    notes: tuple[Note, ...]
    unreadable: Mask  # the cells that are neither a value nor missing
    refusal: InputError | None = None  # why a column of text cannot be fitted


@dataclass(frozen=True)
class Cells:
    """One column as written, with what the rest of the file can say about it."""

    name: str
    cells: Texts
    stored: Mask  # as numbers, by a workbook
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

    def holding(self, mark: str) -> Mask:
        if mark.encode() not in self.cells.buffers()[2].to_pybytes():  # far quicker than by cell
            return np.zeros(len(self.cells), bool)
        return np.asarray(pc.match_substring(self.cells, mark))

    def among(self, texts: Iterable[str]) -> Mask:
        return ~np.isnan(self.mapped(dict.fromkeys(texts, 0.0)))

    def mapped(self, meaning: dict[str, float]) -> Array:
        places = pc.index_in(self.cells, pa.array(meaning, pa.string())).fill_null(-1)
        return np.array([*meaning.values(), np.nan])[places.to_numpy()]


def read_column(source: Cells) -> Column:
    name, codes, bare = quoted(source.name), source.reading.codes(), _bare_numbers(source.cells)
    written = source.distinct(np.isnan(bare))
    missing = {text for text in written if is_missing(text) or text.casefold() in codes}
    kind, values = _values(source, bare, [text for text in written if text not in missing])
    unreadable = np.isnan(values) & ~source.among(missing)
    if kind == "number":
        values[np.isin(values, [code for code in codes if isinstance(code, float)])] = np.nan
    readable, count = np.count_nonzero(~np.isnan(values)), int(unreadable.sum())
    if not readable or count > max(1, _MOST_UNREADABLE * (readable + count)):
        return Column(
            source.name, values, "text", (), unreadable, _why_text(source, values, unreadable)
        )
    if count:
        source.say(
            f"{counted(count, 'cell')} in {name} could not be read as a "
            f"{'date' if kind == 'date' else 'number'}: "
            f"{listed(map(source.example, source.distinct(unreadable)[:3]))}."
        )
    if kind == "number" and (compact := compact_dates(values)):
        source.say(f"The numbers in {name} were read as dates, like {compact[1]}.")
        kind, values = "date", compact[0]
    if kind == "number":
        source.notes.extend(doubts(source.name, values, source.lines, source.separator is None))
    return Column(source.name, values, kind, tuple(source.notes), unreadable)


def _bare_numbers(cells: Texts) -> Array:
    """NaN unless a cell is digits with at most one point or comma, taken as its decimal mark."""
    try:
        cells[:100].cast(pa.float64())  # each cell that fails is slow, so try a few first
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        bare = matching(cells, f"^{BARE_NUMBER.pattern}$")
        numbers = pc.if_else(bare, pc.replace_substring(cells, ",", "."), "nan").cast(pa.float64())
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _values(source: Cells, bare: Array, texts: list[str]) -> tuple[Kind, Array]:
    """`texts` are the distinct cells that are neither bare numbers nor missing."""
    numbers = source.distinct(~np.isnan(bare)) if texts else []
    every = [*texts, *numbers]
    probe = every[:: max(1, len(every) // 200)]
    if 2 * sum(is_date(tidied(text)) for text in probe) > len(probe):
        return "date", _dates(source, source.among(texts))
    if 2 * sum(read_clock(text) is not None for text in probe) > len(probe):
        return "number", source.mapped(_times(source, texts))
    if texts and (_is_yes_or_no(every) or not any(map(is_value, probe))):
        return _levels(source, every)
    return "number", _numbers(source, bare, texts)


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
            f"The column {name} holds text, such as {example}. Choose one of numbers or dates."
        )
    value = source.example(source.first(~np.isnan(values)))
    return OptionNeeded(
        f"The column {name} mixes values such as {value} with {example}. Write them all as "
        f"numbers in one unit, or all as dates. If {quoted(text)} is a gap, set missing to it.",
        "missing",
    )


def _is_yes_or_no(texts: list[str]) -> bool:
    """A column of only F, or of F and N, more likely names groups."""
    if not all(text.casefold() in TRUTH for text in texts):
        return False
    return len({TRUTH[text.casefold()] for text in texts}) == 2 or min(map(len, texts)) > 1


def _levels(source: Cells, texts: list[str]) -> tuple[Kind, Array]:
    levels = sorted({text.casefold() for text in texts})
    kind: Kind = "number"
    if _is_yes_or_no(levels):
        codes = {level: TRUTH[level] for level in levels}
    elif all(level in MONTHS for level in levels):
        codes = {level: float(MONTHS[level]) for level in sorted(levels, key=MONTHS.__getitem__)}
    elif len(levels) == 2 and not levels[0].startswith("="):
        kind, codes = "category", {levels[0]: 0.0, levels[1]: 1.0}
    else:
        return "text", source.mapped({})
    coding = listed(f"{quoted(level)} is {code:g}" for level, code in codes.items())
    source.say(f"In {quoted(source.name)}, {coding}.", "coding")
    return kind, source.mapped({text: codes[text.casefold()] for text in texts})


def _numerals(texts: list[str]) -> dict[str, Numeral]:
    return {text: found for text in texts if (found := read_numeral(text)) is not None}


def _numbers(source: Cells, bare: Array, texts: list[str]) -> Array:
    name = quoted(source.name)
    bare, numerals = _in_one_unit(source, bare, _numerals(texts))
    if footnoted := next((text for text, numeral in numerals.items() if numeral.footnoted), None):
        source.say(f"In {name}, footnote marks were ignored, as in {source.example(footnoted)}.")
    typed = ~np.isnan(bare) & ~source.stored
    comma = typed & source.holding(",")
    point = typed & ~comma & source.holding(".")
    doubtful = (point | comma) & (pc.binary_length(source.cells).to_numpy() <= len("-123.456"))
    doubtful[doubtful] = matching(source.cells.filter(doubtful), _TWO_READINGS)
    # One cell of each of these four sorts says all that the bare numbers can about the mark.
    sorts = [written & sort for written in (comma, point) for sort in (doubtful, ~doubtful)]
    mark = _decimal_mark(source, _numerals([source.first(sort) for sort in sorts]) | numerals)
    bare = np.where(doubtful & (comma if mark == "." else point), np.round(1000 * bare), bare)
    return np.fmax(bare, source.mapped({text: n.value(mark) for text, n in numerals.items()}))


def _in_one_unit(
    source: Cells, bare: Array, numerals: dict[str, Numeral]
) -> tuple[Array, dict[str, Numeral]]:
    """Only the numbers in the column's usual unit."""
    marked = {numeral.unit for numeral in numerals.values()} - {""}
    if not marked:
        return bare, numerals
    if len(marked) > 1 or not is_currency(unit := min(marked)):  # accounts mark only some rows
        units = Counter({"": np.count_nonzero(~np.isnan(bare))})
        units.update(numerals[cell].unit for cell in source.cells.to_pylist() if cell in numerals)
        unit = units.most_common(1)[0][0]
        numerals = {text: n for text, n in numerals.items() if n.unit == unit or n.point == 0}
        bare = np.where((bare == 0) | source.stored | (unit == ""), bare, np.nan)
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
            "decimal",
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
                "dates",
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
