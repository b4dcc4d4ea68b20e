"""Any learner on a table with categories and gaps, once `Encoding` has made it numbers."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from ..encoding import EMPTY, Category, Encoding
from ..errors import InputError
from ..inputs import Array, Columns
from .base import Capability, Learner
from .capabilities import Predictive, ReadsColumns, ReadsEncoding, Tunes
from .distributions import LabelDistribution
from .external.estimators import Refitted
from .external.learner import OutsideLearner
from .traits import Cost, Traits
from .wrapper import Wrapper


def encoded(learner: Learner, encoding: Encoding | None) -> Learner:
    """The learner for a coded x. Unless it fits them itself, gaps are medians to it.

    Wrap a learner in `Rescaled` before this, since a code has no scale.
    """
    if encoding is None:
        return learner
    if own := learner.capability(ReadsEncoding):
        return own.with_encoding(encoding)
    if not any(encoding.levels):
        return learner
    if isinstance(learner, OutsideLearner):
        function = learner.model.function
        if isinstance(function, Refitted) and function.is_scikit_learn:  # it encodes them itself
            return learner.with_columns(_Decoded(encoding.names, columns=encoding.columns))
    return Indicators(learner, encoding)


def indicators(x: Tensor, encoding: Encoding) -> Tensor:
    """A coded x, with a 0/1 column for each level in place of a category's codes."""
    columns = [
        (cells == torch.arange(column.known)).to(x.dtype) if isinstance(column, Category) else cells
        for cells, column in zip(x.split(1, -1), encoding.columns, strict=True)
    ]
    return torch.cat(columns, -1)


@dataclass(frozen=True)
class _Decoded(Columns):
    columns: tuple[Any, ...] = ()
    has_codes = True

    def frame(self, values: Array) -> Any:
        frame = super().frame(values)
        for place, column in enumerate(self.columns):
            if isinstance(column, Category):
                cells = pd.Series(column.levels).iloc[values[:, place].astype(int)]
                known = [level for level in column.levels if level != EMPTY]
                frame.isetitem(place, pd.Categorical(cells.where(cells != EMPTY), known))
        return frame


class Indicators(Wrapper, Predictive, Tunes):
    """The inner learner gets a 0/1 column for each level. A new level has 0 in all of them."""

    encoding: Encoding

    def __init__(self, inner: Learner, encoding: Encoding) -> None:
        super().__init__(inner, inner.label)
        self.encoding = encoding
        self._counts = [c.known if isinstance(c, Category) else 0 for c in encoding.columns]
        self._d = sum(max(count, 1) for count in self._counts)
        try:
            inner.require_shape(1, self._d)
        except InputError as error:
            raise InputError(f"Each level of a category counts as a column. {error}") from None
        if reader := inner.capability(ReadsColumns):  # the frame's names no longer fit
            self.inner = reader.with_columns(Columns(tuple(range(self._d))))

    @cached_property
    def traits(self) -> Traits:
        return dataclasses.replace(self.inner.traits, dimension=len(self._counts), reference=None)

    @cached_property
    def key(self) -> str:
        return f"indicators {self._counts} {self.inner.key}"

    def capability(self, kind: type[Capability]) -> Capability | None:
        return None if kind is ReadsColumns else super().capability(kind)

    def cost(self, n: int, d: int) -> Cost:
        return self.inner.cost(n, self._d)

    def inner_context(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return self._wide(x), y

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self.inner.derivatives.predict_batch(self._wide(x), y, self._wide(x_query))

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self.inner.derivatives.jacobian(self._wide(x), y, self._wide(x_query))

    def degrees_of_freedom(self, x: Tensor, y: Tensor) -> Tensor:
        return self.inner.derivatives.degrees_of_freedom(self._wide(x), y)

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        return self._inner_as(Predictive).distribution(self._wide(x), y, self._wide(x_query))

    def choice(self, x: Array, y: Array) -> tuple[Learner, Array, Array]:
        chosen, left, right = self._inner_as(Tunes).choice(self._wide(torch.tensor(x)).numpy(), y)
        return Indicators(chosen, self.encoding), left, right

    def _wide(self, x: Tensor) -> Tensor:
        return indicators(x, self.encoding)
