"""Attention is not influence: where each head looks from a query, beside that query's row of J."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..diagnostics import basic
from ..inputs import Array, as_prompt
from ..learners.base import Learner
from ..learners.tensors import chunks, predicting
from ..loading import as_learner
from ..progress import track
from .activations import activations_of, token_slice
from .interventions import QUERIES_AT_ONCE


@dataclass(frozen=True)
class Attention:
    """`table` has a row per head, in the order of `weights`, with means over the queries.

    Its `on_rows` is the share of attention that goes to the context's rows, and not to a
    start token or to the query itself. A correlation is NaN where either row is constant.
    """

    label: str
    table: pd.DataFrame
    weights: Array = field(repr=False)  # (heads, q, n)
    jacobian: Array = field(repr=False)  # (q, n)
    correlation: Array = field(repr=False)  # (heads, q)
    x: Array = field(repr=False)
    x_query: Array = field(repr=False)


def attention(learner: Any, x: Any, y: Any, x_query: Any = None) -> Attention:
    """Each head's attention from each query to each row, beside that query's row of J.

    The result has `.table` (a row per head), `.weights` (heads, q, n), `.jacobian` (q, n)
    and `.correlation` (heads, q).
    """
    learner, (x, y, x_query) = as_learner(learner), as_prompt(x, y, x_query)
    groups = track(chunks(len(x_query), QUERIES_AT_ONCE))
    parts = [_from_queries(learner, x, y, x_query[group]) for group in groups]
    heads = parts[0][0]
    weights, totals = (np.concatenate([part[i] for part in parts], 1) for i in (1, 2))
    jacobian = basic.jacobian(learner, x, y, x_query)
    correlation = np.einsum("hqn,qn->hq", _unit(weights), _unit(jacobian)).clip(-1, 1)
    table = pd.DataFrame(heads, columns=["layer", "head"])
    table["correlation"] = pd.DataFrame(correlation).mean(axis=1)
    table["on_rows"] = pd.Series(weights.sum((1, 2))) / totals.sum(1)
    return Attention(learner.label, table, weights, jacobian, correlation, x, x_query)


def _from_queries(
    learner: Learner, x: Array, y: Array, x_query: Array
) -> tuple[list[tuple[int, int]], Array, Array]:
    """The heads, their attention to each row (heads, q, n), and to all tokens (heads, q)."""
    heads: list[tuple[int, int]] = []
    on_rows, totals = [], []

    def keep(name: str, layer: int, value: Tensor) -> Tensor:
        if name == "attention":
            readers = token_slice("queries", len(value), 1, len(x_query))
            weights = value[:, :, readers].transpose(0, 1).flatten(1, 2).double()
            heads.extend((layer, head + 1) for head in range(len(weights)))
            on_rows.append(_by_row(weights, value.shape[2] + readers.start, len(y)))
            totals.append(weights.sum(-1))
        return value

    inputs, labels, queries = basic.tensors(x[None], y[None], x_query[None])
    with predicting():
        activations_of(learner).run(inputs, labels, queries, keep)
    return heads, basic.finite(learner, torch.cat(on_rows)), torch.cat(totals).numpy()


def _by_row(weights: Tensor, context: int, n: int) -> Tensor:
    """Attention by row. The first `context` keys are two tokens a row, or end with the n rows."""
    # At n = 1 a start token and a row look like a pair, but only pairs have queries as keys.
    paired = context == 2 * n and weights.shape[-1] > context
    if paired:
        return weights[..., :context].unflatten(-1, (n, 2)).sum(-1)
    return weights[..., context - n : context]


def _unit(rows: Array) -> Array:
    """Centred and of length 1, so that a dot product is a correlation."""
    centred = rows - rows.mean(-1, keepdims=True)
    length = np.linalg.norm(centred, axis=-1, keepdims=True)
    varies = length > 1e-6 * np.linalg.norm(rows, axis=-1, keepdims=True)
    return centred / np.where(varies, length, np.nan)
