"""The time for a spectral filter with its verdict, beside the time for its Jacobians alone."""

from functools import partial

import torch
from timing import machine, print_table, seconds

import smootherlab as sl
from smootherlab.diagnostics.prompts import task_of, usual_n
from smootherlab.learners.base import Learner
from smootherlab.tasks import Task

PROMPTS = 24
LEARNERS = ("encoder-noise-high", "encoder-noiseless", "linear-attention-4", "linear-attention-1")


def jacobians(learner: Learner, task: Task, n: int) -> None:
    for seed in range(PROMPTS):
        prompt = sl.sample(task, n, seed=seed)
        sl.jacobian(learner, prompt.x, prompt.y)


def whole_filter(learner: Learner, task: Task, n: int) -> None:
    found = sl.spectral_filter(learner, task, n, prompts=PROMPTS)
    assert found.verdict and len(found.table)


def main() -> None:
    torch.set_num_threads(1)
    print(f"{machine()}, one thread\n")
    rows = []
    for name in LEARNERS:
        learner = sl.load(name)
        study = learner, task_of(learner), usual_n(learner)
        alone, whole = (seconds(partial(work, *study), 5) for work in (jacobians, whole_filter))
        rows.append([name, f"{alone:.3f}", f"{whole:.3f}", f"{whole / alone:.2f}"])
    print_table([f"On {PROMPTS} prompts", "Jacobians, s", "Filter, s", "Ratio"], rows)


if __name__ == "__main__":
    main()
