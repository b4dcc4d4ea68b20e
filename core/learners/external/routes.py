"""The derivatives of a user's model. Nothing that it claims is used before it is checked.

J comes from the model's own `jacobian`, else from autograd, else from finite differences.
Tensors are float64 on the CPU.
"""

import math
import sys
import warnings
from contextlib import suppress
from functools import cached_property

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor

from ...formatting import number
from ...inputs import Array
from ...progress import track
from ...settings import require
from ...statistics import Estimate, mean_and_error
from ..tensors import chunks, differentiating
from . import checks
from .differences import ROUGH
from .model import Model, Prompt
from .outputs import CannotFit, Output
from .probes import probe_batch, spread_over
from .resolve import PROBE_ROWS, require_causal
from .trial import WATCHED_QUERIES, Trial, quick_check

ENTRIES_AT_ONCE = 2**22  # of the Jacobians behind a batch of products
CHECKED_QUERIES = 8


class Resolved:
    """A model whose way of being called is known, with its `output` on the prompt that showed it.

    The `calls` that this took count towards `max_calls`.
    """

    def __init__(self, model: Model, probe: Prompt, output: Output, calls: int) -> None:
        self.model, self.probe, self.output, self._calls = model, probe, output, calls
        self._max_calls = model.declared.max_calls
        self._announced: set[tuple[str, int]] = set()

    @cached_property
    def _trusts_autograd(self) -> bool:
        """The full check, once. Other prompts then get a quick one, which counts no calls."""
        simple = self.model.tries_autograd and not (self.model.own_jacobian or self._max_calls)
        return simple and self._autograd_holds(*self.probe)

    def _autograd_holds(self, x: Tensor, y: Tensor, x_query: Tensor) -> bool:
        """By the full check, on a few of the queries."""
        with suppress(CannotFit):
            trial = Trial(self.model, (x, y, x_query[spread_over(len(x_query), CHECKED_QUERIES)]))
            found = trial.autograd_jacobian()
            return found is not None and bool(found.any()) and trial.confirms_autograd(found)
        return False

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Array:
        found = self.model.jacobian(x, y, x_query) if self._trusts_autograd else None
        prompts = x[None], y[None], x_query[None]
        if found is not None and quick_check(self.model, prompts, found[None], None):
            return found.numpy()
        return self._checked_jacobian(self._trial(x, y, x_query))

    def trace(self, x: Tensor, y: Tensor, rng: np.random.Generator) -> Estimate:
        """Exact, unless the budget is too small. Differences need only the diagonal."""
        if self.model.expects_differences or self._max_calls:
            trial = self._trial(x, y, x[spread_over(len(x), WATCHED_QUERIES)])
            if size := _steady_step(trial):
                count = self._affordable(trial, 1)
                self._announce(trial, f"df at n = {len(y)}", 2 * count)
                estimate = _sampled_trace(trial, size, count, rng)
                if math.isfinite(estimate.value):
                    return estimate
        return Estimate(float(self.jacobian(x, y, x).trace()), 0.0)

    def pullback(
        self, x: Tensor, y: Tensor, x_query: Tensor, weights: Tensor
    ) -> tuple[Array, Array]:
        fits, products = np.empty(weights.shape), np.empty(y.shape)
        size = max(1, ENTRIES_AT_ONCE // (y.shape[1] * weights.shape[1]))
        for b in track(chunks(len(y), size)):
            fits[b], products[b] = self._pullback((x[b], y[b], x_query[b]), weights[b])
        return fits, products

    def _pullback(self, prompts: Prompt, weights: Tensor) -> tuple[Array, Array]:
        model = self.model
        found = model.gradients(*prompts, weights) if model.tries_autograd else None
        fits, products = np.empty(weights.shape), np.empty(prompts[1].shape)
        passed = np.zeros(len(weights), dtype=bool)
        if found is not None:
            rows = found[1] if model.shares_queries else weights[:, None] @ found[1]
            fits[:], products[:] = found[0].double().numpy(), rows[:, 0].numpy()
            if self._trusts_autograd:
                passed = quick_check(model, prompts, found[1], weights).numpy()
        last: list[Tensor] = []  # a trace repeats one prompt, whose J is found once
        for i in track(np.flatnonzero(~passed).tolist()):
            prompt = [part[i] for part in prompts]
            if not (last and all(map(torch.equal, prompt, last))):
                last, trial = prompt, self._trial(*prompt)
                holds = found is not None and self._autograd_holds(*prompt)
                jacobian = None if holds else self._checked_jacobian(trial, exact=True)
            if jacobian is not None:
                fits[i], products[i] = trial.fitted, weights[i].numpy() @ jacobian
        return fits, products

    def probe_trace(self, x: Tensor, y: Tensor, left: Tensor, right: Tensor) -> tuple[Array, Array]:
        """Where the fit is smooth, a difference along z takes two fits, and a whole J takes 2n."""
        inputs, labels, z = x.expand(len(y), -1, -1), y.numpy(), right.numpy()
        if not self._trusts_autograd:
            trial = self._trial(x, y[0], x)
            if (size := _steady_step(trial)) and not trial.differences.jumps:
                self._announce(trial, f"df on {len(y)} draws", 3 * len(y) * trial.calls_per_fit)
                fits, up, down = (trial.fits(labels + move * z) for move in track((0, size, -size)))
                if np.isfinite([fits, up, down]).all():
                    return fits, np.sum((up - down) * left.numpy(), 1) / (2 * size)
        fits, products = self.pullback(inputs, y, inputs, left)
        return fits, np.sum(products * z, 1)

    def _trial(self, x: Tensor, y: Tensor, x_query: Tensor) -> Trial:
        trial = Trial(self.model, (x, y, x_query))
        trial.require_repeatable()
        return trial

    def _announce(self, trial: Trial, job: str, calls: int) -> None:
        """Print the cost of a long job before it starts, once for each size."""
        long = calls * trial.seconds_per_call >= checks.LONG_SECONDS
        if long and (job, calls) not in self._announced:
            self._announced.add((job, calls))
            cost = checks.cost_in_words(calls, trial.seconds_per_call)
            print(f"{trial.name}: {job} takes {cost}.", file=sys.stderr, flush=True)

    def _affordable(self, trial: Trial, calls_each: int) -> int:
        """How many of the n central differences the rest of the budget pays for."""
        n, most, spent = len(trial.y), self._max_calls, self._calls + trial.calls
        count = n if most is None else min(n, (most - spent) // (2 * calls_each))
        require(
            count >= min(n, 2),
            f"max_calls = {most} is too few for {trial.name} here: the checks and an estimate with "
            f"an error bar take at least {spent + 2 * calls_each * min(n, 2)}. Raise it, or ask "
            "for fewer queries.",
        )
        return count

    def _checked_jacobian(self, trial: Trial, exact: bool = False) -> Array:
        for route, claim, agrees in trial.claims():
            if claim is not None and agrees:
                return claim
            if route == "jacobian":
                _warn(
                    f"{trial.name}.jacobian fails or disagrees with a finite difference, "
                    "so it is not used."
                )
            elif claim is not None and self.model.is_sequence:  # it may read its own label here
                with differentiating():
                    prompt = trial.x, trial.x.new_tensor(trial.y), trial.x_query
                    require_causal(self.model, probe_batch(*prompt, min(len(trial.y), PROBE_ROWS)))
        return self._by_differences(trial, exact)

    def _by_differences(self, trial: Trial, exact: bool) -> Array:
        n, size, most = len(trial.y), trial.differences.step.size, self._max_calls
        trial.require_slope()
        count = self._affordable(trial, trial.calls_per_fit)
        require(
            count == n or (size and not exact),
            f"This needs the exact J of {trial.name}, which takes {2 * n * trial.calls_per_fit} "
            f"calls after its checks, over max_calls = {most}. Raise that.",
        )
        self._announce(trial, f"J at n = {n}", 2 * count * trial.calls_per_fit)
        if size and count < n:
            jacobian, error = _sampled_jacobian(trial, size, count)
            _warn(
                f"To stay within max_calls = {most}, the J of {trial.name} is an estimate from "
                f"{count} random moves of the labels. Its entries are ± {number(error, 2)} "
                "(one standard error)."
            )
            return jacobian
        jacobian = trial.complete(trial.differences.jacobian())
        if not (self.model.expects_differences or most) or trial.differences.is_rough or not size:
            _warn(checks.fallback_warning(trial))
        return jacobian


def _steady_step(trial: Trial) -> float | None:
    """The step, if central differences find a derivative."""
    found = trial.differences
    steady = found.is_fixed or (found.step.error < ROUGH and not found.at_edge)
    return found.step.size if steady and not found.is_drowned else None


def _sampled_trace(trial: Trial, size: float, count: int, rng: np.random.Generator) -> Estimate:
    """tr J from `count` entries of its diagonal, drawn without replacement. n make it exact."""
    n = len(trial.y)
    rows = np.sort(rng.permutation(n)[:count])
    moves = size * (rows[:, None] == np.arange(n))
    queries = trial.x[torch.from_numpy(np.tile(rows, 2)), None]
    up, down = np.split(trial.fits(trial.y + np.vstack([moves, -moves]), queries)[:, 0], 2)
    mean = mean_and_error(n * (up - down) / (2 * size))
    error = mean.standard_error * math.sqrt(1 - count / n) if count < n else 0.0
    return Estimate(mean.value, error)


def _sampled_jacobian(trial: Trial, size: float, count: int) -> tuple[Array, float]:
    """The mean of (Jz)zᵀ over `count` orthogonal vectors z of signs, and an entry's usual error.

    The z are rows of a Hadamard matrix H, so the mean over all of them is J, as HᵀH ∝ I.
    """
    n, rng = len(trial.y), np.random.default_rng(0)
    every = hadamard(2 ** math.ceil(math.log2(n)), dtype=np.int8)
    signs = rng.permutation(every)[:count, :n] * rng.choice([-1.0, 1.0], n)
    slopes = trial.complete(trial.differences.along(signs, size))  # (count, q)
    mean = slopes.T @ signs / count
    variance = max(np.mean(slopes**2) - np.mean(mean**2), 0) / (count - 1)
    return mean, math.sqrt(variance * (1 - count / len(every)))


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
