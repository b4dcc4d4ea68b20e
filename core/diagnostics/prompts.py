"""Which prompts to judge a learner on, and against what."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from ..catalog import reference_of
from ..inputs import as_noise
from ..learners.base import Learner
from ..settings import whole
from ..tasks import Prompt, Task, task_from
from ..tasks.legendre import Legendre
from ..tasks.linear import Classification, Linear


def task_of(learner: Learner) -> Task:
    """Its own task; else the Legendre prior, or a linear task if that prior cannot suit it."""
    if learner.traits.task is not None:
        return learner.traits.task
    d = learner.traits.dimension
    if learner.traits.binary:
        return Classification(d or 5)
    return Linear(d) if d and d > 1 else Legendre()


def usual_n(learner: Learner, most: int = 64) -> int:
    """The length to judge it at, if nobody says: the one that it was trained on, within `most`."""
    return min(learner.traits.trained_n or most, learner.traits.max_n or most, most)


def sample(
    task: str | Task = "legendre", n: int = 64, noise: float | None = None, seed: int = 0
) -> Prompt:
    """A prompt with `.x` (n, d), `.y`, the noiseless `.f`, and `.noise`.

    `task` may carry settings: `"linear:d=20"`. `noise` defaults to the task's own.
    """
    level = None if noise is None else as_noise(noise)
    rng = np.random.default_rng(whole(seed, "seed", least=0))
    return task_from(task).draw(rng, 1, whole(n, "n", most=10**7), level)[0]


def samples(task: Task, count: int, n: int, noise: float | None, seed: int) -> list[Prompt]:
    """The prompts of the seeds `seed`, `seed + 1`, …, so each can be looked at alone."""
    return [sample(task, n, noise, seed + index) for index in range(count)]


@dataclass(frozen=True)
class Design:
    """The prompts of a study. `noise` is None for the task's own."""

    task: Task
    n: int
    noise: float | None
    seed: int

    def prompt(self, index: int = 0) -> Prompt:
        return sample(self.task, self.n, self.noise, self.seed + index)

    def prompts(self, count: int) -> list[Prompt]:
        return [self.prompt(index) for index in range(count)]


def own_reference(learner: Learner) -> Learner | None:
    """A reference that comes with the learner, such as an exact algorithm, not with its task."""
    own = learner.traits.reference
    usual = None if learner.traits.task is None else reference_of(learner.traits.task)
    return None if own is None or (usual is not None and usual.key == own.key) else own


def reference_name(reference: Learner | None, taken: Container[str]) -> str:
    """For a legend. It differs from the names `taken`, since results are kept by name."""
    label = "" if reference is None else reference.label
    name = "Bayes" if label.startswith("bayes") else f"reference ({label.partition(':')[0]})"
    return f"{name} (reference)" if name in taken else name


def reference_for(learner: Learner, task: Task, noise: float | None) -> Learner | None:
    """What to hold the learner against, on prompts of this task and noise."""
    return own_reference(learner) or reference_of(task, noise)
