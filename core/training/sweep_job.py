"""One job of a sweep: train, then score. Only plain data goes in and out, so it runs anywhere."""

import dataclasses
import math
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ..catalog import reference_of
from ..checkpoints import native
from ..diagnostics import basic
from ..errors import InputError
from ..inputs import Array
from ..learners.base import Learner
from ..learners.tensors import chunks
from ..models.cells.network import CellArchitecture
from ..settings import build, whole
from ..statistics import Estimate, mean_and_error
from ..tasks import Prompts, Task, trusted_task
from .cell_objective import CellObjective
from .folder import train
from .objective import Objective
from .recipe import Recipe, recipe_from

SCORES = ("test_loss", "test_floor", "train_loss", "train_floor", "gap", "risk", "df")
SECOND_SCORES = ("second_risk", "second_df")  # on the second task, if there is one
ERRORS = ("test_loss_se", "gap_se", "risk_se", "df_se")  # standard errors over prompts
SECOND_ERRORS = ("second_risk_se", "second_df_se")
TEST_BATCHES, MOST_TEST_PROMPTS, RISK_BATCHES = 256, 4096, 16
_TEST_STREAM = [0, 2, 0, 1]  # the same prompts for every seed, and none that training draws


@dataclass(frozen=True)
class Scoring:
    """A sweep's [score] table."""

    task: Task | None = None  # a second task, besides the one that the model is trained on
    df_prompts: int = 8

    def __post_init__(self) -> None:
        whole(self.df_prompts, "df_prompts", least=2, most=MOST_TEST_PROMPTS)


@dataclass(frozen=True)
class Outcome:
    model: bytes = b""
    scores: dict[str, Any] = field(default_factory=dict)  # `by_step` holds rows; the rest, numbers
    error: str = ""


def scoring_from(settings: Mapping[str, Any], folder: Path | None = None) -> Scoring:
    task = {"task": trusted_task(settings["task"], folder)} if "task" in settings else {}
    return build(Scoring, {**settings, **task}, "[score]")


def run_job(settings: dict[str, Any], folder: Path | None = None, device: str = "cpu") -> Outcome:
    """With a `folder`, a stopped job resumes. A cluster's worker gets none."""
    torch.set_num_threads(1)  # the order of sums, and so every digit, depends on their number
    try:
        with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
            recipe = recipe_from({key: value for key, value in settings.items() if key != "score"})
            scoring = scoring_from(settings.get("score", {}))
            model = train(recipe, folder or Path(scratch), device=device).read_bytes()
            return Outcome(model, score(recipe, model, scoring))
    except Exception as error:  # reported in the table; the other jobs go on
        return failure(error)


def failure(error: BaseException) -> Outcome:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Outcome(error=" ".join(text.split()))


def fresh_prompts(recipe: Recipe, task: Task | None = None) -> Prompts:
    count = min(TEST_BATCHES * recipe.batch, MOST_TEST_PROMPTS)
    cells = isinstance(recipe.model, CellArchitecture)
    rows = recipe.measured_n if cells else Objective(recipe).rows(recipe.n)
    return (task or recipe.task).draw(np.random.default_rng(_TEST_STREAM), count, rows)


def score(recipe: Recipe, model: bytes, scoring: Scoring) -> dict[str, Any]:
    """The training objective on fresh prompts and on the pool; risk and df at length n.

    gap = (test loss − its Bayes floor) − (training loss − its floor). The two floors have one
    expectation, so they leave the gap's mean alone and cancel the luck of the prompts drawn.
    """
    learner: Any = native.from_bytes(model, "model")
    tasks = {"own": recipe.task} | ({"second": scoring.task} if scoring.task else {})
    fresh = {which: fresh_prompts(recipe, task) for which, task in tasks.items()}
    with torch.no_grad():
        if isinstance(recipe.model, CellArchitecture):
            losses = _cell_losses(recipe, learner.network)
        else:
            losses = _losses(Objective(recipe), learner.network, fresh["own"])
    models = dict(learner.traits.snapshots) | {recipe.steps: learner}
    detailed, scores, rows = len(models) > 1 or len(tasks) > 1, _cells(losses), []
    rules = {which: rule for which, task in tasks.items() if (rule := reference_of(task))}
    for which, prompts in fresh.items():
        measure = partial(_risk_and_df, prompts, recipe, scoring.df_prompts)
        beside: dict[str, float] = {}
        for owner, rule in rules.items() if detailed else ():
            with suppress(InputError):  # such as a classifier, on the other task's real labels
                beside |= _cells(measure(rule), f"{owner}_rule_")
        found = {step: measure(snapshot) for step, snapshot in models.items()}
        rows += [
            {"step": step, "scored_on": which} | _cells(found[step]) | beside for step in found
        ]
        scores |= _cells(found[recipe.steps], "" if which == "own" else "second_")
    return scores | {"by_step": rows if detailed else []}


def _risk_and_df(
    prompts: Prompts, recipe: Recipe, df_prompts: int, learner: Learner
) -> dict[str, Estimate]:
    x, y, f = (part[:, : recipe.measured_n] for part in (prompts.x, prompts.y, prompts.f))
    some = slice(RISK_BATCHES * recipe.batch)
    risks = np.mean((basic.predict_batch(learner, x[some], y[some]) - f[some]) ** 2, 1)
    dfs = [basic.degrees_of_freedom(learner, x[k], y[k]) for k in range(min(df_prompts, len(y)))]
    return {"risk": mean_and_error(risks), "df": mean_and_error(dfs)}


def _cells(scores: dict[str, Estimate], prefix: str = "") -> dict[str, Any]:
    """Each score and its standard error, to six digits, under their columns' names."""
    return {
        f"{prefix}{name}{suffix}": float(f"{value:.6g}")
        for name, estimate in scores.items()
        for suffix, value in zip(("", "_se"), estimate, strict=True)
    }


def _losses(objective: Objective, network: Any, fresh: Prompts) -> dict[str, Estimate]:
    scores, excess = {}, {}
    for part, prompts in {"test": fresh, "train": objective.pool}.items():
        if prompts is None:
            continue
        rows = np.arange(min(len(prompts), len(fresh)))
        batches = [prompts.take(rows[b]) for b in chunks(len(rows), 2 * objective.recipe.batch)]
        losses: Array = np.concatenate([objective.losses(network, b).double() for b in batches])
        scores[f"{part}_loss"] = excess[part] = mean_and_error(losses)
        if floors := [floor for b in batches if (floor := objective.floors(b)) is not None]:
            scores[f"{part}_floor"] = mean_and_error(np.concatenate(floors))
            excess[part] = mean_and_error(losses - np.concatenate(floors))
    if objective.pool is not None:
        test, own = excess["test"], excess["train"]
        sampled = len(objective.pool) > len(fresh)  # else the loss on the pool is exact
        error = math.hypot(test.standard_error, own.standard_error if sampled else 0)
        scores["gap"] = Estimate(test.value - own.value, error)
    return scores


def _cell_losses(recipe: Recipe, network: Any) -> dict[str, Estimate]:
    """On the steps of a run with another seed, the same for every job."""
    objective = CellObjective(dataclasses.replace(recipe, seed=2**63 - 1))
    losses = [objective.at_step(network, step)[0].item() for step in range(min(recipe.steps, 128))]
    return {"test_loss": mean_and_error(losses)}
