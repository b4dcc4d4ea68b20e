"""A table's named columns, each read when it is first asked for."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..formatting import listed
from ..settings import require
from .body import aligned, body_rows, has_row_names
from .cells import is_missing, is_value
from .columns import Cells, Column, read_column
from .grid import Grid, Skipped, StoredNumber, on_lines, quoted, require_size
from .header import find_top
from .options import OptionNeeded, Reading

_WITNESSES = 1_000  # cells of each other column that may settle a decimal mark or a date order
_MOST_SENTENCES = 8  # more lines that have numbers at the same places are a log, not prose


class Table:
    """Columns are read on demand, so an ambiguous one troubles only those who choose it."""

    def __init__(self, grid: Grid, reading: Reading) -> None:
        require(len(grid.lines), "The table is empty. Give one with a row for each observation.")
        self.grid, self.reading = grid, reading
        self.skipped: Skipped = {}
        top, remarks = find_top(grid, reading), list[str]()
        self.header_line = None if top.header is None else int(grid.lines[top.header])
        rows, headings = body_rows(grid, top, reading, self.skipped, remarks), top.headings
        if not len(rows) and reading.lines:
            raise OptionNeeded(f"There are no rows on lines {reading.lines}. Set lines to others.")
        require(len(rows), "The table has a header but no rows. Add a row for each observation.")
        require_size(rows=len(rows))
        if not headings:
            remarks.append("No header was read, so the columns are numbered from the left.")
        elif has_row_names(grid, rows, headings[0], top.valued):
            headings = [["", *names] for names in headings]
            remarks.append("The header is one name short, so the first column names the rows.")
        width = len(headings[0]) if headings else int(np.bincount(grid.widths[rows]).argmax())
        rows, cells = aligned(grid, rows, width, top.valued, self.skipped)
        require(len(rows), "No row has a cell for each column. Separate the cells by commas.")
        self.lines = grid.lines[rows]
        said = [f"Skipped as {why}: {on_lines(lines)}." for why, lines in self.skipped.items()]
        self.notes = (*grid.notes, *said, *remarks)

        found = []
        for index, column in enumerate(cells.T):
            titles = [_title(names[index]) if index < len(names) else "" for names in headings]
            if any(titles[:1]) or any(column):
                found.append(([title for title in titles if title], column))
        self.names = _unique([titles[0] if titles else "" for titles, _ in found])
        self._titles = {name: titles for name, (titles, _) in zip(self.names, found, strict=True)}
        self.cells = {name: column for name, (_, column) in zip(self.names, found, strict=True)}
        self._columns: dict[str, Column] = {}
        labels_only = not top.valued and all(
            2 * len(set(column)) > len(rows) for column in self.cells.values()
        )
        sentences = grid.separator == " " and not headings and 2 * len(top.valued) < width
        require(
            not labels_only and not (sentences and len(rows) < _MOST_SENTENCES),
            "No column of numbers or dates was found. Give a table with a row for each "
            "observation, and commas, semicolons or tabs between its cells.",
        )

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def all_cells(self, name: str) -> NDArray[np.object_]:
        """A column as written, with a cell for each of `lines`."""
        return self.cells[name]

    def _read(self, name: str) -> Column:
        def others() -> Iterable[list[str]]:
            step = max(1, len(self.lines) // _WITNESSES)
            for other in self.names:
                cells = self.cells[other][::step] if other != name else []
                texts = dict.fromkeys(c for c in cells if not isinstance(c, StoredNumber))
                yield [text for text in texts if text[-1:].isdigit() or not is_missing(text)]

        cells, separator = self.cells[name].tolist(), self.grid.separator
        return read_column(Cells(name, cells, self.lines, separator, self.reading, others))

    def require_two_columns(self) -> None:
        require(
            len(self.names) > 1,
            f"Only one column was found, {listed(map(quoted, self.names))}. Give a table with "
            "x and y, separated by commas, semicolons or tabs.",
        )

    def likely_variables(self) -> list[str]:
        """The columns that start with values, less an unnamed index in front of named ones."""
        names = [name for name in self.names if any(map(is_value, self.cells[name][:50]))]
        indexed = len(names) > 2 and not self._titles[names[0]] and self._titles[names[1]]
        return names[1:] if indexed else names

    def find(self, wanted: str | int) -> str:
        """The column of that name, whatever its case, spaces or unit; or at that position."""
        text = str(wanted)
        if text in self.cells:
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
        close = difflib.get_close_matches(text, self.names, n=1)
        hint = f" Did you mean {quoted(close[0])}?" if close else ""
        if not any(self._titles.values()):
            hint = " No header was read; if the file has one, set header to its line."
        raise InputError(
            f"There is no column {quoted(text)}.{hint} Choose from "
            f"{listed(map(quoted, self.names), most=30)}, or give a position, counting from 1."
        )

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
