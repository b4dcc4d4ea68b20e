"""A learner's answers as NumPy arrays. Every other diagnostic is built on these.

Arrays are float64 and already checked: x (n, d), y (n,), x_query (q, d).
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..inputs import Array
from ..labels import is_binary
from ..learners.base import Learner
from ..learners.derivatives import require_room_for_jacobian
from ..learners.tensors import chunks, predicting
from ..progress import track
from ..settings import require

QUERIES_AT_ONCE = 4096


def require_in_sample(learner: Learner) -> None:
    """Every diagnostic that needs a fit at the context's own x passes through here."""
    require(
        not learner.traits.forecasts,
        f"{learner.label} is a forecaster: it predicts only beyond the last x, so it has no fit "
        "at the rows themselves. df, SURE, leave-one-out and the other in-sample diagnostics "
        "need that fit. Use smootherlab.predict or smootherlab.jacobian with later x as x_query.",
    )


def has_binary_labels(learner: Learner, y: Array) -> bool:
    """Whether to treat y as classes. A constant 0 or 1 may as well be a measurement."""
    return learner.traits.binary or bool(is_binary(y) and np.ptp(y))


def tensors(*arrays: Array) -> list[Tensor]:
    """Copies, so that no learner can change a caller's data."""
    with torch.inference_mode(False):
        return [torch.from_numpy(np.array(array, dtype=np.float64, order="C")) for array in arrays]


def finite(learner: Learner, answer: Tensor) -> Array:
    values = answer.detach().double().numpy()
    if not np.isfinite(values).all():
        raise InputError(
            f"{learner.label} gave NaN or infinity on this prompt. If the data are far from "
            "unit size, standardise them or use smootherlab.rescaled(learner)."
        )
    return values


def predict(learner: Learner, x: Array, y: Array, x_query: Array | None = None) -> Array:
    with predicting():
        return finite(learner, learner(*tensors(x, y, _queries(learner, x, x_query))))


def predict_in_parts(learner: Learner, x: Array, y: Array, x_query: Array) -> Array:
    """`predict` for any number of queries, in bounded memory."""
    parts = track(chunks(len(x_query), QUERIES_AT_ONCE))
    return np.concatenate([predict(learner, x, y, x_query[part]) for part in parts])


def predict_batch(learner: Learner, x: Array, y: Array, x_query: Array | None = None) -> Array:
    """Predictions (b, q) for labels (b, n). x and x_query may be shared or batched."""
    with predicting():
        return finite(learner, learner.derivatives.predict_only(*_batch(learner, x, y, x_query)))


def pullback(
    learner: Learner, x: Array, y: Array, weights: Array, x_query: Array | None = None
) -> tuple[Array, Array]:
    """Predictions (b, q) and weights·J (b, n), for labels (b, n) and weights (b, q)."""
    with predicting():
        predictions, products = learner.derivatives.pullback(
            *_batch(learner, x, y, x_query), *tensors(weights)
        )
    return finite(learner, predictions), finite(learner, products)


def pushforward(learner: Learner, x: Array, y: Array, moves: Array) -> Array:
    """J times each row of `moves` (k, n), with the context's own x as the queries."""
    require_in_sample(learner)
    with predicting():
        return finite(learner, learner.derivatives.pushforward(*tensors(x, y, x, moves)))


def probe_trace(
    learner: Learner, x: Array, y: Array, left: Array, right: Array
) -> tuple[Array, Array]:
    """The fits (b, n) and left·J·right (b,), for labels and probes of shape (b, n)."""
    require_in_sample(learner)
    with predicting():
        fitted, forms = learner.derivatives.probe_trace(*tensors(x, y, left, right))
    return finite(learner, fitted), finite(learner, forms)


def jacobian(learner: Learner, x: Array, y: Array, x_query: Array | None = None) -> Array:
    queries = _queries(learner, x, x_query)
    require_room_for_jacobian(len(queries), len(y))
    with predicting():
        return finite(learner, learner.derivatives.jacobian(*tensors(x, y, queries)))


def degrees_of_freedom(learner: Learner, x: Array, y: Array) -> float:
    require_in_sample(learner)
    with predicting():
        return float(finite(learner, learner.derivatives.degrees_of_freedom(*tensors(x, y))))


def df_curve(learner: Learner, x: Array, y: Array, lengths: Sequence[int]) -> Array:
    require_in_sample(learner)
    inputs, labels = tensors(x, y)
    with predicting():
        return learner.derivatives.df_curve(inputs, labels, lengths).double().numpy()


def _queries(learner: Learner, x: Array, x_query: Array | None) -> Array:
    if x_query is None or x_query is x:
        require_in_sample(learner)
        return x
    return x_query


def _batch(
    learner: Learner, x: Array, y: Array, x_query: Array | None
) -> tuple[Tensor, Tensor, Tensor]:
    inputs, labels, queries = tensors(x, y, _queries(learner, x, x_query))
    return inputs.expand(len(y), -1, -1), labels, queries.expand(len(y), -1, -1)
