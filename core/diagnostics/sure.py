"""Stein's unbiased risk estimate, and a study of how well it tracks the true loss."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs import Array, Indices, as_noise
from ..learners.base import Learner
from ..learners.capabilities import Tunes
from ..progress import track
from ..settings import checked, require, whole
from ..statistics import Estimate, mean_and_error
from . import arguments, basic, checks, traces
from .budget import plan
from .prompts import Design

MAX_LABELS = 10**8  # held at once, for one problem
# Perturbations of the labels, in units of σ. This size raises the noise by only 4%.
PERTURBATION = 0.3
# The first draws of a study show how far J moves, and so what share of the rest to probe.
PILOT_DRAWS, LEAST_SHARE, TRACE_ERROR = 2, 0.04, 0.2
LEAST_JUMP = 0.1  # a smaller change in the whole fit is put down to curvature
PAIRS, PAIRS_IN_A_STUDY = 16, 2
NO_SURE_FOR_BINARY = (
    "SURE rests on Stein's lemma, which needs Gaussian noise on the labels, "
    "so it does not apply to binary labels. Use leave-one-out."
)


def sure(learner: Any, x: Any, y: Any, noise: float) -> float:
    """RSS/n − noise² + 2·noise²·df/n: unbiased for the mean of (ŷ − f)², and never clipped.

    df is tr J, plus what choosing costs a learner that tunes itself or whose fit jumps.
    """
    (model, inputs, labels), level = arguments.context(learner, x, y), as_noise(noise)
    require(not model.traits.binary, NO_SURE_FOR_BINARY)
    df = traces.announced_df(model, inputs, labels)
    if level and chooses(model, inputs, labels):
        df += tuning_df(model, inputs, labels, level, pairs_for(model, inputs)).value
    return float(stein_estimate(labels, basic.predict(model, inputs, labels), df, level))


def sure_study(
    learner: Any,
    problems: int = 16,
    draws: int = 40,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    exact: bool = False,
    task: Any = None,
) -> pd.DataFrame:
    """SURE beside the true loss, a row per noise draw: problem, draw, sure, loss, df.

    Problems come from `task`, or else from the learner's own. n defaults to 64, or the trained
    length if that is less. `noise` defaults to the level that the task draws for each problem.
    `df` is what SURE used, so it includes any cost of tuning. With `exact`,
    tr J comes from a whole J per draw, not from an unbiased estimate.
    """
    model, prior, rows, level = arguments.study(learner, task, n, noise)
    design = Design(prior, rows, level, arguments.seed(seed))
    count, whole_j = whole(draws, "draws"), checked(exact, bool, "exact")
    parts = [
        study_problem(model, design, problem, count, whole_j)
        for problem in track(range(whole(problems, "problems")))
    ]
    return pd.concat(parts, ignore_index=True)


def stein_estimate(y: Array, fitted: Array, df: Array | float, noise: float) -> Array:
    """RSS/n − σ² + 2σ²·df/n along the last axis (Stein 1981). It can be negative."""
    return np.mean((y - fitted) ** 2, -1) - noise**2 + 2 * noise**2 * df / y.shape[-1]


def chooses(learner: Learner, x: Array, y: Array) -> bool:
    """Whether tr J misses some df, because the learner picks a setting, a subset or a split."""
    return bool(learner.traits.tunes) or checks.jumps(learner, x, y)


def pairs_for(learner: Learner, x: Array, effort: float = 1.0) -> int:
    """How many pairs of refits to spend on `tuning_df`."""
    return min(PAIRS, plan(learner, len(x), d=x.shape[1], effort=effort).fits // 2)


def tuning_df(
    learner: Learner,
    x: Array,
    y: Array,
    noise: float,
    pairs: int,
    rng: np.random.Generator | None = None,
) -> Estimate:
    """The degrees of freedom that a learner spends on choosing, beyond tr J.

    A smooth choice is differentiated. Jumps, between whole settings or between local minima of
    the criterion, are measured by the covariance of the fit with a perturbation of y (Ye 1998).
    """
    z, step = traces.signs(rng or traces.stream(0), pairs, len(y)), PERTURBATION * noise

    def slopes(model: Learner) -> Array:
        fits = basic.predict_batch(model, x, np.vstack([y + step * z, y - step * z]))
        return (fits[:pairs] - fits[pairs:]) / (2 * step)

    tunes = learner.capability(Tunes)
    if tunes is None:
        held = basic.probe_trace(learner, x, np.broadcast_to(y, z.shape), z, z)[1]
        return mean_and_error(np.sum(slopes(learner) * z, 1) - held)
    fixed, by_setting, by_label = tunes.choice(x, y)
    jumps = slopes(learner) - slopes(fixed) - z @ by_label @ by_setting.T
    if by_setting.size:
        jumps *= 2 * step * np.linalg.norm(jumps, axis=1, keepdims=True) > LEAST_JUMP * noise
    return mean_and_error(np.vdot(by_setting, by_label) + np.sum(jumps * z, 1))


def study_problem(
    learner: Learner, design: Design, problem: int, draws: int, exact: bool = False
) -> pd.DataFrame:
    """One function under `draws` draws of the noise.

    Unless `exact`, tr J is an unbiased estimate.
    """
    task, n, seed = design.task, design.n, design.seed
    require(not (learner.traits.binary or task.has_binary_part), NO_SURE_FOR_BINARY)
    require(
        draws * n <= MAX_LABELS,
        f"{draws:,} draws of {n:,} labels are over the limit of {MAX_LABELS:,}. Lower draws or n.",
    )
    prompt = design.prompt(problem)
    noise = prompt.noise
    for_noise, for_signs, for_tuning = np.random.default_rng([seed, problem, 1]).spawn(3)
    x, y = prompt.x, prompt.f + noise * for_noise.standard_normal((draws, n))
    if learner.traits.linear:
        fitted = basic.predict_batch(learner, x, y)
        df = np.full(draws, basic.degrees_of_freedom(learner, x, y[0]))
    elif exact or learner.traits.tunes:  # a new setting moves J, and its trace is cheap
        fitted = basic.predict_batch(learner, x, y)
        df = np.array([basic.degrees_of_freedom(learner, x, labels) for labels in track(list(y))])
    else:
        fitted, df = _fits_and_traces(learner, x, y, for_signs)
    tuning = np.zeros(draws)
    if noise and chooses(learner, x, y[0]):
        pairs = pairs_for(learner, x) if exact else PAIRS_IN_A_STUDY
        for draw in track(range(draws)):
            tuning[draw] = tuning_df(learner, x, y[draw], noise, pairs, for_tuning).value
    return pd.DataFrame(
        {
            "problem": problem,
            "draw": np.arange(draws),
            "sure": stein_estimate(y, fitted, df + tuning, noise),
            "loss": np.mean((fitted - prompt.f) ** 2, 1),
            "df": df + tuning,
        }
    )


def _fits_and_traces(
    learner: Learner, x: Array, y: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """For draws y (b, n): the fits, and an unbiased estimate of each draw's tr J.

    It is tr J₀ + wᵀ(J − J₀)z, with J₀ the Jacobian at the draws' mean and w, z random probes. Where
    J barely moves, a random share p of the draws take that backward pass, and count it 1/p times.
    """
    anchor = traces.approximate_jacobian(learner, x, y.mean(0))
    left, right = traces.balanced(traces.signs(rng, *y.shape), anchor)
    fitted, moves = np.empty_like(y), np.zeros(len(y))

    def probe(draws: Indices) -> None:
        if len(draws):
            w, z = left[draws], right[draws]
            fitted[draws], forms = basic.probe_trace(learner, x, y[draws], w, z)
            moves[draws] = forms - (w @ anchor * z).sum(1)

    pilot, rest = np.split(np.arange(len(y)), [PILOT_DRAWS])
    probe(pilot)
    spread = np.sum(moves**2) / PILOT_DRAWS
    share = float(np.clip(spread / TRACE_ERROR**2, LEAST_SHARE, 1))
    probed = rng.random(len(rest)) < share
    probe(rest[probed])
    moves[rest] /= share
    if not probed.all():
        fitted[rest[~probed]] = basic.predict_batch(learner, x, y[rest[~probed]])
    return fitted, np.trace(anchor) + moves
