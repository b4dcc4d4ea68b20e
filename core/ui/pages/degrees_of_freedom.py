"""The figures of the degrees-of-freedom page, which the tour shows too."""

from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from ...diagnostics import basic, df_studies
from ...diagnostics.evaluation import mean_and_error
from ...errors import InputError
from ...plots import df as plots
from ...tasks.legendre import Legendre
from .. import figures, picker, text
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
_STACK = "table = pd.DataFrame(rows, columns=['learner', 'prompt', {!r}, 'df'])"


def show_by_length(view: View, prompts: int) -> pd.DataFrame:
    study = (view.task, prompts, view.n, view.noise, view.seed)
    curves = {
        name: compute(df_studies.df_by_length, m, *study) for name, m in view.with_reference.items()
    }
    table = df_studies.stacked(curves)
    if curves[view.name].df.isna().all():
        # One fit alone raises the reason, which a curve hides behind NaN.
        compute(basic.degrees_of_freedom, view.learner, view.prompt.x, view.prompt.y)
        raise InputError(f"{view.name} can fit none of these prompts. Try other settings.")
    figures.show(
        plots.by_length(
            table,
            view.name,
            view.reference_name,
            view.task.df_ceiling,
            view.learner.traits.trained_n,
        ),
        "df-by-length",
        table,
        f"{view.learners_code(curves)}"
        f"prompts = [{view.sample_code(f'{view.seed} + i')} for i in range({prompts})]\n"
        f"lengths = {df_studies.spaced_lengths(view.n)}\n"
        "rows = [\n    (name, i, k, df)\n"
        "    for name, m in learners.items()\n    for i, p in enumerate(prompts)\n"
        "    for k, df in zip(lengths, sl.df_curve(m, p.x, p.y, lengths))\n]\n"
        + _STACK.format("n"),
        f"Means over {prompts} prompts, with bands of one standard deviation."
        + (" A gap is a length that the learner cannot fit." if table.df.isna().any() else ""),
    )
    return table


def state_ordering(view: View, table: pd.DataFrame) -> None:
    """The df at the full length, and whether it falls with each step in depth."""
    last = table[table.n == view.n].pivot(index="prompt", columns="learner", values="df")
    means = last.mean()[table.learner.unique()].dropna()
    listed = ", ".join(f"{text.plain(name)} **{df:.1f}**" for name, df in means.items())
    names, verdict = list(view.family), ""
    if len(names) > 1:
        falls = {(a, b): mean_and_error(last[a] - last[b]) for a, b in pairwise(names)}
        unclear = [
            f"{a} and {b}" for (a, b), (fall, error) in falls.items() if abs(fall) <= 2 * error
        ]
        rises = [f"{a} to {b}" for (a, b), (fall, error) in falls.items() if fall < -2 * error]
        verdict = "" if unclear or rises else " Each deeper model uses fewer."
        verdict += f" It rises from {', and from '.join(rises)}." if rises else ""
        verdict += (
            f" These prompts do not separate {', or '.join(unclear)} (paired, two standard errors)."
            if unclear
            else ""
        )
    text.finding(f"At n = {view.n}, mean df: {listed}.{verdict}")


def by_noise(
    specs: dict[str, str], noises: Sequence[float], prompts: int, n: int, seed: int
) -> tuple[pd.DataFrame, str]:
    """df on Legendre prompts for learners written as in `BY_NOISE`, and Python for that table."""
    study, tables = (Legendre(), prompts, n, noises, seed), {}
    for name, spec in specs.items():
        learners = [picker.learner(spec.format(noise)) for noise in noises]
        tables[name] = compute(df_studies.df_by_noise, learners, *study)
    return df_studies.stacked(tables), (
        f"learners = {specs}\n"
        "rows = [\n    (name, i, noise, sl.degrees_of_freedom(spec.format(noise), p.x, p.y))\n"
        "    for name, spec in learners.items()\n"
        f"    for noise in {noises}\n    for i in range({prompts})\n"
        f"    for p in [sl.sample('legendre', n={n}, noise=noise, seed={seed} + i)]\n]\n"
        + _STACK.format("noise")
    )


def show_by_noise(n: int, seed: int, prompts: int) -> None:
    """Trained with one noise level or with many, against the rules that know σ or infer it."""
    table, code = by_noise(BY_NOISE, NOISES, prompts, n, seed)
    figures.show(
        plots.by_noise(table, KNOWS_NOISE),
        "df-by-noise",
        table,
        code,
        f"Legendre prompts of n = {n}: means over {prompts}, with bands of one standard deviation. "
        "With fewer rows, the noise matters more.",
    )
    state_changes(table)


def state_changes(table: pd.DataFrame) -> None:
    """Each learner's mean df at the least noise and at the most."""
    means = table.groupby(["learner", "noise"]).df.mean()
    low, high = table.noise.min(), table.noise.max()
    changes = "; ".join(
        f"{name} **{means[name, low]:.1f} → {means[name, high]:.1f}**"
        for name in table.learner.unique()
    )
    text.finding(f"As σ rises from {low:g} to {high:g}, df goes: {changes}.")
