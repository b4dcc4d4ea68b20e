"""A column as it is written, and as it is read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..inputs import Array, Indices
from ..notes import Note
from .grid import Mask, Texts, quoted
from .options import Reading

Kind = Literal["number", "date", "category", "text"]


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

    def say(self, text: str) -> None:
        self.notes.append(Note(text))

    def example(self, text: str) -> str:
        return f"{quoted(text)} on line {self.lines[pc.index(self.cells, text).as_py()]}"

    def first(self, among: Mask) -> str:
        """The first such cell; empty if there is none."""
        return str(self.cells[among.argmax()].as_py()) if among.any() else ""

    def distinct(self, among: Mask) -> list[str]:
        texts: list[str] = self.cells.take(np.flatnonzero(among)).unique().to_pylist()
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
        if not meaning:
            return np.full(len(self.cells), np.nan)
        places = pc.index_in(self.cells, pa.array(meaning, pa.string())).fill_null(-1)
        return np.array([*meaning.values(), np.nan])[places.to_numpy()]
