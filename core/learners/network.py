"""A trained transformer as a learner."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..errors import InputError
from ..labels import DIFFERENCE_STEP, is_binary
from ..models import tuned
from ..models.architecture import Architecture
from ..models.cells.network import CellArchitecture
from ..models.transformer import Hook, Transformer
from ..progress import track
from ..tasks import Task
from .base import Batched, Learner
from .capabilities import Activations, Saveable
from .tensors import chunks, digest, without_autocast
from .traits import Cost, Traits, network_seconds

MAX_CONTEXT = 4096
ACTIVATION_BUDGET = 2**23  # numbers kept for one backward pass

Network = TypeVar("Network", bound=torch.nn.Module)


def frozen(
    kind: type[Network],
    architecture: Any,
    weights: Mapping[str, Tensor],
    dtype: torch.dtype,
    name: str,
) -> Network:
    """A network with a copy of the weights, once they are known to fit the architecture."""
    remedy = "The file is damaged or describes another model. Save it again."
    if architecture.depth > len(weights):
        raise InputError(f"{name} has too few tensors for {architecture.depth} layers. {remedy}")
    with torch.inference_mode(False):
        with torch.device("meta"):
            network = kind(architecture)
        shapes = {key: tensor.shape for key, tensor in network.state_dict().items()}
        for key in sorted(shapes.keys() | weights.keys()):
            if key not in weights or weights[key].shape != shapes.get(key):
                raise InputError(f"In {name}, {key} is missing, extra or misshapen. {remedy}")
            if not weights[key].isfinite().all():
                raise InputError(f"In {name}, {key} holds NaN or infinity. {remedy}")
        copies = {
            key: tensor.detach().to("cpu", dtype, copy=True) for key, tensor in weights.items()
        }
        network.load_state_dict(copies, assign=True)
    return network.requires_grad_(False)


class Trained(Batched, Activations, Saveable):
    """A trained network of any layout, which its weights and its training identify."""

    network: torch.nn.Module
    architecture: Architecture | CellArchitecture

    @cached_property
    def key(self) -> str:
        traits, weights = self.traits, digest(self.network.state_dict())
        return f"{self.name} {self.architecture} {traits.task} {traits.trained_n} {weights}"

    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        traits = self.traits
        return self.network.state_dict(), dict(traits.history) | {
            "kind": "transformer",
            "architecture": dataclasses.asdict(self.architecture),
            "task": None if traits.task is None else traits.task.to_settings(),
            "trained_n": traits.trained_n,
        }


class NetworkLearner(Trained):
    """Runs in the network's precision, and answers in that of the labels."""

    network: Transformer
    architecture: Architecture

    def __init__(
        self,
        network: Transformer,
        name: str,
        task: Task | None = None,
        trained_n: int | None = None,
        history: Mapping[str, Any] | None = None,  # more header entries: recipe, log
        snapshots: Mapping[int, Learner] | None = None,
    ) -> None:
        self.network, self.name = network, name
        self.architecture = network.architecture
        self.dtype = network.read_out.weight.dtype
        design = self.architecture
        self.traits = Traits(
            task,
            dimension=design.d,
            max_n=min(design.max_n or MAX_CONTEXT, MAX_CONTEXT),
            trained_n=trained_n,
            # A causal model learns every prefix; an encoder only the length that it was given.
            shortest_trained_n=1 if design.causal else trained_n or 1,
            binary=design.link == "logistic",
            wants_rescaling=True,
            history=dict(history or {}),
            snapshots=snapshots or {},
        )

    def __repr__(self) -> str:
        design = self.architecture
        return f"<{self.name}: {design.depth} layers of width {design.width}, d = {design.d}>"

    def cost(self, n: int, d: int) -> Cost:
        # A large model takes few prompts at once, and its arithmetic grows as its memory squared.
        return Cost(network_seconds(n) * max(1, 16 / self.batch_size(16, 16)) ** 2)

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        n, q = y.shape[1], x_query.shape[1]
        # In the joint layout a query costs a sequence; in the others, a token.
        together = self.batch_size(n, 1) if self.architecture.layout == "joint" else max(n, 512)
        return torch.cat(
            [
                torch.cat(
                    [self.run(x[b], y[b], x_query[b, k]) for k in track(chunks(q, together))], 1
                )
                for b in track(chunks(len(y), self.batch_size(n, min(q, together))))
            ]
        )

    def predict_next(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.architecture.causal:
            return super().predict_next(x, y)
        n = y.shape[1]
        self.require_prompt(x[:, :-1], y[:, :-1])
        parts = [
            self.network.predict_next(x[b].to(self.dtype), y[b].to(self.dtype))
            for b in track(chunks(len(y), self.batch_size(n, n)))
        ]
        return self.link(torch.cat(parts), y)

    @without_autocast()
    def predict_only(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        if not self._is_tuned(y):
            return super().predict_only(x, y, x_query)
        return self._answer(self._tuned.predict(*self._detached(x, y, x_query)), y)

    @without_autocast()
    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        if not self._is_tuned(y):
            return super().jacobian(x, y, x_query)
        return self._answer(self._tuned.jacobian(*self._detached(x, y, x_query)), y)

    @without_autocast()
    def pushforward(self, x: Tensor, y: Tensor, x_query: Tensor, moves: Tensor) -> Tensor:
        if not self._is_tuned(y):
            return super().pushforward(x, y, x_query, moves)
        return self._answer(self._tuned.pushforward(*self._detached(x, y, x_query, moves)), y)

    @without_autocast()
    def df_curve(self, x: Tensor, y: Tensor, lengths: Sequence[int]) -> Tensor:
        fits = [k <= (self.traits.max_n or k) for k in lengths]
        if not (self.architecture.causal and any(fits) and self._is_tuned(y[: min(lengths)])):
            return super().df_curve(x, y, lengths)
        within = list(itertools.compress(lengths, fits))
        inputs, labels = self._detached(x[: max(within)], y[: max(within)])
        found = self._tuned.df_curve(inputs, labels, within)
        curve = torch.full((len(lengths),), torch.nan, dtype=self._answer_type(y))
        return curve.masked_scatter(torch.tensor(fits), self._answer(found, y))

    @without_autocast()
    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        if not self._is_tuned(y):
            return super().pullback(x, y, x_query, weights)
        predictions, products = self._tuned.pullback(*self._detached(x, y, x_query, weights))
        return self._answer(predictions, y), self._answer(products, y)

    @cached_property
    def _tuned(self) -> tuned.TunedTransformer:
        return tuned.TunedTransformer(self.network)

    def _is_tuned(self, y: Tensor) -> bool:
        """The tuned formulas leave out the clamp in `link`."""
        clamped = self._clamps and is_binary(y, DIFFERENCE_STEP).any()
        return tuned.suits(self.architecture) and not clamped

    @property
    def _clamps(self) -> bool:
        """Trained by squared loss on both kinds of label, it can stray outside [0, 1]."""
        task = self.traits.task
        return self.architecture.link == "identity" and task is not None and task.has_binary_part

    def _detached(self, x: Tensor, y: Tensor, *others: Tensor) -> list[Tensor]:
        self.require_prompt(x, y)
        return [part.detach().to(self.dtype) for part in (x, y, *others)]

    def _answer(self, tuned_result: Tensor, y: Tensor) -> Tensor:
        """A copy, since a tensor made in inference mode cannot be edited or enter autograd."""
        return tuned_result.to(self._answer_type(y), copy=True)

    def _answer_type(self, y: Tensor) -> torch.dtype:
        return y.dtype if y.is_floating_point() else self.dtype

    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        """One pass over a whole batch, with a hook on the named activations."""
        self.require_prompt(x, y)
        inputs = (part.to(self.dtype) for part in (x, y, x_query))
        return self.link(self.network(*inputs, hook=hook), y)

    def as_read(self, states: Tensor) -> Tensor:
        pre = self.architecture.norm == "pre"
        return torch.nn.functional.layer_norm(states, states.shape[-1:]) if pre else states

    def link(self, output: Tensor, y: Tensor) -> Tensor:
        """Raw outputs (b, q) as predictions for the labels y (b, n)."""
        output = output.to(self._answer_type(y))
        if self.architecture.link == "logistic":
            return output.sigmoid()
        if self._clamps:
            classes = is_binary(y, DIFFERENCE_STEP)[..., None]
            return torch.where(classes, output.clamp(0, 1), output)
        return output

    def require_prompt(self, x: Tensor, y: Tensor) -> None:
        self.require_shape(*x.shape[-2:])
        if self.traits.binary and not is_binary(y, DIFFERENCE_STEP).all():
            raise InputError(
                f"{self.label} is a classifier, so its labels must be 0 or 1. "
                "Recode them, or choose a learner for regression."
            )

    def batch_size(self, n: int, q: int) -> int:
        design = self.architecture
        keys = 2 * n + q if design.layout == "interleaved" else n + 1
        tokens = {"joint": q * keys, "interleaved": keys}.get(design.layout, keys + q)
        per_token = 10 * design.width + 2 * design.mlp_width + 2 * design.heads * keys
        return max(1, ACTIVATION_BUDGET // (design.depth * tokens * per_token))
