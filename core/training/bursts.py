"""A training run in short bursts, each a job that any process can take up."""

import json
import time
from dataclasses import dataclass

from ..checkpoints.native import Tensors
from ..learners.base import Learner
from .recipe import Recipe
from .trainer import Trainer


@dataclass(frozen=True)
class Run:
    """A run as it stands between two bursts."""

    recipe: Recipe
    step: int = 0
    seconds: float = 0.0  # of CPU time
    model: Learner | None = None
    state: Tensors | None = None
    log: str = ""  # as JSON, so that a burst cannot change the run that it started from


def burst(run: Run, name: str, seconds: float) -> Run:
    """The run after about this many more CPU seconds, and at least one more step."""
    trainer = Trainer(run.recipe)
    if run.state is not None:
        trainer.restore(run.state, json.loads(run.log))
    before = time.thread_time()
    trainer.advance()
    while not trainer.finished and time.thread_time() - before < seconds:
        trainer.advance()
    spent = run.seconds + time.thread_time() - before
    log = json.dumps(trainer.log)
    return Run(run.recipe, trainer.step, spent, trainer.learner(name), trainer.state(), log)
