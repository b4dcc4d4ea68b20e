"""Categories and gaps as finite numbers, so that every diagnostic can take a table as it is."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .inputs import Array, as_numbers, as_pandas, is_row
from .settings import require

MAX_LEVELS = 500
EMPTY = "(empty)"  # the level of a category's empty cells


@dataclass(frozen=True)
class Category:
    """Each cell is coded as its level's place in `levels`."""

    levels: tuple[Any, ...]  # those of x, and then those that only a query has
    known: int  # how many of them x has


@dataclass(frozen=True)
class Numeric:
    """Each gap is coded as `stand_in`: a number next to the median, which no cell has."""

    stand_in: float


@dataclass(frozen=True)
class Encoding:
    names: tuple[Any, ...]
    columns: tuple[Category | Numeric, ...]

    @classmethod
    def of(cls, x: Any, x_query: Any = None) -> "Encoding | None":
        """None where there is no category and no gap, or no table at all."""
        if _is_complete(x) and (x_query is None or _is_complete(x_query)):
            return None
        if (frame := _as_frame(as_pandas(x))) is None:
            return None
        names = tuple(frame.columns)
        if (queries := _as_frame(as_pandas(x_query), names)) is None:
            queries = frame.iloc[:0]
        pairs = [(frame.iloc[:, j], queries.iloc[:, j]) for j in range(len(names))]
        all_text = len(names) > 1 and all(kind.kind in "OU" for kind in frame.dtypes)
        categories = [_is_category(cells, all_text) for cells, _ in pairs]
        if not (any(categories) or frame.isna().any(axis=None) or queries.isna().any(axis=None)):
            return None
        columns = (
            _category(cells, asked) if is_category else Numeric(_stand_in(_numbers(cells)))
            for (cells, asked), is_category in zip(pairs, categories, strict=True)
        )
        return cls(names, tuple(columns))

    @property
    def levels(self) -> tuple[tuple[str, ...] | None, ...]:
        """For each column, the name of each code; None for a column of numbers."""
        return tuple(
            tuple(map(str, column.levels)) if isinstance(column, Category) else None
            for column in self.columns
        )

    def coded(self, x: Any, fill: bool = True) -> Any:
        """x or x_query as numbers, with its index and names. Without `fill`, gaps stay NaN."""
        x = as_pandas(x)
        if (frame := _as_frame(x, self.names)) is None:
            return x  # `inputs` says what is wrong with it
        values = np.empty(frame.shape)
        for place, column in enumerate(self.columns):
            cells = frame.iloc[:, place]
            if isinstance(column, Category):
                values[:, place] = pd.Index(column.levels, object).get_indexer(_levels_of(cells))
            else:
                values[:, place] = column.stand_in if fill else np.nan
                values[cells.notna(), place] = _numbers(cells)
        if isinstance(x, pd.DataFrame):
            return pd.DataFrame(values, frame.index, frame.columns)
        is_column = isinstance(x, pd.Series) and len(self.names) == 1
        return pd.Series(values[:, 0], x.index, name=x.name) if is_column else values

    def gaps(self, x: Array) -> NDArray[np.bool_]:
        """Which cells of a coded x (n, d) were empty, in the columns of numbers."""
        stand_ins = [c.stand_in if isinstance(c, Numeric) else np.nan for c in self.columns]
        return np.asarray(x == stand_ins)


def _is_complete(x: Any) -> bool:
    """A quick answer for the usual case: an array of numbers without gaps."""
    return isinstance(x, np.ndarray) and x.dtype.kind in "biuf" and not np.isnan(x).any()


def _as_frame(x: Any, names: tuple[Any, ...] | None = None) -> pd.DataFrame | None:
    """With as many columns as `names`, in their order if it has them. None if it is no table."""
    if x is None:
        return None
    if isinstance(x, pd.Series) and names is not None and len(names) > 1:  # one query
        x = x.to_frame().T if is_row(x, names) else x.to_numpy()
    if isinstance(x, pd.DataFrame | pd.Series | pd.Categorical):
        frame = pd.DataFrame(x)
    else:
        x = x.tolist() if hasattr(x, "detach") else x
        try:
            cells = np.atleast_1d(x if isinstance(x, np.ndarray) else np.array(x, object))
            frame = pd.DataFrame(cells[None] if cells.ndim == 1 and names and names[1:] else cells)
        except (TypeError, ValueError, RuntimeError):
            return None
        frame = frame.infer_objects()
    if names is None or tuple(frame.columns) == names:
        return frame
    if frame.shape[1] != len(names):
        return None
    return frame[list(names)] if set(frame.columns) == set(names) else frame


def _is_category(cells: pd.Series, all_text: bool) -> bool:
    """Typed as one, or text. Numbers with a few words among them could be either.

    Digits that recur are codes, such as a shop's, unless the whole table was left as text.
    """
    if str(cells.dtype).startswith(("category", "dictionary")):  # of pandas, or of Arrow
        return True
    if cells.dtype.kind not in "OU":
        return False
    filled = cells.dropna().astype(object)
    texts = filled[[isinstance(cell, str) for cell in filled]]
    words = texts[pd.to_numeric(texts, errors="coerce").isna()]
    if words.empty:
        recur = 0 < len(texts) == len(filled) >= 2 * texts.nunique()
        return recur and not all_text and all(text.isdigit() for text in texts)
    numbers = len(set(map(str, filled))) - words.nunique()
    require(
        numbers <= max(10, words.nunique()),
        f"Column {cells.name!r} of x holds numbers, and also {words.iloc[0]!r}. Make such "
        "cells empty (NaN), or give the column the type category.",
    )
    require(
        len(filled) < 10 or words.nunique() < len(filled),
        f"Column {cells.name!r} of x has different text in every row, such as {words.iloc[0]!r}. "
        "Convert it to numbers or dates, or leave it out.",
    )
    return True


def _levels_of(cells: pd.Series) -> pd.Series:
    return cells.astype(object).where(cells.notna(), EMPTY)


def _category(cells: pd.Series, asked: pd.Series) -> Category:
    present = set(_levels_of(cells))
    require(
        asked.dtype.kind not in "iuf"
        or asked.isna().all()
        or not all(isinstance(level, str) for level in present),
        f"Column {cells.name!r} holds text in x, but numbers in x_query. Give it the same text in "
        "both. read_table keeps a column of two words as words if it is given no columns.",
    )
    typed = list(cells.cat.categories) if isinstance(cells.dtype, pd.CategoricalDtype) else []
    known = [level for level in typed if level in present] + sorted(present - set(typed), key=str)
    require(
        len(known) <= MAX_LEVELS,
        f"Column {cells.name!r} of x has {len(known):,} levels, and the limit is {MAX_LEVELS}. "
        "Join the rare ones, or leave it out.",
    )
    return Category((*known, *sorted(set(_levels_of(asked)) - present, key=str)), len(known))


def _numbers(cells: pd.Series) -> Array:
    return as_numbers(cells.dropna(), f"Column {cells.name!r} of x")


def _stand_in(values: Array) -> float:
    median = float(np.median(values)) if len(values) else 0.0
    stand_in = math.nextafter(median, math.inf) if median else 1e-300
    while stand_in in values:
        stand_in = math.nextafter(stand_in, math.inf)
    return stand_in
