"""The pilot for one column: shrinkage in the eigenbasis of the cubic smoothing spline."""

from typing import NamedTuple

import torch
from torch import Tensor

from .pilots import Pilot, noise_variance, standard_columns

# A component of eigenvalue e has prior variance height / (1 + (corner / e)^decay), in units of
# the noise. A decay of 1 with a high corner is the smoothing spline itself.
DECAYS = (0.7, 1.0, 2.0, 4.0)
CORNERS, HEIGHTS = 20, 9
LOG_HEIGHTS = (-1.5, 16.0)


class Spectrum(NamedTuple):
    """What the pilot needs of x alone."""

    slope: Tensor  # (b, t, 1): x, centred and of length 1
    basis: Tensor  # (b, t, n)
    left: Tensor  # (b, priors, n): the share of each component that a prior leaves unfitted
    log_determinants: Tensor  # (b, priors), of `left`

    @classmethod
    def of(cls, x: Tensor, n: int) -> "Spectrum":
        slope = standard_columns(x, n) / n**0.5
        basis, eigenvalues = _spline_basis(x, slope, n)
        left = 1 / (1 + _prior_ratios(eigenvalues, n))
        return cls(slope, basis, left, left.log().sum(2))


def spectral_pilot(spectrum: Spectrum, y: Tensor) -> Pilot:
    """Averages a grid of Gaussian priors, each weighted by its marginal likelihood."""
    n, (slope, basis, left, log_determinants) = y.shape[1], spectrum
    along = y[:, None] @ slope[:, :n]
    scores = _weighted(y, basis[:, :n])
    energy = scores.square()
    # Tied x leave directions that the basis cannot fit. They hold pure noise.
    pure = (y.square().sum(1, True) - along[:, 0].square() - energy.sum(1, True)).clamp(min=0)

    freedom = y.new_tensor(max(n - 2, 0))
    variances = noise_variance(_weighted(energy, left.mT) + pure, freedom)
    evidence = (log_determinants - freedom * variances.log()) / 2
    weights = evidence.softmax(1)
    variance = (weights * variances).sum(1, True)
    kept = 1 - _weighted(weights, left)
    by_decay = list(zip(evidence.chunk(len(DECAYS), 1), left.chunk(len(DECAYS), 1), strict=True))
    slowest, fastest = (
        1 - _weighted(e.softmax(1), part) for e, part in (by_decay[0], by_decay[-1])
    )

    filters = [
        kept,
        kept / (kept + 12 * (1 - kept)),
        kept / (kept + (1 - kept) / 12),
        slowest,
        fastest,
        _peaks(energy / variance, kept),
    ]
    curves = torch.stack([_weighted(each * scores, basis.mT) for each in filters], 2)
    slope_kept = along.square() / (along.square() + variance[..., None])
    line = slope * along * slope_kept
    leverage = 1 / n + slope.square() + _weighted(kept, basis.square().mT)[..., None]
    fits, df = line + curves, kept.sum(1)[:, None, None]
    return Pilot(
        fits[..., 0],
        fits[..., 1:],
        leverage[..., 0],
        variance.sqrt(),
        torch.stack([line, curves[..., :1], torch.zeros_like(line)], 3),
        torch.cat([slope_kept, df, torch.zeros_like(df)], 2),
    )


def _weighted(weights: Tensor, rows: Tensor) -> Tensor:
    """(b, k) times (b, k, m). Under `vmap`, a batched product would copy `rows` for each query."""
    return weights @ rows[0] if len(rows) == 1 else (weights[:, None] @ rows)[:, 0]


def _spline_basis(x: Tensor, slope: Tensor, n: int) -> tuple[Tensor, Tensor]:
    """The Demmler–Reinsch functions at all rows (b, t, n), smoothest last; their eigenvalues."""
    kernel = (x - x[:, :n].mT).abs() ** 3 / 12
    lines = torch.cat([torch.full_like(slope, n**-0.5), slope], 2)
    kernel = kernel - (kernel @ lines[:, :n]) @ lines[:, :n].mT
    kernel = kernel - lines @ (lines[:, :n].mT @ kernel[:, :n])
    eigenvalues, vectors = torch.linalg.eigh(kernel[:, :n])
    eigenvalues = eigenvalues.clamp(min=1e-30)
    # Fades out the eigenvalues that are rounding error.
    inverse = eigenvalues**3 / (eigenvalues**4 + (1e-13 * n) ** 4)
    at_queries = kernel[:, n:] @ vectors * inverse[:, None]
    return torch.cat([vectors * (eigenvalues * inverse)[:, None], at_queries], 1), eigenvalues


def _prior_ratios(eigenvalues: Tensor, n: int) -> Tensor:
    """Prior variance over noise variance (b, priors, n), with the decay as the slowest index."""
    dtype = eigenvalues.dtype
    # Component k of an even design has an eigenvalue near n / (12 k⁴).
    corners = n / 12 / torch.logspace(0, 1, CORNERS, base=max(n, 2), dtype=dtype) ** 4
    heights = torch.linspace(*LOG_HEIGHTS, HEIGHTS, dtype=dtype).exp()
    heights = torch.cat([heights.new_zeros(1), heights])  # 0 stands for a straight line
    distances = (corners[:, None] / eigenvalues[:, None]).log()
    shapes = torch.sigmoid(-eigenvalues.new_tensor(DECAYS)[:, None, None] * distances[:, None])
    shapes = shapes * torch.sigmoid(4 * (eigenvalues / (1e-13 * n)).log())[:, None, None]
    return (shapes[:, :, :, None] * heights[:, None]).flatten(1, 3)


def _peaks(energy: Tensor, kept: Tensor) -> Tensor:
    """Keeps only the bands that stand out from the noise, as a season's do."""
    padded = torch.nn.functional.pad(energy, (2, 2))
    near, far = padded[:, 1:-3] + padded[:, 3:-1], padded[:, :-4] + padded[:, 4:]
    local = 0.3 * energy + 0.25 * near + 0.1 * far
    return local**3 / (local**3 + 3.5**3) * kept / (kept + 0.003 * (1 - kept))
