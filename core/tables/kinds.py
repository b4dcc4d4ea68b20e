"""What a column holds: numbers, dates, times or levels."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from ..encoding import MAX_LEVELS
from ..errors import InputError
from ..formatting import counted, listed
from ..inputs import Array
from .cells import TRUTH, is_level, is_missing, is_value, tidied
from .column import Cells, Column, Kind
from .date_columns import column_of_dates, column_of_times
from .dates import MONTHS, compact_dates, is_date, read_clock, season_start
from .doubts import doubts
from .grid import Mask, quoted
from .numbers import bare_numbers, read_numbers
from .options import OptionNeeded

_MOST_UNREADABLE = 0.25  # share of a column's cells; beyond it the column is text
_FEW_LEVELS = 20  # among which numbers may stand beside words
_SERIAL_OF_1970 = 25_569
_NAMES_A_DATE = re.compile(r"^day$|(?<![ -]to[ -])\b(date|datum|fecha)\b", re.I)


def read_column(source: Cells, as_levels: bool = False) -> Column:
    name, bare = quoted(source.name), bare_numbers(source.cells)
    codes = source.reading.codes(source.reading.missing)
    coded = [code for code in codes if isinstance(code, float)]
    written = source.distinct(np.isnan(bare))
    declared = {text for text in written if text.casefold() in codes}
    texts = [text for text in written if text not in declared and not is_missing(text)]
    numbers = source.distinct(~np.isnan(bare) & ~np.isin(bare, coded)) if texts or as_levels else []
    every = [*texts, *numbers]
    probe = every[:: max(1, len(every) // 200)]
    stars = {text for text in written if text and not text.strip("*")} - declared
    signs = (stars if len(stars) > 1 else set()) | ({"-", "−"} if "+" in texts else set())

    def as_words() -> Column:
        words = [t for t in written if t not in declared and (is_level(t) or t in signs)]
        return _words(source, [*words, *numbers])

    in_words = as_levels or not any(map(is_value, probe)) or (texts and _is_yes_or_no(every))
    if (every or (signs and np.isnan(bare).all())) and in_words:
        return as_words()
    kind, values = _values(source, bare, texts, probe)
    unreadable = np.isnan(values) & (source.among(texts) | ~np.isnan(bare)) & ~np.isin(bare, coded)
    if kind == "number":
        values[np.isin(values, coded)] = np.nan
    readable, count = np.count_nonzero(~np.isnan(values)), int(unreadable.sum())
    if count > 2 and 2 < len(every) <= min(_FEW_LEVELS, len(values) / 3):  # such as 1, 2 and 3+
        source.notes.clear()
        return as_words()
    if not readable or count > max(1, _MOST_UNREADABLE * (readable + count)):
        return _text(source, values, unreadable)
    if count:
        source.say(
            f"{counted(count, 'cell')} in {name} could not be read as a "
            f"{'date' if kind == 'date' else 'number'}: "
            f"{listed(map(source.example, source.distinct(unreadable)[:3]))}."
        )
    if kind == "number":
        return replace(_numbers_or_dates(source, values, coded), unreadable=unreadable)
    return replace(source.column(values, kind), unreadable=unreadable)


def _numbers_or_dates(source: Cells, values: Array, missing: list[float]) -> Column:
    name = quoted(source.name)
    if (days := compact_dates(values)) is not None:
        source.say(f"The numbers in {name} were read as dates, with the year first.")
        return source.column(days, "date")
    if _NAMES_A_DATE.search(source.name) and 1e4 <= np.nanmin(values) <= np.nanmax(values) <= 8e4:
        source.say(f"The numbers in {name} were read as a spreadsheet's serial dates.")
        return source.column(values - _SERIAL_OF_1970, "date")
    kept = [code for code in source.reading.codes(source.reading.keep) if isinstance(code, float)]
    notes, question = doubts(source.name, values, source.lines, kept, missing)
    source.notes.extend(notes)
    return replace(source.column(values, "number"), refusal=question)


def _values(source: Cells, bare: Array, texts: list[str], probe: list[str]) -> tuple[Kind, Array]:
    """`texts` are the distinct cells that are neither bare numbers nor missing."""
    dates = [text for text in map(tidied, probe) if is_date(text)]
    seasons = sum(bool(season_start(tidied(text))) for text in probe)
    # 2000-01 is a month or a season. Only seasons keep to the year after, from cell to cell.
    if 2 * seasons > len(probe) and seasons >= max(2, len(dates)):
        source.say(f"The seasons in {quoted(source.name)} were read as their first years.")
        return "number", source.mapped({text: season_start(text) or np.nan for text in texts})
    if 2 * len(dates) > len(probe):
        return "date", column_of_dates(source, source.among(texts))
    if 2 * sum(read_clock(text) is not None for text in probe) > len(probe):
        return "number", source.mapped(column_of_times(source, texts))
    return "number", read_numbers(source, bare, texts)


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
    """Beside yes and no, or months, NA and its like mark a gap."""
    if len(texts) > 4 * MAX_LEVELS:  # however many ways each level is typed
        return _text(source, source.mapped({}), source.among(texts[:1]))
    level_of = _levels(source, texts)
    spelling = {level: text for text, level in reversed(level_of.items())}
    levels, name = sorted(spelling, key=_alphabetical), quoted(source.name)
    known = [level for level in levels if level not in ("na", "n/a", "nan", "null")]
    kind: Kind = "number"
    if known and _is_yes_or_no(known):
        codes = {level: TRUTH[level] for level in sorted(known, key=TRUTH.__getitem__)}
    elif known and all(level in MONTHS for level in known):
        codes = {level: float(MONTHS[level]) for level in sorted(known, key=MONTHS.__getitem__)}
    else:
        kind, codes = "category", {level: float(code) for code, level in enumerate(levels)}
    values = source.mapped({text: codes.get(level_of[text], np.nan) for text in texts})
    formulas = source.separator is None and any(level.startswith("=") for level in levels)
    names_rows = kind == "category" and 2 < len(codes) == np.sum(values >= 0)  # none recurs
    if formulas or names_rows or len(codes) > MAX_LEVELS:
        return _text(source, source.mapped({}), values >= 0)
    words = [quoted(spelling[level]) for level in codes]
    if kind == "category" and len(codes) != 2:
        source.say(f"{name} has {counted(len(codes), 'level')}: {listed(words)}.")
    else:
        coding = (f"{word} is {code:g}" for word, code in zip(words, codes.values(), strict=True))
        source.say(f"In {name}, {listed(coding)}.")
    named = {code: spelling[level] for level, code in codes.items()}
    keeps_words = kind == "category" or list(named) == [0, 1]
    return source.column(values, kind, named.values() if keeps_words else ())


def _levels(source: Cells, texts: list[str]) -> dict[str, str]:
    """The level of each text, commonest first. Case, spacing and a full stop make no other."""
    found = source.cells.value_counts()
    counts = dict(zip(*(part.to_pylist() for part in found.flatten()), strict=True))
    level_of = {
        text: " ".join(tidied(text).casefold().removesuffix(".").split())
        for text in sorted(texts, key=lambda text: -counts[text])
    }
    # Except in two letters that recur each way, such as the genotypes AA, Aa and aa.
    ways = Counter(level_of[text] for text in texts if len(text) == 2 and counts[text] > 1)
    apart = {level for level, count in ways.items() if count > 1 and level not in TRUTH}
    return {text: text if level in apart else level for text, level in level_of.items()}


def _alphabetical(level: str) -> list[str]:
    """With 9 before 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", level)]
