"""A table's named columns, each read when it is first asked for."""

import copy
import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from ..errors import InputError
from ..formatting import listed
from ..inputs import Array, Indices
from ..notes import Note
from ..settings import require
from .body import BELOW, aligned, has_row_names, other_rows
from .cells import is_missing, is_text, is_value
from .column import Cells, Column
from .grid import Grid, Skipped, Texts, as_ranges, filled, on_lines, quoted, require_size
from .header import find_top
from .kinds import read_column
from .options import OptionNeeded, Reading, layout_refusal
from .totals import totals

_ADDED_COLUMNS = 20  # that are read to see whether a row adds up
_WITNESSES = 1_000  # cells of each other column that may settle a decimal mark or a date order
_MOST_SENTENCES = 8  # more lines that have numbers at the same places are a log, not prose


class Table:
    """Columns are read on demand, so an ambiguous one troubles only those who choose it."""

    def __init__(self, grid: Grid, reading: Reading) -> None:
        require(len(grid.lines), "The table is empty. Give one with a row for each observation.")
        top = find_top(grid, reading)
        self.grid, self.reading, self.notes = grid, reading, list(grid.notes)
        self.header_line = None if top.header is None else int(grid.lines[top.header])
        self.rows = np.flatnonzero(grid.lines != self.header_line)  # of the grid
        self._columns: dict[str, Column] = {}
        self.skipped: Skipped = {}
        for reason, rows in other_rows(grid, top, reading).items():
            self._skip(reason, self.rows[rows[self.rows]])
        if BELOW in self.skipped:
            self.notes.append(Note("To read other lines, set lines.", "lines"))
        if not len(self.rows) and reading.lines:
            said = f"There are no rows on lines {reading.lines}. Set lines to others."
            raise OptionNeeded(said)
        if not len(self.rows):
            raise layout_refusal(
                "The table has a header but no rows. Add one for each observation."
            )
        require_size(rows=len(self.rows))
        self._name_columns(top.headings, top.valued)
        self.question: tuple[Indices, OptionNeeded] | None = None  # asked if these lines are used
        if not reading.lines:
            self._skip_totals()

    @property
    def lines(self) -> Indices:
        return self.grid.lines[self.rows]

    def _skip(self, reason: str, rows: Indices) -> None:
        if len(rows):
            self.skipped[reason] = self.grid.lines[rows].tolist()
            self.notes.append(Note(f"Skipped as {reason}: {on_lines(self.skipped[reason])}."))
            self.rows = np.setdiff1d(self.rows, rows, assume_unique=True)
            self._columns.clear()

    def _skip_totals(self) -> None:
        last = self.grid[self.rows[-1]]
        labels = [
            self.cells(name)
            for name, place in self.places.items()
            if name == self.names[0] or name not in self._valued or is_text(last[place])
        ]
        found, doubtful = totals(labels, self._numbers)
        if doubtful:
            lines, row = self.lines[doubtful], self.grid.row(self.rows[doubtful[0]])
            kept = np.setdiff1d(np.arange(1, self.lines[-1] + 1), self.lines[found])
            without, with_it = as_ranges(np.setdiff1d(kept, lines)), as_ranges(kept)
            message = (
                f"{quoted(next(filter(is_text, row), row[0]))} on line {lines[0]} may be a summary "
                f"of the other rows, or one of them. To leave out {on_lines(lines)}, set lines to "
                f"{without}; otherwise to {with_it}."
            )
            answers = {"It is a summary": ("lines", without), "It is data": ("lines", with_it)}
            self.question = lines, OptionNeeded(message, answers)
        self._skip("totals of other rows", self.rows[found])

    def _name_columns(self, headings: list[list[str]], valued: list[int]) -> None:
        grid = self.grid
        if not headings:
            self.notes.append(Note("No header was read, so the columns are numbered."))
        elif has_row_names(grid, self.rows, headings[0], valued):
            headings = [["", *names] for names in headings]
            self.notes.append(Note("The header is one name short, so column 1 names the rows."))
        width = len(headings[0]) if headings else int(np.bincount(grid.widths[self.rows]).argmax())
        if grid.separator is not None:
            self.grid = grid = aligned(grid, self.rows, width, valued)
        found = {}
        for place in range(grid.places.shape[1]):
            titles = [_title(names[place]) if place < len(names) else "" for names in headings]
            if any(titles[:1]) or filled(grid.column(place, self.rows)).any():
                found[place] = [title for title in titles if title]
        self.names = _unique([titles[0] if titles else "" for titles in found.values()])
        self._titles = dict(zip(self.names, found.values(), strict=True))
        self.places = dict(zip(self.names, found, strict=True))
        self._valued = [name for name in self.names if self.places[name] in valued]
        count = len(self.rows)
        labels = not valued and all(2 * len(self.cells(n).unique()) > count for n in self.names)
        sentences = grid.separator == " " and not headings and 2 * len(valued) < width
        if labels or (sentences and count < _MOST_SENTENCES):
            raise layout_refusal(
                "No column of numbers or dates was found. Give a table with a row for each "
                "observation, and commas, semicolons or tabs between its cells."
            )

    def cells(self, name: str) -> Texts:
        """A column as written, with a cell for each of `lines`."""
        return self.grid.column(self.places[name], self.rows)

    def column(self, name: str) -> Column:
        def others() -> Iterable[list[str]]:
            some = self.rows[:: max(1, len(self.rows) // _WITNESSES)]
            for place in (self.places[other] for other in self.names if other != name):
                typed = some[~self.grid.stored[some, place]]
                texts = self.grid.column(place, typed).unique().to_pylist()
                yield [text for text in texts if text[-1:].isdigit() or not is_missing(text)]

        if name not in self._columns:
            grid, place = self.grid, self.places[name]
            source = Cells(
                name,
                self.cells(name),
                stored=grid.stored[:, place][self.rows],
                fractions=place in grid.percentages,
                lines=self.lines,
                separator=grid.separator,
                reading=self.reading,
                others=others,
            )
            as_levels = name in map(self.find, self.reading.categories)
            self._columns[name] = read_column(source, as_levels)
        return self._columns[name]

    def _numbers(self) -> Iterator[Array]:
        for name in self._valued[:_ADDED_COLUMNS]:
            with suppress(OptionNeeded):
                if self.column(name).kind == "number":
                    yield self.column(name).values

    def require_settled(self, lines: Indices) -> None:
        """Ask about a possible total, if it is among these lines."""
        if self.question is not None and np.isin(self.question[0], lines).any():
            raise copy.copy(self.question[1])

    def require_two_columns(self) -> None:
        if len(self.names) < 2:
            raise layout_refusal(
                f"Only one column was found, {listed(map(quoted, self.names))}. Give a table with "
                "x and y, separated by commas, semicolons or tabs."
            )

    def likely_variables(self) -> list[str]:
        """The columns that start with values, less an unnamed index in front of named ones."""
        first = self.grid[self.rows[:50]]
        names = [name for name in self.names if any(map(is_value, first[:, self.places[name]]))]
        indexed = len(names) > 2 and not self._titles[names[0]] and self._titles[names[1]]
        return names[1:] if indexed else names

    def find(self, wanted: str | int) -> str:
        """The column of that name, whatever its case, spaces or unit; or at that position."""
        text = str(wanted)
        if text in self.places:
            return text
        for spellings in (lambda name: [name], self._other_spellings):
            matches = [n for n in self.names if _key(text) in map(_key, spellings(n))]
            if len(matches) > 1 and text.strip():
                raise InputError(
                    f"{quoted(text)} could be any of the columns {listed(map(quoted, matches))}. "
                    "Give one of these names in full."
                )
            if matches and text.strip():
                return matches[0]
        if re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= len(self.names):
            return self.names[int(text) - 1]
        self.require_two_columns()
        close = difflib.get_close_matches(text, self.names, n=1)
        hint = f" Did you mean {quoted(close[0])}?" if close else ""
        headless = not any(self._titles.values())
        if headless:
            hint = " No header was read; if the file has one, set header to its line, or set lines."
        said = (
            f"There is no column {quoted(text)}.{hint} Choose from "
            f"{listed(map(quoted, self.names), most=30)}, or give a position, counting from 1."
        )
        raise OptionNeeded(said) if headless else InputError(said)

    def _other_spellings(self, name: str) -> list[str]:
        without_unit = re.sub(r" ?[(\[][^(\[]*[)\]]$", "", unicodedata.normalize("NFKC", name))
        titles = self._titles[name]
        return [without_unit, without_unit.lstrip("%"), "#" + name, *titles, " ".join(titles)]


def _title(cell: str) -> str:
    return " ".join(re.sub(r"[\0-\x1f\x7f]", " ", unicodedata.normalize("NFC", cell)).split())


def _unique(titles: list[str]) -> list[str]:
    names = [title or f"column {place}" for place, title in enumerate(titles, 1)]
    while repeated := {name for name, count in Counter(names).items() if count > 1}:
        names = [
            f"{n} (column {place})" if n in repeated else n for place, n in enumerate(names, 1)
        ]
    return names


def _key(name: str) -> str:
    return re.sub(r"[\s_.\-\u200b]", "", unicodedata.normalize("NFKC", name).casefold())
