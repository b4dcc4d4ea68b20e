"""The options with which a user overrules the reader."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..settings import require, whole
from .cells import read_numeral

_RANGE = re.compile(r"(\d{0,9}) *(?:(-|–|:|to|\.\.) *(\d{0,9}))?", re.ASCII)


class OptionNeeded(InputError):
    """The file cannot be read as it is, and an option of `Reading` would settle it."""

    def __init__(self, message: str, answers: Mapping[str, tuple[str, str]] | None = None) -> None:
        """`answers` are the readings on offer: for each in words, its option and value."""
        super().__init__(message)
        self.answers = dict(answers or {})


def layout_refusal(message: str) -> OptionNeeded:
    return OptionNeeded(f"{message} To read only a part of the file, set lines, such as 5-40.")


@dataclass(frozen=True)
class Reading:
    """How to read a file. Whatever is left at its default is decided from the file."""

    sheet: str | int | None = None  # a name, or a position from 1
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    header: int | None = None  # the line of the column names; 0 if there are none
    lines: str | None = None  # the lines to read, such as "5-40" or "5-20,30-"
    missing: tuple[str | float, ...] = ()  # codes that stand for a missing value
    keep: tuple[str | float, ...] = ()  # numbers that look like such codes, and are values
    categories: tuple[str | int, ...] = ()  # columns whose numbers only name groups
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.header is not None:
            whole(self.header, "The header line", least=0)
        self.ranges()

    def ranges(self) -> list[tuple[int, float]]:
        """The first and last line of each stretch to read."""
        ranges = []
        for part in re.split("[,;]", "1-" if self.lines is None else self.lines):
            found = _RANGE.fullmatch(part.strip())
            if found is None or not (found[1] or found[3]):
                raise OptionNeeded(
                    f"Cannot read {part[:50]!r} as lines. Write them as 5-40, or 5- for all from "
                    "line 5 on, or 5-20,30-40."
                )
            first = int(found[1] or 1)
            last = float(found[3] or "inf") if found[2] else first
            require(first <= last, f"The lines {part.strip()} run backwards. Put the first first.")
            ranges.append((first, last))
        return ranges

    def codes(self, written: tuple[str | float, ...]) -> set[str | float]:
        """As text, and as numbers where they are: -200 stands for -200.0 too."""
        texts = {str(code).strip().casefold() for code in written}
        numerals = filter(None, map(read_numeral, texts))
        given = {float(code) for code in written if not isinstance(code, str)}
        return {*texts, *given, *(n.value(self.decimal or ".") for n in numerals if not n.unit)}

    def includes(self, lines: NDArray[np.int64]) -> NDArray[np.bool_]:
        inside = [(first <= lines) & (lines <= last) for first, last in self.ranges()]
        return np.logical_or.reduce(inside)


def split_codes(text: str) -> tuple[str, ...]:
    """Missing codes typed in one field. A comma between digits is a decimal comma."""
    codes = re.split(r";|,(?!\d\d?(?!\d))|(?<!\d),|(?<=\d) +(?=-?\d)", text)
    return tuple(code.strip() for code in codes if code.strip())
