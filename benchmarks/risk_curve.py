"""`sl.risk_curve` over the time of its fits and traces alone, on prompts drawn beforehand."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

import smootherlab as sl
from smootherlab.diagnostics import basic, stress
from smootherlab.diagnostics.prompts import task_of
from smootherlab.learners.base import Learner
from smootherlab.tasks import Prompts

CASES: list[tuple[str, str, Sequence[float], int]] = [
    ("depth-8", "n", [8, 16, 32, 64], 16),
    ("encoder-regression", "x_shift", [0, 0.5, 1, 2], 64),
    ("bayes", "outliers", [0, 0.05, 0.1, 0.2], 64),
]
ROUNDS = 5


def fits_and_traces(learners: list[Learner], batches: list[Prompts], traced: int) -> None:
    for batch in batches:
        x, y = batch.x[:, stress.QUERIES :], batch.y[:, stress.QUERIES :]
        for learner in learners:
            basic.predict_batch(learner, x, y, batch.x[:, : stress.QUERIES])
            for index in range(traced):
                basic.degrees_of_freedom(learner, x[index], y[index])


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


if __name__ == "__main__":
    for name, over, values, prompts in CASES:
        learner, rng = sl.load(name), np.random.default_rng(0)
        learners = list({m.key: m for m in (learner, learner.traits.reference) if m}.values())
        n = learner.traits.trained_n or 64
        lengths = [int(value) if over == "n" else n for value in values]
        draw = partial(task_of(learner).draw, rng, prompts * stress.DRAWS)
        batches = [draw(stress.QUERIES + length) for length in lengths]
        ours = partial(sl.risk_curve, learner, over, values, prompts=prompts)
        peer = partial(fits_and_traces, learners, batches, stress.traced(prompts, max(lengths)))
        times = [(cpu_seconds(ours), cpu_seconds(peer)) for _ in range(1 + ROUNDS)][1:]
        ratio = statistics.median(whole / part for whole, part in times)
        print(f"{name} over {over}: {min(times)[0]:.2f} s, {ratio:.2f} times its fits and traces")
