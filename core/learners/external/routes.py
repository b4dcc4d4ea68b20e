"""The derivatives of a user's model. Nothing that it claims is used before it is checked.

J comes from the model's own `jacobian`, else from autograd, else from finite differences.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from ...formatting import number
from ...inputs import Array
from ...progress import track
from ...settings import require
from ...statistics import Estimate
from ..tensors import chunks, differentiating
from . import costly
from .checks import fallback_warning
from .declared import Declared
from .differences import ROUGH
from .probes import probe_batch, spread_over
from .resolve import PROBE_ROWS, Resolved, require_causal
from .trial import WATCHED_QUERIES, Trial, quick_check

ENTRIES_AT_ONCE = 2**22  # of the Jacobians behind a batch of products


@dataclass(frozen=True)
class Routes:
    """Tensors are float64 on the CPU."""

    resolved: Resolved
    declared: Declared
    own_jacobian: Callable[..., Any] | None
    tries_autograd: bool
    expects_differences: bool  # so that using them needs no warning
    announce: Callable[[Trial, str, int], None]

    def claims(self, trial: Trial) -> Iterator[tuple[str, Array | None]]:
        if self.tries_autograd:
            if self.own_jacobian is not None:
                yield "jacobian", trial.own_jacobian(self.own_jacobian)
            yield "autograd", trial.autograd_jacobian()

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Array:
        model = self.resolved.model
        if self._trusts_autograd and (found := model.jacobian(x, y, x_query)) is not None:
            if quick_check(model, (x[None], y[None], x_query[None]), found[None], None):
                return found.numpy()
            few = spread_over(len(x_query), 8)
            if self._trial(x, y, x_query[few]).confirms_autograd(found[few].numpy()):
                return found.numpy()
        return self._checked_jacobian(self._trial(x, y, x_query))

    def trace(self, x: Tensor, y: Tensor, rng: np.random.Generator) -> Estimate:
        """Exact, unless the budget is too small. Differences need only the diagonal."""
        if self.expects_differences or self.declared.max_calls:
            trial = self._trial(x, y, x[spread_over(len(x), WATCHED_QUERIES)])
            if size := self._steady_step(trial):
                count = self._affordable(trial, 1)
                self.announce(trial, f"df at n = {len(y)}", 2 * count)
                estimate = costly.trace(trial, size, count, rng)
                if math.isfinite(estimate.value):
                    return estimate
        return Estimate(float(self.jacobian(x, y, x).trace()), 0.0)

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Array, Array]:
        size = max(1, ENTRIES_AT_ONCE // (y.shape[1] * weights.shape[1]))
        parts = [
            self._pullback(x[b], y[b], x_query[b], weights[b]) for b in track(chunks(len(y), size))
        ]
        return np.concatenate([part[0] for part in parts]), np.concatenate([p[1] for p in parts])

    def _pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Array, Array]:
        model, prompts = self.resolved.model, (x, y, x_query)
        found = model.gradients(*prompts, weights) if self.tries_autograd else None
        fits, products = np.empty(weights.shape), np.empty(y.shape)
        passed = np.zeros(len(y), dtype=bool)
        if found is not None:
            rows = found[1] if model.shares_queries else weights[:, None] @ found[1]
            fits[:], products[:] = found[0].double().numpy(), rows[:, 0].numpy()
            if self._trusts_autograd:
                passed = quick_check(model, prompts, found[1], weights).numpy()
        last, last_index = None, 0  # the latest whole J
        for i in track(np.flatnonzero(~passed).tolist()):
            row = weights[i].numpy()
            if last is not None and all(part[i].equal(part[last_index]) for part in prompts):
                fits[i], products[i] = fits[last_index], row @ last
                continue
            trial = self._trial(x[i], y[i], x_query[i])
            if found is None or not trial.confirms_autograd(products[i], row):
                # A linear model has one J for all labels, which saves 2n fits a prompt.
                if last is None or self.declared.binary or not trial.repeats_jacobian(last):
                    last = self._checked_jacobian(trial, exact=True)
                fits[i], products[i], last_index = trial.fitted, row @ last, i
        return fits, products

    def probe_trace(self, x: Tensor, y: Tensor, left: Tensor, right: Tensor) -> tuple[Array, Array]:
        """Where the fit is smooth, a difference along z takes two fits, and a whole J takes 2n."""
        inputs, labels, z = x.expand(len(y), -1, -1), y.numpy(), right.numpy()
        if not self._trusts_autograd:
            trial = self._trial(x, y[0], x)
            if (size := self._steady_step(trial)) and not trial.differences.jumps:
                self.announce(trial, f"df on {len(y)} draws", 3 * len(y) * trial.calls_per_fit)
                fits, up, down = (trial.fits(labels + move * z) for move in track((0, size, -size)))
                if np.isfinite([fits, up, down]).all():
                    return fits, np.sum((up - down) * left.numpy(), 1) / (2 * size)
        fits, products = self.pullback(inputs, y, inputs, left)
        return fits, np.sum(products * z, 1)

    @property
    def _trusts_autograd(self) -> bool:
        """Whether the quick check is enough. It counts no calls, so a budget rules it out."""
        plain = self.own_jacobian is None and self.declared.max_calls is None
        return plain and self.tries_autograd and self.resolved.has_sound_gradients

    def _trial(self, x: Tensor, y: Tensor, x_query: Tensor) -> Trial:
        trial = Trial(self.resolved.model, (x, y, x_query), self.declared.difference_step)
        trial.require_repeatable()
        return trial

    def _steady_step(self, trial: Trial) -> float | None:
        """The step, if central differences find a derivative at the trial's own labels."""
        found = trial.differences
        steady = found.is_fixed or (found.step.error < ROUGH and not found.at_edge)
        return found.step.size if steady and found.y is trial.y else None

    def _affordable(self, trial: Trial, calls_each: int) -> int:
        """How many of the n central differences the rest of the budget pays for."""
        n, most, spent = len(trial.y), self.declared.max_calls, self.resolved.calls + trial.calls
        count = n if most is None else min(n, (most - spent) // (2 * calls_each))
        require(
            count >= min(n, 2),
            f"max_calls = {most} is too few for {trial.name} here: the checks and an estimate with "
            f"an error bar take at least {spent + 2 * calls_each * min(n, 2)}. Raise it, or ask "
            "for fewer queries.",
        )
        return count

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
            elif claim is not None and trial.model.is_sequence:  # it may read its own label here
                with differentiating():
                    prompt = trial.x, trial.x.new_tensor(trial.y), trial.x_query
                    require_causal(trial.model, probe_batch(*prompt, min(len(trial.y), PROBE_ROWS)))
        return self._by_differences(trial, exact)

    def _by_differences(self, trial: Trial, exact: bool) -> Array:
        n, size, most = len(trial.y), trial.differences.step.size, self.declared.max_calls
        count = self._affordable(trial, trial.calls_per_fit)
        require(
            count == n or (size and not exact),
            f"This needs the exact J of {trial.name}, which takes {2 * n * trial.calls_per_fit} "
            f"calls after its checks, over max_calls = {most}. Raise that.",
        )
        self.announce(trial, f"J at n = {n}", 2 * count * trial.calls_per_fit)
        if size and count < n:
            jacobian, errors = costly.jacobian(trial, size, count)
            _warn(
                f"To stay within max_calls = {most}, the J of {trial.name} is an estimate from "
                f"{count} random moves of the labels. Its entries are ± "
                f"{number(math.sqrt(np.mean(errors**2)), 2)} (one standard error)."
            )
            return jacobian
        jacobian = trial.complete(trial.differences.jacobian())
        if not (most or trial.differences.is_fixed):
            trial.require_repeatable()  # a model may drift as it is called
        if not (self.expects_differences or most) or trial.differences.is_rough or not size:
            _warn(fallback_warning(trial))
        return jacobian


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
