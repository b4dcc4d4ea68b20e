"""A predictive distribution as the outputs of an ONNX graph, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from scipy import special
from torch import Tensor, distributions

from ...settings import require
from .outputs import Quantiles

DEVIATION = "standard_deviation"  # the name of an output that makes the prediction a normal mean
PARAMETERS = {
    **dict.fromkeys(("Normal", "Laplace", "Cauchy", "LogNormal", "Gumbel"), ("loc", "scale")),
    **dict.fromkeys(("Gamma", "InverseGamma"), ("concentration", "rate")),
    **dict.fromkeys(("Exponential", "Poisson"), ("rate",)),
    "StudentT": ("df", "loc", "scale"),
    "Beta": ("concentration1", "concentration0"),
    "Uniform": ("low", "high"),
    "Weibull": ("scale", "concentration"),
    "Bernoulli": ("probs",),
    "NegativeBinomial": ("total_count", "probs"),
}
MIXED, MOST_COMPONENTS = ("Normal", "Laplace", "LogNormal"), 1024  # these have a cdf in torch
BY_QUANTILES = "quantiles"
_LOWER = (0.0005, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.125, 0.16, 0.2, 0.25, 0.3, 0.4)
LEVELS = (*_LOWER, 0.5, *(round(1 - level, 4) for level in _LOWER[::-1]))


@dataclass(frozen=True)
class StoredDistribution:
    """One of torch's families by its parameters, which is exact; any other by its quantiles."""

    family: str
    mixture: bool = False

    def __post_init__(self) -> None:
        require(
            self.family in (MIXED if self.mixture else (*PARAMETERS, BY_QUANTILES)),
            f"The file names the unknown distribution {self.family[:40]!r}. Save it again.",
        )

    @staticmethod
    def of(distribution: Any) -> "StoredDistribution":
        mixture = type(distribution) is distributions.MixtureSameFamily
        kind = type(distribution.component_distribution if mixture else distribution)
        known = kind.__name__ in (MIXED if mixture else PARAMETERS)
        if known and kind is getattr(distributions, kind.__name__):
            return StoredDistribution(kind.__name__, mixture)
        return StoredDistribution(BY_QUANTILES)

    @property
    def outputs(self) -> list[str]:
        if self.family == BY_QUANTILES:
            return ["prediction", "quantiles"]
        if self.family == "Normal" and not self.mixture:
            return ["prediction", DEVIATION]
        return [*PARAMETERS[self.family], *["mixture_logits"] * self.mixture]

    def values(self, distribution: Any) -> tuple[Tensor, ...]:
        """What the graph returns, in the order of `outputs`."""
        if self.family == BY_QUANTILES:
            quantiles = [_quantile(distribution, level) for level in LEVELS]
            try:
                return distribution.mean, torch.stack(quantiles, -1)
            except NotImplementedError:
                return quantiles[LEVELS.index(0.5)], torch.stack(quantiles, -1)
        each = distribution.component_distribution if self.mixture else distribution
        values = [getattr(each, name) for name in PARAMETERS[self.family]]
        values += [distribution.mixture_distribution.logits] if self.mixture else []
        return tuple(value.clone() for value in torch.broadcast_tensors(*values))

    def rebuilt(self, values: Sequence[Tensor]) -> Any:
        if self.family == BY_QUANTILES:
            return _FromQuantiles(*values)
        require(len({value.shape for value in values}) == 1, "Its outputs differ in shape.")
        parameters = dict(zip(PARAMETERS[self.family], values, strict=False))
        each = getattr(distributions, self.family)(**parameters, validate_args=False)
        if not self.mixture:
            return each
        require(values[-1].shape[-1] <= MOST_COMPONENTS, "Its mixture has too many components.")
        weights = distributions.Categorical(logits=values[-1], validate_args=False)
        return distributions.MixtureSameFamily(weights, each, validate_args=False)


def _quantile(distribution: Any, level: float) -> Any:
    """Its icdf, without the normal's erfinv, which ONNX lacks."""
    if isinstance(distribution, distributions.Normal):
        return distribution.loc + distribution.scale * float(special.ndtri(level))
    if type(distribution).icdf is distributions.TransformedDistribution.icdf:
        transform = distributions.ComposeTransform(distribution.transforms)
        return transform(_quantile(distribution.base_dist, level))
    return distribution.icdf(torch.tensor(level))


class _FromQuantiles(distributions.Distribution):
    def __init__(self, prediction: Tensor, quantiles: Tensor) -> None:
        super().__init__(prediction.shape, validate_args=False)
        require(quantiles.shape == (*prediction.shape, len(LEVELS)), "Its outputs differ in shape.")
        self._prediction, self._quantiles = prediction, Quantiles(LEVELS, quantiles, "The file")

    @property
    def mean(self) -> Tensor:
        return self._prediction

    def icdf(self, value: Tensor) -> Tensor:
        return self._quantiles.quantile(round(float(value), 7))
