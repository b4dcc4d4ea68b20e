"""The derivatives of a user's model. Nothing that it claims is used before it is checked.

J comes from the model's own `jacobian`, else from autograd, else from finite differences.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from torch import Tensor

from ...formatting import number, plus_minus
from ...inputs import Array
from ...progress import track
from ...settings import require
from ...statistics import Estimate
from ..tensors import chunks
from . import costly, guard
from .adapter import Adapter
from .batches import Batch
from .checks import fallback_warning
from .differences import ROUGH
from .functions import Function
from .trial import Trial

ENTRIES_AT_ONCE = 2**22  # of the Jacobians behind a batch of products


class Routes:
    """Tensors are float64 on the CPU."""

    def __init__(
        self, adapter: Adapter, own_jacobian: Callable[..., Any] | None, has_gradients: bool
    ) -> None:
        self.adapter, self._own_jacobian = adapter, own_jacobian
        self._max_calls = adapter.declared.max_calls
        self._fixed_step = adapter.declared.difference_step is not None
        self._has_gradients = has_gradients and not self._fixed_step
        self._repeats = False
        self._announced: set[tuple[str, int]] = set()

    @property
    def tries_autograd(self) -> bool:
        return isinstance(self.adapter.model, Function) and self._has_gradients

    def claims(self, trial: Trial) -> Iterator[tuple[str, Array | None]]:
        function = self.adapter.model
        if isinstance(function, Function) and self._has_gradients:
            if self._own_jacobian is not None:
                yield "jacobian", trial.declared_jacobian(function, self._own_jacobian)
            yield "autograd", trial.autograd_jacobian()

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Array:
        if found := self._guarded(x[None], y[None], x_query[None]):
            return found[1][0].numpy()
        return self._checked_jacobian(self._trial(x, y, x_query))

    def trace(self, x: Tensor, y: Tensor, rng: np.random.Generator) -> Estimate:
        """Exact, unless the budget is too small. Differences need only the diagonal."""
        if found := self._guarded(x[None], y[None], x[None]):
            return Estimate(float(found[1][0].trace()), 0.0)
        batch = self.adapter.batch(x, y, x)
        if batch or self._fixed_step or self._max_calls:
            few = x[guard.watched_queries(len(x), 8 if batch is None else guard.QUERIES)]
            trial = self._trial(x, y, few)
            size = self._steady_step(trial)
            if size and (self._max_calls or not self._has_gradients):
                count = costly.affordable(trial, self._max_calls, 1)
                costly.announce(trial, f"df at n = {len(y)}", 2 * count, self._announced)
                estimate = costly.trace(trial, size, count, rng)
                if math.isfinite(estimate.value):
                    return estimate
        return Estimate(float(self._checked_jacobian(self._trial(x, y, x)).trace()), 0.0)

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Array, Array]:
        size = max(1, ENTRIES_AT_ONCE // (y.shape[1] * weights.shape[1]))
        parts = []
        for b in track(chunks(len(y), size)):
            prompts = x[b], y[b], x_query[b], weights[b]
            found = self._guarded(*prompts)
            parts.append(self._each_pullback(*prompts) if found is None else found)
        return np.concatenate([part[0] for part in parts]), np.concatenate([p[1] for p in parts])

    def probe_trace(self, x: Tensor, y: Tensor, left: Tensor, right: Tensor) -> tuple[Array, Array]:
        """Where the fit is smooth, a difference along z takes two fits, and a whole J takes 2n."""
        inputs, labels, z = x.expand(len(y), -1, -1), y.numpy(), right.numpy()
        if not (self._has_gradients and self.adapter.batch(x, y[0], x)):
            trial = self._trial(x, y[0], x)
            if (size := self._steady_step(trial)) and not trial.differences.jumps:
                calls = 3 * len(y) * trial.calls_per_fit
                costly.announce(trial, f"df on {len(y)} draws", calls, self._announced)
                fits, up, down = (trial.fits(labels + move * z) for move in track((0, size, -size)))
                if np.isfinite([fits, up, down]).all():
                    return fits, np.sum((up - down) * left.numpy(), 1) / (2 * size)
        fits, products = self.pullback(inputs, y, inputs, left)
        return fits, np.sum(products * z, 1)

    def _guarded(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor] | None:
        """Fits with J (b, q, n) or weights·J (b, n), by autograd through a batch axis.

        The first prompt that a model meets gets the full check, and so does any that fails the
        guard. None if there is no such route, or if the check fails.
        """
        batch = self.adapter.batch(x[0], y[0], x_query[0])
        if batch is None or not self._has_gradients or self._own_jacobian is not None:
            return None
        shared = weights if batch.signature.together else None
        if (found := batch.gradients(x, y, x_query, shared)) is None:
            return None
        fits, gradients = found
        passed = guard.passes(batch, (x, y, x_query), gradients, shared, fits.dtype)
        passed[0] &= self.adapter.findings.sound_gradients
        for i in (~passed).nonzero()[:, 0].tolist():
            own = None if shared is None else shared[i].numpy()
            if not self._full_check(batch, x[i], y[i], x_query[i], gradients[i].numpy(), own):
                self.adapter.batch(x[i], y[i], x_query[i], again=True)  # it may not be causal here
                return None
        if weights is not None:
            gradients = (
                gradients[:, 0] if weights is shared else (weights[:, None] @ gradients)[:, 0]
            )
        return fits.double(), gradients

    def _full_check(
        self, batch: Batch, x: Tensor, y: Tensor, at: Tensor, rows: Array, weights: Array | None
    ) -> bool:
        if weights is None and not batch.signature.together:
            watched = guard.watched_queries(len(at))
            at, rows = at[watched], rows[watched.numpy()]
        trial = self._trial(x, y, at)
        sound = trial.confirms_autograd(rows if weights is None else rows[0], weights)
        self.adapter.findings.sound_gradients |= sound and bool(rows.any())
        return sound

    def _trial(self, x: Tensor, y: Tensor, x_query: Tensor, recheck: bool = True) -> Trial:
        """A model with a given step is costly, so it is checked only once."""
        trial = self.adapter.trial(x, y, x_query, recheck and not self._fixed_step)
        trial.require_finite()
        if not (self._fixed_step and self._repeats):
            trial.require_repeatable()
            self._repeats = True
        return trial

    def _steady_step(self, trial: Trial) -> float | None:
        """The step, if central differences find a derivative at the trial's own labels."""
        found = trial.differences
        steady = found.is_fixed or (found.step.error < ROUGH and not found.at_edge)
        return found.step.size if steady and found.y is trial.y else None

    def _each_pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Array, Array]:
        fits, products, last = [], [], None
        for i in track(range(len(y))):
            row = weights[i].numpy()
            if last is not None and all(part[i].equal(part[i - 1]) for part in (x, y, x_query)):
                fits.append(fits[-1])
                products.append(row @ last)
                continue
            trial = self._trial(x[i], y[i], x_query[i], recheck=False)
            product = trial.autograd_product(row) if last is None and self._has_gradients else None
            if product is None or not trial.confirms_autograd(product, row):
                # A linear model has one J for all labels, which saves 2n fits a prompt.
                if last is None or not trial.repeats_jacobian(last):
                    last = self._checked_jacobian(trial, exact=True)
                product = row @ last
            fits.append(trial.fitted)
            products.append(product)
        return np.stack(fits), np.stack(products)

    def _checked_jacobian(self, trial: Trial, exact: bool = False) -> Array:
        for route, claim in self.claims(trial):
            confirms = trial.confirms_autograd if route == "autograd" else trial.confirms
            if claim is not None and confirms(claim):
                return claim
            if route == "jacobian":
                _warn(
                    f"{trial.name}.jacobian fails or disagrees with a finite difference, "
                    "so it is not used."
                )
        n, size = len(trial.y), trial.differences.step.size
        count = costly.affordable(trial, self._max_calls, trial.calls_per_fit)
        calls = 2 * count * trial.calls_per_fit
        require(
            count == n or (size and not exact),
            f"This needs the exact J of {trial.name}, which takes {2 * n * trial.calls_per_fit} "
            f"calls after its checks, over max_calls = {self._max_calls}. Raise that.",
        )
        costly.announce(trial, f"J at n = {n}", calls, self._announced)
        if size and count < n:
            jacobian, errors = costly.jacobian(trial, size, count)
            error = math.sqrt(np.mean(errors**2))
            _warn(
                f"To stay within max_calls = {self._max_calls}, the J of {trial.name} is an "
                f"estimate from {count} random moves of the labels. Its entries are ± "
                f"{number(error, 2)} (one standard error)."
            )
            return jacobian
        jacobian = trial.complete(trial.differences.jacobian())
        if self._fixed_step:
            return jacobian
        expected = isinstance(self.adapter.model, Function) and not self._has_gradients
        if self._max_calls is None:
            trial.require_repeatable()  # a model may drift as it is called
        if not (expected or self._max_calls) or trial.differences.is_rough or not size:
            _warn(fallback_warning(trial))
        return jacobian

    def warn_if_estimated(self, trace: Estimate) -> None:
        if trace.standard_error:
            _warn(
                f"To stay within max_calls = {self._max_calls}, the df of {self.adapter.name} is "
                f"an estimate: {plus_minus(*trace)}. smootherlab.trace_estimate returns both."
            )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
