"""Calls to a user's function or module, with copies in the form that it accepts."""

import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...formatting import counted
from ...inputs import Columns
from .outputs import Output, Shape, read_output

Answers = Callable[[Tensor], Tensor]
"""A model that has read its context: queries (q, d) to predictions (q,), in its own precision."""

Form = torch.dtype | Literal["array", "frame"]

ONE_PROMPT = "x (n, d), y (n,) and x_query (q, d)"


class CannotFit(InputError):
    """The model refused this prompt, and may take another."""


def failure(name: str, error: Exception, n: int, takes: str = ONE_PROMPT) -> InputError:
    mistake = isinstance(error, TypeError | AttributeError | NameError | ImportError | OSError)
    return (InputError if mistake else CannotFit)(
        f"{name} failed on a context of {counted(n, 'row')}, with {type(error).__name__}: "
        f"{str(error).strip()[:400].rstrip('.')}. Check that it takes {takes}, and that this "
        "prompt suits it."
    )


@dataclass
class Habits:
    """What calls to a function have shown."""

    form: Form = torch.float64
    gives_distribution: bool | None = None
    takes_one_prompt: bool = False
    failure_on_batch: str = ""


class Function:
    """A callable of (x, y, x_query) or of (xs, ys). `batches.py` calls it on batches."""

    classifier = False
    columns: Columns | None = None

    def __init__(self, model: Any, name: str, levels: Sequence[float] | None) -> None:
        self.name, self.levels, self.preparation = name, levels, ""
        self.device, self.habits, self.weights = torch.device("cpu"), Habits(), 0
        if isinstance(model, nn.Module):
            model = self._evaluating(model)
            self.weights = sum(weight.numel() for weight in model.parameters())
            for weight in (*model.parameters(), *model.buffers()):
                if weight.is_floating_point():
                    self.habits.form, self.device = weight.dtype, weight.device
                    break
        self.model = model
        self.takes_queries, self.takes_sequences = takes(model, 3), takes(model, 2)

    def _evaluating(self, module: nn.Module) -> nn.Module:
        if any(part.training for part in module.modules()):
            # Not every module can be copied. If dropout then stays on, the checks find it.
            with suppress(Exception), torch.inference_mode(False):
                module = copy.deepcopy(module).eval()
                self.preparation = "It was in training mode, so a copy in evaluation mode is used."
        return module

    def given(self, x: Tensor, y: Tensor) -> Answers:
        return lambda x_query: self.on_prompt(x, y, x_query).fit

    def on_prompt(self, x: Tensor, y: Tensor, x_query: Tensor) -> Output:
        try:
            output = self.call((x, y, x_query), (len(x_query),))
        except InputError as error:
            if self.habits.takes_one_prompt or not self.habits.failure_on_batch:
                raise
            raise type(error)(f"{error} {self.habits.failure_on_batch}") from error
        self.habits.takes_one_prompt = True
        return output

    def call(self, prompt: Sequence[Tensor], shape: Shape, takes: str = ONE_PROMPT) -> Output:
        output = self.run(self.model, prompt, takes)
        answer = read_output(output, shape, self.levels, self.name)
        self.habits.gives_distribution = answer.distribution is not None
        return answer

    def run(self, function: Callable[..., Any], prompt: Sequence[Tensor], takes: str) -> Any:
        """Try the form that last worked, then the others."""
        labels, forms, errors = prompt[1], [self.habits.form], []
        for form in forms:
            try:
                output = function(*(self._copy(part, form) for part in prompt))
            except InputError:
                raise
            except Exception as error:
                errors.append(error)
                if len(errors) == 1 and not labels.requires_grad:
                    forms += [other for other in self._other_forms(error) if other != form]
            else:
                self.habits.form = form
                return output
        n = labels.shape[-1] - (len(prompt) == 2)
        raise failure(self.name, errors[0], n, takes) from errors[0]

    def _other_forms(self, error: Exception) -> list[Form]:
        frame: list[Form] = ["frame"] if self.columns else []
        # float32 only after a clash of types, since it would also "solve" a singular system.
        if any(word in str(error).lower() for word in ("double", "dtype")):
            return [torch.float32, "array", *frame]
        return ["array", torch.float64, *frame]

    def _copy(self, values: Tensor, form: Form) -> Any:
        if isinstance(form, torch.dtype):
            # In two steps, so that the gradient is not made float64 on a GPU that has none.
            return values.to(form, copy=True, memory_format=torch.contiguous_format).to(self.device)
        array = values.detach().numpy().copy()
        as_frame = form == "frame" and array.ndim == 2
        return self.columns.frame(array) if self.columns and as_frame else array


def takes(model: Any, count: int) -> bool:
    """Whether it can be called with this many arguments."""
    if not callable(model):
        return False
    model = getattr(model, "_orig_mod", model)  # what torch.compile wrapped
    function = model.forward if isinstance(model, nn.Module) else model
    if getattr(function, "__func__", None) is nn.Module.forward:
        return False
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True
