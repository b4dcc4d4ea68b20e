"""The pilot for several columns: lines, splines and pairwise products, tuned by the evidence."""

from typing import NamedTuple

import torch
from torch import Tensor

from .pilots import Pilot, noise_variance, standard_columns

PRODUCTS = 66  # at most, over all pairs of columns


class _Fit(NamedTuple):
    coefficients: Tensor  # (b, p)
    covariance: Tensor  # (b, p, p), over the noise variance
    df: Tensor  # (b, p)
    variance: Tensor  # (b, 1), of the noise
    ratios: Tensor  # (b, groups): prior variance over noise variance, for the next round


def additive_pilot(x: Tensor, y: Tensor) -> Pilot:
    """Each model starts from the last: ridge, sparse lines, splines, then products."""
    b, n, d = len(y), y.shape[1], x.shape[2]
    features, groups, shares = _features(x, n)
    kinds = (torch.arange(groups.shape[1]) // d).clamp(max=2)
    gram, moments = features[:, :n].mT @ features[:, :n], (y[:, None] @ features[:, :n])[:, 0]

    def tuned(ratios: Tensor, rounds: int, pooling: float) -> _Fit:
        count = ratios.shape[1]
        p = int(groups[:, :count].sum())
        member = groups[:p, :count]
        alike = (kinds[:count, None] == kinds[:count]).to(y.dtype)
        for _ in range(rounds):
            prior = ratios @ member.T
            factor = torch.linalg.cholesky(gram[:, :p, :p] + torch.diag_embed(1 / prior))
            covariance = torch.cholesky_inverse(factor)
            coefficients = (covariance @ moments[:, :p, None])[..., 0]
            df = (covariance * gram[:, :p, :p]).sum(2).clamp(min=0)
            residuals = y - (features[:, :n, :p] @ coefficients[..., None])[..., 0]
            variance = noise_variance(residuals.square().sum(1, True), n - 1 - df.sum(1, True))
            size, used = coefficients.square() @ member / variance, df @ member
            ratios = updated_ratios(size, used, alike, pooling, n)
        return _Fit(coefficients, covariance, df, variance, ratios)

    def extended(ratios: Tensor, count: int, start: float) -> Tensor:
        return torch.cat([ratios, y.new_full((b, count), start / n)], 1)

    ridge = tuned(y.new_full((b, d), 1 / d), 4, 100.0)
    lines = tuned(ridge.ratios, 3, 0.1)
    splines = tuned(extended(ridge.ratios, d, 2.0), 5, 0.4)
    full = tuned(extended(splines.ratios, groups.shape[1] - 2 * d, 0.5), 4, 0.3)
    sparse = tuned(full.ratios, 3, 0.02)

    p = features.shape[2]
    coefficients = [
        torch.nn.functional.pad(fit.coefficients, (0, p - fit.coefficients.shape[1]))
        for fit in (ridge, lines, splines, full, sparse)
    ]
    blend = (coefficients[2] + coefficients[3] + coefficients[4]) / 3
    effects = features @ (blend[..., None] * shares)
    return Pilot(
        effects.sum(2),
        features @ torch.stack(coefficients, 2),
        1 / n + (features @ full.covariance * features).sum(2),
        ((splines.variance + full.variance + sparse.variance) / 3).sqrt(),
        effects.unflatten(2, (d, 3)),
        ((full.df + sparse.df) / 2 @ shares).unflatten(1, (d, 3)),
    )


def updated_ratios(size: Tensor, df: Tensor, alike: Tensor, pooling: float, n: int) -> Tensor:
    """MacKay's update of each group's prior variance: its squared coefficients over its df.

    `alike` marks the groups of one kind, and `pooling` is the df by which each leans toward them.
    """
    pooled = (size @ alike + 1e-3 / n) / (df @ alike + 0.1)
    return 1 / (1e-7 + (df + pooling) / (size + pooling * pooled))


def _features(x: Tensor, n: int) -> tuple[Tensor, Tensor, Tensor]:
    """Features (b, t, p), the group of each (p, groups), and its share in each effect (p, 3d)."""
    d = x.shape[2]
    lines = standard_columns(x, n)
    curves = spline_curves(x, lines, n, knots=12 if d <= 4 else 8)
    first, second = torch.triu_indices(d, d, 1)
    each = max(1, min(7, int((PRODUCTS / len(first)) ** 0.5)))
    smoothest = curves[..., : each - 1]
    energy = smoothest[:, :n].square().mean(1, keepdim=True)
    # Which of the curves that vanish on the context come first is a matter of rounding.
    factors = torch.cat([lines[..., None], smoothest * energy / (energy + 1e-14)], 3)
    products = (factors[:, :, first, :, None] * factors[:, :, second, None]).flatten(2)
    products = products - products[:, :n].mean(1, keepdim=True)

    sizes = torch.tensor([1] * d + [curves.shape[3]] * d + [each**2] * len(first))
    groups = torch.eye(len(sizes), dtype=x.dtype).repeat_interleave(sizes, 0)
    parts = torch.eye(3 * d, dtype=x.dtype).unflatten(0, (d, 3))
    shares = torch.cat([parts[:, 0], parts[:, 1], (parts[first, 2] + parts[second, 2]) / 2])
    return torch.cat([lines, curves.flatten(2), products], 2), groups, groups @ shares


def spline_curves(x: Tensor, lines: Tensor, n: int, knots: int) -> Tensor:
    """Natural splines (b, t, d, knots − 2), smoothest first, with a ridge penalty of ∫f″²."""
    levels = torch.linspace(0, 1, knots, dtype=x.dtype)
    # A share of even spacing keeps the knots of a discrete column apart.
    places = 0.8 * x[:, :n].quantile(levels, 1).permute(1, 2, 0) + 0.2 * (2 * levels - 1)
    straight = torch.stack([torch.ones_like(places), places], 3)
    natural = torch.linalg.qr(straight, mode="complete").Q[..., 2:]
    penalty = natural.mT @ (places[..., None] - places[..., None, :]).abs() ** 3 @ natural
    basis = (x.mT[..., None] - places[:, :, None]).abs() ** 3 @ natural
    root = torch.linalg.cholesky(penalty).mT
    basis = torch.linalg.solve_triangular(root, basis, upper=True, left=False)
    line = lines.mT[..., None]
    basis = basis - basis[:, :, :n].mean(2, keepdim=True)
    basis = basis - line * (line * basis)[:, :, :n].mean(2, keepdim=True)
    sizes, directions = torch.linalg.eigh(basis[:, :, :n].mT @ basis[:, :, :n] / n)
    total = sizes.sum(2)[..., None, None]
    # A column with two values has no curve, at queries either.
    return (basis @ directions.flip(3) * total.abs().sqrt() / (total + 1e-6)).transpose(1, 2)
