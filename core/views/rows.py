"""A user's rows as a prompt, with the names that their figures show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..encoding import Encoding
from ..inputs import Array, Indices, as_context, as_pandas, outcomes_of
from ..tasks import Prompt


@dataclass(frozen=True)
class Rows(Prompt):
    x_names: tuple[str, ...]
    y_name: str
    dates: tuple[bool, ...]  # which columns of x are days since 1970
    lines: Indices  # (n,) a frame's index if it numbers the rows, else their positions
    encoding: Encoding | None = None  # of categories and gaps, if x has any
    outcomes: tuple[str, ...] = ()  # the user's words for y = 0 and y = 1

    @property
    def levels(self) -> tuple[tuple[str, ...] | None, ...]:
        """For each column of x, the name of each code; None for numbers."""
        return self.encoding.levels if self.encoding else (None,) * len(self.x_names)

    @property
    def gaps(self) -> NDArray[np.bool_]:
        """(n, d): the cells of x that were empty."""
        return self.encoding.gaps(self.x) if self.encoding else np.zeros(self.x.shape, bool)


def table_rows(x: Any, y: Any) -> Rows:
    """For learners that `encoded` has given the rows' encoding."""
    encoding = Encoding.of(x)
    return named_rows(*as_context(encoding.coded(x) if encoding else x, y), x, y)


def named_rows(inputs: Array, labels: Array, x: Any, y: Any) -> Rows:
    """The numbers of x and y, with the names and types that they have as frames or series."""
    x, y = as_pandas(x), as_pandas(y)
    frame = pd.DataFrame(x if isinstance(x, pd.DataFrame | pd.Series) else inputs)
    usual = ["x"] if frame.shape[1] == 1 else [f"x{k + 1}" for k in range(frame.shape[1])]
    unnamed = isinstance(frame.columns, pd.RangeIndex) or not frame.columns.is_unique
    y_name = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
    numbered = frame.index.dtype.kind in "iu" and frame.index.is_unique
    return Rows(
        *(inputs, labels, labels, 0.0),
        x_names=tuple(usual if unnamed else map(str, frame.columns)),
        y_name=str(y_name or "y"),
        dates=tuple(kind.kind == "M" for kind in frame.dtypes),
        lines=frame.index.to_numpy() if numbered else np.arange(len(labels)),
        encoding=Encoding.of(x),
        outcomes=outcomes_of(y),
    )
