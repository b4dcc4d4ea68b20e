"""Say when a prompt is unlike those that a learner was made for."""

import numpy as np

from ..formatting import number, short_label
from ..inputs import Array
from ..learners.base import Learner
from ..notes import Note
from ..tasks.bank import Sampled
from ..tasks.base import Task

FAR = 5.0  # times the usual size, or that fraction of it
ENOUGH = 16  # rows; fewer may be small or sorted by chance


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


def cautions(learner: Learner, x: Array, y: Array) -> list[Note]:
    """Everything that a report should say about this learner on these data."""
    traits, gap = learner.traits, outside_training(learner, len(y))
    notes = [out_of_range(learner, x, y)]
    steps = np.diff(x[:, 0])
    in_order = len(y) >= ENOUGH and steps.any() and (steps.min() >= 0 or steps.max() <= 0)
    sees_order = traits.trained_n and traits.wants_rescaling and not traits.ignores_order
    trained_sorted = isinstance(traits.task, Sampled) and traits.task.profile.sorted_x
    if in_order and sees_order and not trained_sorted:
        notes.append(
            f"The rows are sorted by x, but {learner.label} was trained on rows in random order. "
            "Use smootherlab.rescaled(learner), which shuffles them."
        )
    # In one column, a penalty chosen by GCV absorbs the units.
    if traits.penalises_raw_x and len(y) >= ENOUGH and (x.shape[1] > 1 or not traits.tunes):
        spreads = np.array([_size(column - column.mean()) for column in x.T if np.ptp(column)])
        if ((spreads < 1 / FAR) | (spreads > FAR)).any():
            notes.append(
                f"The penalty of {learner.label} acts on x in its own units, which are far from "
                "1 here, so other units would give another fit. Add the setting standardise=true."
            )
    training = [Note(f"{learner.label} was trained {gap}.", "training")] if gap else []
    return training + [Note(note, "data") for note in notes if note]


def out_of_range(learner: Learner, x: Array, y: Array) -> str:
    """A sentence if x or y is far from the range that the learner was made for; else empty."""
    traits, task = learner.traits, learner.traits.task
    if not traits.wants_rescaling or task is None or traits.dimension not in (None, x.shape[1]):
        return ""
    if not (faults := unlike(task, x, y)):
        return ""
    return (
        f"These data are outside the range that {learner.label} was made for: "
        f"{'; '.join(faults)}. Use smootherlab.rescaled(learner)."
    )


def unlike(task: Task, x: Array, y: Array) -> list[str]:
    """How x and y differ in size from the task's."""
    centre, scale = task.x_units if task.d == x.shape[1] else (0.0, 1.0)
    standard, enough, faults = (x - centre) / scale, len(y) >= ENOUGH, []
    if task.gaussian_x:
        strange = _size(standard) > FAR / (2 if enough else 1)
        strange |= enough and _size(standard) < 1 / FAR
    else:
        # The range of a user's prior is known only from a sample.
        strange = np.abs(standard).max() > (1.05 if task.free_design else 2)
        strange |= enough and np.ptp(standard) < 2 / FAR
    if strange:
        usual = "" if task.d > 1 and not task.free_design else _span(*task.x_range)
        faults.append(f"x runs {_span(x.min(), x.max())}" + (usual and f", not about {usual}"))
    size, usual_size = _size(y - task.label_centre), task.label_scale
    too_small = enough and 0 < size < usual_size / FAR**2
    if size > FAR * np.hypot(usual_size, task.noise_range[1]) or too_small:
        about = f" around {number(task.label_centre)}" if task.label_centre else ""
        faults.append(f"y has size {number(size)}{about}, not about {number(usual_size)}")
    return faults


def held_fixed(learner: Learner) -> str:
    """A sentence for any table that shows the J of a learner that tunes itself; else empty."""
    if not learner.traits.tunes:
        return ""
    return (
        f"{learner.label} chooses its setting from the labels. J holds that choice fixed, "
        "so df = tr J leaves out what choosing costs."
    )


def _size(values: Array) -> float:
    """The root mean square, without overflow."""
    unit = float(np.abs(values).max())
    return unit and unit * float(np.sqrt(np.mean((values / unit) ** 2)))


def _span(low: float, high: float) -> str:
    return f"from {number(low)} to {number(high)}"
