"""One job of a sweep: train, then score. Only plain data goes in and out, so it runs anywhere."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..checkpoints import container, native
from ..diagnostics import basic
from ..errors import InputError
from ..learners.tensors import chunks
from ..models.transformer import Transformer
from ..tasks import Prompts
from .objective import Objective
from .recipe import Recipe, recipe_from
from .run import train

SCORES = ("test_loss", "test_floor", "train_loss", "train_floor", "gap", "risk", "df")
TEST_BATCHES, MOST_TEST_PROMPTS, DF_PROMPTS = 256, 4096, 8
_TEST_STREAM = [0, 2, 0, 1]  # the same prompts for every seed, apart from all training streams


@dataclass(frozen=True)
class Outcome:
    model: bytes = b""
    scores: dict[str, float] = field(default_factory=dict)
    error: str = ""


def run_job(settings: dict[str, Any], folder: Path | None = None) -> Outcome:
    """In a `folder` of its own a stopped job resumes; a cluster's worker is given none."""
    torch.set_num_threads(1)  # the order of sums, and so every digit, depends on their number
    try:
        recipe = recipe_from(settings)
        with tempfile.TemporaryDirectory() as scratch:
            path = train(recipe, folder or Path(scratch))
            return Outcome(path.read_bytes(), score(recipe, path))
    except Exception as error:  # reported in the table; the other jobs go on
        return failure(error)


def failure(error: BaseException) -> Outcome:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Outcome(error=" ".join(text.split()))


def fresh_prompts(recipe: Recipe) -> Prompts:
    count = min(TEST_BATCHES * recipe.batch, MOST_TEST_PROMPTS)
    rows = Objective(recipe).rows(recipe.n)
    return recipe.task.draw(np.random.default_rng(_TEST_STREAM), count, rows)


def score(recipe: Recipe, path: Path) -> dict[str, float]:
    """The training objective on fresh prompts and on the pool; risk and df at length n.

    gap = (test loss − its Bayes floor) − (training loss − its floor). The two floors have one
    expectation, so they leave the gap's mean alone and cancel the luck of the prompts drawn.
    """
    objective, network = Objective(recipe), Transformer(recipe.model)
    network.load_state_dict(container.read(path)[0])
    fresh, pool = fresh_prompts(recipe), objective.pool()
    scores: dict[str, Any] = {}
    excess = {}
    for part, prompts in {"test": fresh, "train": pool}.items():
        if prompts is not None:
            loss, floor = _loss_and_floor(objective, network, prompts, len(fresh))
            scores[f"{part}_loss"], excess[part] = loss, loss - (floor or 0.0)
            if floor is not None:
                scores[f"{part}_floor"] = floor
    if pool is not None:
        scores["gap"] = excess["test"] - excess["train"]
    learner = native.from_bytes(path.read_bytes(), path.stem, None)
    x, y, f = (values[:, : recipe.n] for values in (fresh.x, fresh.y, fresh.f))
    many = slice(16 * recipe.batch)
    scores["risk"] = np.mean((basic.predict_batch(learner, x[many], y[many]) - f[many]) ** 2)
    scores["df"] = np.mean(
        [basic.degrees_of_freedom(learner, x[k], y[k]) for k in range(DF_PROMPTS)]
    )
    return {name: float(f"{value:.6g}") for name, value in scores.items()}


def _loss_and_floor(
    objective: Objective, network: Transformer, prompts: Prompts, most: int
) -> tuple[float, float | None]:
    rows = np.arange(min(len(prompts), most))
    batches = [prompts.take(rows[part]) for part in chunks(len(rows), 2 * objective.recipe.batch)]
    sizes = [len(batch) for batch in batches]
    with torch.no_grad():
        loss = np.average([objective.loss(network, b).item() for b in batches], weights=sizes)
    floors = [floor for batch in batches if (floor := objective.floor(batch)) is not None]
    return float(loss), float(np.average(floors, weights=sizes)) if floors else None
