"""The forward pass without its repeated work, and the Jacobian through it.

Most coordinates hold the same number in every token. Where a layer's queries read only those,
all rows of attention are equal, and one is computed. Where its keys and values do, one column
is. Both facts are read from the matrices, and the tests compare with the plain pass.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import InputError
from ..learners.tensors import chunks, differentiating
from ..progress import track
from .cost import BATCH_BUDGET
from .weights import ReluLayer, ReluTransformer, relu

Coordinates = NDArray[np.bool_]


class OutOfBoundsError(InputError):
    """A score exceeded its mask, or a value left the range where an MLP is accurate."""


def _reads(*matrices: Tensor) -> Coordinates:
    return np.any([m.numpy().reshape(-1, m.shape[-1]).any(0) for m in matrices], 0)


def _factored(per_token: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Factor the scores by the u distinct rows of `per_token`, as (D, u) and (D, u·heads)."""
    rows, partners = per_token.numpy(), other.numpy()
    head, row = np.nonzero(rows.any(2))
    places: dict[bytes, int] = {}
    place = [places.setdefault(vector.tobytes(), len(places)) for vector in rows[head, row]]
    distinct = np.zeros((len(places), rows.shape[2]))
    rest = np.zeros((len(places), len(rows), rows.shape[2]))
    distinct[place] = rows[head, row]
    np.add.at(rest, (np.array(place), head), partners[head, row])
    return torch.from_numpy(distinct).T, torch.from_numpy(rest).flatten(0, 1).T


class _Attention:
    """Computes one row of attention if all tokens ask the same (`shared`), else one column."""

    def __init__(self, layer: ReluLayer, weights: ReluTransformer, own: Coordinates) -> None:
        self.layer, self.size = layer, len(layer.query)
        self.shared = not (_reads(layer.query) & own).any()
        self.scale = 1 / (weights.n + 1)
        if self.shared:
            self.each, self.once = _factored(layer.key, layer.query)
            self.value = layer.value.mT.flatten(0, 1)  # (heads·D, D)
        else:
            if (_reads(layer.key, layer.value) & own)[:-1].any():
                raise NotImplementedError(f"{layer.role} needs whole rows and columns.")
            self.each, self.once = _factored(layer.query, layer.key)
            self.value = layer.value.flatten(0, 1).T  # (D, heads·D)
            self.scale *= weights.n - weights.held_out

    def __call__(self, h: Tensor, first: Tensor, checked: bool) -> Tensor:
        b = len(h)
        scores = (h @ self.each) @ (first @ self.once).view(b, -1, self.size)  # (b, t, heads)
        if checked:
            top = self.layer.bound * (self.layer.keeps * h[..., -1] if self.shared else 1)
            if not (scores.amax(-1) < top).all():
                raise OutOfBoundsError
        if self.shared:
            return h.add((relu(scores).mT @ h).view(b, 1, -1) @ self.value, alpha=self.scale)
        return h.add(relu(scores) @ (first @ self.value).view(b, self.size, -1), alpha=self.scale)


class _Mlp:
    """Runs on the coordinates that it uses, and on one token if all hold the same (`shared`)."""

    def __init__(self, layer: ReluLayer, own: Coordinates) -> None:
        assert layer.mlp_in is not None and layer.mlp_out is not None
        identity = np.eye(len(own))
        self.read = torch.from_numpy(identity[:, _reads(layer.mlp_in)])
        self.write = torch.from_numpy(identity[_reads(layer.mlp_out.T)])
        self.inward, self.outward = (layer.mlp_in @ self.read).T, (self.write @ layer.mlp_out).T
        self.limited = layer.limited
        self.shared = not (_reads(layer.mlp_in) & own).any()
        self.size = 0 if self.shared else len(layer.mlp_in)

    def __call__(self, h: Tensor, first: Tensor, checked: bool) -> Tensor:
        if checked and self.limited is not None:
            on_context = (h @ self.limited.T) * h[..., -1:]
            if not (on_context.abs() <= 1).all():
                raise OutOfBoundsError
        hidden = relu((first if self.shared else h) @ self.read @ self.inward)
        return h + hidden @ self.outward @ self.write


def _own_coordinates(weights: ReluTransformer, layers: Sequence[ReluLayer]) -> Coordinates:
    """The coordinates that can differ between tokens: x, y, t, and what is computed from them."""
    own = np.zeros(weights.width, dtype=bool)
    own[: weights.d + 1] = own[-1] = True
    flows = [(_reads(layer.query), _reads(layer.value.mT)) for layer in layers]
    flows += [
        (_reads(layer.mlp_in), _reads(layer.mlp_out.T))
        for layer in layers
        if layer.mlp_in is not None and layer.mlp_out is not None
    ]
    for _ in flows:
        for read, written in flows:
            if (read & own).any():
                own |= written
    return own


class Shortcuts:
    """Runs `weights` on many queries at once, and refuses prompts outside their bounds."""

    def __init__(self, weights: ReluTransformer) -> None:
        self.weights = weights
        layers = weights.opening + weights.step + weights.closing
        own = _own_coordinates(weights, layers)
        self._stages: dict[ReluLayer, list[_Attention | _Mlp]] = {}
        with torch.inference_mode(False):
            self._shared = torch.from_numpy(~own)
            for layer in layers:
                mlp = [] if layer.mlp_in is None else [_Mlp(layer, own)]
                self._stages[layer] = [_Attention(layer, weights, own), *mlp]

    @property
    def nbytes(self) -> int:
        """The memory of the weights and of the stages' rearranged copies."""
        parts = [*self._stages, *self._in_order(list(self._stages))]
        held = (value for part in parts for value in vars(part).values())
        return sum(value.nbytes for value in held if isinstance(value, Tensor))

    def run(self, layers: Sequence[ReluLayer], h: Tensor) -> Tensor:
        """The tokens h (b, n + q, D) after `layers`."""
        for stage in self._in_order(layers):
            h = stage(h, h[:, :1], checked=True)
        return h

    def predict(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        weights = self.weights
        return self.run(weights.layers, weights.embed(x, y, x_query))[:, weights.n :, weights.d]

    def batch_size(self, q: int, kept: bool = True) -> int:
        """How many prompts to run at once, with the activations `kept` for a backward pass."""
        weights = self.weights
        sizes = [stage.size + weights.width for stage in self._in_order(weights.layers)]
        return max(1, BATCH_BUDGET // ((weights.n + q) * (sum(sizes) if kept else 16 * max(sizes))))

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """J (q, n), as (∂ŷ/∂s)(∂s/∂y) with s the shared coordinates that the queries read.

        Labels reach a query only through those, such as the d numbers of w. One backward pass
        gives the first factor, and the second takes one for each of them, not for each query.
        """
        weights, q = self.weights, len(x_query)
        with torch.no_grad():
            h = weights.embed(x[None], y[None], x_query[None])
            seen = self._seen_by_queries(h, checked=True)
        with differentiating():
            copies = seen.expand(q, -1, -1).clone().requires_grad_()  # (q, stages, D)
            tokens = h[0, weights.n :, None].clone()
            stages = [stage for stage in self._in_order(weights.layers) if not stage.shared]
            for stage, first in zip(stages, copies.split(1, 1), strict=True):
                tokens = stage(torch.where(self._shared, first, tokens), first, checked=False)
            outer = torch.autograd.grad(tokens[:, 0, weights.d].sum(), copies)[0]
            outer[..., -2:] = 0  # 1 and t do not move
            outer = outer.flatten(1)
            used = outer.any(0).nonzero()[:, 0]
            few = 0 < len(used) < q
            rows = torch.nn.functional.one_hot(used, outer.shape[1]).double() if few else outer
            parts = chunks(len(rows), self.batch_size(0))
            inner = torch.cat([self._pull_back(x, y, rows[part]) for part in track(parts)])
        return outer[:, used] @ inner if few else inner

    def stream(self, x: Tensor, y: Tensor, x_query: Tensor) -> Iterator[Tensor]:
        """The tokens (b, n + q, D) as embedded, and after each layer."""
        h = self.weights.embed(x, y, x_query)
        yield h
        for layer in self.weights.layers:
            h = self.run([layer], h)
            yield h

    def fit_by_step(self, x: Tensor, y: Tensor) -> Tensor:
        """The fit that the closing layers would give after 0, 1, … steps, (steps + 1, b, n).

        They add a prediction to every token's y, so the context's rows serve as the queries.
        """
        weights = self.weights
        h, fits = self.run(weights.opening, weights.embed(x, y, x[:, :0])), []
        for step in range(weights.steps + 1):
            h = self.run(weights.step, h) if step else h
            fits.append(self.run(weights.closing, h)[..., weights.d] - y)
        return torch.stack(fits)

    def _pull_back(self, x: Tensor, y: Tensor, rows: Tensor) -> Tensor:
        labels = y.detach().double().expand(len(rows), -1).clone().requires_grad_()
        seen = self._seen_by_queries(self.weights.embed(x[None], labels, x[None, :0]), False)
        return torch.autograd.grad((seen.flatten(1) * rows).sum(), labels)[0]

    def _seen_by_queries(self, h: Tensor, checked: bool) -> Tensor:
        """The shared coordinates, from the first token, at each stage where a query reads them."""
        seen = []
        for stage in self._in_order(self.weights.layers):
            first = h[:, :1]
            if not stage.shared:
                seen.append(first)
            h = stage(h, first, checked)
        return torch.cat(seen, 1)

    def _in_order(self, layers: Sequence[ReluLayer]) -> Iterator[_Attention | _Mlp]:
        return (stage for layer in layers for stage in self._stages[layer])
