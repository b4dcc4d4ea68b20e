"""A model that `explore` serves may be trained further. New weights make it a new learner."""

import copy
import functools
import inspect
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import nn

from ..learners.base import Learner
from ..learners.external.learner import OutsideLearner
from ..learners.tensors import module_copy
from ..learners.wrapper import Wrapper
from ..loading import as_learner

LEVELS = 3  # of functions and objects around a module


class Followed:
    def __init__(self, model: Any) -> None:
        self._model, self._weights = model, _weights_of(model)
        self._learner = _as_it_stands(model)

    def learner(self) -> Learner:
        if (weights := _weights_of(self._model)) != self._weights:
            self._learner, self._weights = _as_it_stands(self._model), weights
        return self._learner


def _as_it_stands(model: Any) -> Learner:
    """Under a new key. A module is copied, so that a job sees one set of weights to its end."""
    if isinstance(model, nn.Module):
        with suppress(Exception):  # not every module can be copied
            model = module_copy(model)
    if not isinstance(model, Learner):
        return as_learner(model)
    if model.traits.portable and not list(_modules_in(model)):
        return model
    renewed = copy.copy(model)
    vars(renewed)["key"] = uuid.uuid4().hex
    if isinstance(renewed, Wrapper):
        renewed.inner = _as_it_stands(renewed.inner)
    return renewed


def _weights_of(model: Any) -> str:
    """Two sums of each tensor: any step changes them, and they are quicker than a hash."""
    tensors = [t for part in _modules_in(model) for t in (*part.parameters(), *part.buffers())]
    real = [t.detach() for t in tensors if t.is_floating_point() and not nn.parameter.is_lazy(t)]
    return repr([(t.sum().item(), torch.linalg.vector_norm(t).item()) for t in real])


def _modules_in(model: Any, levels: int = LEVELS) -> Iterator[nn.Module]:
    """The module itself, or those that a learner, method, function or object holds or names."""
    held: list[Any] = []
    if isinstance(model, nn.Module):
        yield model
    elif isinstance(model, Wrapper | OutsideLearner):
        inner = model.inner if isinstance(model, Wrapper) else model.model.function
        yield from _modules_in(inner, levels)
    elif isinstance(model, functools.partial):
        held = [model.func, *model.args, *model.keywords.values()]
    elif inspect.ismethod(model):
        held = [model.__self__]
    elif inspect.isfunction(model):
        with suppress(ValueError):  # a variable of its closure is not set yet
            names = inspect.getclosurevars(model)
            held = [*names.nonlocals.values(), *names.globals.values(), *(model.__defaults__ or ())]
    elif not (inspect.ismodule(model) or inspect.isclass(model)):
        held = list(getattr(model, "__dict__", {}).values())
    for part in held if levels else ():
        yield from _modules_in(part, levels - 1)
