"""What a user's model returns: numbers, quantiles, or a `torch.distributions` object."""

import math
import numbers
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor, distributions

from ...errors import InputError
from ...formatting import number
from ...settings import require
from ..distributions import LabelDistribution

Shape = tuple[int, ...]
SAMPLES = 20_000  # for the quantiles of a distribution that has no cdf


class CannotFit(InputError):
    """The model gave no usable answer on this prompt, and may give one on another."""


@dataclass(frozen=True)
class Output:
    """A model's answer, with one prediction in `fit` for each place in the expected shape."""

    fit: Tensor  # on the CPU, in the model's precision
    distribution: LabelDistribution | None = None


def read_output(output: Any, shape: Shape, levels: Sequence[float] | None, name: str) -> Output:
    """The prediction is a distribution's mean, or else its median."""
    output = unwrapped(_as_a_whole(output, shape, levels))
    if isinstance(output, distributions.Distribution):
        each = FromTorch(marginals(output), shape, name)
        return Output(_shaped(each.centre(), shape, name), each)
    if isinstance(output, Mapping) and output and all(isinstance(k, numbers.Real) for k in output):
        levels = quantile_levels(sorted(output))
        output = torch.stack([_shaped(output[level], shape, name) for level in sorted(output)], -1)
    values = _tensor(output, name)
    if levels is None or _fits(values, shape):
        return Output(_shaped(values, shape, name))
    quantiles = Quantiles(tuple(levels), _shaped(values, (*shape, len(levels)), name), name)
    return Output(quantiles.interpolated(0.5), quantiles)


def _as_a_whole(output: Any, shape: Shape, levels: Sequence[float] | None) -> Any:
    """A tuple may hold a number for each query, or the predictions at each of the levels."""
    if not isinstance(output, tuple):
        return output
    shapes = [getattr(v, "shape", () if isinstance(v, numbers.Real) else None) for v in output]
    sizes = {None if each is None else math.prod(each) for each in shapes}
    if levels and len(output) == len(levels) and sizes == {math.prod(shape)}:
        return dict(zip(levels, output, strict=True))
    return list(output) if len(output) == math.prod(shape) and sizes == {1} else output


def unwrapped(output: Any) -> Any:
    """The `logits` of an output object, as Hugging Face's models return, or a tuple's first."""
    if (logits := logits_of(output)) is not None:
        return logits
    return unwrapped(output[0]) if isinstance(output, tuple) and output else output


def logits_of(output: Any) -> Any:
    if isinstance(output, distributions.Distribution):  # some have logits of their own
        return None
    return output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)


def quantile_levels(levels: Any) -> tuple[float, ...]:
    with suppress(TypeError, ValueError):
        found = tuple(round(float(level), 7) for level in levels)  # 0.1 in float32 is not 0.1
        if len(found) > 1 and (np.diff([0, *found, 1]) > 0).all():
            return found
    raise InputError(
        "Quantiles need two or more rising levels strictly between 0 and 1, such as "
        f"(0.1, 0.5, 0.9), not {str(levels)[:80]}."
    )


@dataclass(frozen=True)
class Quantiles(LabelDistribution):
    """Linear in the normal score between the given levels, and beyond them."""

    levels: tuple[float, ...]
    values: Tensor  # (…, levels)
    name: str

    def interpolated(self, level: float) -> Tensor:
        values = self.values.sort(-1).values  # fitted quantiles may cross
        scores = special.ndtri(self.levels)
        if level in self.levels:
            return values[..., self.levels.index(level)]
        upper = int(np.searchsorted(self.levels, level).clip(1, len(scores) - 1))
        share = (special.ndtri(level) - scores[upper - 1]) / (scores[upper] - scores[upper - 1])
        return values[..., upper - 1].lerp(values[..., upper], float(share))

    def quantile(self, level: float) -> Tensor:
        first, last = self.levels[0], self.levels[-1]
        if not first - 1e-9 <= level <= last + 1e-9:
            warnings.warn(
                f"{self.name} gives quantiles from {number(first)} to {number(last)}, so those "
                "further out assume normal tails.",
                stacklevel=2,
            )
        return self.interpolated(level).detach().double()


@dataclass(frozen=True)
class FromTorch(LabelDistribution):
    inner: Any  # a distribution of single numbers
    shape: Shape
    name: str

    def centre(self) -> Any:
        """In the distribution's own shape."""
        with suppress(NotImplementedError):
            if self.inner.mean.isfinite().any():  # a Cauchy distribution has none
                return self.inner.mean
        if isinstance(self.inner, distributions.StudentT):
            return self.inner.loc
        with suppress(NotImplementedError):
            return self.inner.icdf(torch.tensor(0.5))
        raise InputError(
            f"{self.name} returned a {type(self.inner).__name__}, for which torch gives neither a "
            "mean nor a median. Return another distribution, quantiles or the predictions."
        )

    def quantile(self, level: float) -> Tensor:
        inner = self.inner
        with torch.no_grad():
            if isinstance(inner, distributions.StudentT):  # torch has no cdf for it
                df, centre, scale = (self._plain(v) for v in (inner.df, inner.loc, inner.scale))
                return centre + scale * torch.from_numpy(special.stdtrit(df.numpy(), level))
            with suppress(NotImplementedError):
                return self._plain(inner.icdf(torch.tensor(level)))
            with suppress(NotImplementedError, ValueError):
                return self._plain(self._by_bisection(level))
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                draws = inner.sample((SAMPLES,)).cpu()
            return self._plain(draws.kthvalue(math.ceil(level * SAMPLES), 0).values)

    def _by_bisection(self, level: float) -> Tensor:
        reach = self.inner.stddev / math.sqrt(min(level, 1 - level))  # by Chebyshev's inequality
        low, high = self.inner.mean - reach, self.inner.mean + reach
        low = low.clamp(min=getattr(self.inner.support, "lower_bound", -math.inf))
        for _ in range(50):
            middle = (low + high) / 2
            below = self.inner.cdf(middle) < level
            low, high = torch.where(below, middle, low), torch.where(below, high, middle)
        return high

    def log_density(self, labels: Tensor) -> Tensor | None:
        with suppress(NotImplementedError), torch.no_grad():
            if not self.inner.support.is_discrete:
                possible = self.centre().nan_to_num()
                labels = labels.expand(self.shape).reshape(possible.shape)
                labels = labels.to(possible.dtype).to(possible.device)
                inside = self.inner.support.check(labels)
                density = self.inner.log_prob(torch.where(inside, labels, possible))
                return self._plain(torch.where(inside, density, -math.inf))
        return None

    def _plain(self, values: Tensor) -> Tensor:
        return _shaped(values, self.shape, self.name).detach().double()


@dataclass(frozen=True)
class Joined(LabelDistribution):
    """The answers of several calls, as one answer to all their queries."""

    parts: Sequence[Output]
    sequences: bool = False  # each query has a row of outputs, whose last is its answer

    def prediction(self) -> Tensor:
        return self._joined([part.fit.detach().double() for part in self.parts])

    def quantile(self, level: float) -> Tensor:
        return self._joined([each.quantile(level) for each in self._distributions()])

    def log_density(self, labels: Tensor) -> Tensor | None:
        shapes = [(len(part.fit), 1) if self.sequences else part.fit.shape for part in self.parts]
        pieces = labels.split([math.prod(shape) for shape in shapes])
        found = [
            each.log_density(piece.reshape(shape))
            for each, piece, shape in zip(self._distributions(), pieces, shapes, strict=True)
        ]
        known = [density for density in found if density is not None]
        return self._joined(known) if len(known) == len(found) else None

    def _distributions(self) -> list[LabelDistribution]:
        found = [part.distribution for part in self.parts if part.distribution is not None]
        require(
            len(found) == len(self.parts),
            "The model returned a distribution on one prompt and plain numbers on another. "
            "Return the same kind every time.",
        )
        return found

    def _joined(self, pieces: list[Tensor]) -> Tensor:
        return torch.cat([piece[:, -1] if self.sequences else piece.flatten() for piece in pieces])


def marginals(joint: Any) -> Any:
    while isinstance(joint, distributions.Independent):
        joint = joint.base_dist
    if isinstance(
        joint, distributions.MultivariateNormal | distributions.LowRankMultivariateNormal
    ):
        return distributions.Normal(joint.mean, joint.stddev, validate_args=False)
    return joint


def _tensor(output: Any, name: str) -> Tensor:
    try:
        if isinstance(output, list | tuple) and all(isinstance(v, Tensor) for v in output):
            output = torch.stack(list(output))
        values = output if isinstance(output, Tensor) else torch.from_numpy(np.array(output))
    except (TypeError, ValueError, RuntimeError):
        raise CannotFit(
            f"{name} returned {type(output).__name__}, not numbers. Return one prediction for "
            "each query, a torch distribution, or quantiles as {0.1: …, 0.5: …, 0.9: …}."
        ) from None
    require(not values.is_complex(), f"{name} returned complex numbers. Return real ones.")
    values = values.cpu()  # before any change of precision: Apple's GPUs have no float64
    return values if values.is_floating_point() else values.double()


def _fits(values: Tensor, shape: Shape) -> bool:
    """Axes of length 1 may be extra or missing."""
    return [size for size in values.shape if size != 1] == [size for size in shape if size != 1]


def _shaped(output: Any, shape: Shape, name: str) -> Tensor:
    values = _tensor(output, name)
    if not _fits(values, shape):
        wanted = tuple(size for size in shape if size != 1) or (1,)
        advice = "y is given without a last axis, not as (b, n, 1)."
        if values.ndim > 1 and _fits(values[..., 0], shape):
            advice += " If these are quantiles, give their levels: quantiles=(0.1, 0.5, 0.9)."
        raise CannotFit(
            f"{name} returned shape {tuple(values.shape)} where {wanted} was expected. Return one "
            f"prediction for each query, alone or first in a tuple. {advice}"
        )
    return values.reshape(shape)
