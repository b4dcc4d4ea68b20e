"""The member of each classical family whose smoother matrix is nearest to a given J."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import InputError
from ..formatting import number
from ..inputs import Array
from ..labels import is_binary
from ..learners.base import Learner
from ..learners.classical.base import Classical
from ..learners.classical.gp import KERNEL_NAMES, GaussianProcess, Kernel
from ..learners.classical.iterative import Iteration
from ..learners.classical.lasso import Lasso
from ..learners.classical.linear import LeastSquares, Ridge
from ..learners.classical.local import LocalLinear, NadarayaWatson
from ..learners.classical.logistic import Logistic
from ..learners.classical.neighbours import NearestNeighbours
from ..learners.classical.polynomial import Polynomial
from ..learners.classical.search import best_setting, downhill, size_of
from ..learners.classical.spline import Spline
from . import algorithms, basic
from .kernel import unexplained

DIGITS = 4  # of a setting that is reported
SMOOTHEST_FIRST: tuple[Kernel, ...] = ("gaussian", "matern52", "matern32", "matern12")


@dataclass(frozen=True)
class Family:
    name: str
    complexity: int  # of two families that cannot be told apart, the lower is named
    phrase: str  # for a sentence, with its settings in braces
    variants: tuple[Classical, ...]  # each is searched over its settings marked "gcv"
    graded: bool = False  # the variants lie along one scale, so the search stops past the nearest

    def described(self, member: Learner) -> str:
        if isinstance(member, Iteration):
            return algorithms.described(member)
        settings = {k: number(v) for k, v in vars(member).items() if isinstance(v, int | float)}
        if isinstance(member, GaussianProcess):
            settings["kernel"] = (
                "" if member.kernel == "gaussian" else f"{KERNEL_NAMES[member.kernel]} "
            )
        return self.phrase.format(**settings)


# Simplest first, which is how ties are broken.
FAMILIES = (
    Family("ols", 0, "least squares", (LeastSquares(), LeastSquares(intercept=False))),
    Family("polynomial", 1, "a degree-{degree} polynomial", (Polynomial("gcv"),)),
    Family(
        "ridge",
        2,
        "ridge regression with penalty {penalty}",
        (Ridge("gcv"), Ridge("gcv", intercept=True), Ridge("gcv", True, standardise=True)),
    ),
    Family("knn", 2, "{k}-nearest neighbours", (NearestNeighbours("gcv"),)),
    Family(
        "nadaraya-watson",
        2,
        "a Nadaraya–Watson smoother of bandwidth {bandwidth}",
        (NadarayaWatson("gcv"),),
    ),
    Family(
        "local-linear",
        2,
        "local linear regression of bandwidth {bandwidth}",
        (LocalLinear("gcv"),),
    ),
    Family("spline", 2, "a smoothing spline with {df} df", (Spline("gcv"),)),
    Family(
        "lasso",
        2,
        "the lasso with penalty {penalty}",
        (Lasso("gcv"), Lasso("gcv", intercept=True), Lasso("gcv", True, standardise=True)),
    ),
    Family(
        "logistic",
        2,
        "logistic regression with penalty {penalty}",
        tuple(
            Logistic(penalty, intercept) for intercept in (False, True) for penalty in (0.0, "gcv")
        ),
    ),
    Family(
        "polynomial ridge",
        3,
        "a degree-{degree} polynomial ridge",
        (Polynomial("gcv", "gcv", (-1.0, 1.0)), Polynomial("gcv", "gcv")),
    ),
    Family(
        "gp",
        4,
        "a {kernel}Gaussian process of length scale {length_scale} and noise {noise}",
        tuple(GaussianProcess("gcv", 1.0, "gcv", kernel) for kernel in SMOOTHEST_FIRST),
        graded=True,
    ),
)
# These keep one setting on every prompt, which `algorithms.py` finds.
ITERATIONS = (Family("gradient-descent", 3, "", ()), Family("newton", 3, "", ()))


@dataclass(frozen=True)
class Target:
    """What a learner did on one prompt."""

    x: Array
    y: Array
    fitted: Array
    jacobian: Array


@dataclass(frozen=True)
class Nearest:
    """A candidate's distance from a target."""

    learner: Learner
    unexplained: float  # ‖J − S‖²/‖J‖²
    misfit: float  # between the two fits, as a share of |y|²
    df: float
    size: float  # ‖S‖/‖J‖


def nearest(family: Family, target: Target) -> Nearest | None:
    """None if the family does not apply to the prompt."""
    found: list[Nearest] = []
    for variant in family.variants:
        if _applies(variant, target):
            # Kernels of neighbouring smoothness are nearest at about the same length scale.
            near = vars(found[-1].learner)["length_scale"] if family.graded and found else None
            for member in _candidates(variant, target, near):
                with suppress(InputError):
                    found.append(measured(member, target))
        if family.graded and len(found) > 1 and found[-1].unexplained > found[-2].unexplained:
            break
    if not found:
        return None
    return found[ranking([one.unexplained for one in found], [one.misfit for one in found])[0]]


def ranking(shares: list[float], misfits: list[float]) -> list[int]:
    """Indices from nearest to farthest. A tie goes to the earlier, unless a later fits far better.

    The fit is what tells a lasso that keeps every column from least squares.
    """
    distances, errors = np.sqrt(shares), np.sqrt(misfits)
    left, order = list(range(len(distances))), []
    while left:
        least = distances[left].min()
        # Rounding in J, from float32 or finite differences, must not favour a richer family.
        tied = [i for i in left if distances[i] <= least + min(0.02 * least, 1e-4) + 2e-6]
        order.append(next(i for i in tied if errors[i] <= 10 * errors[tied].min() + 2e-6))
        left.remove(order[-1])
    return order


def _applies(variant: Classical, target: Target) -> bool:
    domain = getattr(variant, "domain", None)
    return (
        variant.traits.dimension in (None, target.x.shape[1])
        and (not getattr(variant, "standardise", False) or target.x.shape[1] > 1)
        and (not variant.traits.binary or is_binary(target.y))
        # Some margin, as the Bayes rule is still this polynomial ridge outside its domain.
        and (domain is None or np.abs(target.x).max() <= 4 * domain[1])
    )


def _candidates(variant: Classical, target: Target, near: float | None) -> Iterator[Classical]:
    x, y = target.x, target.y
    if isinstance(variant, Lasso):
        # J is the same for all penalties with one active set, but the residual names the penalty.
        penalty = variant.implied_penalty(x, y - target.fitted)
        yield from (_rounded(variant.having(penalty=penalty)), variant.having(penalty=penalty))
        if variant.standardise:  # its search is slow, and meets much the same active sets
            return
    with suppress(InputError):
        distance, narrowed = lambda p: p.distance(target.jacobian), partial(downhill, start=near)
        yield _rounded(best_setting(variant, variant.undecided, x, y, distance, narrowed)[0])


def _rounded(member: Classical) -> Classical:
    values = {name: getattr(member, name) for name in member.tunable}
    return member.having(
        **{name: float(f"{v:.{DIGITS}g}") for name, v in values.items() if isinstance(v, float)}
    )


def measured(candidate: Learner, target: Target) -> Nearest:
    matrix, unit = basic.jacobian(candidate, target.x, target.y), size_of(target.y)
    misfit = np.square((basic.predict(candidate, target.x, target.y) - target.fitted) / unit).sum()
    return Nearest(
        candidate,
        unexplained(target.jacobian, matrix),
        float(misfit / (np.square(target.y / unit).sum() or 1.0)),
        float(np.trace(matrix)),
        float(np.linalg.norm(matrix) / np.linalg.norm(target.jacobian)),
    )
