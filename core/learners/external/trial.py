"""A user's model on one prompt: its fit, and the evidence on whether to trust its J."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ...formatting import number
from ...inputs import Array
from ...progress import track
from ..tensors import differentiating, values_of
from .differences import NEGLIGIBLE, ROUGH, Differences, label_scale, mixed_direction
from .model import Model, Prompt
from .outputs import CannotFit, read_output
from .probes import spread_over

WATCHED_QUERIES = 3  # where each query takes a call
SINGLE_FLOOR = 1e-4  # float32 hides a smaller slope from every difference
NUDGE = 0.005  # of the labels' spread: enough to clear a kink, and too little to change J much
# By precision: the steps of a quick check, in units of the labels' spread, and the gap allowed.
FLOAT64, FLOAT32 = ((1e-5, 2e-3), 1e-4), ((2e-3, 3e-4), 5e-3)


def quick_check(model: Model, prompts: Prompt, rows: Tensor, weights: Tensor | None) -> Tensor:
    """For each prompt (b,), whether one central difference agrees with autograd.

    `rows` are J (b, q, n), or weights·J (b, 1, n). A cut gradient may show on some prompts only.
    """
    x, y, x_query = prompts
    if not model.shares_queries:
        few = spread_over(x_query.shape[1], WATCHED_QUERIES)
        x_query, rows, weights = x_query[:, few], rows[:, few], None
    moves = torch.tensor(np.array([label_scale(v) * mixed_direction(v) for v in y.numpy()]))
    claims = (rows * moves[:, None]).sum(2)
    # A claim may be near 0 by chance, so it is judged against the usual size of such a claim.
    sizes = rows.flatten(1).norm(dim=1) * moves.square().mean(1).sqrt() + claims.norm(dim=1)
    steps, tolerance = FLOAT64 if model.precision == torch.float64 else FLOAT32
    passed = torch.zeros(len(y), dtype=torch.bool)
    for step in steps:
        if len(left := (~passed).nonzero()[:, 0]):
            both = left.repeat(2)
            labels = y[both] + step * torch.cat([moves[left], -moves[left]])
            with suppress(CannotFit):  # labels at the edge of its range
                up, down = model.predict(x[both], labels, x_query[both]).double().chunk(2)
                slopes = (up - down) / (2 * step)
                if weights is not None:
                    slopes = (slopes * weights[left]).sum(1, keepdim=True)
                passed[left] = (slopes - claims[left]).norm(dim=1) < tolerance * sizes[left]
    return passed


class Trial:
    """A call is one context with its queries, or with one query where they must be asked alone."""

    def __init__(self, model: Model, prompt: Prompt) -> None:
        self.model, self.name, self._step = model, model.name, model.declared.difference_step
        self.x, self.y, self.x_query = prompt[0], prompt[1].numpy(), prompt[2]
        self.calls, self.refusal = 0, ""
        started = time.perf_counter()
        self.fitted = self._predict(self.y[None], self.x_query[None])[0]
        self.calls_per_fit = self.calls
        self.seconds_per_call = (time.perf_counter() - started) / self.calls

    def fits(self, labels: Array, queries: Tensor | None = None) -> Array:
        """Fits (m, q) to labels (m, n), or NaN where it refuses them. Queries are (m, q, d)."""
        queries = self.x_query.expand(len(labels), -1, -1) if queries is None else queries
        if self.model.shares_prompts:
            with suppress(CannotFit):
                return self._predict(labels, queries)
        fits = np.full(queries.shape[:2], np.nan)
        for i in track(range(len(labels))):
            try:
                fits[i] = self._predict(labels[i, None], queries[i, None])[0]
            except CannotFit as error:
                self.refusal = str(error)
        return fits

    def _predict(self, labels: Array, queries: Tensor) -> Array:
        self.calls += len(labels) * (1 if self.model.shares_queries else queries.shape[1])
        inputs = self.x.expand(len(labels), -1, -1)
        return values_of(self.model.predict(inputs, torch.tensor(labels), queries))

    @cached_property
    def differences(self) -> Differences:
        return Differences(self.fits, self.y, self.fitted, self._step)

    def complete(self, derivatives: Array) -> Array:
        """Finite differences, once it is known that the model took every moved label."""
        if not np.isfinite(derivatives).all():
            raise CannotFit(
                f"J needs fits to labels near these, and {self.name} gives none. {self.refusal}"
            )
        return derivatives

    def unrepeatable(self) -> str:
        """Why it has no J, if its fit moves by more than rounding between calls; else empty."""
        if not np.isfinite(self.fitted).all():
            alone = "" if self.model.shares_queries else " when asked one query at a time"
            raise CannotFit(
                f"{self.name} gave NaN or infinity on this prompt{alone}. Check that it can "
                "answer a single query, and that the prompt suits it."
            )
        repeats = range(1 if self._step else 2)  # a model with a given step is costly
        drift = float(np.abs([self.fits(self.y[None]) - self.fitted for _ in repeats]).max())
        # Threads and GPUs add in no fixed order.
        rounding = max(4 * min(torch.finfo(self.model.precision).eps, 1e-6), 1e-13)
        if drift <= rounding * np.abs(self.fitted).max() + 1e-6 * self.fitted.std():
            return ""
        return (
            f"{self.name} is not repeatable: its predictions moved by {number(drift, 2)} between "
            "calls on the same prompt, so it has no Jacobian. Fix its random seed inside each "
            "call, and turn off dropout with eval()."
        )

    def require_repeatable(self) -> None:
        if reason := self.unrepeatable():
            raise InputError(reason)

    def require_slope(self) -> None:
        if self.differences.is_drowned:
            raise CannotFit(
                f"The labels lie so far from 0, for their spread, that rounding in {self.name} "
                "hides its slope. Centre them. If its fit is linear in y, a wide step will do: "
                f"smootherlab.load(model, difference_step={self.differences.clear_step:g})."
            )

    def confirms(self, jacobian: Array) -> bool:
        """Whether a finite difference agrees with J."""
        claim = jacobian @ self.differences.direction
        # With few queries the claim may be near 0 by chance, and float32 then drowns it.
        usual = float(np.linalg.norm(jacobian) + np.linalg.norm(claim))
        floor = self.differences.relative_size * len(jacobian) ** 0.5
        single = self.model.precision == torch.float32
        room = FLOAT32[1] * usual + SINGLE_FLOOR * floor if single else NEGLIGIBLE * floor
        return self.differences.confirms(claim, room)

    def confirms_autograd(self, jacobian: Array) -> bool:
        """As `confirms`, or else whether much the same J is confirmed at nudged labels.

        In float32 no usable step fits between the labels and a ReLU's kink that lies close by.
        That spoils the difference only there, but a cut gradient spoils it all around.
        """
        if (confirmed := self.confirms(jacobian)) or self.model.precision != torch.float32:
            return confirmed
        nudge = NUDGE * label_scale(self.y) * np.random.default_rng(2).standard_normal(len(self.y))
        with suppress(CannotFit):
            nearby = Trial(self.model, (self.x, torch.tensor(self.y + nudge), self.x_query))
            if (other := nearby.autograd_jacobian()) is not None:
                close = np.linalg.norm(other - jacobian) < 2 * ROUGH * np.linalg.norm(jacobian)
                return bool(close) and nearby.confirms(other)
        return False

    def autograd_jacobian(self) -> Array | None:
        self.calls += 1
        found = self.model.jacobian(self.x, torch.tensor(self.y), self.x_query)
        return None if found is None else values_of(found)

    def claims(self) -> Iterator[tuple[str, Array | None, bool]]:
        """Each fast route, its J or None where it fails, and whether a difference agrees."""
        if self.model.own_jacobian and not self._step:
            found, prompt = None, (self.x, torch.tensor(self.y), self.x_query)
            with suppress(CannotFit), differentiating():
                output = self.model.run(self.model.own_jacobian, prompt)
                shape = len(self.x_query), len(self.y)
                found = values_of(read_output(output, shape, None, self.name).fit).copy()
            yield "jacobian", found, found is not None and self.confirms(found)
        if self.model.tries_autograd:
            found = self.autograd_jacobian()
            yield "autograd", found, found is not None and self.confirms_autograd(found)
