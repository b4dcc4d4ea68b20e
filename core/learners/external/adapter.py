"""A user's model behind one way of calling it, and what calls have shown about it."""

import copy
import weakref
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...inputs import Columns
from ..tensors import differentiating
from .batches import Batch
from .declared import Declared
from .estimators import Estimator, is_estimator
from .functions import Function, Habits, takes
from .outputs import Joined
from .signatures import Findings, find_signature, rows_to_tell
from .trial import Trial

# A module that is passed again, unchanged, is not checked in full again.
_CHECKED: weakref.WeakKeyDictionary[nn.Module, tuple[Any, Habits, Findings]]
_CHECKED = weakref.WeakKeyDictionary()


class Adapter:
    def __init__(self, model: Any, name: str, declared: Declared, prefer_batch: bool) -> None:
        self.name, self.declared, self._prefer_batch = name, declared, prefer_batch
        self.findings = Findings()
        self._together: bool | None = None  # whether queries may share a call, once known
        self.model: Function | Estimator
        if isinstance(model, type):
            raise InputError(f"{name} is a class. Pass an instance of it, as in {name}().")
        if takes(model, 3) or (takes(model, 2) and not is_estimator(model)):
            self.model = Function(model, name, declared.quantiles)
            if isinstance(model, nn.Module):
                self._recall(model, self.model)
        elif is_estimator(model):
            self.model = Estimator(model, name)
        else:
            raise InputError(
                f"{name} is not a learner. Pass a name such as 'depth-8', a path, a function or "
                "nn.Module that takes (x, y, x_query) or (xs, ys), or an estimator with fit and "
                "predict."
            )

    def _recall(self, module: nn.Module, function: Function) -> None:
        with suppress(RuntimeError, TypeError):  # tensors made in inference mode have no version
            state = _state(module), self.declared.batched, self._prefer_batch, function.levels
            if module not in _CHECKED or _CHECKED[module][0] != state:
                _CHECKED[module] = state, function.habits, self.findings
            _, function.habits, self.findings = _CHECKED[module]

    def with_columns(self, columns: Columns) -> "Adapter":
        adapter = copy.copy(self)
        adapter.model = copy.copy(self.model)
        adapter.model.columns = columns
        if isinstance(adapter.model, Function):
            adapter.model.habits = replace(adapter.model.habits)
        return adapter

    def batch(self, x: Tensor, y: Tensor, x_query: Tensor, again: bool = False) -> Batch | None:
        """The model with its batch axis, if it has one. The first prompts are used to find out."""
        function, findings = self.model, self.findings
        if not isinstance(function, Function):
            return None
        if findings.signature is None and function.habits.takes_one_prompt:
            return None
        if again or not findings.cover(y):
            with torch.inference_mode(False):
                prompt = [part.detach().cpu().double().clone() for part in (x, y, x_query)]
                batched, prefer = self.declared.batched, self._prefer_batch
                found = find_signature(function, prompt[0], prompt[1], prompt[2], batched, prefer)
            if found is not None:
                findings.signature, findings.rows = found, rows_to_tell(y)
        return None if findings.signature is None else Batch(function, findings.signature)

    def trial(self, x: Tensor, y: Tensor, x_query: Tensor, recheck: bool = True) -> Trial:
        """The model on one prompt. One sign of dependent queries counts from then on."""
        prompt, step = (x, y, x_query), self.declared.difference_step
        if batch := self.batch(*prompt):
            return Trial(batch, self.name, prompt, batch.signature.together, step)
        settled = self._together is False or not recheck
        trial = Trial(self.model, self.name, prompt, self._together if settled else None, step)
        if not trial.together or (self._together is None and trial.is_telling):
            self._together = trial.together
        return trial

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> Joined:
        assert isinstance(self.model, Function)
        if batch := self.batch(x, y, x_query):
            return Joined(batch.outputs(x, y, x_query), batch.signature.sequence)
        together = self._together or self.trial(x, y, x_query, recheck=False).together
        with differentiating():
            parts = x_query.split(len(x_query) if together else 1)
            return Joined([self.model.on_prompt(x, y, queries) for queries in parts])


def _state(module: nn.Module) -> list[Any]:
    """It changes when a weight or a plain attribute does."""
    weights = [(id(weight), weight.dtype, weight._version) for weight in module.parameters()]
    plain = [
        (id(part), name, value)
        for part in module.modules()
        for name, value in vars(part).items()
        if isinstance(value, int | float | str | None)
    ]
    return [*weights, *plain]
