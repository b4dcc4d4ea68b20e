"""One job of a sweep: train, then score. Only plain data goes in and out, so it runs anywhere."""

import dataclasses
import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ..checkpoints import native
from ..diagnostics import basic
from ..errors import InputError
from ..inputs import Array
from ..learners.tensors import chunks
from ..models.cells.network import CellArchitecture
from ..statistics import Estimate, mean_and_error
from ..tasks import Prompts
from .cell_objective import CellObjective
from .folder import train
from .objective import Objective
from .recipe import Recipe, recipe_from

SCORES = ("test_loss", "test_floor", "train_loss", "train_floor", "gap", "risk", "df")
ERRORS = ("test_loss_se", "gap_se", "risk_se", "df_se")  # standard errors over prompts
TEST_BATCHES, MOST_TEST_PROMPTS, DF_PROMPTS = 256, 4096, 8
_TEST_STREAM = [0, 2, 0, 1]  # the same prompts for every seed, and none that training draws


@dataclass(frozen=True)
class Outcome:
    model: bytes = b""
    scores: dict[str, float] = field(default_factory=dict)
    error: str = ""


def run_job(settings: dict[str, Any], folder: Path | None = None, device: str = "cpu") -> Outcome:
    """With a `folder`, a stopped job resumes. A cluster's worker gets none."""
    torch.set_num_threads(1)  # the order of sums, and so every digit, depends on their number
    try:
        with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
            recipe = recipe_from(settings)
            model = train(recipe, folder or Path(scratch), device=device).read_bytes()
            return Outcome(model, score(recipe, model))
    except Exception as error:  # reported in the table; the other jobs go on
        return failure(error)


def failure(error: BaseException) -> Outcome:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Outcome(error=" ".join(text.split()))


def fresh_prompts(recipe: Recipe) -> Prompts:
    count = min(TEST_BATCHES * recipe.batch, MOST_TEST_PROMPTS)
    cells = isinstance(recipe.model, CellArchitecture)
    rows = recipe.measured_n if cells else Objective(recipe).rows(recipe.n)
    return recipe.task.draw(np.random.default_rng(_TEST_STREAM), count, rows)


def score(recipe: Recipe, model: bytes) -> dict[str, float]:
    """The training objective on fresh prompts and on the pool; risk and df at length n.

    gap = (test loss − its Bayes floor) − (training loss − its floor). The two floors have one
    expectation, so they leave the gap's mean alone and cancel the luck of the prompts drawn.
    """
    learner: Any = native.from_bytes(model, "model")
    fresh = fresh_prompts(recipe)
    with torch.no_grad():
        if isinstance(recipe.model, CellArchitecture):
            scores = _cell_losses(recipe, learner.network)
        else:
            scores = _losses(Objective(recipe), learner.network, fresh)
    x, y, f = (
        part[: 16 * recipe.batch, : recipe.measured_n] for part in (fresh.x, fresh.y, fresh.f)
    )
    scores["risk"] = mean_and_error(((basic.predict_batch(learner, x, y) - f) ** 2).mean(1))
    scores["df"] = mean_and_error(
        [basic.degrees_of_freedom(learner, x[k], y[k]) for k in range(DF_PROMPTS)]
    )
    values = {name: found.value for name, found in scores.items()}
    errors = {f"{name}_se": found.standard_error for name, found in scores.items()}
    both = values | errors
    return {name: float(f"{both[name]:.6g}") for name in (*SCORES, *ERRORS) if name in both}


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
