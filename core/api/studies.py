"""Studies of one learner over many prompts of a task."""

from typing import Any

import pandas as pd

from ..assets import POOL_STUDY
from ..diagnostics import evaluation
from ..diagnostics import linearity as linear_tests
from ..diagnostics.prompts import task_of, usual_n
from ..inputs import as_noise
from ..learners.base import Learner
from ..loading import as_learner
from ..settings import checked, whole
from ..tasks import Task, task_from
from ..training import history
from ..training.sweep import read_results


def _study(
    learner: Any, task: str | None, prompts: int, n: int | None, noise: float | None, seed: int
) -> tuple[Learner, Task, int, int, float | None, int]:
    model = as_learner(learner)
    return (
        model,
        task_of(model) if task is None else task_from(task),
        whole(prompts, "prompts"),
        whole(usual_n(model) if n is None else n, "n"),
        None if noise is None else as_noise(noise),
        whole(seed, "seed", least=0),
    )


def linearity(
    learner: Any,
    *,
    task: str | None = None,
    prompts: int = 32,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Each fit beside what J foretells, a row per context point of each prompt.

    `fit` stands against `affine` = Jy + b, where b is `offset`, the fit at y = 0.
    `new_noise_fit` and `new_function_fit` are refits on fresh labels y′ at the same x, and
    stand against `new_noise_linear` and `new_function_linear`, which are ŷ + J(y′ − y).
    """
    return linear_tests.linearity(*_study(learner, task, prompts, n, noise, seed))


def evaluate(
    learner: Any,
    *,
    task: str | None = None,
    prompts: int = 500,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    sequential: bool = False,
) -> pd.DataFrame:
    """A row per fresh prompt: the `error` against new labels, and the `risk` against f.

    Both are mean squares over 16 new queries; on binary labels the error is the share
    misclassified. `sequential` instead predicts each row from those before it, as training
    does. Equal arguments give every learner the same prompts.
    """
    study = _study(learner, task, prompts, n, noise, seed)
    return evaluation.evaluate(*study, checked(sequential, bool, "sequential"))


def training_log(learner: Any) -> history.TrainingLog:
    """`.losses` by step; df (`.snapshots`) and the origin's row of J (`.slices`) on `.x`, `.y`."""
    return history.training_log(as_learner(learner))


def pool_study() -> pd.DataFrame:
    """The shipped sweep over the number of pretraining prompts, a row per training run."""
    return read_results(POOL_STUDY)
