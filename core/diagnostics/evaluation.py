"""Errors on fresh prompts. One seed gives every learner the same prompts, so compare in pairs."""

import numpy as np
import pandas as pd
import torch

from ..inputs import Array
from ..learners.base import Learner
from ..settings import require
from ..tasks import Task
from . import basic

QUERIES = 16
_STREAM = 3  # not one that training draws from


def evaluate(
    learner: Learner,
    task: Task,
    prompts: int,
    n: int,
    noise: float | None,
    seed: int,
    sequential: bool = False,
) -> pd.DataFrame:
    """A row per prompt: `error` against new labels, and `risk` against the noiseless f.

    Both are mean squares, but the error on binary labels is the share misclassified.
    `sequential` predicts each of the n rows from those before it, as training does.
    """
    require(
        task.binary or not task.has_binary_part,
        "Errors on binary and on real labels do not add up. Evaluate each part of the mixture.",
    )
    drawn = task.draw(
        np.random.default_rng([seed, _STREAM, 0, 2]),
        prompts,
        n + (0 if sequential else QUERIES),
        noise,
    )
    x, y = drawn.x, _as_it_reads(learner, task, drawn.y)
    if sequential:
        with torch.no_grad():
            output = basic.finite(learner, learner.derivatives.predict_next(*basic.tensors(x, y)))
        sizes = np.cumsum(np.abs(drawn.y), 1) - np.abs(drawn.y)
        size, asked = sizes / np.maximum(np.arange(n), 1), slice(None)
    else:
        output = basic.predict_batch(learner, x[:, :n], y[:, :n], x[:, n:])
        size, asked = np.abs(drawn.y[:, :n]).mean(1, keepdims=True), slice(n, None)
    if task.binary and not _reads_classes(learner):
        output = (output + 1) / 2
    elif learner.traits.binary and not task.binary:
        output = size * (2 * output - 1)
    labels = drawn.y[:, asked]
    errors = (output > 0.5) != labels if task.binary else (output - labels) ** 2
    return pd.DataFrame(
        {
            "prompt": np.arange(prompts),
            "error": errors.mean(1),
            "risk": ((output - drawn.f[:, asked]) ** 2).mean(1),
        }
    )


def _reads_classes(learner: Learner) -> bool:
    return learner.traits.binary or (
        learner.traits.task is not None and learner.traits.task.has_binary_part
    )


def _as_it_reads(learner: Learner, task: Task, y: Array) -> Array:
    """A learner gets its best chance on the other kind of label.

    A regression reads classes as ±1. A classifier reads the signs of real labels, and its
    answer is scaled back by their mean size.
    """
    if task.binary and not _reads_classes(learner):
        return 2 * y - 1
    return (y > 0).astype(np.float64) if learner.traits.binary and not task.binary else y


def mean_and_error(values: pd.Series | Array) -> tuple[float, float]:
    """The mean and its standard error."""
    sample = np.asarray(values)
    return float(sample.mean()), float(sample.std(ddof=1) / np.sqrt(len(sample)))


def ratio_and_error(ours: pd.Series | Array, theirs: pd.Series | Array) -> tuple[float, float]:
    """The ratio of paired means, and its standard error by the delta method."""
    top, bottom = np.asarray(ours), np.asarray(theirs)
    ratio = float(top.mean() / bottom.mean())
    return ratio, mean_and_error((top - ratio * bottom) / bottom.mean())[1]
