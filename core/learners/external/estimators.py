"""An object with `fit` and `predict`. Each context is fitted by a fresh copy of it."""

import copy
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from ...errors import InputError
from ...inputs import Array, Columns
from ...labels import is_binary
from ...settings import require
from .functions import Answers, failure
from .outputs import read_output

_OPAQUE = (type, types.ModuleType, types.FunctionType, nn.Module, Tensor, np.ndarray)


def is_estimator(model: Any) -> bool:
    return all(callable(getattr(model, method, None)) for method in ("fit", "predict"))


class Estimator:
    columns: Columns | None = None
    _reads_frames: bool | None = None  # unknown until it has been tried with columns

    def __init__(self, estimator: Any, name: str) -> None:
        self.name = name
        try:
            self._template = _unfitted_copy(estimator)
            seeded = _replace(self._template, "random_state", None, 0)
        except Exception as error:
            raise InputError(
                f"{name} cannot be copied ({error}), and each fit needs a fresh copy. "
                "Pass a function of (x, y, x_query) that builds and fits it."
            ) from error
        self.preparation = "Its random_state was fixed at 0, on a copy." if seeded else ""
        self.classifier = _is_classifier(estimator)
        require(
            not self.classifier or hasattr(estimator, "predict_proba"),
            f"{name} is a classifier without predict_proba, and predictions must be "
            "probabilities. Turn them on, or wrap it in CalibratedClassifierCV.",
        )

    def given(self, x: Tensor, y: Tensor) -> Answers:
        inputs, labels = x.detach().numpy(), y.detach().numpy()
        if self.classifier:
            require(
                is_binary(y),
                f"{self.name} is a classifier, so its labels must be 0 or 1. "
                "Recode them, or choose a model for regression.",
            )
            if labels.min() == labels.max():  # most classifiers refuse a single class
                return lambda x_query: x_query.new_full((len(x_query),), labels[0])
            labels = labels.astype(np.int64)
        if self.columns is None or self._reads_frames is not None:
            return self._fitted(inputs, labels, bool(self._reads_frames))
        # scikit-learn's kind takes frames. Any other estimator gets one only if it needs one.
        usual, errors = hasattr(self._template, "get_params"), []
        for frames in (usual, not usual):
            try:
                answers = self._fitted(inputs, labels, frames)
                require(answers(x[:3]).isfinite().all(), f"{self.name} gave NaN or infinity.")
            except InputError as error:
                errors.append(error)
            else:
                self._reads_frames = frames
                return answers
        raise errors[0]

    def _fitted(self, inputs: Array, labels: Array, frames: bool) -> Answers:
        def table(values: Array) -> Any:
            return self.columns.frame(values) if frames and self.columns else values.copy()

        def guarded(action: Callable[[], Any]) -> Any:
            try:
                return action()
            except Exception as error:
                raise failure(self.name, error, len(labels)) from error

        def predict(queries: Any) -> Any:
            if self.classifier:
                return np.asarray(fitted.predict_proba(queries)).reshape(len(queries), -1)[:, -1]
            return fitted.predict(queries)

        def answers(x_query: Tensor) -> Tensor:
            output = guarded(partial(predict, table(x_query.detach().numpy())))
            return read_output(output, (len(x_query),), None, self.name).fit

        fitted = _copy(self._template)
        guarded(lambda: fitted.fit(table(inputs), labels.copy()))
        return answers


def _unfitted_copy(estimator: Any) -> Any:
    """The object with all its settings, and nothing that an earlier fit could pass on.

    `sklearn.clone` will not do: it loses any setting that is not an argument of `__init__`.
    """
    template = _copy(estimator)
    with suppress(Exception):
        fresh = vars(_clone(estimator))
        for name in [name for name in vars(template) if name.endswith("_") and name not in fresh]:
            delattr(template, name)
    _replace(template, "warm_start", True, False)
    return template


def _copy(estimator: Any) -> Any:
    try:
        return copy.deepcopy(estimator)
    except (TypeError, RuntimeError):  # it may hold a lock or a handle that `__init__` makes anew
        return _clone(estimator)


def _clone(estimator: Any) -> Any:
    from sklearn.base import clone

    return clone(estimator)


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
    if hasattr(estimator, "__sklearn_tags__"):
        with suppress(AttributeError):
            if (kind := estimator.__sklearn_tags__().estimator_type) is not None:
                return bool(kind == "classifier")
    kind = getattr(estimator, "_estimator_type", None)
    return hasattr(estimator, "predict_proba") if kind is None else kind == "classifier"
