"""Can the noise level or the task be read from a layer, and does the model act on it?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..diagnostics import basic
from ..formatting import listed, short_label
from ..inputs import Array, as_numbers
from ..learners.base import Learner
from ..progress import track
from ..settings import checked, require, whole
from ..statistics import Estimate, mean_and_error, ratio_and_error
from ..tasks import Prompts, Task
from . import sampling
from .activations import Tokens, anatomy, spread
from .arguments import FEWEST_PROMPTS, checked_layers, transformer_and_task
from .interventions import Pushed
from .regression import Regression

PROMPTS, QUERIES = 600, 4
SHUFFLES = 8  # where the states form clusters, a single shuffle can match them by chance
AMOUNTS = (-2.0, -1.0, 0.0, 1.0, 2.0)
RANDOM_DIRECTIONS, PUSHED_PROMPTS = 3, 12
LONGEST_EXACT = 24  # rows; an exact J costs a backward pass for each


def varies(task: Task) -> bool:
    """Whether its prompts differ in noise level or in kind, so that a probe has a target."""
    low, high = task.noise_range
    return len(task.components) > 1 or low < high


@dataclass(frozen=True)
class VaryingNoise(Task):
    """Another task's functions, with a log-uniform noise level for each prompt."""

    source: Task
    noise: tuple[float, float]
    name = "varying-noise"

    def __post_init__(self) -> None:
        require(not self.source.has_binary_part, "Binary labels have no noise level to vary.")
        for shared in ("d", "free_design"):
            object.__setattr__(self, shared, getattr(self.source, shared))

    @property
    def key(self) -> str:
        return f"{self.source.key} with noise {self.noise}"

    @property
    def noise_range(self) -> tuple[float, float]:
        return self.noise

    def functions(self, rng: np.random.Generator, count: int, n: int) -> tuple[Array, Array]:
        return self.source.functions(rng, count, n)

    def values_at(self, rng: np.random.Generator, x: Array) -> Array:
        return self.source.values_at(rng, x)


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
        layers = listed(self._directions, "or", most=50)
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
    learner: Any,
    n: int | None = None,
    seed: int = 0,
    task: str | Task | None = None,
    prompts: int = PROMPTS,
    layers: Iterable[int] | None = None,
    tokens: Tokens = "queries",
    noise: tuple[float, float] | None = None,
) -> Probe:
    """A linear probe at each layer for the noise level, or for the part of a mixture.

    It reads the mean hidden state of the "queries" or of the "context". It is fitted on
    `prompts` prompts and scored on half as many others, beside a fit to shuffled labels.
    The result has `.table`, `.direction(layer)` and `.push(layer)`. Layer 0 is the embedding.
    `noise=(low, high)` replaces the task's noise, so that a task of one level can be probed.
    """
    learner, task, n = transformer_and_task(learner, task, n)
    prompts, layers = whole(prompts, "prompts", FEWEST_PROMPTS), checked_layers(layers, learner, 0)
    seed, tokens = whole(seed, "seed", least=0), checked(tokens, Tokens, "tokens")
    if noise is not None:
        levels = as_numbers(noise, "noise")
        require(
            levels.shape == (2,) and 0 < levels[0] < levels[1],
            f"noise must be a range (low, high) with 0 < low < high, not {noise}.",
        )
        task = VaryingNoise(task, (float(levels[0]), float(levels[1])))
    require(
        varies(task),
        f"Every prompt of the task {task} has the same noise level and kind of label, so a probe "
        "has nothing to find. Give a range such as noise=(0.05, 1), or a mixture as the task.",
    )
    layers = layers or [0, *spread(anatomy(learner, task.d).depth)]
    sets = sampling.draw_fitting_and_held_out(task, seed, (prompts, prompts // 2), n, QUERIES)
    seen, unseen = (part.states(learner, layers, tokens) for part in track(sets))
    labels, truth = (_labels(task, part.prompts) for part in sets)
    rng = sampling.stream(seed, sampling.SHUFFLING)
    shuffles = [rng.permutation(labels) for _ in range(SHUFFLES)]
    parts = task.components
    score = _accuracy if len(parts) > 1 else _r_squared
    rows, directions = [], {}
    for layer in track(layers):
        fitting, held_out = (states[layer].double().mean(1).numpy() for states in (seen, unseen))
        regression = Regression(fitting[:, None], np.ones((len(fitting), 1, 1)))
        readings = _readings(regression, labels, held_out)
        controls = np.array([[*score(_readings(regression, s, held_out), truth)] for s in shuffles])
        chance, error = mean_and_error(controls[:, 0])
        rows.append((layer, *score(readings, truth), chance, max(error, controls[:, 1].mean())))
        reading = readings[:, -1] - readings[:, 0] if len(parts) > 1 else readings[:, 0]
        directions[layer] = _pattern(held_out, reading)
    return Probe(
        label=learner.label,
        table=pd.DataFrame(rows, columns=["layer", "score", "score_se", "shuffled", "shuffled_se"]),
        target="part of the mixture" if len(parts) > 1 else "log noise level",
        measure="accuracy" if len(parts) > 1 else "R²",
        towards=short_label(f"{parts[-1]}, away from {parts[0]}")
        if len(parts) > 1
        else "more noise",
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


def _accuracy(readings: Array, truth: Array) -> Estimate:
    return mean_and_error((readings.argmax(1) == truth.argmax(1)).astype(np.float64))


def _r_squared(readings: Array, truth: Array) -> Estimate:
    missed, error = ratio_and_error((readings - truth) ** 2, (truth - truth.mean()) ** 2)
    return Estimate(1 - missed, error)


def push_study(
    learner: Learner, layer: int, direction: Array, tokens: Tokens, task: Task, n: int, seed: int
) -> pd.DataFrame:
    """Mean df over fresh prompts, for each amount of each direction. All have the same length.

    `contrast` is against the opposite push, which cancels damage that both signs cause.
    On long prompts df = tr J₀ + zᵀ(J − J₀)z, with J₀ the Jacobian before the push and z
    random signs. That is unbiased, and its error is part of the standard errors.
    """
    for_prompts, for_signs, for_directions = sampling.stream(seed, sampling.PUSHING).spawn(3)
    prompts = task.draw(
        for_prompts, PUSHED_PROMPTS if n <= LONGEST_EXACT else 2 * PUSHED_PROMPTS, n
    )
    signs = for_signs.choice([-1.0, 1.0], prompts.y.shape)
    directions = {"probe": direction}
    for index in range(1, RANDOM_DIRECTIONS + 1):
        drawn = for_directions.standard_normal(len(direction))
        directions[f"random {index}"] = drawn * np.linalg.norm(direction) / np.linalg.norm(drawn)

    def exact(model: Learner) -> Array:
        pairs = zip(prompts.x, prompts.y, strict=True)
        return np.array([basic.degrees_of_freedom(model, x, y) for x, y in pairs])

    def estimates(vector: Array) -> Array:
        pushed = Pushed(learner, layer, basic.tensors(vector)[0], tokens)
        if n <= LONGEST_EXACT:
            return exact(pushed)
        return np.sum(basic.pullback(pushed, prompts.x, prompts.y, signs)[1] * signs, 1)

    df, before, rows = exact(learner).mean(), estimates(0 * direction), []
    for name in track(list(directions)):
        after = {a: estimates(a * directions[name]) if a else before for a in track(AMOUNTS)}
        for amount in AMOUNTS:
            change = mean_and_error(after[amount] - before)
            contrast = mean_and_error(after[amount] - after[-amount])
            rows.append((name, amount, df + change.value, *change, *contrast))
    columns = ["direction", "amount", "df", "change", "change_se", "contrast", "contrast_se"]
    return pd.DataFrame(rows, columns=columns).assign(prompts=len(prompts))
