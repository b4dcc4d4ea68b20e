"""Least squares and ridge regression."""

from dataclasses import dataclass

from torch import Tensor

from ...inputs import Array
from ..base import Learner
from ..derivatives import Derivatives
from ..traits import Traits
from .base import Classical, Penalised
from .design import Design, standardised
from .maps import Smoother
from .search import Path


@dataclass(frozen=True)
class LeastSquares(Classical):
    """S = X_q·X⁺, so df is the rank. Of several solutions it takes the one of least norm."""

    intercept: bool = True
    name = "ols"

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        return Design.of(x, self.intercept).ridge(x_query, 0.0)


class Ridge(Penalised):
    """Minimises |y − Xw|²/2n + penalty·|w|²/2."""

    name = "ridge"

    def smoother(self, x: Array, y: Array, x_query: Array) -> Smoother:
        x, x_query = standardised(x, x_query, self.standardise)
        return Design.of(x, self.intercept).ridge(x_query, len(x) * float(self.penalty))

    def path(self, setting: str, x: Array, y: Array) -> Path:
        x, _ = standardised(x, x, self.standardise)
        return Design.of(x, self.intercept).ridge_path(per=len(x))


@dataclass(frozen=True)
class Averaging(Learner, Derivatives):
    """ŵ = mean of y_j·x_j: one gradient step from 0, unbiased when x ~ N(0, I)."""

    name = "averaging"
    traits = Traits(linear=True, ignores_order=True)

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        smoother = self.jacobian(x, y, x_query)
        return smoother @ y.to(smoother.dtype)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return x_query @ x.T / len(x)
