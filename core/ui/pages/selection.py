"""The figures of the selection page."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import streamlit as st

from ...catalog import named, reference_of
from ...diagnostics import selection
from ...diagnostics.prompts import sample, usual_n
from ...diagnostics.selection import BAYES_MIXTURE, CLASSES, EXPERIMENTS, REAL, Experiment
from ...errors import InputError
from ...formatting import listed, number, percent, plus_minus
from ...learners.base import Learner
from ...settings import require
from ...tasks import Task
from ...views.plots import selection as plots
from .. import calls, drafts, figures, picker, text, url
from ..calls import Call
from ..service.limits import require_affordable

NOISES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.8)
PENALTY_PROMPTS = 12
NEAR = 0.15  # of the target's error


def by_learner(pieces: dict[str, list[pd.DataFrame]]) -> pd.DataFrame:
    tables = [piece.assign(learner=name) for name, each in pieces.items() for piece in each]
    table = pd.concat(tables, ignore_index=True)
    return table[["learner", *table.columns[:-1]]]


def experiment_for(name: str) -> Experiment:
    """The visitor's choice; at first, the one that suits their learner."""
    learner, choices = picker.learner(name), dict(EXPERIMENTS)
    suitable, task = (
        [key for key, each in choices.items() if name in each.models],
        learner.traits.task,
    )
    if not suitable and task is not None and len(task.components) == 2:
        choices["own"], suitable = (
            Experiment("Its own mixture", task, usual_n(learner), ()),
            ["own"],
        )
    if learner.traits.binary:
        suitable.append("labels")
    suitable += [key for key, each in choices.items() if not _refusal(learner, each)]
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
    if not _refusal(picker.learner(chosen), experiment):
        return list(dict.fromkeys([*experiment.models, chosen]))
    if url.get("learner") or url.get("depth"):
        st.caption(
            f"{text.plain(chosen)} cannot read prompts of d = {experiment.task.d} and n = "
            f"{experiment.n}, so it is left out."
        )
    return list(experiment.models)


def _refusal(learner: Learner, experiment: Experiment) -> InputError | None:
    try:
        learner.require_shape(experiment.n, experiment.task.d)
    except InputError as error:
        return error
    return None


def show_errors(experiment: Experiment, models: list[str], prompts: int, seed: int) -> list[str]:
    """The answer, its figure and its table. Returns the models that could be scored."""
    task, n, baselines = experiment.task, experiment.n, experiment.baselines()
    learners = {name: picker.learner(name) for name in models}
    for name in set(models) - set(experiment.models):
        require_affordable(learners[name], n, task.d, picker.code(name), jacobians=prompts // 4)
    wanted = {
        name: Call(selection.errors, learner, task, n, prompts, seed)
        for name, learner in (learners | baselines).items()
    }
    with st.container():
        if models:
            prompt = sample(task.components[0], n, None, seed)
            drafts.show_kernel_meanwhile(models[-1], prompt, wanted.values(), "Scoring it")
        found = calls.those_that_work(wanted, text.left_out)
    models, rivals = [k for k in models if k in found], [k for k in baselines if k in found]
    require(rivals, "This mixture has no classical baseline to compare with. Choose another.")
    call = Call(selection.scores, found, rivals)
    scores = call.known(call.run_here())
    text.finding(_answer(scores, models))
    beyond = listed(map(text.plain, plots.beyond_axes(scores)))
    other_kind = (
        " A regression reads classes as ±1, and a classifier reads the signs of real labels."
        if task.has_binary_part
        else ""
    )
    figures.plot(
        "selection-errors",
        Call(plots.error_against_error, call, task, models),
        call,
        f"{prompts} prompts of n = {n} for each part, the same for all; bars are one standard "
        f"error. Filled marks are the models, open ones the baselines.{other_kind}"
        + (f" Beyond the axes: {beyond}." if beyond else ""),
        wide=True,
    )
    with st.expander("Every error, and its ratio to the target"):
        st.dataframe(_readable(scores, task), hide_index=True, height="content")
    return models


def _answer(scores: pd.DataFrame, models: Sequence[str]) -> str:
    targets = list(dict.fromkeys(scores.target))
    target = f"the {targets[0]} rule" if targets == [BAYES_MIXTURE] else "the best baseline"
    ours = scores[scores.learner.isin(models)]
    worst = ours.loc[ours.groupby("learner").ratio.idxmax()].sort_values("ratio")
    if worst.empty:
        return "No model could be scored on these prompts."
    if near := [f"**{text.plain(name)}**" for name in worst.learner[worst.ratio <= 1 + NEAR]]:
        return f"No more than {percent(NEAR)} above {target} on both parts: {listed(near)}."
    best = worst.iloc[0]
    return (
        f"No model is within {percent(NEAR)} of {target} on both parts. The nearest is "
        f"**{text.plain(best.learner)}**, with {plus_minus(best.ratio, best.ratio_se)} times its "
        "error on the worse part."
    )


def _readable(scores: pd.DataFrame, task: Task) -> pd.DataFrame:
    table = pd.DataFrame({"learner": scores.learner.unique()})
    for index, rows in scores.groupby("part"):
        part = selection.part_name(task.components[index])
        table[f"error, {part}"] = list(map(plus_minus, rows.error, rows.se))
        table[f"÷ {rows.target.iloc[0]} ({part})"] = list(
            map(plus_minus, rows.ratio, rows.ratio_se)
        )
    return table


def _regression_part(experiment: Experiment) -> Task:
    parts = [part for part in experiment.task.components if not part.binary]
    require(parts, "This figure needs a part with real labels. Choose another experiment.")
    return parts[0]


def show_responses(
    experiment: Experiment, models: list[str], noise: float, prompts: int, seed: int
) -> None:
    """Selection by the kind of label: the shape of the prediction on each kind."""
    text.prose(
        "Errors only suggest a choice. Here each model gets the same prompts twice: with real "
        "labels, and with labels that say whether f > 0. Regression gives a straight line through "
        "0, and classification an S from 0 to 1. A model that selects changes shape between the "
        "panels."
    )
    part = _regression_part(experiment)
    study = part, experiment.n, noise, prompts, seed
    pieces = {
        name: [Call(selection.responses, picker.learner(name), *study, k) for k in (REAL, CLASSES)]
        for name in models
    }
    references = {REAL: reference_of(part, noise) or named("ols"), CLASSES: named("logistic")}
    pieces["ridge; logistic"] = [
        Call(selection.responses, rule, *study, kind) for kind, rule in references.items()
    ]
    call = Call(by_learner, pieces)
    table = call.known(call.run_here())
    figures.plot(
        "selection-responses",
        Call(plots.prediction_against_f, call, models),
        call,
        f"Means over {prompts} prompts with σ = {number(noise)}, in bands of one standard error. "
        "A classifier cannot read real labels, so on the left it gets their signs. On 0/1 labels, "
        "a model trained on both kinds has its output clipped to [0, 1].",
        wide=True,
    )
    shapes: dict[str, list[str]] = {}
    for name in models:
        shapes.setdefault(_shape(table[table.learner == name]), []).append(text.plain(name))
    text.finding(" ".join(f"{shape}: **{listed(names)}**." for shape, names in shapes.items()))


def _shape(rows: pd.DataFrame) -> str:
    """At f = 0, regression through the origin predicts 0, and a classifier ½."""
    real, classes = (
        abs(np.interp(0, each.f, each.prediction) - 0.5) < 0.25
        for each in (rows[rows.labels == kind] for kind in (REAL, CLASSES))
    )
    if real == classes:
        return f"Near {'½' if real else '0'} at f = 0 on both kinds"
    return (
        "Near 0 at f = 0 on real labels, but near ½ on 0/1 labels" if classes else "Neither shape"
    )


def show_penalties(experiment: Experiment, models: list[str], noise: float, seed: int) -> None:
    """Selection by the noise. `noise` is marked, and joins the levels that are always drawn."""
    text.prose(
        "Errors only suggest a choice; J shows it. For each prompt, find the ridge whose smoother "
        "matrix is nearest to the model's J. A flat line keeps one penalty whatever the noise, and "
        "a rising one adapts to it."
    )
    part, n = _regression_part(experiment), experiment.n
    learners = {name: m for name in models if not (m := picker.learner(name)).traits.binary}
    left_out = listed(text.plain(name) for name in models if name not in learners)
    if (rule := reference_of(experiment.task)) is not None:
        learners[BAYES_MIXTURE] = rule
    pieces = {
        name: [
            Call(selection.penalties, learner, part, n, level, PENALTY_PROMPTS, seed)
            for level in sorted({*NOISES, noise})
        ]
        for name, learner in learners.items()
    }
    call = Call(by_learner, pieces)
    table = call.known(call.run_here())
    mixed = listed(selection.part_name(each) for each in experiment.task.components)
    figures.plot(
        "selection-penalties",
        Call(plots.penalty_against_noise, call, part, n, noise, models),
        call,
        f"λ minimises ‖J − X(X′X + nλI)⁻¹X′‖, and the Bayes penalty is dσ²/n. Medians over "
        f"{PENALTY_PROMPTS} prompts, in bands between the quartiles. The mixture has only {mixed}, "
        "so even its Bayes rule levels off. Move the noise slider."
        + (f" A classifier is no ridge, so {left_out} is left out." if left_out else ""),
        wide=True,
    )
    medians = table[table.noise == noise].groupby("learner", sort=False).penalty.median()
    nearest = (f"{text.plain(name)} **{number(penalty, 2)}**" for name, penalty in medians.items())
    text.finding(
        f"At σ = {number(noise)} the Bayes penalty is "
        f"**{number(selection.bayes_penalty(part, n, noise), 2)}**. "
        f"The median λ: {', '.join(nearest)}."
    )
