"""A construction read from a file. It is the construction itself, unless a matrix was edited."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ..catalog import named
from ..errors import InputError
from ..learners.base import Batched, Learner
from ..learners.capabilities import Saveable
from ..learners.tensors import digest
from ..learners.traits import Cost
from ..settings import require, whole
from .base import Construction, in_precision_of
from .weights import ReluLayer, ReluTransformer, one_query_at_a_time

REMEDY = "The file is damaged or describes another model. Save it again."
TOLERANCE = 1e-9  # another machine's logarithms, and so its knots, differ in the last digits


class Edited(Batched, Saveable):
    """Matrices that differ from the formula's. They take the plain pass, at their own n only."""

    def __init__(
        self, source: Construction, weights: ReluTransformer, name: str, file: tuple[Any, Any]
    ) -> None:
        self.name, self._source, self._weights, self._file = name, source, weights, file
        self.traits = dataclasses.replace(source.traits, trained_n=weights.n, linear=False)

    def cost(self, n: int, d: int) -> Cost:
        return self._source.cost(n, d)

    @cached_property
    def key(self) -> str:
        return f"{self.name} {self._source.key} {self._weights.held_out} {digest(self._file[0])}"

    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        return self._file

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        n, d = x.shape[1:]
        self.require_shape(n, d)
        require(
            n == self._weights.n,
            f"The matrices in {self.name} fit exactly {self._weights.n} rows, not {n}, and they "
            "differ from those that its settings give, so none can be written for another "
            f"length. Give {self._weights.n} rows, or load {self._source.label}.",
        )
        return in_precision_of(y, one_query_at_a_time(self._weights, x, y, x_query))

    def batch_size(self, n: int, q: int) -> int:
        return 1


def from_checkpoint(tensors: Mapping[str, Tensor], header: Mapping[str, Any], name: str) -> Learner:
    source = named(header["name"], **header["settings"])
    if not isinstance(source, Construction) or source.n is None or source.d is None:
        raise InputError(f"The header of {name} names no construction with d and n. {REMEDY}")
    formula = source.write(source.n, source.d)
    layers = _layers(tensors, formula.width, name)
    held_out = whole(header["held_out"], f"held_out in {name}", least=0, most=source.n)
    if held_out == formula.held_out and _equal(layers, formula.layers):
        return source
    weights = ReluTransformer(source.n, source.d, formula.slots, layers, held_out=held_out)
    file = dict(tensors), {key: value for key, value in header.items() if key != "rescaled"}
    return Edited(source, weights, name, file)


def _layers(tensors: Mapping[str, Tensor], width: int, name: str) -> tuple[ReluLayer, ...]:
    """Every tensor in its layer, once it is known to be finite and of the right shape."""
    left = dict(tensors)

    def take(key: str, *shape: int | None) -> Tensor:
        found = left.pop(key, torch.empty(0))
        fits = found.ndim == len(shape) and found.numel() and found.is_floating_point()
        require(
            fits
            and all(want in (None, size) for want, size in zip(shape, found.shape, strict=True)),
            f"In {name}, {key} is missing or misshapen. {REMEDY}",
        )
        require(
            found.double().isfinite().all(), f"In {name}, {key} holds NaN or infinity. {REMEDY}"
        )
        with torch.inference_mode(False):
            return found.to(torch.float64, copy=found.is_inference())

    layers: list[ReluLayer] = []
    while left or not layers:
        prefix = f"layers.{len(layers)}"
        if layers and not any(f"{prefix}.{part}" in left for part in ("query", "key", "value")):
            raise InputError(f"In {name}, {min(left)} belongs to no layer. {REMEDY}")
        query = take(f"{prefix}.query", None, width, width)
        matrices = {part: take(f"{prefix}.{part}", *query.shape) for part in ("key", "value")}
        if f"{prefix}.mlp_in" in left or f"{prefix}.mlp_out" in left:
            matrices["mlp_in"] = take(f"{prefix}.mlp_in", None, width)
            matrices["mlp_out"] = take(f"{prefix}.mlp_out", width, len(matrices["mlp_in"]))
        layers.append(ReluLayer(query, **matrices))  # type: ignore[arg-type]
    return tuple(layers)


def _equal(stored: tuple[ReluLayer, ...], written: tuple[ReluLayer, ...]) -> bool:
    """The tolerance is relative, so zeros must be exact."""
    if len(stored) != len(written):
        return False
    pairs = ((a.matrices(), b.matrices()) for a, b in zip(stored, written, strict=True))
    return all(
        ours.keys() == theirs.keys()
        and all(
            matrix.shape == theirs[key].shape and torch.allclose(matrix, theirs[key], TOLERANCE, 0)
            for key, matrix in ours.items()
        )
        for ours, theirs in pairs
    )
