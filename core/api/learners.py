"""Get, keep and describe learners, and draw prompts for them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import loading
from ..checkpoints import native
from ..diagnostics import prompts
from ..inputs import as_noise
from ..learners.base import Learner
from ..learners.rescaled import Rescaled
from ..settings import require, whole
from ..tasks import Prompt, Task, task_from
from ..tasks.bank import Sampled


@dataclass(frozen=True)
class Description:
    """What a learner knows of itself; None where it does not."""

    task: str | Task | None  # `sample` and `task=` take it; text, except for a user's prior
    d: int | None
    trained_n: int | None
    noise: float | None  # None also when the task draws several levels
    reference: Learner | None
    binary: bool


def load(source: str | os.PathLike[str], /, **settings: Any) -> Learner:
    """A learner from a name, a file, a folder or a zip: `load("spline", df=6)`.

    `dtype="float64"` suits any network. `smootherlab list` shows the names.
    """
    return loading.load(source, **settings)


def save(learner: Any, path: str | os.PathLike[str]) -> None:
    """Write a learner as one safetensors file, whole or not at all."""
    require(isinstance(path, str | os.PathLike), "save takes the learner first, then a path.")
    native.save(loading.as_learner(learner), Path(path).expanduser())


def describe(learner: Any) -> Description:
    """Its task, dimension, trained length and noise, reference learner and kind of label."""
    model = loading.as_learner(learner)
    task = model.traits.task
    return Description(
        task=task if task is None or isinstance(task, Sampled) else str(task),
        d=model.traits.dimension,
        trained_n=model.traits.trained_n,
        noise=None if task is None else task.known_noise,
        reference=model.traits.reference,
        binary=model.traits.binary,
    )


def rescaled(learner: Any) -> Learner:
    """The learner made fit for data in any units and order."""
    model = loading.as_learner(learner)
    return model if isinstance(model, Rescaled) else Rescaled(model)


def sample(
    task: str | Task = "legendre", n: int = 64, noise: float | None = None, seed: int = 0
) -> Prompt:
    """A prompt with `.x` (n, d), `.y`, the noiseless `.f`, and `.noise`.

    `task` may carry settings: `"linear:d=20"`. `noise` defaults to the task's own.
    """
    level = None if noise is None else as_noise(noise)
    rows = whole(n, "n", most=10**7)
    return prompts.sample(task_from(task), rows, level, whole(seed, "seed", least=0))
