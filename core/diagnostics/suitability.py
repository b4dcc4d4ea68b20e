"""Say when a prompt is unlike those that a learner was trained on."""

import numpy as np

from ..formatting import number, short_label
from ..inputs import Array
from ..learners.base import Learner
from ..tasks.base import Task

FAR = 5.0  # times the usual size, or that fraction of it


def outside_training(
    learner: Learner, n: int, task: Task | None = None, noise: float | None = None
) -> str:
    """How prompts differ from those it was trained on, as the end of "It was trained ...".

    Empty if they do not, or if the learner was never trained.
    """
    traits, gaps = learner.traits, []
    if traits.trained_n is None:
        return ""
    if traits.task is not None and task is not None:
        low, high = traits.task.noise_range
        if task not in (traits.task, *traits.task.components):
            gaps.append(f"on the task {short_label(str(traits.task))}, not this one")
        elif noise is not None and not task.binary and not low - 1e-9 <= noise <= high + 1e-9:
            levels = number(low) if low == high else f"from {number(low)} to {number(high)}"
            gaps.append(f"at noise {levels}, not {number(noise)}")
    if n > traits.trained_n:
        gaps.append(f"on contexts of up to {traits.trained_n:,} rows, not {n:,}")
    elif n < traits.shortest_trained_n:
        least = "" if traits.shortest_trained_n == traits.trained_n else "at least "
        gaps.append(f"on contexts of {least}{traits.shortest_trained_n:,} rows, not {n:,}")
    return ", and ".join(gaps)


def cautions(learner: Learner, x: Array, y: Array) -> list[str]:
    gap = outside_training(learner, len(y))
    notes = [f"{learner.label} was trained {gap}."] if gap else []
    if not learner.traits.wants_rescaling or learner.traits.task is None:
        return notes
    reach, size = float(np.abs(x).max()), np.sqrt(np.mean(y**2))
    if learner.traits.task.gaussian_x:
        usual, strange = "about standard normal", not 1 / FAR < np.sqrt(np.mean(x**2)) < FAR / 2
    else:
        usual, strange = "in [−1, 1]", reach > 1.05 or (len(y) >= 16 and float(np.ptp(x)) < 2 / FAR)
    faults = [f"x runs from {x.min():.4g} to {x.max():.4g}, not {usual}"] if strange else []
    scale, noise = learner.traits.task.label_scale, learner.traits.task.noise_range[1]
    if size > FAR * np.hypot(scale, noise) or (len(y) >= 16 and 0 < size < scale / FAR**2):
        faults.append(f"y has size {size:.3g}, not about {scale:g}")
    steps = np.diff(x[:, 0])
    if learner.traits.trained_n and len(y) >= 16 and (steps.min() >= 0 or steps.max() <= 0):
        faults.append("the rows are sorted by x, not in random order")
    if faults:
        notes.append(
            f"These data are far from the range that {learner.label} was made for: "
            f"{'; '.join(faults)}. Use smootherlab.rescaled(learner)."
        )
    return notes
