"""The member of each classical family whose smoother matrix is nearest to a given J."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from ..errors import InputError
from ..inputs import Array
from ..labels import is_binary
from ..learners.classical.base import Classical
from ..learners.classical.gp import GaussianProcess
from ..learners.classical.lasso import Lasso
from ..learners.classical.linear import LeastSquares, Ridge
from ..learners.classical.local import LocalLinear, NadarayaWatson
from ..learners.classical.logistic import Logistic
from ..learners.classical.neighbours import NearestNeighbours
from ..learners.classical.polynomial import Polynomial
from ..learners.classical.search import best_setting, size_of
from ..learners.classical.spline import Spline

DIGITS = 4  # of a setting that is reported


@dataclass(frozen=True)
class Family:
    name: str
    phrase: str  # for a sentence, with its settings in braces
    variants: tuple[Classical, ...]  # each is searched over its settings marked "gcv"


# Simplest first, which is how ties are broken.
FAMILIES = (
    Family("ols", "least squares", (LeastSquares(), LeastSquares(intercept=False))),
    Family("polynomial", "a degree-{degree} polynomial", (Polynomial("gcv"),)),
    Family(
        "ridge",
        "ridge regression with penalty {penalty:.3g}",
        (Ridge("gcv"), Ridge("gcv", intercept=True)),
    ),
    Family("knn", "{k}-nearest neighbours", (NearestNeighbours("gcv"),)),
    Family(
        "nadaraya-watson",
        "a Nadaraya–Watson smoother of bandwidth {bandwidth:.3g}",
        (NadarayaWatson("gcv"),),
    ),
    Family(
        "local-linear",
        "local linear regression of bandwidth {bandwidth:.3g}",
        (LocalLinear("gcv"),),
    ),
    Family("spline", "a smoothing spline with {df:.3g} df", (Spline("gcv"),)),
    Family(
        "lasso",
        "the lasso with penalty {penalty:.3g}",
        (Lasso("gcv"), Lasso("gcv", intercept=True)),
    ),
    Family(
        "logistic",
        "logistic regression with penalty {penalty:.3g}",
        tuple(
            Logistic(penalty, intercept) for intercept in (False, True) for penalty in (0.0, "gcv")
        ),
    ),
    Family(
        "polynomial ridge",
        "a degree-{degree} polynomial ridge",
        (Polynomial("gcv", "gcv", (-1.0, 1.0)), Polynomial("gcv", "gcv")),
    ),
    Family(
        "gp",
        "a Gaussian process of length scale {length_scale:.3g}",
        (GaussianProcess("gcv", 1.0, "gcv"),),
    ),
)


@dataclass(frozen=True)
class Target:
    """What a learner did on one prompt."""

    x: Array
    y: Array
    fitted: Array
    jacobian: Array


@dataclass(frozen=True)
class Nearest:
    learner: Classical
    unexplained: float  # ‖J − S‖²/‖J‖²
    misfit: float  # between the two fits, as a share of |y|²
    df: float


def nearest(family: Family, target: Target) -> Nearest | None:
    """None if the family does not apply to the prompt."""
    found = []
    for variant in family.variants:
        if _applies(variant, target):
            for member in _candidates(variant, target):
                with suppress(InputError):
                    found.append(_measured(member, target))
    if not found:
        return None
    return found[ranking([one.unexplained for one in found], [one.misfit for one in found])[0]]


def ranking(unexplained: list[float], misfits: list[float]) -> list[int]:
    """Indices from nearest to farthest. A tie goes to the earlier, unless a later fits far better.

    The fit is what tells a lasso that keeps every column from least squares.
    """
    distances, errors = np.sqrt(unexplained), np.sqrt(misfits)
    left, order = list(range(len(distances))), []
    while left:
        least = distances[left].min()
        # What float32 or finite differences leave in J must not buy a richer family the lead.
        tied = [i for i in left if distances[i] <= least + min(0.02 * least, 1e-4) + 2e-6]
        order.append(next(i for i in tied if errors[i] <= 10 * errors[tied].min() + 2e-6))
        left.remove(order[-1])
    return order


def _applies(variant: Classical, target: Target) -> bool:
    domain = getattr(variant, "domain", None)
    return (
        variant.traits.dimension in (None, target.x.shape[1])
        and (not variant.traits.binary or is_binary(torch.from_numpy(target.y)))
        # Some margin, as the Bayes rule is still this polynomial ridge outside its domain.
        and (domain is None or np.abs(target.x).max() <= 4 * domain[1])
    )


def _candidates(variant: Classical, target: Target) -> Iterator[Classical]:
    x, y = target.x, target.y
    if isinstance(variant, Lasso):
        # J is the same for all penalties with one active set, but the residual names the penalty.
        penalty = variant.implied_penalty(x, y - target.fitted)
        yield from (_rounded(variant.having(penalty=penalty)), variant.having(penalty=penalty))
    with suppress(InputError):
        found = best_setting(
            variant, variant.undecided, x, y, lambda p: p.distance(target.jacobian)
        )
        yield _rounded(found[0])


def _rounded(member: Classical) -> Classical:
    values = {name: getattr(member, name) for name in member.tunable}
    return member.having(
        **{name: float(f"{v:.{DIGITS}g}") for name, v in values.items() if isinstance(v, float)}
    )


def _measured(member: Classical, target: Target) -> Nearest:
    smoother, unit = member.smoother(target.x, target.y, target.x), size_of(target.y)
    matrix = smoother.matrix()
    misfit = np.square((smoother.prediction(target.y) - target.fitted) / unit).sum()
    return Nearest(
        member,
        float(np.square(target.jacobian - matrix).sum() / np.square(target.jacobian).sum()),
        float(misfit / (np.square(target.y / unit).sum() or 1.0)),
        float(np.trace(matrix)),
    )
