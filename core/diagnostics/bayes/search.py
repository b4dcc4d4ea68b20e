"""Choose among the one-row reading, the stationary kernels and a covariance in a basis."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ...errors import InputError
from ...inputs import Array
from ...learners.base import Learner
from . import fitting, stationary
from .one_row import OneRowReading, one_row_reading
from .processes import Expansion, GaussianPrior
from .responses import EXACT, Responses, misfit, unexplained
from .stationary import Stationary

ROUNDING = 1e-9  # of a share unexplained, in float64
NEARLY_EXACT = 5e-4  # a share so small that no basis is tried
AS_NEAR = 1.1  # times the least share; a kernel within this is preferred, since it has a name
ALMOST_AS_NEAR = 1.25  # the prompts do not tell priors within this apart
NAMED = 0.06  # a kernel that leaves more of J than this is not named


@dataclass(frozen=True)
class Choice:
    process: GaussianPrior
    method: str
    bounded: bool = True  # False if a prior of 100 times the variance is almost as near
    kernels: Sequence[Stationary] = ()  # the one that describes it, then any almost as near


def nearest_prior(
    learner: Learner,
    choosing: Sequence[Responses],
    more: Callable[[], Sequence[Responses]],
    inputs: Array,
    label_scale: float,
) -> Choice:
    """Priors are compared on `choosing`. `more` gives prompts to fit on, if none is near yet."""
    kernels, seen = stationary.nearest_kernels(choosing, inputs), choosing
    shares: dict[GaussianPrior, float] = {each: unexplained(each, choosing) for each in kernels}
    fits_agree = misfit(kernels[0], choosing) < EXACT
    reading = None
    if shares[kernels[0]] > ROUNDING or not fits_agree:
        with suppress(InputError):  # single rows show no finite variance at some x
            if reading := one_row_reading(learner, choosing, label_scale):
                shares[reading] = unexplained(reading, choosing)
    if min(shares.values()) > NEARLY_EXACT:
        seen = more()
        expansion = fitting.nearest_expansion(seen, choosing, inputs)
        shares[expansion] = unexplained(expansion, choosing)
        if shares[kernels[0]] < 2 * shares[expansion]:  # give them the same prompts to learn from
            shares = {each: share for each, share in shares.items() if each not in kernels}
            kernels = [stationary.refined(each, seen, inputs) for each in kernels[:2]]
            shares |= {each: unexplained(each, choosing) for each in kernels}
            kernels.sort(key=lambda each: unexplained(each, [*seen, *choosing]))
    best, named = min(shares, key=shares.__getitem__), []
    if (share := shares[kernels[0]]) <= AS_NEAR * shares[best] + ROUNDING:
        near = ALMOST_AS_NEAR * share + ROUNDING
        named = [each for each in kernels if shares[each] <= near and share <= NAMED]
        # An exact reading has the exact mean too.
        best = (
            reading if reading and shares.get(reading, 1) < EXACT and not fits_agree else kernels[0]
        )
    if isinstance(best, OneRowReading):
        return Choice(best, "J on one-row prompts, which needs no basis", True, named)
    if isinstance(best, Expansion):
        method, wider = f"a fit in {best.basis.name}", fitting.widened(best)
    else:
        assert isinstance(best, Stationary)
        start = replace(best, ratio=min(100 * best.ratio, stationary.RATIOS[1]))
        method, wider = (
            "a fit of stationary kernels",
            [stationary.refined(start, seen, inputs, True)],
        )
    limit = ALMOST_AS_NEAR * unexplained(best, seen) + ROUNDING
    bounded = all(unexplained(each, seen) > limit for each in wider)
    return Choice(fitting.with_mean(best, seen, inputs), method, bounded, named)
