"""Say when a prompt is unlike those that a learner was trained on."""

import numpy as np

from ..inputs import Array
from ..learners.base import Learner

FAR = 5.0  # times the usual size, or that fraction of it


def cautions(learner: Learner, x: Array, y: Array) -> list[str]:
    notes = []
    if learner.traits.trained_n is not None and len(y) > learner.traits.trained_n:
        notes.append(
            f"{learner.label} was trained on contexts of up to {learner.traits.trained_n} rows, "
            f"and this one has {len(y)}."
        )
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
