"""Users' functions, modules and estimators behind one way of calling them."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...errors import InputError
from ...labels import is_binary
from ...settings import require

Answers = Callable[[Tensor], Tensor]
"""A model that has read its context: queries (q, d) to predictions (q,), in its own precision."""


class CannotFit(InputError):
    """The model refused this prompt, and may take another."""


class Function:
    """A callable. It gets copies of the prompt, in the first form that it accepts."""

    classifier = False
    preparation = ""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.name, self._device = name, torch.device("cpu")
        self._form: torch.dtype | None = torch.float64  # None stands for NumPy
        if isinstance(function, nn.Module):
            function = self._evaluating(function)
            for weight in (*function.parameters(), *function.buffers()):
                if weight.is_floating_point():
                    self._form, self._device = weight.dtype, weight.device
                    break
        self._function = function

    def _evaluating(self, module: nn.Module) -> nn.Module:
        if any(part.training for part in module.modules()):
            # Not every module can be copied. If dropout then stays on, the checks find it.
            with suppress(Exception), torch.inference_mode(False):
                module = copy.deepcopy(module).eval()
                self.preparation = "It was in training mode, so a copy in evaluation mode is used."
        return module

    def given(self, x: Tensor, y: Tensor) -> Answers:
        return partial(self.call, self._function, x, y, lambda q: (q,))

    def call(
        self,
        function: Callable[..., Any],
        x: Tensor,
        y: Tensor,
        shape: Callable[[int], tuple[int, ...]],
        x_query: Tensor,
    ) -> Tensor:
        forms, errors = [self._form], []
        for form in forms:
            try:
                output = function(*(self._copy(part, form) for part in (x, y, x_query)))
            except InputError:
                raise
            except Exception as error:
                errors.append(error)
                if len(errors) == 1 and not y.requires_grad:
                    # Only after a clash of types: float32 would also "solve" a singular system.
                    clash = any(word in str(error).lower() for word in ("double", "dtype"))
                    others = [torch.float32, None] if clash else [None, torch.float64]
                    forms += [other for other in others if other != form]
            else:
                self._form = form
                return _checked(output, shape(len(x_query)), self.name)
        raise _failure(self.name, errors[0], len(y)) from errors[0]

    def _copy(self, values: Tensor, form: torch.dtype | None) -> Any:
        if form is None:
            return values.detach().numpy().copy()
        return values.to(self._device, form, copy=True, memory_format=torch.contiguous_format)


class Estimator:
    """An object with `fit` and `predict`. Each context is fitted by a fresh clone."""

    def __init__(self, estimator: Any, name: str) -> None:
        self.name = name
        try:
            self._template = _clone(estimator)
            seeded = _fix_seeds(self._template)
        except Exception as error:
            raise InputError(
                f"{name} cannot be copied ({error}), and each fit needs a fresh copy. "
                "Pass a function of (x, y, x_query) that builds and fits it."
            ) from error
        self.preparation = "Its random_state was fixed at 0, on a clone." if seeded else ""
        self.classifier = _is_classifier(estimator)
        require(
            not self.classifier or hasattr(estimator, "predict_proba"),
            f"{name} is a classifier without predict_proba, and predictions must be "
            "probabilities. Turn them on, or wrap it in CalibratedClassifierCV.",
        )

    def given(self, x: Tensor, y: Tensor) -> Answers:
        inputs, labels = x.detach().numpy().copy(), y.detach().numpy().copy()
        if self.classifier:
            require(
                is_binary(y),
                f"{self.name} is a classifier, so its labels must be 0 or 1. "
                "Recode them, or choose a model for regression.",
            )
            if labels.min() == labels.max():  # most classifiers refuse a single class
                return lambda x_query: x_query.new_full((len(x_query),), labels[0])
            labels = labels.astype(np.int64)
        fitted = _clone(self._template)
        self._guarded(len(y), lambda: fitted.fit(inputs, labels))

        def predict(queries: Any) -> Any:
            if self.classifier:
                return np.asarray(fitted.predict_proba(queries)).reshape(len(queries), -1)[:, -1]
            return fitted.predict(queries)

        def answers(x_query: Tensor) -> Tensor:
            output = self._guarded(len(y), partial(predict, x_query.detach().numpy().copy()))
            return _checked(output, (len(x_query),), self.name)

        return answers

    def _guarded(self, n: int, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:
            raise _failure(self.name, error, n) from error


def adapted(model: Any, name: str) -> Function | Estimator:
    fits = all(callable(getattr(model, method, None)) for method in ("fit", "predict"))
    if isinstance(model, type):
        raise InputError(f"{name} is a class. Pass an instance of it, as in {name}().")
    if _takes_a_prompt(model):
        return Function(model, name)
    if fits:
        return Estimator(model, name)
    raise InputError(
        f"{name} is not a learner. Pass a name such as 'depth-8', a path, a function or "
        "nn.Module that takes (x, y, x_query), or an estimator with fit and predict."
    )


def _takes_a_prompt(model: Any) -> bool:
    if not callable(model):
        return False
    function = model.forward if isinstance(model, nn.Module) else model
    if getattr(function, "__func__", None) is nn.Module.forward:
        return False
    try:
        inspect.signature(function).bind("x", "y", "x_query")
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def _clone(estimator: Any) -> Any:
    if hasattr(estimator, "get_params"):
        from sklearn.base import clone

        with suppress(TypeError, RuntimeError):
            return clone(estimator)
    return copy.deepcopy(estimator)


def _fix_seeds(estimator: Any) -> bool:
    """Seed the estimator, the steps inside it and their splitters, where no seed was set."""
    settings = estimator.get_params() if hasattr(estimator, "set_params") else {}
    free = [k for k, v in settings.items() if k.endswith("random_state") and v is None]
    if free:
        estimator.set_params(**dict.fromkeys(free, 0))
    parts = (estimator, *settings.values())
    others = [part for part in parts if getattr(part, "random_state", 0) is None]
    for part in others:
        part.random_state = 0
    return bool(free or others)


def _is_classifier(estimator: Any) -> bool:
    if hasattr(estimator, "__sklearn_tags__"):
        with suppress(AttributeError):
            if (kind := estimator.__sklearn_tags__().estimator_type) is not None:
                return bool(kind == "classifier")
    kind = getattr(estimator, "_estimator_type", None)
    return hasattr(estimator, "predict_proba") if kind is None else kind == "classifier"


def _checked(output: Any, shape: tuple[int, ...], name: str) -> Tensor:
    """The output as a real tensor of this shape. Axes of length 1 may be extra or missing."""
    try:
        if isinstance(output, list | tuple) and all(isinstance(v, Tensor) for v in output):
            output = torch.stack(list(output))
        values = output if isinstance(output, Tensor) else torch.from_numpy(np.array(output))
    except (TypeError, ValueError, RuntimeError):
        raise InputError(
            f"{name} returned {type(output).__name__}, not numbers. "
            "Return a tensor or an array with one prediction for each query."
        ) from None
    require(not values.is_complex(), f"{name} returned complex numbers. Return real ones.")
    require(
        [size for size in values.shape if size != 1] == [size for size in shape if size != 1],
        f"{name} returned shape {tuple(values.shape)} where {shape} was expected. "
        "Return one prediction for each row of x_query.",
    )
    return (values if values.is_floating_point() else values.double()).reshape(shape).cpu()


def _failure(name: str, error: Exception, n: int) -> InputError:
    mistake = isinstance(error, TypeError | AttributeError | NameError | ImportError | OSError)
    return (InputError if mistake else CannotFit)(
        f"{name} failed on a context of {n} row(s), with {type(error).__name__}: "
        f"{str(error).strip()[:400].rstrip('.')}. Check that it takes x (n, d), y (n,) and "
        "x_query (q, d), and that this prompt suits it."
    )
