"""Can the noise level or the task be read from a layer, and does the model act on it?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..diagnostics.evaluation import mean_and_error, ratio_and_error
from ..inputs import Array
from ..learners.base import Learner
from ..progress import track
from ..settings import checked, require
from ..tasks import Prompts, Task
from . import trials
from .activations import Tokens
from .anatomy import anatomy, spread
from .pushing import push_study
from .regression import Regression

PROMPTS, QUERIES = 600, 4
SHUFFLES = 8  # where the states form clusters, a single shuffle can match them by chance


def why_no_probe(task: Task) -> str | None:
    """Why there is nothing to probe for on this task; None if there is."""
    low, high = task.noise_range
    if len(task.components) > 1 or low < high:
        return None
    return (
        f"Every prompt of the task {task} has the same noise level and kind of label, so a probe "
        "has nothing to find. Choose a model trained on several, such as adaptive or "
        "encoder-noise-mixed, or a task that varies, such as legendre-unknown-noise."
    )


@dataclass(frozen=True)
class Probe:
    """`table` has a row per layer: its held-out score, and the mean of fits to shuffled labels.

    The score is R² for the log of the noise level, or accuracy for the part of a mixture.
    """

    label: str
    table: pd.DataFrame
    target: str
    measure: str
    towards: str  # what a positive push stands for
    tokens: Tokens
    fitted_on: int  # prompts
    scored_on: int
    _directions: Mapping[int, Array] = field(repr=False)
    _setting: tuple[Learner, Task, int, int] = field(repr=False)  # with n and the seed

    def direction(self, layer: int) -> Array:
        """How the hidden state differs, on average, when the probe reads one deviation higher.

        That is Cov(h, reading)/sd(reading), so adding it raises the reading by as much.
        """
        layers = ", ".join(map(str, self._directions))
        require(
            checked(layer, int, "layer") in self._directions,
            f"Layer {layer} was not probed. Choose from: {layers}.",
        )
        return self._directions[layer].copy()

    def push(self, layer: int) -> pd.DataFrame:
        """Mean df when the state is pushed along `direction(layer)`, and along random ones.

        A row per direction and amount: df, its `change` from no push, and its `contrast`
        with the opposite push, both with standard errors.
        """
        direction, (learner, task, n, seed) = self.direction(layer), self._setting
        return push_study(learner, int(layer), direction, self.tokens, task, n, seed)


def probe(
    learner: Learner,
    task: Task,
    n: int,
    seed: int,
    tokens: Tokens,
    prompts: int = PROMPTS,
    layers: Sequence[int] | None = None,
) -> Probe:
    """Ridge regression from the mean hidden state of a prompt's `tokens`, at each layer."""
    require(not (reason := why_no_probe(task)), str(reason))
    layers = layers or [0, *spread(anatomy(learner, task.d).depth)]
    sets = [
        trials.draw(task, trials.stream(seed, purpose), count, n, QUERIES)
        for purpose, count in ((trials.FITTING, prompts), (trials.HELD_OUT, prompts // 2))
    ]
    seen, unseen = (part.states(learner, layers, tokens) for part in track(sets))
    labels, truth = (_labels(task, part.prompts) for part in sets)
    rng = trials.stream(seed, trials.SHUFFLING)
    shuffles = [rng.permutation(labels) for _ in range(SHUFFLES)]
    parts = task.components
    score = _accuracy if len(parts) > 1 else _r_squared
    rows, directions = [], {}
    for layer in track(layers):
        fitting, held_out = (states[layer].double().mean(1).numpy() for states in (seen, unseen))
        regression = Regression(fitting[:, None], np.ones((len(fitting), 1, 1)))
        readings = _readings(regression, labels, held_out)
        controls = np.array([score(_readings(regression, s, held_out), truth) for s in shuffles])
        chance, error = mean_and_error(controls[:, 0])
        rows.append((layer, *score(readings, truth), chance, max(error, controls[:, 1].mean())))
        reading = readings[:, -1] - readings[:, 0] if len(parts) > 1 else readings[:, 0]
        directions[layer] = _pattern(held_out, reading)
    return Probe(
        label=learner.label,
        table=pd.DataFrame(rows, columns=["layer", "score", "score_se", "shuffled", "shuffled_se"]),
        target="part of the mixture" if len(parts) > 1 else "log noise level",
        measure="accuracy" if len(parts) > 1 else "R²",
        towards=f"{parts[-1]}, away from {parts[0]}" if len(parts) > 1 else "more noise",
        tokens=tokens,
        fitted_on=len(labels),
        scored_on=len(truth),
        _directions=directions,
        _setting=(learner, task, n, seed),
    )


def _labels(task: Task, prompts: Prompts) -> Array:
    """(b, k): an indicator of each part of a mixture, or else the log of the noise level."""
    parts = len(task.components)
    return np.eye(parts)[prompts.component] if parts > 1 else np.log(prompts.noise)[:, None]


def _readings(regression: Regression, labels: Array, held_out: Array) -> Array:
    fits = (regression.fit(column) for column in labels.T)
    return np.hstack([held_out @ matrix + offset for matrix, offset in fits])


def _pattern(states: Array, reading: Array) -> Array:
    centred, deviation = reading - reading.mean(), reading.std()
    return centred @ (states - states.mean(0)) / (len(states) * max(deviation, 1e-12))


def _accuracy(readings: Array, truth: Array) -> tuple[float, float]:
    return mean_and_error((readings.argmax(1) == truth.argmax(1)).astype(np.float64))


def _r_squared(readings: Array, truth: Array) -> tuple[float, float]:
    missed, error = ratio_and_error((readings - truth) ** 2, (truth - truth.mean()) ** 2)
    return 1 - missed, error
