"""A construction on one prompt, layer by layer, beside the algorithm that it imitates."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..diagnostics.basic import tensors
from ..errors import InputError
from ..inputs import Array, as_prompt
from ..learners.tensors import chunks, differentiating
from ..loading import as_learner
from ..progress import track
from ..settings import require, whole
from .base import Construction
from .plain import Algorithm, Descent
from .weights import ReluTransformer

MAX_STREAM = 2**27  # numbers
ROUND_OFF = 1e-9  # the tolerance of the constructions that approximate nothing

FitByStep = Callable[[Tensor, Tensor], Tensor]  # x and y of a batch to (steps + 1, b, n)


@dataclass(frozen=True, eq=False)
class Unrolled:
    """Layer 0 is the embedding and step 0 the start. The queries are the last tokens."""

    learner: Construction
    x: Array = field(repr=False)
    y: Array = field(repr=False)
    weights: ReluTransformer = field(repr=False)
    residual: Array = field(repr=False)  # (layers + 1, n + q, D)
    plain_iterates: Array = field(repr=False)  # (steps + 1, p)
    plain_predictions: Array = field(repr=False)  # (q,)

    @property
    def algorithm(self) -> Algorithm:
        return self.learner.algorithm(*self.x.shape)

    @property
    def slots(self) -> list[str]:
        """The name of each coordinate of a token."""
        return [
            name if place.stop - place.start == 1 else f"{name}{index + 1}"
            for name, place in self.weights.slots.items()
            for index in range(place.stop - place.start)
        ]

    @property
    def roles(self) -> list[str]:
        """What each layer does."""
        return ["embedding", *(layer.role for layer in self.weights.layers)]

    def matrices(self, layer: int) -> dict[str, Array]:
        """query, key and value (heads, D, D) of a layer from 1 on, and its MLP if it has one."""
        chosen = self.weights.layers[whole(layer, "layer", most=len(self.weights.layers)) - 1]
        return {name: matrix.numpy().copy() for name, matrix in chosen.matrices().items()}

    @property
    def step_layers(self) -> np.ndarray:
        """The layer that completes each step."""
        weights = self.weights
        return len(weights.opening) + len(weights.step) * np.arange(weights.steps + 1)

    def steps_after(self, layer: int) -> int:
        """How many steps are complete after a layer."""
        return max(0, int(np.searchsorted(self.step_layers, layer, "right")) - 1)

    @property
    def predictions(self) -> Array:
        return self.residual[-1, len(self.y) :, self.weights.d].copy()

    @property
    def iterates(self) -> Array:
        """The slot w after each step, (steps + 1, p)."""
        return self.residual[self.step_layers, 0, self.weights.slots["w"]]

    @property
    def error(self) -> Array:
        """The distance of each iterate from the plain loop's."""
        return np.linalg.norm(self.iterates - self.plain_iterates, axis=1)

    @property
    def bound(self) -> Array:
        """steps·ε, plus round-off. NaN without convexity, or at a rate above 2/L."""
        (x,) = tensors(self.x)
        epsilon = self.learner.step_error(x)
        per_step = math.nan if epsilon is None or self.algorithm.excessive_rate(x) else epsilon
        size = max(1.0, np.abs(self.plain_iterates).max())
        return per_step * np.arange(self.weights.steps + 1) + ROUND_OFF * size

    @property
    def selection(self) -> dict[str, float] | None:
        """The weight of each candidate in the answer, if it has several."""
        shares = _shares(self.weights, self.residual[-1, 0])
        if shares is None:
            return None
        return dict(zip(self.algorithm.parts(), map(float, shares), strict=True))

    @property
    def validation_losses(self) -> Array | None:
        return self._final("loss")

    @property
    def gate(self) -> float | None:
        """1 for logistic regression and 0 for least squares, if it tests the labels."""
        gate = self._final("gate")
        return None if gate is None else float(gate[0])

    @property
    def statistic(self) -> float | None:
        """Ψ, the share of labels at 0 or 1, if it tests the labels."""
        psi = self._final("psi")
        return None if psi is None else float(psi[0])

    @cached_property
    def df(self) -> Array:
        """tr J of the answer that the closing layers would give after each step."""
        x, y = tensors(self.x, self.y)
        with self.learner.running(x, y) as model:
            return _traces(model.fit_by_step, x, y, model.batch_size(1))

    @cached_property
    def df_theory(self) -> Array:
        """The df that theory predicts, by the method in `df_theory_name`."""
        x, y = tensors(self.x, self.y)
        if (plan := self.algorithm.as_least_squares()) is None:
            return _plain_df(self.algorithm, x, y)
        if plan.lasso:
            ranks = [np.linalg.matrix_rank(self.x * (w != 0)) for w in self.plain_iterates]
            return np.array(ranks, float)
        return _ridge_df(plan, x)

    @property
    def df_theory_name(self) -> str:
        if (plan := self.algorithm.as_least_squares()) is None:
            return "plain loop"
        return "rank of the active columns" if plan.lasso else "closed form"

    def table(self) -> pd.DataFrame:
        """A row for each step."""
        steps = {"step": np.arange(len(self.error)), "layer": self.step_layers}
        names = ("error", "bound", "df", "df_theory")
        return pd.DataFrame(steps | {name: getattr(self, name) for name in names})

    def _final(self, slot: str) -> Array | None:
        place = self.weights.slots.get(slot)
        return None if place is None else self.residual[-1, 0, place].copy()


def unroll(learner: Any, x: Any, y: Any, x_query: Any = None) -> Unrolled:
    """A construction's pass, layer by layer, beside the plain algorithm.

    By layer: `.residual`, with `.slots` and `.roles` as its names, and `.matrices(layer)`.
    By step: `.iterates`, `.plain_iterates`, `.error`, `.bound`, `.df`, `.df_theory`, `.table()`.
    At the end: `.predictions` and `.plain_predictions`. A construction that selects also has
    `.selection`, and `.validation_losses` or the label test's `.statistic` and `.gate`.
    `.bound` is steps·ε plus round-off, and NaN where no bound holds.
    """
    given = as_learner(learner)
    if (learner := given.capability(Construction)) is None:
        raise InputError(
            f"{given.label} does not run weights as they were written by formula, so there is "
            "no algorithm to compare its layers with. Use a construction, such as "
            "load('constructed-ridge')."
        )
    x, y, x_query = as_prompt(x, y, x_query)
    prompt = [part[None] for part in tensors(x, y, x_query)]
    with learner.running(*prompt[:2]) as model, torch.no_grad():
        weights = model.weights
        require(
            len(weights.layers) * (len(x) + len(x_query)) * weights.width <= MAX_STREAM,
            "The residual stream of every layer would not fit in memory. Use fewer steps or rows.",
        )
        residual = torch.cat(list(model.stream(*prompt)))
    plan = learner.algorithm(*x.shape)
    path = plan.iterates(*prompt[:2])
    plain = path[0].numpy(), plan.predict(path[:, -1], *prompt)[0].numpy()
    return Unrolled(learner, x, y, weights, residual.numpy(), *plain)


def jacobians_by_step(run: Unrolled) -> Array:
    """J of the answer that the closing layers would give after each step, (steps + 1, n, n)."""
    x, y = tensors(run.x, run.y)
    with run.learner.running(x, y) as model:
        blocks = _columns(model.fit_by_step, x, y, model.batch_size(1))
        return torch.cat([block for _, block in blocks], 1).mT.numpy()


def _traces(fit: FitByStep, x: Tensor, y: Tensor, together: int) -> Array:
    blocks = _columns(fit, x, y, together)
    return np.sum([block[..., part].numpy().trace(0, 1, 2) for part, block in blocks], 0)


def _columns(fit: FitByStep, x: Tensor, y: Tensor, together: int) -> Iterator[tuple[slice, Tensor]]:
    """Batches of columns of J, after every step at once, each (steps + 1, columns, n).

    Copy i of the prompt moves only y_i. Two backward passes give that directional derivative,
    because torch's forward mode is not safe across threads.
    """
    for part in track(chunks(len(y), together)):
        with differentiating():
            moved = torch.eye(len(y), dtype=y.dtype)[part]
            shifts = moved.new_zeros(len(moved), 1).requires_grad_()
            fits = fit(x.expand(len(moved), -1, -1), y + shifts * moved)
            weights = torch.zeros_like(fits).requires_grad_()
            (pulled,) = torch.autograd.grad((fits * weights).sum(), shifts, create_graph=True)
            (block,) = torch.autograd.grad(pulled.sum(), weights)
        yield part, block


def _ridge_df(plan: Descent, x: Tensor) -> Array:
    """Σ s/(s + λ)·(1 − (1 − η(s + λ))^l) over the eigenvalues s, summed as a geometric series."""
    s = plan.spectrum(x).numpy()
    terms = plan.rate * s * (1 - plan.rate * (s + plan.ridge)) ** np.arange(plan.steps)[:, None]
    return np.concatenate([[0.0], terms.sum(1).cumsum()])


def _plain_df(plan: Algorithm, x: Tensor, y: Tensor) -> Array:
    def fit(x: Tensor, y: Tensor) -> Tensor:
        return torch.stack([plan.predict(w, x, y, x) for w in plan.iterates(x, y).unbind(1)])

    return _traces(fit, x, y, 64)


def within_bounds(measure: Callable[[Tensor, Tensor], Array], x: Tensor, y: Tensor) -> list[Any]:
    """The rows of `measure` on a batch, with None for each prompt that exceeds the bounds."""
    try:
        return list(measure(x, y))
    except InputError:
        if len(x) == 1:
            return [None]
    halves = track(list(zip(x.chunk(2), y.chunk(2), strict=True)))
    return [row for half in halves for row in within_bounds(measure, *half)]


def candidate_weights(learner: Construction, x: Array, y: Array) -> pd.DataFrame:
    """`Unrolled.selection` for each prompt of a batch; NaN where descent diverges."""

    def measure(x: Tensor, y: Tensor) -> Array:
        with learner.running(x, y) as model, torch.no_grad():
            weights = model.weights
            last = model.run(weights.layers, weights.embed(x, y, x[:, :0]))
        return np.asarray(_shares(weights, last[:, 0].numpy()))

    names = list(learner.algorithm(*x.shape[1:]).parts())
    rows = within_bounds(measure, *tensors(x, y))
    return pd.DataFrame([[math.nan] * len(names) if r is None else r for r in rows], columns=names)


def _shares(weights: ReluTransformer, token: Array) -> Array | None:
    if "gate" in weights.slots:
        gate = token[..., weights.slots["gate"]]
        return np.concatenate([gate, 1 - gate], -1)
    return token[..., weights.slots["mix"]].copy() if "mix" in weights.slots else None
