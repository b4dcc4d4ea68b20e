"""Check what a user passes to an instrument."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..diagnostics.prompts import task_of, usual_n
from ..learners.base import Learner
from ..loading import as_learner
from ..settings import require, whole
from ..tasks import Task, task_from
from .activations import activations_of, anatomy

FEWEST_PROMPTS = 20  # for a regression on hidden states


def transformer_and_task(
    learner: Any, task: str | Task | None, n: int | None
) -> tuple[Learner, Task, int]:
    model = as_learner(learner)
    activations_of(model)
    prior = task_of(model) if task is None else task_from(task)
    length = usual_n(model) if n is None else whole(n, "n")
    model.require_shape(length, prior.d)
    return model, prior, length


def checked_layers(layers: Iterable[int] | None, model: Learner, least: int) -> list[int] | None:
    if layers is None:
        return None
    depth = anatomy(model).depth
    require(np.iterable(layers), "layers must be a list of whole numbers, such as [1, 2].")
    chosen = {whole(layer, "Each of the layers", least, depth) for layer in layers}
    require(chosen, "layers is empty. Give at least one, or leave it out.")
    return sorted(chosen)
