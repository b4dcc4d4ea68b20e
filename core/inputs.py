"""Turn what users pass into float64 arrays of the contract's shapes, or say what is wrong."""

import datetime
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .settings import checked, require

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

LARGEST_SQUARABLE = 1e140  # with room for sums


@dataclass(frozen=True)
class Columns:
    """The names of a frame's columns, for models that pick columns by name."""

    names: tuple[Any, ...]
    types: tuple[Any, ...] = ()  # pandas' own
    polars: bool = False
    has_codes = False  # of categories, which only `frame` turns back into their levels

    def frame(self, values: Array) -> Any:
        """Whole numbers, truth values and categories get their types back, where they fit."""
        import pandas as pd

        frame = pd.DataFrame(values, columns=list(self.names))
        for place, kind in enumerate(self.types):
            column = values[:, place]
            categories = getattr(kind, "categories", (0, 1) if kind.kind == "b" else None)
            whole = kind.kind in "iu" and (column % 1 == 0).all() and abs(column).max() < 2**53
            if whole or (categories is not None and np.isin(column, categories).all()):
                frame.isetitem(place, frame.iloc[:, place].astype("int64" if whole else kind))
        return sys.modules["polars"].from_pandas(frame) if self.polars else frame


def columns_of(x: Any) -> Columns | None:
    """None unless x is a frame."""
    frame = as_pandas(x)
    if not hasattr(frame, "columns"):
        return None
    polars = type(x).__module__.startswith("polars")
    return Columns(tuple(frame.columns), tuple(frame.dtypes), polars)


def as_pandas(values: Any) -> Any:
    """Frames and series of Polars, Arrow, Dask and the like. Anything else is unchanged."""
    if values is None or isinstance(values, np.ndarray):
        return values  # narwhals would take longer to say so than a small fit
    if nw.dependencies.is_pandas_dataframe(values) or nw.dependencies.is_pandas_series(values):
        return values  # narwhals refuses two columns of one name
    found = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    return found.to_pandas() if isinstance(found, nw.DataFrame | nw.Series) else values


def as_numbers(values: Any, name: str) -> Array:
    """A finite float64 copy. Dates become days since 1970, and durations days."""
    require(values is not None, f"{name} is missing. Pass a list or an array of numbers.")
    values = as_pandas(values)
    if hasattr(values, "columns") and len(values.columns):  # each column has a type of its own
        return np.stack([as_numbers(v, f"Column {k!r} of {name}") for k, v in values.items()], 1)
    if hasattr(values, "detach"):
        require(not values.is_complex(), f"{name} holds complex numbers. Pass real ones.")
        values = values.detach().cpu().double().numpy()
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        values = values.array.tz_convert(None)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and any(isinstance(v, datetime.date) for v in array.flat):
            array = _as_dates(array)
        if array.dtype.kind in "Mm":
            origin = np.datetime64(0, "D") if array.dtype.kind == "M" else np.timedelta64(0, "D")
            array = (array - origin) / np.timedelta64(1, "D")
        if array.dtype.kind == "O" and "pandas" in sys.modules:
            array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
        if array.dtype.kind not in "biufO":
            raise TypeError
        array = np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise InputError(
            f"{name} must hold real numbers, in rows of equal length. Convert or remove the rest."
        ) from None
    if isinstance(values, np.ma.MaskedArray):
        array[np.ma.getmaskarray(values)] = np.nan
    bad = np.unique(np.nonzero(~np.isfinite(np.atleast_1d(array)))[0])
    if len(bad):
        shown = ", ".join(map(str, bad[:5])) + (", …" if len(bad) > 5 else "")
        raise InputError(
            f"{name} has missing (NaN) or infinite values in {len(bad)} of its rows "
            f"(counting from 0: {shown}). Remove or fill those rows."
        )
    return array


def _as_dates(objects: NDArray[np.object_]) -> NDArray[np.datetime64]:
    """Python's dates and pandas' timestamps. Times with a zone become UTC."""
    import pandas as pd

    if not all(isinstance(value, datetime.date) or pd.isna(value) for value in objects.flat):
        raise TypeError  # pandas would take a number for nanoseconds
    moments = pd.to_datetime(objects.ravel(), utc=True).tz_convert(None)
    return np.reshape(moments.to_numpy(), objects.shape)


def as_context(x: Any, y: Any) -> tuple[Array, Array]:
    """x as (n, d) and y as (n,)."""
    x, y = as_pandas(x), as_pandas(y)
    if words := outcomes_of(y):
        y = y.map({words[0]: 0.0, words[1]: 1.0}).astype(float)
    inputs, labels = as_numbers(x, "x"), as_numbers(y, "y")
    require(inputs.ndim in (1, 2), f"x must have shape (n,) or (n, d), not {inputs.shape}.")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    require(labels.ndim == 1, f"y must have shape (n,), one label a row, not {labels.shape}.")
    require(
        len(inputs) == len(labels),
        f"x has {len(inputs)} rows but y has {len(labels)}. Give one label for each row of x.",
    )
    require(inputs.size, "The context is empty. Give at least one row and one column.")
    return inputs.reshape(len(inputs), -1), labels[matching_rows(x, y)]


def matching_rows(x: Any, y: Any) -> Indices | slice:
    """The rows of y that belong to those of x. pandas' objects are paired by their index."""
    if not (hasattr(x, "iloc") and hasattr(y, "iloc")) or x.index.equals(y.index):
        return slice(None)
    if x.index.is_unique and y.index.is_unique and x.index.isin(y.index).all():
        if any(_counts_from_zero(v.index) for v in (x, y)):
            warnings.warn(
                "x and y were paired by their indexes, which are in different orders. If one was "
                "numbered afresh, as by a scaler or reset_index, pass y.to_numpy().",
                stacklevel=2,
            )
        rows: Indices = y.index.get_indexer(x.index)
        return rows
    require(
        not x.index.isin(y.index).any() or any(_counts_from_zero(v.index) for v in (x, y)),
        "x and y have different indexes, so it is unclear which label belongs to which row. "
        "To pair them by index, pass y.loc[x.index]; by position, pass y.to_numpy().",
    )
    return slice(None)


def _counts_from_zero(index: Any) -> bool:
    """Such an index was made for want of one, and says nothing about the rows."""
    return np.array_equal(index, np.arange(len(index)))


def outcomes_of(y: Any) -> tuple[str, ...]:
    """The words for 0 and 1, if y is a category of two words."""
    levels = getattr(getattr(as_pandas(y), "dtype", None), "categories", ())
    return tuple(levels) if len(levels) == 2 and all(isinstance(v, str) for v in levels) else ()


def is_row(query: Any, names: Iterable[Any]) -> bool:
    """Whether it is a Series that is indexed by these names of columns."""
    return hasattr(query, "iloc") and query.ndim == 1 and set(query.index) == set(names)


def as_prompt(x: Any, y: Any, x_query: Any = None) -> tuple[Array, Array, Array]:
    """The context, and the queries as (q, d). They default to x."""
    x, x_query = as_pandas(x), as_pandas(x_query)
    inputs, labels = as_context(x, y)
    if x_query is None:
        return inputs, labels, inputs
    if hasattr(x, "columns") and is_row(x_query, x.columns) and len(x_query) == x.shape[1]:
        x_query = x_query.to_frame().T.infer_objects()
    if hasattr(x, "columns") and hasattr(x_query, "columns"):
        ours, theirs = list(x.columns), list(x_query.columns)
        require(
            set(ours) == set(theirs),
            f"x has the columns {ours} but x_query has {theirs}. Give both the same columns.",
        )
        x_query = x_query if ours == theirs else x_query[ours]
    queries, d = as_numbers(x_query, "x_query"), inputs.shape[1]
    if queries.ndim < 2 and (d == 1 or queries.size == d):
        queries = queries.reshape(-1, d)
    require(
        queries.ndim == 2 and queries.shape[1] == d,
        f"x has {d} columns, so x_query must have shape (q, {d}), not {queries.shape}.",
    )
    require(len(queries), "x_query is empty. Give at least one query, or leave it out.")
    return inputs, labels, queries


def as_noise(noise: Any) -> float:
    level: float = checked(noise, float, "noise")
    require(level >= 0, f"noise is a standard deviation, so it cannot be {level}. Use 0 or more.")
    require(level < LARGEST_SQUARABLE, f"noise = {level} is too large to square. Change its units.")
    return level
