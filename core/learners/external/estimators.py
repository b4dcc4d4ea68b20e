"""An object with `fit` and `predict`. Each context is fitted by a fresh copy of it."""

import copy
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from torch import Tensor, nn

from ...errors import InputError
from ...inputs import Array
from ...labels import is_binary
from ...settings import require

_OPAQUE = (type, types.ModuleType, types.FunctionType, nn.Module, Tensor, np.ndarray)


def is_estimator(model: Any) -> bool:
    return all(callable(getattr(model, method, None)) for method in ("fit", "predict"))


class Refitted:
    """The estimator as a function of (x, y, x_query)."""

    def __init__(self, estimator: Any, name: str) -> None:
        try:
            self._template = _unfitted_copy(estimator)
            self.seeded = _replace(self._template, "random_state", None, 0)
        except Exception as error:
            raise InputError(
                f"{name} cannot be copied ({error}), and each fit needs a fresh copy. "
                "Pass a function of (x, y, x_query) that builds and fits it."
            ) from error
        self.name, self.is_classifier = name, _is_classifier(estimator)
        self.is_scikit_learn = hasattr(estimator, "get_params")
        require(
            not self.is_classifier or hasattr(estimator, "predict_proba"),
            f"{name} is a classifier without predict_proba, and predictions must be "
            "probabilities. Turn them on, or wrap it in CalibratedClassifierCV.",
        )

    def __call__(self, x: Any, y: Array, x_query: Any) -> Any:
        if not self.is_classifier:
            return self._fitted(x, y).predict(x_query)
        require(
            is_binary(y),
            f"{self.name} is a classifier, so its labels must be 0 or 1. "
            "Recode them, or choose a model for regression.",
        )
        if y.min() == y.max():  # most classifiers refuse a single class
            return np.full(len(x_query), y[0])
        chances = self._fitted(x, y.astype(np.int64)).predict_proba(x_query)
        return np.asarray(chances).reshape(len(x_query), -1)[:, -1]

    def _fitted(self, x: Any, y: Any) -> Any:
        estimator = copy.deepcopy(self._template)
        returned = estimator.fit(x, y)  # some give a fitted object, and stay as they were
        return returned if hasattr(returned, "predict") else estimator


def _unfitted_copy(estimator: Any) -> Any:
    """The object with all its settings, and nothing that an earlier fit could pass on.

    `sklearn.clone` will not do: it loses any setting that is not an argument of `__init__`.
    """
    template = copy.deepcopy(estimator)
    with suppress(Exception):
        from sklearn.base import clone

        fresh = vars(clone(estimator))
        for name in [name for name in vars(template) if name.endswith("_") and name not in fresh]:
            delattr(template, name)
    _replace(template, "warm_start", True, False)
    return template


def _replace(estimator: Any, setting: str, old: Any, new: Any) -> bool:
    """Change a setting of the estimator and of every object inside it. Whether any had it."""
    found = [part for part in _parts(estimator, set()) if vars(part).get(setting, new) is old]
    for part in found:
        vars(part)[setting] = new
    return bool(found)


def _parts(value: Any, seen: set[int], depth: int = 12) -> Iterator[Any]:
    if id(value) in seen or isinstance(value, _OPAQUE) or not depth:
        return
    seen.add(id(value))
    inside = [*value] if isinstance(value, list | tuple) else []
    inside += value.values() if isinstance(value, dict) else []
    if hasattr(value, "__dict__"):
        yield value
        inside += vars(value).values()
    for item in inside:
        yield from _parts(item, seen, depth - 1)


def _is_classifier(estimator: Any) -> bool:
    with suppress(AttributeError):
        if kind := estimator.__sklearn_tags__().estimator_type:
            return bool(kind == "classifier")
    kind = getattr(estimator, "_estimator_type", None)
    return hasattr(estimator, "predict_proba") if kind is None else kind == "classifier"
