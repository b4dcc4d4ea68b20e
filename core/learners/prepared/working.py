"""The working model: a closed-form fit that tells the steps what belongs to which column.

It is a Bayesian linear model on `Design`, tuned by the evidence. Along a column where that leaves
detail, such as a season or a peak, the one-column pilot is backfitted too.
"""

import torch
from torch import Tensor

from ...models.cells.additive import updated_ratios
from ...models.cells.pilots import noise_variance
from ...models.cells.spectral import spectral_pilot
from .design import Design

DETAIL = (3.0, 8.0)  # log odds at which a column's own fit starts to count, and counts in full
POOLING = 0.1


def ramp(values: Tensor, low: float, high: float) -> Tensor:
    """Exactly 0 up to `low` and 1 from `high`, with two continuous derivatives."""
    t = ((values - low) / (high - low)).clamp(0, 1)
    return t**3 * (10 - 15 * t + 6 * t**2)


class WorkingFit:
    """Labels have about unit size. Each call of `update` improves the fit."""

    def __init__(self, design: Design, y: Tensor) -> None:
        self.design, self.y, self._ratios = design, y, design.first_ratios
        self.shares: dict[int, Tensor] = {}  # column: how far its own fit counts
        self.curves: dict[int, Tensor] = {}  # column: that fit, (n,), with 0 at its gaps
        self._details: dict[int, Tensor] = {}  # column: what that fit adds to the linear model's
        self.leverages: dict[int, Tensor] = {}  # column: of that fit
        self.gap_variances = y.new_zeros(len(design.columns))  # over that of the noise
        self.precisions = torch.ones_like(y)  # of each label, over that of a row without gaps

    def update(self, trust: Tensor, backfit: bool, sparse: bool = False) -> None:
        """`trust` (n,) weighs the labels. `sparse` charges each group a df, to drop weak ones."""
        design, n = self.design, len(self.y)
        features, weights = design.features[:n], trust * self.precisions
        target = self.y - sum(self._details.values())
        gram = features.T @ (weights[:, None] * features)
        penalties = torch.cat([gram.new_full((1,), 1e-9), design.member @ (1 / self._ratios)])
        self.covariance = torch.cholesky_inverse(torch.linalg.cholesky(gram + penalties.diag()))
        self.coefficients = self.covariance @ ((weights * target) @ features)
        self.residuals = target - features @ self.coefficients
        self.df = (self.covariance * gram).sum(1).clamp(min=0)
        if backfit:
            self._backfit(weights)
        freedom = trust.sum() - self.df.sum() - sum(h.sum() for h in self.leverages.values())
        self.variance = noise_variance(weights @ self.residuals.square(), freedom)
        size = self.coefficients[1:].square() @ design.member / self.variance
        charged = self.df[1:] @ design.member + sparse
        self._ratios = updated_ratios(size, charged, design.alike, POOLING, n)
        if design.gaps.any():
            lost = torch.stack([self._lost_in_gap(j) for j in range(len(design.columns))])
            self.gap_variances = lost / self.variance
            self.precisions = 1 / (1 + design.gaps[:n].double() @ self.gap_variances)

    def effect(self, j: int) -> Tensor:
        """Column j's part of the fit, (n,)."""
        own = self.design.columns[j].features
        linear = self.design.features[: len(self.y), own] @ self.coefficients[own]
        return linear + self._details.get(j, 0.0)

    def _lost_in_gap(self, j: int) -> Tensor:
        """The variance of the part of column j's effect that its row's other cells do not give."""
        column = self.design.columns[j]
        lost = self.design.lost_in_gaps[:, j] @ self.coefficients[column.features]
        if j in self._details:
            lost = lost + self._details[j] / len(column.rows) ** 0.5
        return lost @ lost

    def _backfit(self, weights: Tensor) -> None:
        for j, column in enumerate(self.design.columns):
            before = self._details.get(j, 0.0)
            odds = column.log_odds_of_detail(weights * self.residuals + before)
            if odds <= DETAIL[0] and j not in self._details:
                continue
            effect, share = self.effect(j), ramp(odds, *DETAIL)
            for kept in (self.shares, self.curves, self._details, self.leverages):
                kept.pop(j, None)
            if share > 0:
                partial = (effect + weights * self.residuals)[column.rows]
                centre, spread = partial.mean(), partial.std() + 1e-300
                pilot = spectral_pilot(column.spectrum, ((partial - centre) / spread)[None])
                nothing = torch.zeros_like(effect)
                fit = centre + spread * pilot.fit[0]
                self.shares[j], self.curves[j] = share, nothing.index_add(0, column.rows, fit)
                added = share * (fit - (effect - before)[column.rows])
                self._details[j] = nothing.index_add(0, column.rows, added)
                self.leverages[j] = nothing.index_add(0, column.rows, share * pilot.leverage[0])
            self.residuals = self.residuals + before - self._details.get(j, 0.0)
