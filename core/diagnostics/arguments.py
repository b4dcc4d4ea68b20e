"""Check what a user passes to a diagnostic, and warn where the answer could mislead."""

import warnings
from typing import Any

from ..encoding import Encoding
from ..formatting import short_label
from ..inputs import Array, as_noise, as_pandas, as_prompt
from ..learners.base import Learner
from ..learners.capabilities import Checkable, ReadsEncoding
from ..learners.encoded import encoded
from ..loading import as_learner
from ..settings import checked, require, whole
from ..tasks import Task, task_from
from . import basic
from .prompts import sample, task_of, usual_n
from .suitability import out_of_range


def coded(
    learner: Any, x: Any, x_query: Any = None, fill: bool = False
) -> tuple[Learner, Any, Any]:
    """The learner, x and x_query, with categories and gaps as numbers that the learner can read.

    Without `fill`, gaps stay, and so are refused, unless the learner fits them itself.
    """
    x, x_query, model = as_pandas(x), as_pandas(x_query), as_learner(learner, x)
    if (encoding := Encoding.of(x, x_query)) is None:
        return model, x, x_query
    fill = fill or model.capability(ReadsEncoding) is not None
    return encoded(model, encoding), encoding.coded(x, fill), encoding.coded(x_query, fill)


def prompt(
    learner: Any, x: Any, y: Any, x_query: Any, stacklevel: int = 3
) -> tuple[Learner, Array, Array, Array]:
    """The learner, x (n, d), y (n,) and the queries (q, d), which default to x."""
    model, x, x_query = coded(learner, x, x_query)
    inputs, labels, queries = as_prompt(x, y, x_query)
    if caution := out_of_range(model, inputs, labels):
        warnings.warn(caution, stacklevel=stacklevel)
    _prepare(model, inputs, labels)
    return model, inputs, labels, queries


def context(learner: Any, x: Any, y: Any) -> tuple[Learner, Array, Array]:
    """The learner, x (n, d) and y (n,)."""
    return prompt(learner, x, y, None, stacklevel=4)[:3]


def study(
    learner: Any, task: Any, n: Any = None, noise: Any = None
) -> tuple[Learner, Task, int, float | None]:
    """The learner, and the task, length and noise of the prompts to judge it on."""
    model = as_learner(learner, measured=True)
    prior = task_of(model) if task is None else task_from(task)
    if task is None and model.traits.task is None:
        warnings.warn(
            f"{model.label} has no task of its own, so its prompts come from the task "
            f"{short_label(str(prior))}. Pass task= to choose another.",
            stacklevel=3,
        )
    rows = min(usual_n(model), prior.max_n or usual_n(model)) if n is None else whole(n, "n")
    prepare_for(model, prior, rows)
    return model, prior, rows, None if noise is None else as_noise(noise)


def prepare_for(learner: Learner, task: Task, n: int) -> None:
    """A user's model shows whether it gives a distribution only once it has met a prompt."""
    if learner.capability(Checkable):
        example = sample(task, min(n, 32))
        _prepare(learner, example.x, example.y)


def _prepare(learner: Learner, x: Array, y: Array) -> None:
    if checkable := learner.capability(Checkable):
        checkable.prepare(*basic.tensors(x, y))


def level(value: Any) -> float:
    """Of an interval."""
    share: float = checked(value, float, "level")
    require(0 < share < 1, f"level must lie strictly between 0 and 1, such as 0.9, not {share:g}.")
    return share


def seed(value: Any) -> int:
    return whole(value, "seed", least=0)
