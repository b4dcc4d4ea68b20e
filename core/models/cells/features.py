"""What the network sees of each cell: its x, its row's label, and the pilot fits."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .additive import additive_pilot
from .pilots import ALTERNATIVES, standard_columns
from .spectral import Spectrum, spectral_pilot

FEATURES = 26 + ALTERNATIVES


class Rows(NamedTuple):
    """All that the network needs of each row, as tensors (b, d or 1, t, k)."""

    features: Tensor
    place: Tensor  # x, with long tails drawn in
    log_df: Tensor  # of the column's pilot fit
    effect: Tensor  # the column's part of the pilot fit, in units of the noise
    partial: Tensor  # that, plus the row's residual
    # The rest stay in float64, for the answer. They are in units of the standardised labels.
    fit: Tensor
    unit: Tensor  # the standard deviation of a new label, by the pilot
    parts: Tensor  # of the column's effect, each capped near the size of the noise
    others: Tensor  # the alternative fits, less the pilot fit
    labels: Tensor  # their centre and spread, and then `two_valued`

    def take(self, rows: slice) -> "Rows":
        return Rows(*(part[:, :, rows] for part in self))


def standardised(x: Tensor, y: Tensor, x_query: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The rows and queries with the context in [−1, 1]; y as z-scores; their centre and spread."""
    low, high = x.amin(1, keepdim=True) / 2, x.amax(1, keepdim=True) / 2
    rows = torch.where(high > low, (torch.cat([x, x_query], 1) - high - low) / (high - low), 0.0)
    first = y[:, :1].detach()
    size = (y.detach() - first).abs().amax(1, keepdim=True)
    shifted = (y - first) / torch.where(size > 0, size, 1.0)  # so that squares cannot overflow
    middle = shifted.mean(1, keepdim=True)
    deviation = ((shifted - middle).square().mean(1, keepdim=True) + (size == 0)).sqrt()
    centre = first + torch.where(size > 0, size, 1.0) * middle
    return rows.clamp(-1e4, 1e4), (shifted - middle) / deviation, centre, size * deviation


def squashed(values: Tensor) -> Tensor:
    """The identity near 0, and a square root far from it."""
    return values / (1 + values.square() / 4) ** 0.25


def two_valued(y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A weight that is 1 if y takes two values and else 0, and bounds just inside those values.

    Only two values reach Pearson's bound on the kurtosis, so moments find them smoothly in y.
    """
    skewness = (y**3).mean(1, keepdim=True)
    excess = (y**4).mean(1, keepdim=True) - skewness.square() - 1
    reach = (1 + skewness.square() / 4).sqrt() * (1 - 0.2 / y.shape[1])
    return torch.exp(-((excess / 0.05) ** 4)), skewness / 2 - reach, skewness / 2 + reach


def describe(x: Tensor, y: Tensor, x_query: Tensor, like: Tensor) -> Rows:
    """The context's rows and then the queries. The blocks' inputs get the type of `like`."""
    x, y, centre, spread = standardised(x, y, x_query)
    (b, t, d), n = x.shape, y.shape[1]
    pilot = spectral_pilot(Spectrum.of(x, n), y) if d == 1 else additive_pilot(x, y)
    middle = x[:, :n].quantile(0.5, 1, keepdim=True)
    distances = (x[:, :n] - middle).abs()
    scale = 4 * distances.quantile(0.5, 1, keepdim=True) + distances.mean(1, keepdim=True) + 1e-9
    place, low, high = (torch.asinh((end - middle) / scale) for end in (x, -1.0, 1.0))
    place = (2 * place - high - low) / (high - low)

    def padded(values: Tensor) -> Tensor:
        return functional.pad(values, (0, t - n))

    noise, two_values = pilot.noise, two_valued(y)
    residuals = (y - pilot.fit[:, :n]) / noise
    left_out = residuals / (1.05 - pilot.leverage[:, :n].tanh())
    others = pilot.alternatives - pilot.fit[..., None]
    by_row = [
        padded(torch.ones_like(y)),
        padded(squashed(y)),
        padded(squashed(residuals)),
        padded(torch.asinh(left_out)),
        padded((residuals.square() + 0.1).log() / 2),
        torch.asinh(pilot.fit),
        pilot.leverage.log() / 2 + 1,
        *torch.asinh(3 * others / noise[..., None]).unbind(2),
    ]
    by_prompt = [
        noise.log() / 2 + 0.5,
        torch.asinh((y**3).mean(1, keepdim=True)),
        two_values[0],
        torch.asinh((residuals**3).mean(1, keepdim=True)),
        ((residuals**4).mean(1, keepdim=True) + 0.5).log() - 1,
        *(y.new_full((b, 1), value) for value in (math.log(n) - 4.3, 1 / d, math.log(d) - 1)),
    ]
    effects = pilot.effects / noise[..., None, None]
    by_cell = [
        1.7 * place,
        torch.asinh(standard_columns(x, n)),
        torch.asinh(10 * (x.abs() - 1).clamp(min=0)),
        torch.exp(-10 * (1 - place.abs()).clamp(min=0)),
        scale.log(),
        *torch.asinh(effects).unbind(3),
        *pilot.df[:, None].log1p().unbind(3),
    ]
    columns = [part[..., None] for part in (*by_row, *by_prompt)] + by_cell
    features = torch.stack([part.expand(b, t, d).mT for part in columns], 3)
    effect = effects.sum(3)
    log_df = pilot.df.sum(2)[:, None].log1p().expand(b, t, d)
    for_heads = (place, log_df, effect, effect + padded(residuals)[..., None])
    for_blocks = (features, *(part.mT[..., None] for part in for_heads))
    for_answer = (
        pilot.fit[:, None, :, None],
        (noise * (1 + pilot.leverage).sqrt())[:, None, :, None],
        (pilot.effects * (1 + effects.square()).rsqrt()).transpose(1, 2),
        others[:, None],
        torch.cat([centre, spread, *two_values], 1)[:, None, None].expand(b, 1, t, 5),
    )
    return Rows._make([*(part.to(like.dtype).to(like.device) for part in for_blocks), *for_answer])
