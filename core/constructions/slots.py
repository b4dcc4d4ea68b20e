"""Write weights on named coordinates, so that the code of a construction reads like its proof.

A slot such as `s.w` is the (size, D) matrix that reads it from a token. Sums and multiples
of slots are again such matrices, and stacking them gives Q, K, V and the MLP's weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from ..inputs import Array
from ..settings import require
from .weights import HELD_OUT, TRAINING, ReluLayer, ReluTransformer

MAX_NUMBERS = 2**24  # in one of a layer's tensors


@dataclass(frozen=True)
class Head:
    """Token i adds to `into` the mean, over the rows j, of relu(⟨query_i, key_j⟩)·value_j."""

    query: Sequence[Array]
    key: Sequence[Array]
    value: Array
    into: Array


@dataclass(frozen=True)
class Units:
    """Hidden units of an MLP: every token adds `mix`·relu(`of`) to `into`."""

    of: Array  # (k, D)
    into: Array
    mix: Array | float = 1.0  # (size of `into`, k), or a multiple of the identity


class Slots:
    """The token [x, y, the slots in `sizes`, 1, t] of a transformer for n rows of d columns."""

    def __init__(self, n: int, d: int, bound: float, held_out: int = 0, **sizes: int) -> None:
        sizes = {"x": d, "y": 1, **sizes, "one": 1, "t": 1}
        ends = dict(zip(sizes, accumulate(sizes.values()), strict=True))
        self.n, self.d, self.bound, self.held_out, self.width = n, d, bound, held_out, ends["t"]
        self._require_room(1)
        self._places = {name: slice(end - sizes[name], end) for name, end in ends.items()}
        self._identity = np.eye(self.width)

    def __getattr__(self, name: str) -> Array:
        return self._identity[self._places[name]]

    def layer(
        self,
        role: str,
        heads: Sequence[Head],
        mlp: Sequence[Units] = (),
        over: int = TRAINING,
        limited: Array | None = None,
    ) -> ReluLayer:
        """The matrices of heads that average over the rows whose t is `over`.

        Each score gains −bound·(1 − over·t_j), which silences the other tokens. That term has
        a key coordinate of its own, exactly 0 on the rows kept, so a large bound costs no
        accuracy. Each value gains the factor T/(rows kept), which ties the weights to one n.
        """
        self._require_room(len(heads))
        kept = self.held_out if over == HELD_OUT else self.n - self.held_out
        mask_query, mask_key = -self.bound * self.one, self.one - over * self.t
        query, key, value = np.zeros((3, len(heads), self.width, self.width))
        for m, head in enumerate(heads):
            rows = np.concatenate([*head.query, mask_query])
            query[m, : len(rows)] = rows
            key[m, : len(rows)] = np.concatenate([*head.key, mask_key])
            value[m] = head.into.T @ head.value * ((self.n + 1) / max(kept, 1))
        mlp_in = np.concatenate([units.of for units in mlp]) if mlp else None
        mlp_out = np.hstack([np.dot(units.into.T, units.mix) for units in mlp]) if mlp else None
        return ReluLayer(
            query=_tensor(query),
            key=_tensor(key),
            value=_tensor(value),
            mlp_in=None if mlp_in is None else _tensor(mlp_in),
            mlp_out=None if mlp_out is None else _tensor(mlp_out),
            role=role,
            keeps=over,
            bound=self.bound,
            limited=None if limited is None else _tensor(limited),
        )

    def weights(
        self,
        step: Sequence[ReluLayer],
        steps: int,
        closing: Sequence[ReluLayer],
        opening: Sequence[ReluLayer] = (),
    ) -> ReluTransformer:
        parts = tuple(opening), tuple(step), steps, tuple(closing)
        return ReluTransformer(self.n, self.d, self._places, *parts, self.held_out)

    def _require_room(self, heads: int) -> None:
        require(
            heads * self.width**2 <= MAX_NUMBERS,
            f"With {self.d} columns a token has {self.width} coordinates, and a layer's "
            "matrices would not fit in memory. Use fewer columns or fewer heads.",
        )


def _tensor(matrix: Array) -> Tensor:
    with torch.inference_mode(False):  # weights are cached, and later differentiated through
        return torch.from_numpy(matrix)
