"""Errors on fresh prompts. One seed gives every learner the same prompts, so compare in pairs."""

import numpy as np
import pandas as pd
from scipy import special

from ..inputs import Array
from ..learners.base import Learner
from ..learners.capabilities import Predictive
from ..learners.tensors import predicting
from ..progress import track
from ..settings import require
from ..tasks import Prompts, Task
from . import basic
from .bayes import posterior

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
    level: float | None = None,
) -> pd.DataFrame:
    """A row per prompt: `error` against new labels, and `risk` against the noiseless f.

    Both are mean squares, but the error on binary labels is the share misclassified.
    `sequential` predicts each of the n rows from those before it, as training does.
    With a `level`, real labels also get the `coverage` of intervals, and perhaps a `log_score`.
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
        with predicting():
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
    table = pd.DataFrame(
        {
            "prompt": np.arange(prompts),
            "error": errors.mean(1),
            "risk": ((output - drawn.f[:, asked]) ** 2).mean(1),
        }
    )
    if level is None or sequential or task.binary or learner.traits.binary:
        return table
    if own := learner.capability(Predictive):
        return table.assign(**_scores_of_distribution(own, drawn, n, level))
    if n == learner.traits.max_n:  # it has no room for the row that finds the leverage
        return table.assign(coverage=np.nan)
    return table.assign(coverage=_covered_by_leverage(learner, drawn, n, output[:, 0], level))


def _scores_of_distribution(
    own: Predictive, drawn: Prompts, n: int, level: float
) -> dict[str, Array]:
    covered, densities = [], []
    for index in track(range(len(drawn))):
        x, y = basic.tensors(drawn.x[index], drawn.y[index])
        with predicting():
            found = own.distribution(x[:n], y[:n], x[n:])
            lower, upper = found.quantile((1 - level) / 2), found.quantile((1 + level) / 2)
            density = found.log_density(y[n:])
        covered.append(float(((lower <= y[n:]) & (y[n:] <= upper)).double().mean()))
        densities += [] if density is None else [float(density.mean())]
    scores = {"coverage": np.array(covered)}
    return scores | {"log_score": np.array(densities)} if len(densities) == len(drawn) else scores


def _covered_by_leverage(
    learner: Learner, drawn: Prompts, n: int, fit: Array, level: float
) -> Array:
    """Whether `intervals` covers each prompt's first new label, given the true σ.

    One query a prompt keeps the cost to two more fits.
    """
    x, y, at = drawn.x[:, :n], drawn.y[:, :n], drawn.x[:, n]
    variance = posterior.relative_variance_at_new(learner, x, y, at, fit, drawn.noise)
    if (lost := np.isnan(variance)).any():
        weights = np.ones((lost.sum(), 1))
        rows = basic.pullback(learner, x[lost], y[lost], weights, at[lost, None])[1]
        variance[lost] = np.sum(rows**2, 1)
    reach = special.ndtri((1 + level) / 2) * drawn.noise * np.sqrt(1 + variance)
    return (np.abs(drawn.y[:, n] - fit) <= reach).astype(np.float64)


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
