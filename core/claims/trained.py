"""Bai et al. (2023): what trained transformers do, and how many prompts they need."""

from collections.abc import Iterator

import numpy as np

from ..catalog import baselines_of
from ..diagnostics import selection
from ..diagnostics.prompts import task_of, usual_n
from ..formatting import plus_minus
from ..inputs import Array
from ..learners.base import Learner
from ..loading import load_name
from ..reports.blocks import Block
from ..statistics import Estimate, log_log_slope, mean_and_error
from .claim import SEED, Claim, Count, ask, with_errors

PROMPTS = 1000
NOISELESS = "encoder-noiseless"
SINGLE_TASK = (
    "encoder-noise-low",
    "encoder-noise-high",
    "encoder-regression",
    "encoder-sparse",
    "encoder-classification",
)


def _errors(name: str, learner: Learner, count: Count) -> Array:
    """A learner's errors on the task and length that the shipped model `name` was trained on."""
    model = load_name(name)
    return selection.errors(learner, task_of(model), usual_n(model), count(PROMPTS), SEED)


def single_tasks(count: Count) -> Iterator[Claim | Block]:
    """Trained on one task."""
    ratios = {}
    for name in SINGLE_TASK:
        model = load_name(name)
        baselines = baselines_of(task_of(model))
        found = {k: _errors(name, each, count) for k, each in (baselines | {name: model}).items()}
        row = selection.scores(found, list(baselines)).iloc[-1]
        ratios[name] = Estimate(row.ratio, row.ratio_se)
    error = mean_and_error(100 * _errors(NOISELESS, load_name(NOISELESS), count))
    yield Claim(
        "A trained encoder matches its task's best baseline",
        f"Error ÷ the best baseline's: {with_errors(ratios)}. Noiseless: {plus_minus(*error)}% of "
        "the variance",
        "under 1.1; noiseless under 1%",
        [*(ratio < 1.1 for ratio, _ in ratios.values()), error.value < 1],
    )


def mixtures(count: Count) -> Iterator[Claim | Block]:
    """Trained on a mixture."""
    mixed, other, figures = {}, {}, list[Block]()
    for experiment in selection.EXPERIMENTS.values():
        answer = ask(
            "selection",
            experiment.models,
            task=experiment.task,
            n=experiment.n,
            prompts=count(PROMPTS),
        )
        models, scores = answer.setting.learners, answer.data
        for row in scores[scores.learner.isin(models)].itertuples():
            model, part = models[row.learner], experiment.task.components[row.part]
            where = f"{row.learner} on {selection.part_name(part)}:"
            if model.traits.trained_n is not None and model.traits.task == experiment.task:
                mixed[where] = Estimate(row.ratio, row.ratio_se)
            elif model.traits.trained_n is not None and model.traits.task != part:
                other[where] = Estimate(row.ratio, row.ratio_se)
        figures += [f"{experiment.title}:", *answer.blocks]
    target = "Error ÷ the best estimator's"
    for family in ("encoder", "decoder"):
        ratios = {name: pair for name, pair in mixed.items() if name.startswith(family)}
        yield Claim(
            f"One {family} nears the best estimator on each part of a mixture",
            f"{target}: {with_errors(ratios)}",
            "under 1.15 on each part",
            (r < 1.15 for r, _ in ratios.values()),
        )
    yield Claim(
        "A single-task model falls short on the other part",
        f"{target}: {with_errors(other)}",
        "above 1.15",
        (r > 1.15 for r, _ in other.values()),
    )
    yield "The best estimator is the Bayes mixture where it is known, else the best baseline."
    yield from figures


def penalties(count: Count) -> Iterator[Claim | Block]:
    """The selection itself."""
    experiment = selection.EXPERIMENTS["noise"]
    task, n, (low, high) = experiment.task, experiment.n, experiment.task.noise_range
    names = [name for name in experiment.models if name.startswith("encoder")]
    options = {"noise": high, "noises": (0.05, low, 0.25), "prompts": count(32)}
    answer = ask("selection-by-noise", names, task=task, n=n, **options)
    table = answer.data
    logs = np.log10(table.pivot(index="prompt", columns=["learner", "noise"], values="penalty"))
    rises = {name: mean_and_error(logs[name, high] - logs[name, low]) for name in names}
    leads = [
        mean_and_error(
            logs[names[0], high] - logs[names[0], low] - logs[name, high] + logs[name, low]
        )
        for name in names[1:]
    ]
    yield Claim(
        "The mixture model selects its ridge for each prompt",
        f"Rise in log₁₀ of the penalty nearest to J, from σ = {low:g} to {high:g}: "
        f"{with_errors(rises)}; knowing σ gives {2 * np.log10(high / low):.2f}",
        "a greater rise than each single-task model's, by two standard errors",
        (lead > 2 * error for lead, error in leads),
    )
    yield from answer.blocks


def pretraining(count: Count) -> Iterator[Claim | Block]:
    """The number of pretraining prompts."""
    answer = ask("pool-gap")
    table = answer.data
    slopes = [log_log_slope(runs.pool, runs.gap).value for _, runs in table.groupby("seed")]
    slope, error = mean_and_error(slopes)
    yield Claim(
        "The gap between test and training loss falls at least like 1/√(prompts)",
        f"Log-log slope {plus_minus(slope, error)} over {len(slopes)} seeds, on pools of "
        f"{table.pool.min()} to {table.pool.max():,}",
        "−0.5 or steeper",
        [slope <= -0.5],
    )
    yield from answer.blocks
    yield "This is read from the shipped results of checkpoints/pool/sweep.toml."


SECTIONS = (single_tasks, mixtures, penalties, pretraining)
