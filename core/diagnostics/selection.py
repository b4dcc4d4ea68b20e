"""Does one model do on each part of a mixture what the best estimator for that part does?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..catalog import baselines_of, reference_of
from ..errors import InputError
from ..formatting import number
from ..inputs import Array
from ..learners.base import Learner
from ..progress import track
from ..statistics import mean_and_error, ratio_and_error
from ..tasks import Task, task_from
from . import basic
from .evaluation import evaluate
from .prompts import samples

PENALTIES = np.geomspace(1e-5, 10, 241)
BAYES_MIXTURE = "Bayes mixture"
REAL, CLASSES = "real labels", "0/1 labels"
QUERIES, BINS = 32, np.arange(-2.25, 2.3, 0.5)  # of f, in units of the task's labels


@dataclass(frozen=True)
class Experiment:
    title: str
    task: Task  # a mixture of two
    n: int
    models: tuple[str, ...]  # shipped or constructed; the mixture's own come first

    def admits(self, learner: Learner) -> bool:
        try:
            learner.require_shape(self.n, self.task.d)
        except InputError:
            return False
        return True


EXPERIMENTS = {
    "noise": Experiment(
        "Low or high noise, d = 20",
        task_from("linear:d=20,noise=0.1+linear:d=20,noise=0.5"),
        20,
        (
            "encoder-noise-mixed",
            "encoder-noise-low",
            "encoder-noise-high",
            "constructed-validation",
            "constructed-validation:held_out=3",
        ),
    ),
    "noise-small": Experiment(
        "Low or high noise, d = 5",
        task_from("linear:d=5,noise=0.1+linear:d=5,noise=0.5"),
        5,
        ("decoder-noise-mixed", "constructed-validation"),
    ),
    "labels": Experiment(
        "Regression or classification",
        task_from("linear:d=5,noise=0.25+classification:d=5"),
        10,
        (
            "encoder-task-mixed",
            "decoder-task-mixed",
            "encoder-regression",
            "encoder-classification",
            "constructed-label-test",
        ),
    ),
}


def baselines(task: Task) -> dict[str, Learner]:
    """The classical estimators of each part, and the Bayes rule of a mixture where it is known."""
    rule = reference_of(task) if len(task.components) > 1 else None
    return baselines_of(task) | ({} if rule is None else {BAYES_MIXTURE: rule})


def part_name(part: Task) -> str:
    if part.binary:
        return "classification"
    return part.name if part.known_noise is None else f"σ = {number(part.known_noise)}"


def errors(learner: Learner, task: Task, n: int, prompts: int, seed: int) -> Array:
    """Test errors (parts, prompts), on prompts that are the same for every learner."""
    return np.array(
        [evaluate(learner, part, prompts, n, None, seed).error for part in track(task.components)]
    )


def scores(found: dict[str, Array], rivals: Sequence[str]) -> pd.DataFrame:
    """A row per learner and part: its error, and that over the target's on the same prompts.

    The target is the Bayes mixture rule where it is known, and otherwise the part's best baseline.
    """
    rows = []
    for part in range(len(found[rivals[0]]) if rivals else 0):
        best = min(rivals, key=lambda name: found[name][part].mean())
        target = BAYES_MIXTURE if BAYES_MIXTURE in rivals else best
        rows += [
            (
                name,
                part,
                *mean_and_error(each[part]),
                target,
                *ratio_and_error(each[part], found[target][part]),
            )
            for name, each in found.items()
        ]
    return pd.DataFrame(
        rows, columns=["learner", "part", "error", "se", "target", "ratio", "ratio_se"]
    )


def nearest_penalty(jacobian: Array, x: Array) -> float:
    """The λ for which X(XᵀX + nλI)⁻¹Xᵀ is nearest to J in the Frobenius norm.

    With X = U·diag(s)·Vᵀ, only the diagonal of UᵀJU matters, against s²/(s² + nλ).
    """
    left, singular, _ = np.linalg.svd(x, full_matrices=False)
    shrinkage = singular**2 / (singular**2 + len(x) * PENALTIES[:, None])
    return float(PENALTIES[((shrinkage - np.diag(left.T @ jacobian @ left)) ** 2).sum(1).argmin()])


def penalties(
    learner: Learner, part: Task, n: int, noise: float, prompts: int, seed: int
) -> pd.DataFrame:
    """A row per prompt: noise, prompt, penalty."""
    found = [
        nearest_penalty(basic.jacobian(learner, prompt.x, prompt.y), prompt.x)
        for prompt in track(samples(part, prompts, n, noise, seed))
    ]
    return pd.DataFrame({"noise": noise, "prompt": np.arange(prompts), "penalty": found})


def responses(
    learner: Learner, part: Task, n: int, noise: float, prompts: int, seed: int, kind: str
) -> pd.DataFrame:
    """The mean prediction at queries with about the same f: labels, f, prediction, se.

    The prompts are those of a regression task. With the kind CLASSES, each label is replaced by
    whether f > 0 there. A classifier, which cannot read real labels, gets whether y > 0.
    """
    drawn = part.draw(np.random.default_rng([seed, 4]), prompts, n + QUERIES, noise)
    y, f = drawn.y[:, :n], drawn.f[:, n:]
    if kind == CLASSES or learner.traits.binary:
        y = ((drawn.f[:, :n] if kind == CLASSES else y) > 0).astype(np.float64)
    found = basic.predict_batch(learner, drawn.x[:, :n], y, drawn.x[:, n:])
    bins, rows = np.digitize(f / part.label_scale, BINS), []
    for index in range(1, len(BINS)):
        inside = bins == index  # queries of one prompt are dependent, so its sums are the unit
        if inside.any(1).sum() > 1:
            mean = ratio_and_error((found * inside).sum(1), inside.sum(1))
            rows.append((kind, f[inside].mean(), *mean))
    return pd.DataFrame(rows, columns=["labels", "f", "prediction", "se"])


def bayes_penalty(part: Task, n: int, noise: Array | float) -> Array | float:
    """d·σ²/n, for weights of unit expected length."""
    return part.d * (noise / part.label_scale) ** 2 / n
