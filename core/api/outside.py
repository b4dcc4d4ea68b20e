"""Checks of a user's own model."""

from typing import Any

from ..diagnostics import prompts
from ..diagnostics.checks import Checks, examine
from ..inputs import as_context
from ..learners.external.learner import OutsideLearner
from ..loading import as_learner


def check(learner: Any, x: Any = None, y: Any = None) -> Checks:
    """Is a model repeatable, are its queries independent, and can its gradients be trusted?

    Without x and y, a prompt is drawn from the learner's task. Print the result to read it.
    """
    model = as_learner(learner)
    if x is None and y is None:
        n = prompts.usual_n(model, most=32)
        prompt = prompts.sample(prompts.task_of(model), n, None, 0)
        x, y = prompt.x, prompt.y
    if not isinstance(model, OutsideLearner):
        model = OutsideLearner(model, model.label)
    return examine(model, *as_context(x, y))
