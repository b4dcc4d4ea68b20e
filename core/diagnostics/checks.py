"""What the checks of an outside model found, as a result and as sentences."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from ..errors import InputError
from ..inputs import Array
from ..learners.base import Learner
from ..learners.external.differences import ROUGH
from ..learners.external.evidence import ROUGH_J, Trial
from ..learners.external.learner import OutsideLearner
from ..learners.rescaled import Rescaled
from .covariance import by_refits
from .noise import estimate_noise

MAX_ROWS = 512
REFITS = 40


@dataclass(frozen=True)
class Checks:
    """None marks a check that could not be made."""

    learner: str
    repeatable: bool
    independent_queries: bool | None
    autograd_agrees: bool | None  # with a finite difference; None where there is no gradient
    route: str | None  # to J: "jacobian", "autograd", "differences", "flips"; None if refused
    step: float | None  # of the differences, in the units of y
    jumps: bool | None
    covariance_df: float | None  # found only where the fit jumps
    findings: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join(self.findings)


def findings(learner: Learner, x: Array, y: Array, with_covariance: bool = True) -> tuple[str, ...]:
    """Sentences on an outside model's checks and fallback. Our own learners need none."""
    inputs, labels = torch.tensor(x), torch.tensor(y)
    if isinstance(learner, Rescaled):
        seen = learner.mapped(inputs, labels, inputs)
        return findings(learner.inner, seen.x.numpy(), seen.y.numpy(), with_covariance)
    if not isinstance(learner, OutsideLearner):
        return ()
    try:
        return examine(learner, x, y, with_covariance).findings
    except InputError as error:
        return (str(error),)


def jumps(learner: Learner, x: Array, y: Array) -> bool:
    """Whether an outside model's fit jumps as the labels move."""
    inputs, labels = torch.tensor(x), torch.tensor(y)
    if isinstance(learner, Rescaled):
        seen = learner.mapped(inputs, labels, inputs)
        return jumps(learner.inner, seen.x.numpy(), seen.y.numpy())
    return isinstance(learner, OutsideLearner) and learner.trial(inputs, labels, inputs).jumps


def examine(learner: OutsideLearner, x: Array, y: Array, with_covariance: bool = True) -> Checks:
    said = [learner.adapter.preparation] if learner.adapter.preparation else []
    if len(y) > MAX_ROWS:
        said.append(f"These checks use {MAX_ROWS} of the {len(y):,} rows, drawn at random.")
        rows = np.sort(np.random.default_rng(0).choice(len(y), MAX_ROWS, replace=False))
        x, y = x[rows], y[rows]
    trial = learner.trial(torch.tensor(x), torch.tensor(y), torch.tensor(x))
    if drift := trial.drift():
        refusal = (trial.refusal(drift), *said)
        return Checks(learner.name, False, None, None, None, None, None, None, refusal)
    said.insert(0, f"{learner.name} is repeatable: the same prompt gives the same predictions.")
    said.append(
        "Its queries are independent: one asked alone gets the same answer."
        if trial.together
        else "Its queries are not independent of each other, so each is answered alone."
    )
    route, autograd_agrees = _fast_route(learner, trial, said)
    step = None if route else trial.differences.step.size
    if route is None:
        route = "flips" if step is None else "differences"
        said.append(_fallback(trial))
    jumps = trial.jumps
    df = None
    if jumps:
        said.append("Its fit jumps as the labels move, and tr J misses what the jumps cost.")
    if jumps and with_covariance:
        with suppress(InputError):  # too few rows to estimate the noise
            df = _covariance_df(learner, x, y, trial.fitted, said)
    return Checks(
        learner.name, True, trial.together, autograd_agrees, route, step, jumps, df, tuple(said)
    )


def _fast_route(
    learner: OutsideLearner, trial: Trial, said: list[str]
) -> tuple[str | None, bool | None]:
    """The first route that a finite difference confirms, and whether autograd agrees."""
    chosen = autograd_agrees = None
    for route, claim in learner.claims(trial):
        subject = "Autograd" if route == "autograd" else "Its own jacobian"
        if claim is None:
            said.append(f"{subject} gives no derivative in y.")
            continue
        agrees = trial.confirms(claim)
        gap = trial.differences.gap(claim @ trial.differences.direction)
        if agrees:
            use = "" if chosen else ", so it gives J"
            said.append(f"{subject} agrees with a finite difference to {max(gap, 1e-15):.0e}{use}.")
            chosen = chosen or route
        else:
            by = f" by {100 * gap:.2g}%" if gap < 1 else ""
            hint = ": part of the model may be detached" if route == "autograd" else ""
            said.append(f"{subject} disagrees with a finite difference{by}{hint}.")
        autograd_agrees = agrees if route == "autograd" else autograd_agrees
    return chosen, autograd_agrees


def _fallback(trial: Trial) -> str:
    step = trial.differences.step
    if step.size is None:
        return trial.fallback_warning()
    start = f"J comes from central finite differences with a step of {step.size:.1g}"
    if step.error < ROUGH:
        return f"{start}; a tenth of that step changes the slope by {max(step.error, 1e-15):.0e}."
    if trial.differences.is_rough:
        return f"{start}. {ROUGH_J}"
    return f"{start}. Its predictions do not move with these labels, so J is 0."


def _covariance_df(learner: Learner, x: Array, y: Array, fitted: Array, said: list[str]) -> float:
    noise, no_guide = estimate_noise(x, y) or 0.1, np.zeros((len(y), len(y)))
    rng = np.random.default_rng(0)
    found = by_refits(learner, x, fitted, noise, REFITS, rng, no_guide, differentiate=False)
    said.append(
        f"Its covariance df, from {REFITS} refits with noise of size {noise:.2g}, "
        f"is {found.value:.1f} ± {found.standard_error:.1f}."
    )
    return found.value
