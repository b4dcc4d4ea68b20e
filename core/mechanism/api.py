"""Look inside a transformer: read-outs, attention, heads switched off, probes and pushes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..diagnostics import arguments, basic
from ..diagnostics.prompts import task_of, usual_n
from ..inputs import as_noise, as_numbers, as_prompt
from ..learners.base import Learner
from ..loading import as_learner
from ..settings import checked, require, whole
from ..tasks import Task, task_from
from . import ablation, probes
from . import attention as attending
from . import readouts as reading
from .activations import Tokens, activations_of, anatomy
from .interventions import Pushed, WithoutHeads

FEWEST_PROMPTS = 20


def readouts(
    learner: Any,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    task: str | Task | None = None,
    prompts: int = reading.PROMPTS,
    layers: Iterable[int] | None = None,
) -> reading.Readouts:
    """The estimator after each layer, by a linear and a bilinear read-out of the query's state.

    They are fitted on `prompts` prompts and scored on a third as many others. The result has
    `.table`, `.learner(layer, kind)`, and `.kernels[layer, kind]` on the prompt of `seed`.
    `layers` defaults to the first twelve, or fewer where they have very many heads.
    """
    model, prior, length = _setting(learner, task, n)
    return reading.readouts(
        model,
        prior,
        length,
        None if noise is None else as_noise(noise),
        arguments.seed(seed),
        whole(prompts, "prompts", least=FEWEST_PROMPTS),
        _layers(layers, model, least=1),
    )


def attention(learner: Any, x: Any, y: Any, x_query: Any = None) -> attending.Attention:
    """Each head's attention from each query to each row, beside that query's row of J.

    The result has `.table` (a row per head), `.weights` (heads, q, n), `.jacobian` (q, n)
    and `.correlation` (heads, q).
    """
    return attending.attention(as_learner(learner), *as_prompt(x, y, x_query))


def without_heads(learner: Any, heads: Iterable[tuple[int, int]]) -> Learner:
    """The learner with these (layer, head) pairs switched off. Both count from 1."""
    model = as_learner(learner)
    return WithoutHeads(model, checked_heads(model, heads))


def checked_heads(model: Learner, heads: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    parts, pairs = anatomy(model), []
    wanted = "heads must be a list of (layer, head) pairs, such as [(1, 2), (2, 1)]."
    require(np.iterable(heads) and not isinstance(heads, str), wanted)
    for pair in np.asarray(heads) if hasattr(heads, "shape") else heads:
        require(isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2, wanted)
        layer = whole(pair[0], f"A layer of {model.label}", most=parts.depth)
        pairs.append(
            (layer, whole(pair[1], f"A head of layer {layer}", most=parts.heads[layer - 1]))
        )
    return sorted(set(pairs))


def rank_heads(
    learner: Any,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    task: str | Task | None = None,
    prompts: int = ablation.PROMPTS,
    layers: Iterable[int] | None = None,
) -> pd.DataFrame:
    """A row for each head, the most needed first: `layer`, `head` and the `risk` without it.

    `cost` is the rise from `intact_risk`, on the same `prompts` prompts, and `cost_se` is its
    standard error. Risk is the mean of (ŷ − f)² at fresh queries. `layers` defaults to all.
    """
    model, prior, length = _setting(learner, task, n)
    return ablation.rank_heads(
        model,
        prior,
        length,
        None if noise is None else as_noise(noise),
        arguments.seed(seed),
        whole(prompts, "prompts", least=2),
        _layers(layers, model, least=1),
    )


def probe(
    learner: Any,
    n: int | None = None,
    seed: int = 0,
    task: str | Task | None = None,
    prompts: int = probes.PROMPTS,
    layers: Iterable[int] | None = None,
    tokens: Tokens = "queries",
    noise: tuple[float, float] | None = None,
) -> probes.Probe:
    """A linear probe at each layer for the noise level, or for the part of a mixture.

    It reads the mean hidden state of the "queries" or of the "context". It is fitted on
    `prompts` prompts and scored on half as many others, beside a fit to shuffled labels.
    The result has `.table`, `.direction(layer)` and `.push(layer)`. Layer 0 is the embedding.
    `noise=(low, high)` replaces the task's noise, so that a task of one level can be probed.
    """
    model, prior, length = _setting(learner, task, n)
    if noise is not None:
        levels = as_numbers(noise, "noise")
        require(
            levels.shape == (2,) and 0 < levels[0] < levels[1],
            f"noise must be a range (low, high) with 0 < low < high, not {noise}.",
        )
        prior = probes.VaryingNoise(prior, (float(levels[0]), float(levels[1])))
    return probes.probe(
        model,
        prior,
        length,
        arguments.seed(seed),
        checked(tokens, Tokens, "tokens"),
        whole(prompts, "prompts", least=FEWEST_PROMPTS),
        _layers(layers, model, least=0),
    )


def pushed(learner: Any, layer: int, direction: Any, tokens: Tokens = "queries") -> Learner:
    """The learner with `direction` added to the hidden state of `tokens` after `layer`."""
    model, vector = as_learner(learner), as_numbers(direction, "direction")
    parts = anatomy(model)
    require(vector.ndim == 1, f"direction must be one vector, not of shape {vector.shape}.")
    at = whole(layer, f"A layer of {model.label}", least=0, most=parts.depth)
    result = Pushed(model, at, basic.tensors(vector)[0], checked(tokens, Tokens, "tokens"))
    if model.traits.dimension is not None:
        result.require_width(parts.width)
    return result


def _setting(learner: Any, task: str | Task | None, n: int | None) -> tuple[Learner, Task, int]:
    model = as_learner(learner)
    activations_of(model)
    prior = task_of(model) if task is None else task_from(task)
    length = usual_n(model) if n is None else whole(n, "n")
    model.require_shape(length, prior.d)
    return model, prior, length


def _layers(layers: Iterable[int] | None, model: Learner, least: int) -> list[int] | None:
    if layers is None:
        return None
    depth = anatomy(model).depth
    require(np.iterable(layers), "layers must be a list of whole numbers, such as [1, 2].")
    chosen = {whole(layer, "Each of the layers", least, depth) for layer in layers}
    require(chosen, "layers is empty. Give at least one, or leave it out.")
    return sorted(chosen)
