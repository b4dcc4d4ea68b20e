"""Learners whose activations can be read and changed, and where the queries sit in them."""

from collections.abc import Collection
from contextlib import suppress
from typing import Literal, cast

from torch import Tensor

from ..errors import InputError
from ..learners.base import Learner
from ..learners.capabilities import Activations
from ..learners.wrapper import Wrapper

Tokens = Literal["queries", "context"]


def why_closed(learner: Learner) -> str | None:
    """Why the instruments do not apply to this learner; None if they do."""
    if learner.capability(Activations):
        return None
    if (inner := original(learner)).capability(Activations):
        return (
            f"This learner wraps the transformer {inner.label}, and has no layers of its own. "
            "Open that transformer itself; you can rescale the result afterwards."
        )
    return (
        f"{learner.label} has no layers or heads that smootherlab can open, so there is nothing "
        "to read out, switch off or probe. Choose a transformer, such as depth-8, "
        "constructed-ridge or a loaded checkpoint."
    )


def opened(learner: Learner) -> Activations:
    if reason := why_closed(learner):
        raise InputError(reason)
    return cast(Activations, learner)


def original(learner: Learner) -> Learner:
    """The transformer itself, under any changes made to it."""
    while isinstance(learner, Wrapper):
        learner = learner.inner
    return learner


def token_slice(tokens: Tokens, sequences: int, b: int, q: int) -> slice:
    """The queries end each sequence: q of them, or one where each has a sequence of its own."""
    count = b * q // sequences
    return slice(-count, None) if tokens == "queries" else slice(None, -count)


class _DeepEnough(Exception):
    """Ends a pass once the last layer wanted has been read."""


def hidden_states(
    learner: Learner,
    layers: Collection[int],
    x: Tensor,
    y: Tensor,
    x_query: Tensor,
    tokens: Tokens = "queries",
) -> dict[int, Tensor]:
    """After each of these layers, each query's state (b, q, width) or the context's mean state."""
    states: dict[int, Tensor] = {}

    def keep(name: str, layer: int, value: Tensor) -> Tensor:
        if name == "residual" and layer in layers:
            chosen = value[:, token_slice(tokens, len(value), *x_query.shape[:2])]
            chosen = chosen.reshape(len(y), -1, value.shape[-1])
            states[layer] = chosen.clone() if tokens == "queries" else chosen.mean(1, keepdim=True)
            if len(states) == len(layers):
                raise _DeepEnough
        return value

    with suppress(_DeepEnough):
        opened(learner).run(x, y, x_query, keep)
    return states
