"""The features of the working model, in groups that each have one prior variance."""

import math
from functools import cached_property
from itertools import combinations, product

import torch
from torch import Tensor

from ...models.cells.additive import PRODUCTS, spline_curves
from ...models.cells.pilots import standard_columns
from ...models.cells.spectral import Spectrum
from .columns import Table

BY_LEVEL = 120  # features, at most, by which a category changes other columns' effects
LEAST_DISTINCT = 16  # values of a column that may have detail
LOWEST_BAND = 4  # cosines below this one are the splines' to fit
# Groups of one kind lean toward one prior variance. Each other group is a kind of its own.
LINES, CURVES, PAIRS, SLOPES_BY_LEVEL, CURVES_BY_LEVEL, OWN_KIND = range(6)
Group = tuple[Tensor, int]  # features (t, k), and their kind


class Column:
    """One numeric column, on the rows of the context that have it."""

    def __init__(self, x: Tensor, gaps: Tensor, features: slice) -> None:
        self.rows, self.features = torch.nonzero(~gaps)[:, 0], features  # its line and curves
        self._x = x[self.rows]
        _, self._place, self._ties = self._x.unique(return_inverse=True, return_counts=True)
        self.order, self.distinct = self.rows[self._x.argsort(stable=True)], len(self._ties)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self._x[None, :, None], len(self._x))

    @cached_property
    def _bands(self) -> tuple[Tensor, Tensor]:
        """The first and last frequency of each: all up to some end, or only the last quarter."""
        ends = torch.linspace(math.log(8), math.log(0.7 * self.distinct), 24).exp().long()
        return torch.cat([torch.full_like(ends, LOWEST_BAND), (0.75 * ends).long()]), ends.repeat(2)

    def log_odds_of_detail(self, residuals: Tensor) -> Tensor:
        """The log Bayes factor of some band of high frequencies in the residuals, against none."""
        m, own = len(self._ties), residuals[self.rows]
        if m < LEAST_DISTINCT:
            return residuals.new_tensor(-math.inf)
        sums = own.new_zeros(m).index_add(0, self._place, own) / self._ties.sqrt()
        energy = _cosine_transform(sums).square().cumsum(0) / (own @ own + 1e-300)
        (starts, ends), ratios = self._bands, own.new_tensor([0.5, 2, 8, 32, 256])[:, None]
        fitted = ratios / (1 + ratios) * (energy[ends] - energy[starts])
        logs = -((ends - starts) * ratios.log1p() + (len(own) - 8) * (-fitted).log1p()) / 2
        return logs.flatten().logsumexp(0) - math.log(logs.numel())


def _cosine_transform(values: Tensor) -> Tensor:
    """Cosines of the ranks of x stand in for `Column.spectrum`, which costs n³."""
    m = len(values)
    shift = torch.exp(-0.5j * math.pi / m * torch.arange(m, dtype=values.dtype))
    return (torch.fft.rfft(values, 2 * m)[:m] * shift).real * (2 / m) ** 0.5


class Design:
    """Lines, splines and their products, which the network can fit; and what it cannot see.

    That is categories, gaps and the extras. Their part of a fit is `hidden @ coefficients`.
    """

    def __init__(self, table: Table) -> None:
        n, self.gaps, self.table = table.n, torch.from_numpy(table.gaps), table
        x, filled, guessed = _column_features(table)
        known = torch.where(self.gaps[..., None], guessed, filled)
        present = (~self.gaps[:n, :, None]).double()
        self.lost_in_gaps = (filled - guessed)[:n] * present / present.sum(0).sqrt()  # (n, d, k)

        categories = [_centred(torch.from_numpy(each), n) for each in table.categories]
        extras = [_centred(torch.from_numpy(each), n) for each in table.extras]
        groups = _numeric_groups(known, n) + _by_level(categories, known, n)
        groups += [(each, OWN_KIND + k) for k, each in enumerate(categories + extras)]
        self.features = _side_by_side(groups, len(x))  # (t, p)
        visible = _side_by_side(_numeric_groups(filled, n), len(x))
        self.visible_count = visible.shape[1]
        self.hidden = self.features.clone()
        self.hidden[:, : self.visible_count] -= visible

        sizes = torch.tensor([group.shape[1] for group, _ in groups], dtype=torch.long)
        self.member = torch.eye(len(groups), dtype=x.dtype).repeat_interleave(sizes, 0)
        kinds = torch.tensor([kind for _, kind in groups])
        self.alike = (kinds[:, None] == kinds).double()
        starts = {CURVES: 10 / n, PAIRS: 1 / n, SLOPES_BY_LEVEL: 1 / n, CURVES_BY_LEVEL: 1 / n}
        self.first_ratios = x.new_tensor([starts.get(kind, 1.0) for _, kind in groups])
        k = filled.shape[2]
        self.columns = [
            Column(x[:n, j], self.gaps[:n, j], slice(1 + j * k, 1 + (j + 1) * k))
            for j in range(x.shape[1])
        ]


def _column_features(table: Table) -> tuple[Tensor, Tensor, Tensor]:
    """x in [−1, 1]; each cell's line and curves (t, d, k); and those if the cell were empty.

    Of an empty cell, the line is known from the other columns, and the curves by their means.
    """
    n, (t, d), raw = table.n, table.x.shape, torch.from_numpy(table.x)
    low, high = raw[:n].amin(0) / 2, raw[:n].amax(0) / 2
    x, predicted = (
        ((part - high - low) / (high - low)).clamp(-1e4, 1e4)
        for part in (raw, torch.from_numpy(table.predicted))
    )
    if d == 0:
        return x, x[..., None], x[..., None]
    lines = standard_columns(x[None], n)
    curves = spline_curves(x[None], lines, n, knots=12 if d <= 4 else 8)[0]
    present = torch.from_numpy(~table.gaps[:n, :, None]).double()
    means = ((curves[:n] * present).sum(0) / present.sum(0)).expand(t, -1, -1)
    guess = (predicted - x[:n].mean(0)) / x[:n].std(0, correction=0)
    return x, torch.cat([lines[0, ..., None], curves], 2), torch.cat([guess[..., None], means], 2)


def _side_by_side(groups: list[Group], t: int) -> Tensor:
    """After an intercept."""
    return torch.cat([torch.ones(t, 1, dtype=torch.float64), *(part for part, _ in groups)], 1)


def _centred(features: Tensor, n: int) -> Tensor:
    """With a total variance of 1 over the context."""
    centred = features - features[:n].mean(0)
    return centred / (centred[:n].square().mean(0).sum() + 1e-300).sqrt()


def _factors(columns: Tensor, n: int, count: int) -> Tensor:
    """The line and the smoothest curves of each column, without those that are only rounding."""
    energy = columns[:n, :, :count].square().mean(0)
    return columns[..., :count] * energy / (energy + 1e-14)


def _numeric_groups(columns: Tensor, n: int) -> list[Group]:
    groups = [part for c in columns.unbind(1) for part in ((c[:, :1], LINES), (c[:, 1:], CURVES))]
    if pairs := list(combinations(range(columns.shape[1]), 2)):
        factors = _factors(columns, n, max(1, min(7, int((PRODUCTS / len(pairs)) ** 0.5))))
        groups += [(_products(factors[:, i], factors[:, j]), PAIRS) for i, j in pairs]
    return groups


def _products(first: Tensor, second: Tensor) -> Tensor:
    return (first[:, :, None] * second[:, None]).flatten(1)


def _by_level(categories: list[Tensor], columns: Tensor, n: int) -> list[Group]:
    """Each level's own slopes, curves and effects of other categories, as far as they fit."""
    groups, d = [], columns.shape[1]
    levels = sum(each.shape[1] for each in categories)
    factors = _factors(columns, n, min(7, BY_LEVEL // max(1, levels * d)))
    for category, j in product(categories, range(d)):
        if category.shape[1] * d * len(categories) <= BY_LEVEL:
            groups.append((_products(category, columns[:, j, :1]), SLOPES_BY_LEVEL))
        if factors.shape[2] > 1:
            groups.append((_products(category, factors[:, j, 1:]), CURVES_BY_LEVEL))
    pairs = list(combinations(categories, 2))
    crossed = [(a, b) for a, b in pairs if a.shape[1] * b.shape[1] * len(pairs) <= BY_LEVEL]
    return groups + [(_products(*pair), PAIRS) for pair in crossed]
