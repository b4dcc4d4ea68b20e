"""The figures of the selection page, which the tour shows too."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from ...diagnostics import selection
from ...diagnostics.df_studies import stacked
from ...diagnostics.prompts import usual_n
from ...diagnostics.selection import BAYES_MIXTURE, EXPERIMENTS, Experiment
from ...errors import InputError
from ...learners.base import Learner
from ...plots import selection as plots
from ...reports.blocks import plus_minus
from .. import exports, figures, picker, text, url
from ..service.compute import compute

NOISES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.8)
PENALTY_PROMPTS = 12


def experiment_for(name: str) -> Experiment:
    """The visitor's choice; at first, the one that suits their learner."""
    learner, choices = picker.learner(name), dict(EXPERIMENTS)
    suitable = [key for key, each in choices.items() if name in each.models]
    if (
        not suitable
        and learner.traits.task is not None
        and len(learner.traits.task.components) == 2
    ):
        choices["own"], suitable = (
            Experiment("Its own mixture", learner.traits.task, usual_n(learner), ()),
            ["own"],
        )
    suitable += [key for key, each in choices.items() if learner.traits.dimension == each.task.d]
    key = url.tabs(
        "Experiment",
        "experiment",
        list(choices),
        [*suitable, "noise"][0],
        format_func=lambda key: choices[key].title,
    )
    return choices[key]


def models_in(experiment: Experiment, chosen: str) -> list[str]:
    """The experiment's models, and the chosen learner if it can read these prompts."""
    try:
        picker.learner(chosen).require_shape(experiment.n, experiment.task.d)
    except InputError:
        if url.get("learner") or url.get("depth"):
            st.caption(
                f"{text.plain(chosen)} cannot read prompts of d = {experiment.task.d} and n = "
                f"{experiment.n}, so it is left out."
            )
        return list(experiment.models)
    return list(dict.fromkeys([*experiment.models, chosen]))


def _learners_code(learners: dict[str, Learner], models: Sequence[str]) -> str:
    return exports.learners_code(
        {
            name: picker.code(name) if name in models else f"sl.load({learner.label!r})"
            for name, learner in learners.items()
        }
    )


def show_errors(
    experiment: Experiment, models: Sequence[str], prompts: int, seed: int
) -> pd.DataFrame:
    baselines = experiment.baselines()
    learners, found = {name: picker.learner(name) for name in models} | baselines, {}
    for name, learner in learners.items():
        with text.section():
            found[name] = compute(
                selection.errors, learner, experiment.task, experiment.n, prompts, seed
            )
    scores = selection.scores(found, [name for name in baselines if name in found])
    study = f"n={experiment.n}, prompts={prompts}, seed={seed}"
    beyond = ", ".join(map(text.plain, plots.beyond_axes(scores)))
    figures.show(
        plots.error_against_error(scores, experiment.task, models),
        "selection-errors",
        scores[["learner", "part", "error", "se"]],
        _learners_code({name: learners[name] for name in found}, models)
        + f"rows = [\n    (name, part, errors.mean(), errors.sem())\n"
        f"    for part, task in enumerate({[str(part) for part in experiment.task.components]})\n"
        "    for name, m in learners.items()\n"
        f"    for errors in [sl.evaluate(m, task=task, {study}).error]\n"
        "]\ntable = pd.DataFrame(rows, columns=['learner', 'part', 'error', 'se'])",
        f"{prompts} prompts of n = {experiment.n} for each part, the same for all; bars are one "
        "standard error." + (f" Beyond the axes: {beyond}." if beyond else ""),
        wide=True,
    )
    return scores


def state_shortfalls(experiment: Experiment, scores: pd.DataFrame) -> None:
    parts = [selection.part_name(part) for part in experiment.task.components]
    targets = scores.groupby("part").target.first()
    worst = (
        scores[~scores.learner.isin(targets) | (targets.nunique() > 1)]
        .groupby("learner")
        .ratio.max()
    )
    near = ", ".join(f"**{text.plain(name)}**" for name in worst.index[worst <= 1.15]) or "none"
    text.finding(f"Within 15% of the target on both parts: {near}.")
    table = pd.DataFrame({"learner": scores.learner.unique()})
    for index, rows in scores.groupby("part"):
        for title, values, errors in (
            (f"error, {parts[index]}", rows.error, rows.se),
            (f"÷ {targets[index]} ({parts[index]})", rows.ratio, rows.ratio_se),
        ):
            table[title] = [plus_minus(*pair) for pair in zip(values, errors, strict=True)]
    st.dataframe(table, hide_index=True, height="content")


def show_penalties(experiment: Experiment, models: Sequence[str], noise: float, seed: int) -> None:
    """`noise` is marked, and joins the levels that are always drawn."""
    part, n = next(p for p in experiment.task.components if not p.binary), experiment.n
    learners = {name: m for name in models if not (m := picker.learner(name)).traits.binary}
    if (rule := experiment.task.reference()) is not None:
        learners[BAYES_MIXTURE] = rule
    levels = sorted({*NOISES, noise})
    table = stacked(
        {
            name: pd.concat(
                [
                    compute(selection.penalties, m, part, n, level, PENALTY_PROMPTS, seed)
                    for level in levels
                ]
            )
            for name, m in learners.items()
        }
    )
    grid = selection.PENALTIES
    figures.show(
        plots.penalty_against_noise(table, part, n, noise),
        "selection-penalties",
        table,
        _learners_code(learners, models)
        + f"grid, rows = np.geomspace({grid[0]:g}, {grid[-1]:g}, {len(grid)}), []\n"
        f"for name, m in learners.items():\n    for noise in {levels}:\n"
        f"        for i in range({PENALTY_PROMPTS}):\n"
        f"            p = sl.sample({str(part)!r}, n={n}, noise=noise, seed={seed} + i)\n"
        "            u, s, _ = np.linalg.svd(p.x, full_matrices=False)\n"
        "            kept = np.diag(u.T @ sl.jacobian(m, p.x, p.y) @ u)\n"
        f"            gaps = kept - s**2 / (s**2 + {n} * grid[:, None])\n"
        "            rows.append((name, noise, i, grid[(gaps**2).sum(1).argmin()]))\n"
        "table = pd.DataFrame(rows, columns=['learner', 'noise', 'prompt', 'penalty'])",
        f"Medians over {PENALTY_PROMPTS} prompts, in bands between the quartiles. Move the noise "
        "slider.",
        wide=True,
    )
    medians = table[table.noise == noise].groupby("learner", sort=False).penalty.median()
    listed = ", ".join(f"{text.plain(name)} **{penalty:.2g}**" for name, penalty in medians.items())
    text.finding(
        f"At σ = {noise:g} the Bayes penalty is "
        f"**{selection.bayes_penalty(part, n, noise):.2g}**. Nearest to J: {listed}."
    )
