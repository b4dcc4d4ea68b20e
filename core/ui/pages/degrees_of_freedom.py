"""The figures of the degrees-of-freedom page, which the tour shows too."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

import smootherlab as sl

from ...diagnostics.budget import exact_rows
from ...diagnostics.df_studies import spaced_lengths
from ...errors import InputError
from ...formatting import fixed
from ...learners.base import Learner
from ...statistics import mean_and_error
from ...tasks import Task
from ...views.plots import df as plots
from .. import drafts, text
from ..calls import Call
from ..service.compute import compute
from ..view import View

NOISES = (0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
KNOWS_NOISE = "Bayes, σ known"
BY_NOISE = {  # {} stands for the true noise
    "adaptive": "adaptive",
    "depth-8": "depth-8",
    "Bayes, σ unknown": "bayes-mixture",
    KNOWS_NOISE: "bayes:noise={}",
}
JACOBIANS_A_CURVE = 3  # the shorter lengths together cost about two more


def df_curves(
    learners: Mapping[str, Learner],
    prompts: Sequence[int],
    lengths: list[int],
    task: Task,
    noise: float,
    seed: int,
) -> pd.DataFrame:
    rows = []
    for i in prompts:
        p = sl.sample(task, n=lengths[-1], noise=noise, seed=seed + i)
        for name, learner in learners.items():
            curve = sl.df_curve(learner, p.x, p.y, lengths)
            rows += [(name, i, k, df) for k, df in zip(lengths, curve, strict=True)]
    return pd.DataFrame(rows, columns=["learner", "prompt", "n", "df"])


def df_by_noise(
    specs: Mapping[str, str], prompts: Sequence[int], noises: Sequence[float], n: int, seed: int
) -> pd.DataFrame:
    rows = [
        (name, i, noise, sl.degrees_of_freedom(spec.format(noise), p.x, p.y))
        for i in prompts
        for name, spec in specs.items()
        for noise in noises
        for p in [sl.sample("legendre", n=n, noise=noise, seed=seed + i)]
    ]
    return pd.DataFrame(rows, columns=["learner", "prompt", "noise", "df"])


def show_by_length(view: View, prompts: int) -> pd.DataFrame:
    traits, learners = view.learner.traits, view.learners
    study = (spaced_lengths(view.n), view.task, view.noise, view.seed)
    table = Call(df_curves, learners, list(range(prompts)), *study)
    drafts.require_affordable(view, table, JACOBIANS_A_CURVE * prompts)
    marks = (view.name, view.reference_name, view.task.df_ceiling, traits.trained_n)
    draft = drafts.Draft("df-by-length", table, lambda part: Call(plots.by_length, part, *marks))
    pieces = [({name: learners[name]}, [i], *study) for i in range(prompts) for name in learners]
    found = draft.fill(df_curves, pieces, least=len(learners))
    if found.df[found.learner == view.name].isna().all():
        # One fit alone raises the reason, which a curve hides behind NaN.
        compute(sl.degrees_of_freedom, view.learner, view.prompt.x, view.prompt.y)
        raise InputError(f"{view.name} can fit none of these prompts. Try other settings.")
    caption = f"Means over {prompts} prompts, with bands of one standard deviation."
    if found.df.isna().any():
        caption += " A gap is a length that the learner cannot fit."
    if view.n > (most := exact_rows(view.learner, view.n, view.task.d)):
        caption += f" Past n = {most}, tr J is estimated from random probes."
    draft.finish(caption)
    return found


def state_ordering(view: View, table: pd.DataFrame) -> None:
    """The df at the full length, and whether it falls with each step in depth."""
    last = table[table.n == view.n].pivot(index="prompt", columns="learner", values="df")
    means = last.mean()[table.learner.unique()].dropna()
    if means.empty:
        text.finding(f"No prompt of n = {view.n} could be fitted.")
        return
    listed = ", ".join(f"{text.plain(name)} **{fixed(df)}**" for name, df in means.items())
    falls = {(a, b): mean_and_error(last[a] - last[b]) for a, b in pairwise(view.family)}
    unclear = [f"{a} and {b}" for (a, b), (fall, error) in falls.items() if abs(fall) <= 2 * error]
    rises = [f"{a} to {b}" for (a, b), (fall, error) in falls.items() if fall < -2 * error]
    verdict = " Each deeper model uses fewer." if falls and not unclear and not rises else ""
    if rises:
        verdict += f" It rises from {', and from '.join(rises)}."
    if unclear:
        verdict += f" These prompts do not separate {', or '.join(unclear)}."
    text.finding(f"At n = {view.n}, mean df: {listed}.{verdict}")


def show_by_noise(
    n: int,
    seed: int,
    prompts: int,
    specs: Mapping[str, str] = BY_NOISE,
    noises: Sequence[float] = NOISES,
    **style: Any,
) -> pd.DataFrame:
    """Trained with one noise level or with many, against the rules that know σ or infer it."""
    table = Call(df_by_noise, specs, list(range(prompts)), noises, n, seed)
    draft = drafts.Draft(
        "df-by-noise", table, lambda part: Call(plots.by_noise, part, KNOWS_NOISE, **style)
    )
    pieces = [({name: specs[name]}, [i], noises, n, seed) for i in range(prompts) for name in specs]
    found = draft.fill(df_by_noise, pieces, least=len(specs))
    draft.finish(f"Mean ± one standard deviation over {prompts} Legendre prompts of n = {n}.")
    return found


def state_changes(table: pd.DataFrame) -> None:
    """Each learner's mean df at the least noise and at the most."""
    means = table.groupby(["learner", "noise"]).df.mean()
    low, high = table.noise.min(), table.noise.max()
    changes = "; ".join(
        f"{name} **{fixed(means[name, low])} → {fixed(means[name, high])}**"
        for name in table.learner.unique()
    )
    text.finding(f"As σ rises from {low:g} to {high:g}, df goes: {changes}.")
