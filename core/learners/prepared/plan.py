"""One prompt as a sum of fits by the network, and a part in closed form."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...encoding import Encoding
from ...models.cells.features import two_valued
from ..tensors import values_of
from .columns import prepared
from .copies import originals
from .design import LEAST_DISTINCT, Design
from .screen import label_trust
from .working import WorkingFit

ROUNDS = 14
# Beside a column that is fitted apart, the sparse working model fits the others with less variance.
NETWORK_SHARE = 0.2
LEVEL_DF = 10  # by which the noise variance of a level leans toward that of all rows


Fit = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Plan:
    """ŷ = offset + weight·(the network's fit to this x, y and x_query)."""

    x: Tensor
    y: Tensor
    x_query: Tensor
    trust: Tensor  # in each label that was given
    offset: Tensor | float = 0.0
    weight: Tensor | float = 1.0
    widening: Tensor | float = 1.0  # the spread of a new label, over what the network says
    classes: tuple[Tensor, Tensor, Tensor] | None = None  # as from `two_valued`

    def completed(self, fit: Tensor) -> Tensor:
        mean = self.offset + self.weight * fit
        if self.classes is None:
            return mean
        weight, low, high = self.classes
        return mean + weight * (mean.clamp(low, high) - mean)


def planned(x: Tensor, y: Tensor, x_query: Tensor, encoding: Encoding | None, network: Fit) -> Plan:
    """For y in float64. A table that needs none of the steps keeps its very y."""
    rows, n = values_of(torch.cat([x, x_query])), len(y)
    row = torch.arange(n)
    if (found := originals(rows[:n], values_of(y))) is not None:
        rows = np.vstack([rows[np.unique(found, return_index=True)[1]], rows[n:]])
        row, n = torch.from_numpy(found), int(found.max()) + 1
        y = y.new_zeros(n).index_add(0, row, y) / row.bincount()
    table = prepared(rows, n, encoding)
    inputs = torch.from_numpy(table.x) if table.x.size else y.new_zeros(len(rows), 1)
    plain = Plan(inputs[:n], y, inputs[n:], y.new_ones(len(row)))
    if y.amin() == y.amax() or not (table.x.size or table.categories or table.extras):
        return plain
    design = Design(table)
    trust = label_trust(design, y)
    is_clean = bool((trust == 1).all()) and not design.hidden.any()
    if is_clean and (inputs.shape[1] == 1 or n < LEAST_DISTINCT):
        return plain

    y = torch.where(trust > 0, y, y.detach().median())
    size = (y - y[0]).detach().abs().max().clamp(min=1e-300)  # so that squares cannot overflow
    centre = y.mean()
    spread = size * (((y - centre) / size).square().mean() + 1e-300).sqrt()
    fit = WorkingFit(design, (y - centre) / spread)
    for step in range(ROUNDS):
        fit.update(trust, backfit=step % 2 == 1 and step > 1, sparse=step > ROUNDS / 2)
    apart = fit.shares if inputs.shape[1] > 1 else {}
    if is_clean and not apart:
        return plain

    # A label keeps its residual as far as it is trusted, and as far as its row is known.
    residuals = trust * fit.precisions * fit.residuals
    removed, working = design.hidden @ fit.coefficients, design.features @ fit.coefficients
    weight = y.new_ones(len(rows))
    for j, share in apart.items():
        curve, smooth = _fitted_apart(fit, j, inputs[:, j], residuals, network)
        removed, working = removed + share * curve, working + share * (curve - smooth)
        weight = weight + share * (NETWORK_SHARE - weight)
    used = torch.arange(n)
    if len(design.columns) == 1:  # a row without its only x is the working model's alone
        used, weight = design.columns[0].rows, (~design.gaps[:, 0]).double()
    labels = fit.y - fit.residuals + residuals - removed[:n]
    is_class, low, high = (part[0, 0] for part in two_valued(fit.y[None]))
    return Plan(
        x=inputs[used],
        y=spread * labels[used],
        x_query=inputs[n:],
        trust=trust[row],
        offset=centre + spread * (weight * removed + (1 - weight) * working)[n:],
        weight=weight[n:],
        widening=_widening(fit, trust, used, apart).detach(),
        classes=(is_class, centre + spread * low, centre + spread * high),
    )


def _fitted_apart(
    fit: WorkingFit, j: int, x: Tensor, residuals: Tensor, network: Fit
) -> tuple[Tensor, Tensor]:
    """Column j's effect at all rows: by the network on that column alone, and by its spline."""
    design, column = fit.design, fit.design.columns[j]
    places, back = x.unique(return_inverse=True)
    labels = (fit.curves[j] + residuals)[column.rows]
    curve = network(x[column.rows, None], labels, places[:, None])[back]
    features = (design.features - design.hidden)[:, column.features]
    smooth = features @ fit.coefficients[column.features]
    return torch.where(design.gaps[:, j], smooth, curve), smooth


def _widening(fit: WorkingFit, trust: Tensor, used: Tensor, apart: Iterable[int]) -> Tensor:
    """The network sees too little noise, and nothing of the error in what was taken out."""
    design, n = fit.design, len(trust)
    noise = 1 + design.gaps[n:].double() @ fit.gap_variances
    squares = fit.precisions * (trust * fit.residuals).square() + 1e-300
    for indicators in map(torch.from_numpy, design.table.categories):
        totals, counts = (squares / squares.mean()) @ indicators[:n], indicators[:n].sum(0)
        noise = noise * (indicators[n:] @ ((totals + LEVEL_DF) / (counts + LEVEL_DF)))
    curves_df = sum(fit.leverages[j].sum() for j in apart)
    error = (design.hidden[n:] @ fit.covariance * design.hidden[n:]).sum(1) + curves_df / n
    df = curves_df + fit.df[design.visible_count :].sum()
    seen = (trust.square() * fit.precisions)[used].mean() * (1 - df / n)
    return ((noise + error) / seen.clamp(min=0.1)).sqrt()
