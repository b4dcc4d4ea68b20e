"""A table's named columns, each read when it is first asked for."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ..errors import InputError
from ..settings import require
from .cells import is_value
from .columns import Cells, Column, distinct_texts, read_column
from .grid import Cell, Grid, Reading, listed, quoted
from .layout import find_layout


class Table:
    """A doubt about one column does not stop anyone who wants only the others."""

    def __init__(self, grid: Grid, reading: Reading) -> None:
        layout = find_layout(grid, reading.header)
        self.lines, self.notes = layout.lines, tuple(layout.notes)
        self._separator, self._reading = grid.separator, reading
        found = []
        for index in range(max(map(len, layout.rows + layout.headings[:1]))):
            titles = [_title(row[index]) if index < len(row) else "" for row in layout.headings]
            cells = [row[index] if index < len(row) else "" for row in layout.rows]
            if any(titles[:1]) or cells.count("") < len(cells):
                found.append(([title for title in titles if title], cells))
        self.names = _unique([titles[0] if titles else "" for titles, _ in found])
        self._titles = {name: titles for name, (titles, _) in zip(self.names, found, strict=True)}
        self._cells = {name: cells for name, (_, cells) in zip(self.names, found, strict=True)}
        self._columns: dict[str, Column] = {}

    def cells(self, name: str) -> list[Cell]:
        return self._cells[name]

    def column(self, name: str) -> Column:
        def others() -> Iterable[list[str]]:
            return (distinct_texts(self._cells[other]) for other in self.names if other != name)

        if name not in self._columns:
            source = Cells(
                name, self._cells[name], self.lines, self._separator, self._reading, others
            )
            self._columns[name] = read_column(source)
        return self._columns[name]

    def require_two_columns(self) -> None:
        require(
            len(self.names) > 1,
            f"Only one column was found, {listed([*map(quoted, self.names)])}. Give a table with "
            "x and y, separated by commas, semicolons or tabs.",
        )

    def likely_variables(self) -> list[str]:
        """The columns that start with values, less an unnamed index in front of named ones."""
        names = [name for name in self.names if any(map(is_value, self._cells[name][:50]))]
        indexed = len(names) > 2 and not self._titles[names[0]] and self._titles[names[1]]
        return names[1:] if indexed else names

    def find(self, wanted: str | int) -> str:
        """The column of that name, whatever its case, spaces or unit; or at that position."""
        text = str(wanted)
        if text in self._cells:
            return text
        for spellings in (
            lambda name: [name],
            lambda name: [_without_unit(name), *self._titles[name], " ".join(self._titles[name])],
        ):
            matches = [n for n in self.names if _key(text) in map(_key, spellings(n))]
            if len(matches) > 1 and text.strip():
                raise InputError(
                    f"{quoted(text)} could be any of the columns {listed([*map(quoted, matches)])}."
                    " Give one of these names in full."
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
            f"{listed([*map(quoted, self.names)], 30)}, or give a position, counting from 1."
        )


def _title(cell: Cell) -> str:
    text = f"{cell:.12g}" if isinstance(cell, float) else unicodedata.normalize("NFC", cell)
    return " ".join(re.sub(r"[\0-\x1f\x7f]", " ", text).removeprefix("# ").split())


def _unique(titles: list[str]) -> list[str]:
    names = [title or f"column {place}" for place, title in enumerate(titles, 1)]
    while repeated := {name for name, count in Counter(names).items() if count > 1}:
        names = [
            f"{n} (column {place})" if n in repeated else n for place, n in enumerate(names, 1)
        ]
    return names


def _without_unit(name: str) -> str:
    return re.sub(r" ?[(\[][^(\[]*[)\]]$", "", name)


def _key(name: str) -> str:
    return re.sub(r"[\s_.\-\u200b]", "", unicodedata.normalize("NFKC", name).casefold())
