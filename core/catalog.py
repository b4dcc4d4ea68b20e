"""Every learner that has a name. Importing this file imports no torch."""

import importlib
from collections.abc import Iterable
from functools import cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .assets import CHECKPOINTS
from .settings import build, parse_spec, unknown

if TYPE_CHECKING:
    from .learners.base import Learner
    from .tasks import Task

# name: (the dataclass of its settings, as module:class; what it is)
NAMED: dict[str, tuple[str, str]] = {
    "bayes": ("learners.bayes_rules:LegendreBayes", "Bayes rule of the Legendre prior"),
    "bayes-mixture": (
        "learners.bayes_rules:LegendreBayesMixture",
        "the same, noise unknown",
    ),
    "bayes-linear": ("learners.bayes_rules:LinearBayes", "Bayes rule of the linear task"),
    "bayes-pool": ("learners.bayes_rules:PoolBayes", "Bayes rule of a fixed pool of functions"),
    "averaging": ("learners.classical.linear:Averaging", "the mean of y·x as the weights"),
    "ols": ("learners.classical.linear:LeastSquares", "least squares"),
    "ridge": ("learners.classical.linear:Ridge", "ridge regression"),
    "lasso": ("learners.classical.lasso:Lasso", "the lasso"),
    "logistic": ("learners.classical.logistic:Logistic", "logistic regression"),
    "polynomial": ("learners.classical.polynomial:Polynomial", "polynomial, or polynomial ridge"),
    "knn": ("learners.classical.neighbours:NearestNeighbours", "k nearest neighbours"),
    "nadaraya-watson": ("learners.classical.local:NadarayaWatson", "Gaussian-kernel average"),
    "local-linear": ("learners.classical.local:LocalLinear", "local linear regression"),
    "spline": ("learners.classical.spline:Spline", "cubic smoothing spline"),
    "gp": ("learners.classical.gp:GaussianProcess", "Gaussian-process posterior mean"),
    "gradient-descent": (
        "learners.classical.iterative:GradientDescent",
        "steps of gradient descent on least squares",
    ),
    "newton": ("learners.classical.iterative:Newton", "Newton–Schulz steps towards least squares"),
    "constructed-ridge": (
        "constructions.squared_loss:ConstructedRidge",
        "gradient descent, as weights",
    ),
    "constructed-lasso": (
        "constructions.squared_loss:ConstructedLasso",
        "proximal gradient, as weights",
    ),
    "constructed-logistic": ("constructions.glm:ConstructedLogistic", "descent on a GLM's loss"),
    "constructed-network": ("constructions.network:ConstructedNetwork", "descent on a small net"),
    "constructed-validation": (
        "constructions.validation:ConstructedValidation",
        "ridges chosen on held-out rows",
    ),
    "constructed-label-test": (
        "constructions.glm:ConstructedLabelTest",
        "logistic or least squares, by a test of the labels",
    ),
}


DEPTHS = {"depth": (1, 2, 4, 8), "linear-attention": (1, 2, 4)}  # of the models NAME-DEPTH


def depth_family(name: str) -> dict[int, str]:
    """The shipped models that differ from this one in depth alone, by depth. Most have none."""
    stem = name.rpartition("-")[0]
    family = {depth: f"{stem}-{depth}" for depth in DEPTHS.get(stem, ())}
    return family if name in family.values() else {}


DEPTH_FAMILY = tuple(depth_family("depth-8").values())  # which a link's ?depth= names


def depth_of(name: str) -> int | None:
    return next((depth for depth, member in depth_family(name).items() if member == name), None)


@cache
def shipped() -> dict[str, Path]:
    """The trained models that come with the package: the depth family, then decoders like it."""
    paths = sorted(
        CHECKPOINTS.glob("*.safetensors"),
        key=lambda path: (path.stem not in DEPTH_FAMILY, "-" in path.stem, path.stem),
    )
    return {path.stem: path for path in paths}


def names() -> list[str]:
    return [*shipped(), *NAMED]


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    """`wanted`, numbered if need be, so that a user's model never passes for another."""
    used = {*names(), *taken}
    candidates = (wanted if number == 1 else f"{wanted} ({number})" for number in count(1))
    return next(name for name in candidates if name not in used)


def named(name: str, /, **settings: Any) -> "Learner":
    if name not in NAMED:
        raise unknown("learner", name, names())
    learner: Learner = build(defined_at(NAMED[name][0]), settings, name)
    return learner


def reference_of(task: "Task", noise: float | None = None) -> "Learner | None":
    """The task's Bayes rule or best baseline, if it has one. `noise` replaces its own level."""
    return _made(task.reference(noise))


def baselines_of(task: "Task") -> "dict[str, Learner]":
    return {label: _made(rule) for label, rule in task.baselines().items()}


def _made(rule: Any) -> Any:
    if not isinstance(rule, str):
        return rule
    name, settings = parse_spec(rule)
    return named(name, **settings)


def defined_at(place: str) -> Any:
    """The object at `module:name`, imported on first use, so that a list can name any layer."""
    module, _, attribute = place.partition(":")
    return getattr(importlib.import_module(f".{module}", __package__), attribute)
